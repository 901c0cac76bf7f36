// Cuts a product's result into the tiles of mend.cuh.
#include <algorithm>

#include "kernels/axis_groups.hpp"
#include "kernels/mend/problem.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kWarpSize = 32;

// Few enough to start at once, and enough to keep memory busy if there is mending to do.
constexpr int kBlocksPerProcessor = 4;

enum Axis { kBatches, kRows, kColumns };
using Sides = std::array<i64, 3>;

i64 count_tiles(const Sides& shape, const Sides& tile) {
  i64 count = 1;
  for (const Axis axis : {kBatches, kRows, kColumns}) count *= ceil_div(shape[axis], tile[axis]);
  return count;
}

// Doubles a tile's sides until there are few enough. A square one has the smallest operands.
Sides grown(Sides tile, const Sides& shape, i64 most_tiles) {
  while (count_tiles(shape, tile) > most_tiles) {
    const auto has_room = [&](Axis axis) { return tile[axis] < shape[axis]; };
    const bool widens = has_room(kColumns) && (tile[kColumns] <= tile[kRows] || !has_room(kRows));
    tile[widens ? kColumns : has_room(kRows) ? kRows : kBatches] *= 2;
  }
  return tile;
}

bool runs_along_rows(const plan::Formula& operand) {
  return closest_axis(spacings(operand)) != operand.rank() - 2;
}

}  // namespace

bool mend_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto problem = mend::Problem::begin(task, lowering);
  if (!problem) return false;
  const Shape& domain = task.store.domain;
  const Shape batch(domain.begin(), domain.end() - 2);
  const Sides shape = {element_count(batch), domain.end()[-2], domain.back()};
  const i64 blocks = lowering.target().processors * kBlocksPerProcessor;
  const std::vector<Sides> sets =
      problem->looks_at_sums ? std::vector{grown({1, 1, 1}, shape, blocks)}
                             : std::vector{grown({1, 1, shape[kColumns]}, shape, blocks / 2),
                                           grown({1, shape[kRows], 1}, shape, blocks / 2)};
  std::vector<i64> sides, counts;
  i64 most_tiles = 0;
  for (const Sides& tile : sets) {
    for (const Axis axis : {kBatches, kRows, kColumns}) {
      sides.push_back(tile[axis]);
      counts.push_back(ceil_div(shape[axis], tile[axis]));
    }
    most_tiles = std::max(most_tiles, count_tiles(shape, tile));
  }
  const int cells = ceil_power_of_two(sets[0][kBatches] * sets[0][kRows] * sets[0][kColumns]);
  const i64 largest = std::max({element_count(domain), element_count(task.operands[0].domain),
                                element_count(task.operands[1].domain)});

  codegen::KernelBuilder kernel(lowering, "kernels/mend/mend.cuh", "mend");
  kernel.type("Element", problem->dtype);
  kernel.type("Position", position_type(4 * largest));  // with the padding of two sides
  kernel.constant("kThreads", kThreads);
  kernel.constant("kTeam", std::clamp(kThreads / cells, 1, kWarpSize));
  kernel.flag("kSpills", problem->spills);
  kernel.flag("kLooksAtSums", problem->looks_at_sums);
  kernel.flag("kAlwaysStores", problem->always_stores);
  const ir::Product& structure = *task.as<ir::Product>();
  kernel.flag("kBanded", !structure.left.is_full() || !structure.right.is_full());
  kernel.flag("kLeftAlongRows", runs_along_rows(task.operands[0]));
  kernel.flag("kRightAlongRows", runs_along_rows(task.operands[1]));
  kernel.value("depth", problem->depth);
  kernel.values("bands", problem->bands);
  kernel.values("shape", {shape.begin(), shape.end()});
  kernel.values("tile", sides);
  kernel.divisors("tiles", counts);
  kernel.divisors("batch_shape", batch);
  kernel.functor("sums", problem->sums);
  kernel.functor("left_size", problem->left.size);
  kernel.functor("right_size", problem->right.size);
  kernel.functor("left", problem->left.parts);
  kernel.functor("right", problem->right.parts);
  kernel.functor("store", problem->store, {}, {problem->dtype, problem->dtype});
  lowering.emit(std::move(kernel).finish(
      problem->describe(), {.grid = {most_tiles, std::ssize(sets), 1}, .threads = kThreads}));
  return true;
}

}  // namespace matfuse::kernels
