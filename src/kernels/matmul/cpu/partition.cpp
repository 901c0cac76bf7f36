#include "kernels/matmul/cpu/partition.hpp"

#include <algorithm>
#include <limits>

namespace matfuse::kernels::matmul::cpu {
namespace {

constexpr i64 kGroupElements = 4096;
constexpr i64 kShallowestSlice = 256;
constexpr i64 kMostPartialSums = 1 << 20;

// Costs, in the time of one multiply-add at BLAS's full speed.
constexpr double kCostToPack = 24;      // an element of an operand, once for each tile that uses it
constexpr double kCostOfPartial = 100;  // a partial sum, written by one thread and read by another
constexpr double kCostOfPiece = 1e5;

// Columns go in whole vectors. Rows can be shared more evenly, so that no thread is left waiting.
constexpr i64 kColumnsTogether = 16, kRowsTogether = 4;

i64 side_for(i64 size, i64 tiles, i64 together = kColumnsTogether) {
  return std::min(size, round_up(ceil_div(size, tiles), together));
}

i64 tile_count(const Problem& problem, const Partition& cut) {
  const i64 down = ceil_div(problem.m, cut.rows);
  const i64 across = ceil_div(problem.n, cut.columns);
  return problem.batch_count() *
         (problem.structure.symmetric ? down * (down + 1) / 2 : down * across);
}

double time_of(const Problem& problem, const Partition& cut, int threads) {
  const auto area = static_cast<double>(cut.rows * cut.columns);
  const double per_step = area + kCostToPack * static_cast<double>(cut.rows + cut.columns);
  const double piece = per_step * static_cast<double>(ceil_div(problem.k, cut.slices)) +
                       kCostOfPiece + (cut.slices > 1 ? kCostOfPartial * area + kCostOfPiece : 0);
  const i64 pieces = tile_count(problem, cut) * cut.slices;
  // Tiles of a triangle are uneven, so threads finish up to a whole one apart.
  if (problem.is_banded() && threads > 1) {
    return piece * (static_cast<double>(pieces) / threads + 1);
  }
  return piece * static_cast<double>(ceil_div(pieces, threads));
}

}  // namespace

Partition partition(const Problem& problem, int threads) {
  const i64 m = problem.m;
  const i64 n = problem.n;
  if (std::max({m, n, problem.k}) <= kGroupElements) {
    const i64 largest = std::max({m * n, m * problem.k, problem.k * n});
    if (largest <= kGroupElements / 16) return {kGroupElements / largest, m, n};
  }

  const i64 longest = problem.dtype == DType::float32 ? 1024 : 768;  // for a tile under 5 MB
  const i64 together = problem.structure.symmetric ? kColumnsTogether : kRowsTogether;
  Partition best;
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](Partition cut) {
    if (const double time = time_of(problem, cut, threads); time < least) best = cut, least = time;
  };
  for (int more_down = 0; more_down < 2 * threads; ++more_down) {
    for (int more_across = 0; (more_down + 1) * (more_across + 1) <= 16 * threads; ++more_across) {
      Partition cut = {.rows = side_for(m, ceil_div(m, longest) + more_down, together),
                       .columns = side_for(n, ceil_div(n, longest) + more_across)};
      if (problem.structure.symmetric) cut.columns = cut.rows;
      consider(cut);
      cut.slices = std::min({threads / tile_count(problem, cut), problem.k / kShallowestSlice,
                             kMostPartialSums / (problem.batch_count() * m * n)});
      if (cut.slices > 1) consider(cut);
    }
  }
  return best;
}

Partition large_tiles(const Problem& problem) {
  const i64 longest = std::min(problem.m, problem.n) < 64 ? 16384 : 2048;
  return {.rows = side_for(problem.m, ceil_div(problem.m, longest)),
          .columns = side_for(problem.n, ceil_div(problem.n, longest))};
}

}  // namespace matfuse::kernels::matmul::cpu
