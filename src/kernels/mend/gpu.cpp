// Cuts a product's result into the tiles of mend.cuh.
#include <algorithm>

#include "kernels/axis_groups.hpp"
#include "kernels/matmul/gpu.hpp"
#include "kernels/matmul/plain/common.hpp"
#include "kernels/mend/problem.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kWarpSize = 32;

// Few enough to start at once, and enough to keep memory busy if there is mending to do.
constexpr int kBlocksPerProcessor = 4, kLeastSumsOfBlock = 2 * kThreads;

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

Sides sides_of(const Shape& domain) {
  return {element_count({domain.begin(), domain.end() - 2}), domain.end()[-2], domain.back()};
}

// What mend.cuh needs and a product's kernel lacks.
void add_mending(codegen::KernelBuilder& kernel, const mend::Problem& problem,
                 const std::vector<Sides>& sets, int threads,
                 const std::optional<plan::Formula>& shares = {}) {
  const plan::Formula &left = problem.ordinary.operands[0], &right = problem.ordinary.operands[1];
  const Shape& domain = problem.store.domain;
  const Sides shape = sides_of(domain);
  std::vector<i64> sides, counts;
  for (const Sides& tile : sets) {
    for (const Axis axis : {kBatches, kRows, kColumns}) {
      sides.push_back(tile[axis]);
      counts.push_back(ceil_div(shape[axis], tile[axis]));
    }
  }
  const int cells = ceil_power_of_two(sets[0][kBatches] * sets[0][kRows] * sets[0][kColumns]);
  const i64 largest =
      std::max({element_count(domain), element_count(left.domain), element_count(right.domain)});

  kernel.type("Position", position_type(4 * largest));  // with the padding of two sides
  kernel.constant("kTeam", std::clamp(threads / cells, 1, kWarpSize));
  kernel.flag("kSpills", problem.spills);
  kernel.flag("kLooksAtSums", problem.looks_at_sums);
  kernel.flag("kAlwaysStores", problem.always_stores);
  kernel.flag("kLeftAlongRows", runs_along_rows(left));
  kernel.flag("kRightAlongRows", runs_along_rows(right));
  kernel.value("depth", problem.depth);
  kernel.values("bands", problem.bands);
  kernel.values("shape", {shape.begin(), shape.end()});
  kernel.values("tile", sides);
  kernel.divisors("tiles", counts);
  kernel.functor("sums", problem.sums);
  kernel.flag("kAddsShares", shares.has_value());
  if (shares) {
    kernel.flag("kSharesAlongRows", runs_along_rows(shares->into({})));
    kernel.functor("shares", *shares);
  }
  kernel.functor("left_size", problem.left.size);
  kernel.functor("right_size", problem.right.size);
  kernel.functor("left_parts", problem.left.parts);
  kernel.functor("right_parts", problem.right.parts);
  kernel.functor("store_parts", problem.store, {}, {problem.dtype, problem.dtype});
}

bool mend_in_product(const mend::Problem& problem, plan::Lowering& lowering) {
  const matmul::Problem product = *matmul::Problem::of(problem.ordinary);
  if (!problem.looks_at_sums || problem.store.rank() > 2 || matmul::is_long(product.left) ||
      matmul::is_long(product.right)) {
    return false;
  }
  auto thin =
      matmul::ThinKernel::of(product, lowering, "kernels/mend/direct.cuh", "mended_product");
  if (!thin) return false;
  add_mending(thin->builder, problem, {{1, thin->rows, thin->columns}}, thin->shape.threads);
  thin->step.detail += ", mended";
  lowering.emit(std::move(thin->builder).finish(std::move(thin->step), thin->shape));
  return true;
}

// Returns the map that is still needed to finish the product, if the mending can run it on its way.
std::optional<plan::Formula> lower_ordinary(const mend::Problem& problem,
                                            plan::Lowering& lowering) {
  const plan::Formula& store = problem.ordinary.store;
  matmul::Problem product = *matmul::Problem::of(problem.ordinary);
  std::optional<plan::Formula> rest;
  if (problem.looks_at_sums && store.rank() == 2) {
    product.adds_shares = [&](const plan::Formula& map) {
      for (const plan::Formula& turned : {map, plan::permute(map, {1, 0})}) {
        if (turned.domain == store.domain && turned.destinations == store.destinations) {
          rest = turned;
        }
      }
      return rest.has_value();
    };
  }
  matmul::lower(std::move(product), lowering);
  return rest;
}

void mend_after_product(const mend::Problem& problem, plan::Lowering& lowering) {
  const std::optional<plan::Formula> shares = lower_ordinary(problem, lowering);
  const Shape& domain = problem.store.domain;
  const Sides shape = sides_of(domain);
  const i64 processors = lowering.target().processors, blocks = processors * kBlocksPerProcessor;
  const i64 lookers = std::clamp(element_count(domain) / kLeastSumsOfBlock, processors, blocks);
  const std::vector<Sides> sets =
      problem.looks_at_sums ? std::vector{grown({1, 1, 1}, shape, lookers)}
                            : std::vector{grown({1, 1, shape[kColumns]}, shape, blocks / 2),
                                          grown({1, shape[kRows], 1}, shape, blocks / 2)};
  const i64 most_tiles = std::max(count_tiles(shape, sets[0]), count_tiles(shape, sets.back()));

  codegen::KernelBuilder kernel(lowering, "kernels/mend/mend.cuh", "mend");
  kernel.leave_waiting_to_kernel();
  kernel.type("Element", problem.dtype);
  kernel.constant("kThreads", kThreads);
  const ir::Product& structure = *problem.ordinary.as<ir::Product>();
  kernel.flag("kBanded", structure.is_banded());
  kernel.divisors("batch_shape", {domain.begin(), domain.end() - 2});
  add_mending(kernel, problem, sets, kThreads, shares);
  plan::Step step = problem.describe();
  if (shares) {
    step.detail += ", as their shares are added";
    step.bytes += shares->bytes() - problem.sums.bytes();
  }
  lowering.emit(std::move(kernel).finish(
      std::move(step), {.grid = {most_tiles, std::ssize(sets), 1}, .threads = kThreads}));
}

}  // namespace

bool mend_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto problem = mend::Problem::of(task, lowering, /*has_sums=*/true);
  if (problem && !mend_in_product(*problem, lowering))
    mend_after_product(*mend::Problem::of(task, lowering), lowering);
  return problem.has_value();
}

}  // namespace matfuse::kernels
