// Integer products of up to 32 bits, exactly, on the int8 tensor cores.
#include <algorithm>

#include "base/check.hpp"
#include "kernels/matmul/fragments.hpp"

namespace matfuse::kernels::matmul {
namespace {

using codegen::KernelBuilder;
using plan::Formula;

// These follow planes.cuh and product.cuh.
constexpr int kPatchRows = 64;
constexpr int kPatchDepth = 128;
constexpr int kPlaneBytes = kPatchRows * kPatchDepth;
constexpr int kPackThreads = 256;
constexpr TileShape kTile{kPatchRows, 2 * kPatchRows, kPatchDepth};
constexpr int kProductThreads = 2 * 128 + 3 * 32;
constexpr int kSharedBytes = 8 * (3 * kPlaneBytes + 16);

// The digits are only known on the device, so this supposes a few pairs of them.
constexpr TileCosts kCosts{.k_block = 800, .tile = 3000};

// Below these, most of a patch would be padding.
constexpr i64 kSmallestSide = 32;
constexpr i64 kSmallestDepth = 64;

bool varies_over_batch(const Formula& operand) {
  return std::ranges::any_of(operand.affines(), [](const ir::Affine* affine) {
    return affine->varies_along(0, affine->coefficients.size() - 2);
  });
}

// An operand over [batch..., row, k], and the memory for its digits.
struct Packed {
  Packed(std::string side, Formula operand, const Problem& problem)
      : name(std::move(side)), formula(std::move(operand)), rows(formula.domain.end()[-2]) {
    patches = ceil_div(rows, kPatchRows) * ceil_div(problem.k, kPatchDepth);
    if (varies_over_batch(formula)) {
      batch_patches = patches;
      patches *= problem.batch_count();
    }
    plane_bytes = patches * size_of(problem.dtype) * kPlaneBytes;
  }

  std::string name;
  Formula formula;
  i64 rows;
  i64 patches;
  i64 batch_patches = 0;  // from one matrix to the next; 0 if the whole batch has the same one
  i64 plane_bytes;
  plan::BufferId buffer = -1;  // the planes, then a count for each patch
};

void emit_packing(const Problem& problem, const std::vector<const Packed*>& operands,
                  plan::Lowering& lowering) {
  const int width = problem.k % 4 == 0 ? 4 : 1;
  KernelBuilder kernel(lowering, "kernels/matmul/digits/planes.cuh", "pack_digits");
  kernel.constant("kDigits", size_of(problem.dtype));
  kernel.constant("kLoadWidth", width);
  kernel.flag("kPacksLeft", operands.front()->name == "left");
  kernel.flag("kPacksRight", operands.back()->name == "right");
  kernel.value("k", problem.k);
  kernel.values("batch_shape", problem.batch.empty() ? Shape{1} : problem.batch);

  const std::string which = operands.size() == 2 ? "both operands" : operands[0]->name + " operand";
  plan::Step step{.kind = "pack", .detail = which + " into as many int8 digits as needed"};
  i64 patches = 0;
  for (const Packed* operand : operands) {
    kernel.functor(operand->name, operand->formula, {.width = width});
    kernel.value(operand->name + "_rows", operand->rows);
    kernel.value(operand->name + "_patches", operand->patches);
    kernel.writes(operand->name + "_planes", "DigitPlane", operand->buffer);
    kernel.writes(operand->name + "_counts", "u8", operand->buffer, operand->plane_bytes);
    patches += operand->patches;
    step.bytes += operand->formula.bytes() + static_cast<double>(operand->plane_bytes);
  }
  lowering.emit(std::move(kernel).finish(std::move(step),
                                         {.grid = {patches, 1, 1}, .threads = kPackThreads}, 2));
}

void add_operand(KernelBuilder& kernel, const std::string& name, const Packed& operand) {
  kernel.reads(name + "_planes", "DigitPlane", operand.buffer);
  kernel.reads(name + "_counts", "u8", operand.buffer, operand.plane_bytes);
  kernel.value(name + "_batch_patches", operand.batch_patches);
}

void emit(const Problem& problem, const TileGrid& grid, Packed left, Packed right,
          plan::Lowering& lowering) {
  left.buffer = lowering.temporary(left.plane_bytes + left.patches);
  if (problem.structure.symmetric) {
    emit_packing(problem, {&left}, lowering);
    right = left;
  } else {
    right.buffer = lowering.temporary(right.plane_bytes + right.patches);
    if (varies(left.formula, lowering) == varies(right.formula, lowering)) {
      emit_packing(problem, {&left, &right}, lowering);
    } else {  // so that a loop can pack its fixed operand just once
      emit_packing(problem, {&left}, lowering);
      emit_packing(problem, {&right}, lowering);
    }
  }

  KernelBuilder kernel(lowering, "kernels/matmul/digits/product.cuh", "digit_product");
  kernel.constant("kDigits", size_of(problem.dtype));
  add_operand(kernel, "left", left);
  add_operand(kernel, "right", right);
  grid.emit(problem, std::move(kernel), "int8 digits on tensor cores",
            {.threads = kProductThreads, .shared_bytes = kSharedBytes}, lowering);
}

}  // namespace

std::optional<plan::Bid> digit_product(const Problem& problem, const plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  if (!target.is_hopper() || !is_integer(problem.dtype) || size_of(problem.dtype) > 4) return {};
  if (std::min(problem.m, problem.n) < kSmallestSide || problem.k < kSmallestDepth) return {};
  if (!has_int_sizes(problem)) return {};
  const auto grid = TileGrid::of(problem, kTile, kCosts, target);
  const Packed left("left", problem.left, problem);
  const Packed right("right", problem.transposed().left, problem);
  if (!grid || left.patches + right.patches > i64{1} << 30) return {};
  const double packing = seconds_to_pass_over(problem.bytes() - problem.store.bytes(), target);
  return plan::Bid{.seconds = packing + grid->seconds(problem.bytes(), target),
                   .emit = std::bind_front(emit, problem, *grid, left, right)};
}

}  // namespace matfuse::kernels::matmul
