// Float32 products on Hopper's tensor cores: as three fp16 products of packed operands, unless six
// bfloat16 ones of unpacked operands are sooner done.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/matmul/split/unpacked.hpp"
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

// The cost model, in microseconds, as measured on an H100.

// Wide tiles are bound by the tensor cores, and narrow ones by shared memory and L2.
double block_time(const BlockShape& shape) {
  return std::max(0.0086 * shape.columns, 0.0033 * (kBlockM + shape.columns));
}

double epilogue_time(const BlockShape& shape) { return 0.6 + 0.015 * shape.columns; }

constexpr double kLaunchTime = 2;
constexpr double kPackedBytesPerMicrosecond = 1.1e6;  // of the operands

// From this time on, the kernel that balances the operands adds next to nothing.
constexpr double kLeastTimeToBalance = 300;

// cuBLAS's float32 product.
constexpr double kPlainLatency = 6;
constexpr i64 kPlainTileSide = 64;
constexpr double kPlainFlopsPerMicrosecond = 48e6;

double moving_time(double bytes, const plan::Target& target) {
  return 1e6 * target.rates().seconds_to_move(bytes);
}

struct Choice {
  BlockShape shape;
  Tiling tiling;
  double time;
};

std::optional<Choice> choose(const Problem& problem, const plan::Target& target) {
  std::optional<Choice> best;
  for (const int width : kWidths) {
    const BlockShape shape{width, kDepth};
    // Narrow tiles must divide the one packed operand of a symmetric product.
    if (problem.structure.symmetric && kBlockM % width != 0) continue;
    const std::optional<Tiling> tiling =
        Tiling::of(shape.as_tiled(problem), {kBlockM, width, kDepth}, target.processors,
                   epilogue_time(shape) / block_time(shape));
    if (!tiling) continue;
    const double time = kLaunchTime + tiling->longest() * block_time(shape) +
                        0.5 * moving_time(problem.store.bytes(), target);
    if (!best || time < best->time) best = {shape, *tiling, time};
  }
  return best;
}

double packing_time(const Problem& problem, const plan::Lowering& lowering) {
  double bytes = varies(problem.left, lowering) ? problem.left.bytes() : 0;
  if (!problem.structure.symmetric && varies(problem.right, lowering))
    bytes += problem.right.bytes();
  return kLaunchTime + bytes / kPackedBytesPerMicrosecond;
}

// Sums are stored straight from registers, so rows that are not whole sectors are written in parts.
// That is dearest for single values, in a result too large for the L2 cache.
double ragged_time(const Problem& problem, const plan::Target& target) {
  constexpr int kSectorValues = 8;
  if (problem.n % kSectorValues == 0) return 0;
  const double bytes = problem.store.bytes();
  const bool is_dearest = problem.n % 2 != 0 && 2 * bytes > static_cast<double>(target.l2_bytes);
  return (is_dearest ? 3 : 1) * moving_time(bytes, target);
}

double plain_time(const Problem& problem, const plan::Target& target) {
  const auto side = [](i64 size) { return static_cast<double>(round_up(size, kPlainTileSide)); };
  const double flops = 2 * side(problem.m) * side(problem.n) * static_cast<double>(problem.k) *
                       static_cast<double>(problem.batch_count());
  // What is fused here would be a pass of its own there.
  const auto pass = [&](const plan::Formula& formula, bool is_plain) {
    return is_plain ? 0 : kLaunchTime + 2 * moving_time(formula.bytes(), target);
  };
  const double summing =
      flops / kPlainFlopsPerMicrosecond + moving_time(problem.store.bytes(), target);
  return kPlainLatency + std::max(summing, moving_time(problem.bytes(), target)) +
         pass(problem.left, problem.left.as_plain_load().has_value()) +
         pass(problem.right, problem.right.as_plain_load().has_value()) +
         pass(problem.store, problem.store.as_plain_store() && !problem.structure.symmetric);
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
                problem.batch.empty() && choice.time >= kLeastTimeToBalance);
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

bool split_product(const Problem& problem, plan::Lowering& lowering) {
  if (!split::applies(problem, lowering)) return false;
  const plan::Target& target = lowering.target();
  const std::optional<Choice> packed = choose(problem, target);
  const std::optional<split::Unpacked> unpacked = split::Unpacked::of(problem, target);
  const double plain = plain_time(problem, target);
  const double packed_time = packed ? packed->time + packing_time(problem, lowering) : INFINITY;
  const double unpacked_time = unpacked ? unpacked->microseconds(target) : INFINITY;
  if (plain < std::min(packed_time, unpacked_time) + ragged_time(problem, target)) return false;
  // The product's launch overlaps its packing.
  if (packed_time - kLaunchTime <= unpacked_time) {
    emit(problem, *packed, lowering);
  } else {
    unpacked->emit(lowering);
  }
  return true;
}

}  // namespace matfuse::kernels::matmul
