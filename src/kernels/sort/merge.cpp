// Rows that fit a block, in one kernel.
#include <algorithm>
#include <bit>

#include "base/check.hpp"
#include "kernels/sort/problem.hpp"

namespace matfuse::kernels::sort {
namespace {

constexpr int kMostEach = 17;  // odd
constexpr int kFewestThreads = 128, kMostThreads = 512;

}  // namespace

bool merge_sort(const Problem& problem, plan::Lowering& lowering) {
  if (problem.length > i64{kMostThreads} * kMostEach) return false;
  const int team = static_cast<int>(std::bit_ceil<unsigned>(ceil_div(problem.length, kMostEach)));
  const int each = static_cast<int>(ceil_div(problem.length, team)) | 1;
  const int threads = std::max(team, kFewestThreads);
  const int shared_bytes = threads * each * (size_of(problem.key) + (problem.has_origins ? 2 : 0));
  if (shared_bytes > lowering.target().shared_bytes) return false;

  codegen::KernelBuilder kernel(lowering, "kernels/sort/merge.cuh", "merge_sort");
  kernel.constant("kThreads", threads);
  kernel.constant("kTeam", team);
  kernel.constant("kEach", each);
  kernel.value("rows", problem.rows);
  problem.add_keys(kernel, problem.keys);
  problem.add_store(kernel, problem.store);
  plan::Step step =
      problem.describe(fmt::format("merged on the chip, {} to a block", threads / team),
                       problem.keys.bytes() + problem.store.bytes());
  lowering.emit(std::move(kernel).finish(std::move(step),
                                         {.grid = {ceil_div(problem.rows, threads / team), 1, 1},
                                          .threads = threads,
                                          .shared_bytes = shared_bytes}));
  return true;
}

}  // namespace matfuse::kernels::sort
