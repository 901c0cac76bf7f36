// Every way to run tasks. A kernel family is a folder beside this file, and its lines here.
#pragma once

#include <span>

#include "kernels/estimate.hpp"
#include "plan/lowering.hpp"

namespace matfuse::kernels {

// Skeletons, which bid for the tasks at the front of a list.
using Bidder = plan::Bids(std::span<const plan::Task> tasks, plan::Lowering& lowering);

Bidder items_on_gpu;     // work that falls apart into small items, or a loop that is small itself
Bidder pairs_on_gpu;     // values for all pairs of rows, with the reductions and products of them
Bidder halo_on_gpu;      // several steps or stages of a grid in one pass
Bidder resident_on_gpu;  // a loop around fixed matrices, or several passes over one

Bidder narrow_loop_on_gpu, split_loop_on_gpu;  // a cycle around one product
Bidder sweep_loop_on_gpu, sweep_loop_on_cpu;   // a cycle around one sweep
Bidder row_chain_on_gpu, rows_on_cpu;          // tasks on the same rows
Bidder fold_on_gpu, fold_on_cpu;               // reductions of one array
Bidder item_loop_on_cpu, halo_on_cpu;

// What the CPU's bids are weighed against, for any task but a loop.
double seconds_alone_on_cpu(const plan::Task& task, const plan::Lowering& lowering);

// Methods for one task. Each is alone in taking its kind of task, or its routines. Where a GPU has
// several kernels for a kind, as for maps and products, those bid.
using Single = bool(const plan::Task& task, plan::Lowering& lowering);

Single map_on_cpu, map_on_gpu;
Single matmul_on_cpu, matmul_on_gpu;
Single mend_on_cpu, mend_on_gpu;  // a product whose range is not plain
Single reduce_on_cpu, reduce_on_gpu;
Single scan_on_cpu, scan_on_gpu;
Single sweep_on_cpu, sweep_on_gpu;
Single update_on_cpu, update_on_gpu;
Single call_on_cpu;
Single sort_on_gpu, atomics_on_gpu, runs_on_gpu, factorise_on_gpu,
    transform_on_gpu;  // its own routines

// The order in these lists does not count. Without `groups`, each task and each step of a loop is
// run by itself, which groups are tested beside.
inline plan::Methods methods_for(const plan::Target& target, bool groups = true) {
  static constexpr Bidder* kCpuTuned[] = {rows_on_cpu, fold_on_cpu, sweep_loop_on_cpu,
                                          item_loop_on_cpu, halo_on_cpu};
  static constexpr Single* kCpu[] = {
      matmul_on_cpu, mend_on_cpu,   reduce_on_cpu, scan_on_cpu,
      sweep_on_cpu,  update_on_cpu, call_on_cpu,   map_on_cpu,
  };
  static constexpr Bidder* kGpuGenerated[] = {items_on_gpu, pairs_on_gpu, halo_on_gpu,
                                              resident_on_gpu};
  static constexpr Bidder* kGpuTuned[] = {sweep_loop_on_gpu, narrow_loop_on_gpu, split_loop_on_gpu,
                                          row_chain_on_gpu, fold_on_gpu};
  static constexpr Single* kGpu[] = {map_on_gpu,    matmul_on_gpu,    mend_on_gpu,
                                     reduce_on_gpu, scan_on_gpu,      sweep_on_gpu,
                                     update_on_gpu, sort_on_gpu,      atomics_on_gpu,
                                     runs_on_gpu,   factorise_on_gpu, transform_on_gpu};
  const plan::Methods all =
      target.is_cpu() ? plan::Methods{{kCpuTuned, {}, seconds_alone_on_cpu}, kCpu}
                      : plan::Methods{{kGpuTuned, kGpuGenerated, seconds_alone_on_gpu}, kGpu};
  return groups ? all : plan::Methods{.single = all.single};
}

}  // namespace matfuse::kernels
