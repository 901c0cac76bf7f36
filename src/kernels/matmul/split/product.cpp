// Float32 products on Hopper's tensor cores, as three fp16 products of packed operands.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/matmul/gpu.hpp"
#include "kernels/matmul/split/common.hpp"
#include "kernels/matmul/tiling.hpp"

namespace matfuse::kernels::matmul {
namespace {

using device::split::Doubts;
using device::split::kConsumerRegisters;
using split::BlockShape;
using split::kBlockM;
using split::Packed;

constexpr int kDepth = 64;

// Three sets of sums fill the registers at 128 columns.
constexpr int kWidths[] = {128, 112, 96, 80, 64, 48, 32};

// As measured on an H100. Wide tiles are bound by the tensor cores, and narrow ones by shared
// memory and L2.
double cycles_for_k_block(const BlockShape& shape) {
  return std::max(15.05 * shape.columns, 5.775 * (kBlockM + shape.columns));
}

double cycles_to_store(const BlockShape& shape) { return 1050 + 26.25 * shape.columns; }

// From this time on, the kernel that balances the operands adds next to nothing.
constexpr double kLeastSecondsToBalance = 300e-6;

struct Choice {
  BlockShape shape;
  Tiling tiling;
  double seconds;
};

std::optional<Choice> choose(const Problem& problem, const plan::Target& target) {
  // Half of the result is written while the next tiles are summed.
  const double start_and_store = seconds_to_pass_over(problem.store.bytes() / 2, target);
  std::optional<Choice> best;
  for (const int width : kWidths) {
    const BlockShape shape{width, kDepth};
    // Narrow tiles must divide the one packed operand of a symmetric product.
    if (problem.structure.symmetric && kBlockM % width != 0) continue;
    const std::optional<Tiling> tiling =
        Tiling::of(shape.as_tiled(problem), {kBlockM, width, kDepth}, target.processors,
                   cycles_to_store(shape) / cycles_for_k_block(shape));
    if (!tiling) continue;
    const double seconds = start_and_store + tiling->longest() * cycles_for_k_block(shape) / kHertz;
    if (!best || seconds < best->seconds) best = {shape, *tiling, seconds};
  }
  return best;
}

// A loop packs a fixed operand just once.
double seconds_to_pack(const Problem& problem, const plan::Lowering& lowering) {
  constexpr double kShareOfBandwidth = 0.73;
  const double traffic = problem.half ? 3 : 2;  // a pair is twice as wide as a half
  double bytes = varies(problem.left, lowering) ? problem.left.bytes() : 0;
  if (!problem.structure.symmetric && varies(problem.right, lowering))
    bytes += problem.right.bytes();
  return lowering.target().rates().seconds_to_move(traffic * bytes / kShareOfBandwidth);
}

void emit(const Problem& problem, const Choice& choice, plan::Lowering& lowering) {
  const BlockShape& shape = choice.shape;

  // Both operands share a launch, unless that would keep one of them inside a loop.
  const bool symmetric = problem.structure.symmetric;
  const Packed left(problem.left, kBlockM, kDepth, lowering);
  const Packed right =
      symmetric ? left : Packed(problem.transposed().left, shape.columns, kDepth, lowering);
  if (!symmetric && varies(left.formula, lowering) == varies(right.formula, lowering)) {
    split::pack({&left, &right}, lowering,
                problem.batch.empty() && choice.seconds >= kLeastSecondsToBalance);
  } else {
    split::pack({&left}, lowering);
    if (!symmetric) split::pack({&right}, lowering);
  }

  codegen::KernelBuilder kernel(lowering, "kernels/matmul/split/product.cuh", "split_product");
  plan::LaunchShape launch = shape.add_to(kernel, problem, lowering.target());
  launch.grid[0] = choice.tiling.blocks();
  choice.tiling.add_to(kernel);
  shape.add_thirds(kernel, problem, kConsumerRegisters);
  kernel.leave_waiting_to_kernel();
  kernel.flag("kSharesDepth", false);
  const device::TileOrder& order = choice.tiling.order();
  const i64 tiles = problem.batch_count() * order.rows * order.columns;
  kernel.writes("doubts", "split::Doubts", lowering.temporary(tiles * i64{sizeof(Doubts)}));
  left.add_to(kernel, "left");
  right.add_to(kernel, "right");
  kernel.functor("store", problem.store, {.width = problem.n % 2 == 0 && !symmetric ? 2 : 1},
                 {DType::float32});
  const std::string method = fmt::format("split fp16 wgmma, {}x{} tiles", kBlockM, shape.columns);
  lowering.emit(std::move(kernel).finish(problem.describe(method), launch));
}

}  // namespace

std::optional<plan::Bid> packed_product(const Problem& problem, const plan::Lowering& lowering) {
  if (!split::applies(problem, lowering)) return {};
  const plan::Target& target = lowering.target();
  const std::optional<Choice> choice = choose(problem, target);
  if (!choice) return {};
  // The two kernels' launches overlap, and so count as one.
  return plan::Bid{.seconds = seconds_to_pack(problem, lowering) + choice->seconds +
                              seconds_for_ragged_rows(problem, target),
                   .emit = std::bind_front(emit, problem, *choice)};
}

}  // namespace matfuse::kernels::matmul
