// Float32 products on Hopper's tensor cores, as six bfloat16 products of operands that are split
// into thirds as they are read.
#include <algorithm>

#include "kernels/matmul/fragments.hpp"
#include "kernels/matmul/split/common.hpp"

namespace matfuse::kernels::matmul {
namespace {

using split::BlockShape;
using split::kAlongK;
using split::kBlockM;

struct Config {
  int columns;
  int residents;  // blocks on each multiprocessor
};

// Two blocks take turns to split and to multiply, where the registers allow.
constexpr Config kConfigs[] = {{32, 1}, {32, 2}, {48, 1}, {48, 2}, {64, 1},
                               {64, 2}, {80, 1}, {96, 1}, {128, 1}};

constexpr int kThreads = 256;
constexpr int kRegisters = 65536;
constexpr int kLineBytes = 3 * 128;

TileCosts costs_of(const Problem& problem, const BlockShape& shape, int residents) {
  constexpr double kInstructionsPerCycle = 100, kInstructionsToSplit = 8;
  constexpr double kCyclesToMeet = 250, kCyclesToStart = 1500, kCyclesToStore = 0.24;
  const auto splitting = [&](const plan::Formula& operand, int lines) {
    return lines * shape.depth * (kInstructionsToSplit + operand.cost()) / kInstructionsPerCycle;
  };
  const double split = splitting(problem.left, kBlockM) + splitting(problem.right, shape.columns);
  // Wide tiles are bound by the tensor cores, and narrow ones by shared memory.
  const double multiply = shape.depth * std::max(0.375 * shape.columns, 12 + 0.19 * shape.columns);
  const double store =
      kBlockM * shape.columns * (kCyclesToStore + problem.store.cost() / kInstructionsPerCycle);
  // Two blocks share the bandwidth of shared memory, which all but their stores need.
  const bool is_shared = residents > 1;
  return {.k_block = (is_shared ? 2.05 : 1.2) * (split + multiply + kCyclesToMeet),
          .tile = kCyclesToStart + (is_shared ? 1.4 : 1) * store,
          .least_share = 1};
}

// The same product, for a kernel whose sums are too small by kShareRoom.
Problem with_room(Problem problem) {
  plan::FormulaBuilder builder(problem.store.domain);
  const int room = builder.add({.kind = plan::Instruction::Kind::constant,
                                .constant = ir::Constant::of(device::split::kShareRoom)});
  const int sum = builder.apply(ir::Function::multiply, problem.dtype,
                                {builder.argument(0, problem.dtype), room});
  problem.store = plan::chain(builder.finish({sum}), problem.store);
  return problem;
}

struct Choice {
  BlockShape shape;
  int residents;
  TileGrid grid;
};

std::optional<Choice> choose(const Problem& problem, const plan::Target& target) {
  std::optional<Choice> best;
  for (const auto& [columns, residents] : kConfigs) {
    const BlockShape shape{columns, problem.k <= 32 && columns % 32 == 0 ? 32 : 64};
    const std::optional<TileGrid> grid =
        TileGrid::of(shape.as_tiled(problem), {kBlockM, columns, shape.depth},
                     costs_of(problem, shape, residents), target, residents);
    if (grid && (!best || grid->cycles < best->grid.cycles)) best = {shape, residents, *grid};
  }
  return best;
}

void emit(const Problem& problem, const Choice& choice, plan::Lowering& lowering) {
  const auto& [shape, residents, grid] = choice;
  codegen::KernelBuilder kernel(lowering, "kernels/matmul/split/unpacked.cuh", "unpacked_product");
  kernel.functor("left", problem.left, kAlongK);
  kernel.functor("right", problem.transposed().left, kAlongK);
  shape.add_thirds(kernel, problem, kRegisters / kThreads / residents);
  split::add_guard(kernel, problem, /*part_columns=*/16, /*runs=*/1);
  grid.emit(grid.shares > 1 ? with_room(problem) : problem, std::move(kernel), "split bf16 wgmma",
            {.threads = kThreads, .shared_bytes = (kBlockM + shape.columns) * kLineBytes}, lowering,
            {.residents = residents, .takes_any_store = true});
}

}  // namespace

std::optional<plan::Bid> unpacked_product(const Problem& given, const plan::Lowering& lowering) {
  if (!split::applies(given, lowering) || !has_int_sizes(given)) return {};
  const plan::Target& target = lowering.target();
  const Problem problem = given.m < std::min<i64>(given.n, kBlockM) ? given.transposed() : given;
  const std::optional<Choice> choice = choose(problem, target);
  if (!choice) return {};
  return plan::Bid{.seconds = choice->grid.seconds(problem.bytes(), target) +
                              seconds_for_ragged_rows(given, target),
                   .emit = std::bind_front(emit, problem, *choice)};
}

}  // namespace matfuse::kernels::matmul
