#include "kernels/matmul/tiling.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace matfuse::kernels::matmul {
namespace {

Problem product(i64 m, i64 n, i64 k, ir::Product structure = {}, Shape batch = {}) {
  return {.batch = std::move(batch), .m = m, .n = n, .k = k, .structure = structure};
}

bool within(const ir::Band& band, i64 row, i64 column) {
  return band.lowest <= column - row && column - row <= band.highest;
}

// Every wanted element is in just one tile, which holds all of its terms, and no tile is idle.
void expect_exact_cover(const Problem& problem, TileShape shape, int slots) {
  const Tiling tiling = Tiling::of(problem, shape, slots).value();
  const device::TileOrder& order = tiling.order();
  const ir::Product& structure = problem.structure;
  std::vector<int> visits(problem.batch_count() * problem.m * problem.n);
  for (int block = 0; block < tiling.blocks(); ++block) {
    for (int round = 0; order.item(round, block, tiling.blocks()) >= 0; ++round) {
      const device::WorkTile tile = order.tile(order.item(round, block, tiling.blocks()));
      const i64 top = i64{tile.row} * shape.m;
      const i64 left = i64{tile.column} * shape.n;
      int wanted = 0;
      for (i64 i = top; i < std::min(problem.m, top + shape.m); ++i) {
        for (i64 j = left; j < std::min(problem.n, left + shape.n); ++j) {
          if (structure.symmetric && j > i) continue;
          ++wanted;
          ++visits.at((tile.batch * problem.m + i) * problem.n + j);
          for (i64 k = 0; k < problem.k; ++k) {
            if (!within(structure.left, i, k) || !within(structure.right, k, j)) continue;
            ASSERT_TRUE(tile.k_begin <= k / shape.k && k / shape.k < tile.k_end);
          }
        }
      }
      ASSERT_GT(wanted, 0);
    }
  }
  for (i64 at = 0; at < std::ssize(visits); ++at) {
    const bool mirrored = structure.symmetric && at % problem.n > at / problem.n % problem.m;
    ASSERT_EQ(visits[at], mirrored ? 0 : 1);
  }
}

TEST(Tiling, CoversEveryElementOnce) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  const auto band = [&] {
    ir::Band drawn;
    if (up_to(3) == 1) drawn.lowest = up_to(40) - 30;
    if (up_to(3) == 1) drawn.highest = up_to(40) - 10;
    return drawn;
  };
  for (int trial = 0; trial < 400; ++trial) {
    SCOPED_TRACE(trial);
    ir::Product structure{band(), band(), trial % 2 == 0};
    if (structure.symmetric) structure.right = structure.left.transposed();
    const int m = up_to(70);
    const int tile_m = up_to(3);
    expect_exact_cover(
        product(m, structure.symmetric ? m : up_to(70), up_to(30), structure, {up_to(2)}),
        {tile_m, tile_m * up_to(3), up_to(4)}, up_to(140));
  }
}

TEST(Tiling, ATriangleTakesAboutHalfAsLong) {
  const ir::Band lower{.highest = 0};
  const auto longest = [](ir::Product structure) {
    return Tiling::of(product(4096, 4096, 4096, structure), {128, 128, 16}, 132)->longest();
  };
  for (const ir::Band& band : {lower, lower.transposed()}) {
    EXPECT_LT(longest({.left = band}), 0.53 * longest({}));
    EXPECT_LT(longest({.right = band}), 0.53 * longest({}));
  }
  EXPECT_LT(longest({.symmetric = true}), 0.53 * longest({}));
}

}  // namespace
}  // namespace matfuse::kernels::matmul
