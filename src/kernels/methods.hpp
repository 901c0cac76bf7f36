// Every way to run a task. A kernel family is a folder beside this file, and its lines here.
#pragma once

#include <span>

#include "plan/lowering.hpp"
#include "plan/pieces.hpp"

namespace matfuse::kernels {

// Work that falls apart into small items, or a loop that is small itself.
bool item_loop_on_gpu(const plan::Task& task, plan::Lowering& lowering);
std::size_t item_chain_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering);

// Work around fixed matrices that the blocks share out: a whole loop, or several passes over one.
bool resident_loop_on_gpu(const plan::Task& task, plan::Lowering& lowering);
std::size_t shared_pass_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering);

bool item_loop_on_cpu(const plan::Task& task, plan::Lowering& lowering);
std::size_t rows_on_cpu(std::span<const plan::Task> tasks, plan::Lowering& lowering);

// A loop of maps over a grid, many steps to a pass, or a chain of them in one.
bool halo_on_cpu(const plan::Task& task, plan::Lowering& lowering);
bool halo_loop_on_gpu(const plan::Task& task, plan::Lowering& lowering);
std::size_t halo_chain_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering);

// Values for all pairs of two sets of rows, with the reductions and products that read them.
std::size_t pairs_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering);

bool call_on_cpu(const plan::Task& task, plan::Lowering& lowering);

bool map_on_cpu(const plan::Task& task, plan::Lowering& lowering);
bool map_on_gpu(const plan::Task& task, plan::Lowering& lowering);

bool matmul_on_cpu(const plan::Task& task, plan::Lowering& lowering);
bool matmul_on_gpu(const plan::Task& task, plan::Lowering& lowering);
bool narrow_loop_on_gpu(const plan::Task& task, plan::Lowering& lowering);
bool split_loop_on_gpu(const plan::Task& task, plan::Lowering& lowering);

// A product whose range is not plain: an ordinary one, and a step that checks it and mends it.
bool mend_on_cpu(const plan::Task& task, plan::Lowering& lowering);
bool mend_on_gpu(const plan::Task& task, plan::Lowering& lowering);

bool reduce_on_cpu(const plan::Task& task, plan::Lowering& lowering);
bool reduce_on_gpu(const plan::Task& task, plan::Lowering& lowering);
std::size_t fold_on_cpu(std::span<const plan::Task> tasks, plan::Lowering& lowering);
std::size_t fold_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering);
std::size_t row_chain_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering);

bool scan_on_cpu(const plan::Task& task, plan::Lowering& lowering);
bool scan_on_gpu(const plan::Task& task, plan::Lowering& lowering);

bool sort_on_gpu(const plan::Task& task, plan::Lowering& lowering);

// A stencil is a map that reads a buffer at several nearby offsets. This also takes a reduction of
// a wide one, and leaves it only the sum to do.
bool stencil_on_gpu(const plan::Task& task, plan::Lowering& lowering);

// These also take a loop whose body is one sweep.
bool sweep_on_cpu(const plan::Task& task, plan::Lowering& lowering);
bool sweep_on_gpu(const plan::Task& task, plan::Lowering& lowering);

bool update_on_cpu(const plan::Task& task, plan::Lowering& lowering);
bool update_on_gpu(const plan::Task& task, plan::Lowering& lowering);

// The special before the general. Without `groups`, each task and each step of a loop is run by
// itself, which is what groups are tested beside.
inline plan::Methods methods_for(const plan::Target& target, bool groups = true) {
  static constexpr plan::JointMethod kJointOnCpu[] = {rows_on_cpu, fold_on_cpu};
  static constexpr plan::Method kLoopsOnCpu[] = {item_loop_on_cpu, halo_on_cpu};
  static constexpr plan::Method kCpu[] = {
      matmul_on_cpu, mend_on_cpu, reduce_on_cpu,       scan_on_cpu, sweep_on_cpu,
      update_on_cpu, call_on_cpu, plan::map_in_pieces, map_on_cpu,
  };
  static constexpr plan::JointMethod kJointOnGpu[] = {pairs_on_gpu,      shared_pass_on_gpu,
                                                      halo_chain_on_gpu, row_chain_on_gpu,
                                                      item_chain_on_gpu, fold_on_gpu};
  static constexpr plan::Method kLoopsOnGpu[] = {narrow_loop_on_gpu, split_loop_on_gpu,
                                                 item_loop_on_gpu, halo_loop_on_gpu,
                                                 resident_loop_on_gpu};
  static constexpr plan::Method kGpu[] = {
      matmul_on_gpu,       mend_on_gpu,   plan::long_map_in_pieces,
      stencil_on_gpu,      reduce_on_gpu, scan_on_gpu,
      sort_on_gpu,         sweep_on_gpu,  update_on_gpu,
      plan::map_in_pieces, map_on_gpu,
  };
  const plan::Methods all = target.is_cpu() ? plan::Methods{kJointOnCpu, kLoopsOnCpu, kCpu}
                                            : plan::Methods{kJointOnGpu, kLoopsOnGpu, kGpu};
  return groups ? all : plan::Methods{.single = all.single};
}

}  // namespace matfuse::kernels
