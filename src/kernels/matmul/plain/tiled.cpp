// Chooses tiles for tiled.cuh.
#include <algorithm>

#include "base/check.hpp"
#include "kernels/matmul/plain/common.hpp"

namespace matfuse::kernels::matmul {
namespace {

struct Tile {
  int rows, columns;                // of a block
  int thread_rows, thread_columns;  // of a thread
};

// Totals and chains of 8x8 sums fill the registers only if a sum is one register.
constexpr Tile kLarge = {128, 128, 8, 8};
constexpr Tile kMedium = {64, 64, 4, 4};
constexpr Tile kSmall = {32, 32, 2, 2};
constexpr Tile kNarrow = {128, 32, 4, 4};
constexpr Tile kNarrowest = {128, 16, 4, 2};

constexpr int kStageBytes = 64;  // of one line: two whole sectors

// A shallower slice does not repay the step that adds slices up. It holds whole chains.
constexpr i64 kLeastSliceDepth = 256;

i64 count_tiles(const Problem& problem, const Tile& tile) {
  const i64 all =
      problem.batch_count() * ceil_div(problem.m, tile.rows) * ceil_div(problem.n, tile.columns);
  return problem.structure.symmetric ? ceil_div(all, 2) : all;
}

// The largest tile that still gives every multiprocessor work.
Tile choose_tile(const Problem& problem, const plan::Target& target) {
  const auto fills = [&](const Tile& tile) {
    return count_tiles(problem, tile) * ceil_div(problem.k, 2 * kLeastSliceDepth) >=
           target.processors / 3;
  };
  if (problem.n <= kNarrow.columns && problem.m >= kNarrow.rows && fills(kNarrow)) {
    return problem.n <= kNarrowest.columns ? kNarrowest : kNarrow;
  }
  if (sum_bytes(problem.dtype) == 4 && problem.n > kMedium.columns &&
      count_tiles(problem, kLarge) >= target.processors) {
    return kLarge;
  }
  return problem.n > kSmall.columns && fills(kMedium) ? kMedium : kSmall;
}

void emit(const Problem& problem, plan::Lowering& lowering) {
  PlainKernel tiled(problem.m < problem.n ? problem.transposed() : problem, lowering);
  const Tile tile = choose_tile(tiled.problem, lowering.target());
  const int bytes = sum_bytes(problem.dtype);
  const auto share = [&](int span, int count) {
    return Share{count, std::min(count, 16 / bytes), span / count};
  };
  tiled.rows = share(tile.rows, tile.thread_rows);
  tiled.columns = share(tile.columns, tile.thread_columns);
  tiled.threads = tiled.rows.threads * tiled.columns.threads;

  const i64 processors = lowering.target().processors;
  const i64 tiles = count_tiles(tiled.problem, tile);
  if (tiles < processors && problem.k >= 2 * kLeastSliceDepth) {
    tiled.slice_depth = round_up(ceil_div(problem.k, 2 * processors / tiles), kLeastSliceDepth);
  }

  codegen::KernelBuilder kernel = tiled.begin("kernels/matmul/plain/tiled.cuh", "tiled_product");
  kernel.constant("kDepth", kStageBytes / bytes);
  kernel.flag("kSymmetric", problem.structure.symmetric);
  tiled.emit(std::move(kernel),
             problem.describe(fmt::format("plain {}x{} tiles", tile.rows, tile.columns)));
}

}  // namespace

std::optional<plan::Bid> tiled_product(const Problem& problem, const plan::Lowering& lowering) {
  // A thread of float64 has a small tile, and so waits for shared memory.
  const plan::Target& target = lowering.target();
  const double weight = std::max(multiply_add_weight(problem.dtype, target),
                                 problem.dtype == DType::float64 ? 3.0 : 1.0);
  const Speed speed{.launches = 3.5, .flops = 2.4 / weight, .side = kMedium.columns};
  return plan::Bid{.seconds = speed.seconds(problem, problem.store.bytes(), target) +
                              seconds_for_ragged_rows(problem, target),
                   .emit = std::bind_front(emit, problem)};
}

}  // namespace matfuse::kernels::matmul
