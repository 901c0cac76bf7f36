#include "kernels/matmul/split/common.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace matfuse::kernels::matmul::split {
namespace {

using codegen::KernelBuilder;
using plan::Formula;

bool varies_over_batch(const Formula& formula) {
  const std::vector<const ir::Affine*> affines = formula.affines();
  return std::any_of(affines.begin(), affines.end(), [](const ir::Affine* affine) {
    return affine->varies_along(0, affine->coefficients.size() - 2);
  });
}

Shape batch_of(const Formula& formula) {
  return {formula.domain.begin(), formula.domain.end() - 2};
}

i64 line_count(const Formula& formula) { return formula.domain[formula.rank() - 2]; }

// Gives a byte for each k.
plan::BufferId balance(const Formula& left, const Formula& right, plan::Lowering& lowering) {
  constexpr int kThreads = 64;  // a k block
  const i64 k = left.domain.back();
  const plan::BufferId shifts = lowering.temporary(round_up(k, kThreads));
  KernelBuilder kernel(lowering, "kernels/matmul/split/balance.cuh", "split_balance");
  kernel.functor("left", left);
  kernel.functor("right", right);
  kernel.value("m", line_count(left));
  kernel.value("n", line_count(right));
  kernel.value("k", k);
  kernel.writes("shifts", "i8", shifts);
  lowering.emit(std::move(kernel).finish(
      {.kind = "pack",
       .detail = fmt::format("{} powers of two that balance the operands", k),
       .bytes = static_cast<double>(k)},
      {.grid = {ceil_div(k, kThreads), 1, 1}, .threads = kThreads}));
  return shifts;
}

// The registers in which a thread of thirds.cuh would hold its loads from `lines` of an operand.
int registers_to_hold(const Formula& operand, int lines, int depth) {
  const int passes = lines * depth / 1024;
  int count = 0;
  for (const plan::Instruction& load : operand.code) {
    if (!load.reads_memory()) continue;
    const bool is_whole = load.kind == plan::Instruction::Kind::gather || !load.guards.empty();
    const auto moves = [&](int axis) {
      return is_whole || load.access.element.coefficients.end()[axis] != 0;
    };
    count += (moves(-2) ? passes : 1) * (moves(-1) ? 4 : 1) * std::max(size_of(load.dtype) / 4, 1);
  }
  return count;
}

}  // namespace

bool applies(const Problem& problem, const plan::Lowering& lowering) {
  constexpr i64 kLargest = 1 << 30;  // the kernels count rows, columns and terms in an int
  return lowering.target().is_hopper() && lowering.precision() == Precision::automatic &&
         problem.dtype == DType::float32 && problem.k >= 16 &&
         std::max({problem.m, problem.n, problem.k}) <= kLargest;
}

Packed::Packed(Formula source, int tile, int depth, plan::Lowering& lowering)
    : formula(std::move(source)),
      depth(depth),
      lines(round_up(line_count(formula), tile)),
      matrices(varies_over_batch(formula) ? element_count(batch_of(formula)) : 1),
      values(lowering.temporary(matrices * lines * round_up(formula.domain.back(), depth) *
                                kValueBytes)),
      scales(lowering.temporary(matrices * lines * i64{sizeof(Line)})) {}

void Packed::add_to(KernelBuilder& kernel, const std::string& name) const {
  kernel.functor(name, formula, kAlongK);
  kernel.reads(name + "_packed", "u8", values);
  kernel.reads(name + "_lines", "split::Line", scales);
  kernel.value(name + "_count", lines);
  kernel.value(name + "_batch_lines", matrices > 1 ? lines : 0);
}

void pack(const std::vector<const Packed*>& operands, plan::Lowering& lowering, bool balances) {
  const Packed& first = *operands[0];
  const i64 k = first.formula.domain.back();
  const Shape batch = batch_of(first.formula);
  // A block holds its eight lines in registers, and so reads them once, up to k = 4096.
  constexpr int kHeldRuns = 4;
  constexpr int kMostThreads = 1024;
  const int threads =
      std::clamp(static_cast<int>(std::bit_ceil<std::uint64_t>(k) / kHeldRuns), 128, kMostThreads);

  KernelBuilder kernel(lowering, "kernels/matmul/split/pack.cuh", "split_pack");
  kernel.constant("kThreads", threads);
  kernel.constant("kHeld", kHeldRuns);
  kernel.constant("kTileK", first.depth);
  kernel.flag("kBoth", operands.size() == 2);
  kernel.flag("kBalances", balances);
  if (balances)
    kernel.reads("shifts", "u64", balance(first.formula, operands[1]->formula, lowering));
  kernel.value("k", k);
  kernel.values("batch_shape", batch.empty() ? Shape{1} : batch);
  kernel.value("first_groups", first.matrices * first.lines / 8);

  plan::Step step{.kind = "pack"};
  i64 groups = 0;
  for (const Packed* operand : operands) {
    const std::string name = groups == 0 ? "first" : "second";
    kernel.functor(name, operand->formula, kAlongK);
    kernel.values(name + "_sizes", {line_count(operand->formula), operand->lines});
    kernel.writes(name + "_packed", "u8", operand->values);
    kernel.writes(name + "_lines", "split::Line", operand->scales);
    step.detail +=
        fmt::format("{}{} lines", groups == 0 ? "" : " and ", line_count(operand->formula));
    step.bytes +=
        operand->formula.bytes() + static_cast<double>(lowering.buffer(operand->values).bytes);
    groups += operand->matrices * operand->lines / 8;
  }
  step.detail += fmt::format(" of {} as fp16 pairs", k);
  lowering.emit(std::move(kernel).finish(
      std::move(step), {.grid = {groups, 1, 1}, .threads = threads, .shared_bytes = 64},
      kMostThreads / threads));
}

void add_guard(KernelBuilder& kernel, const Problem& problem, int part_columns, int runs) {
  kernel.constant("kPartColumns", part_columns);
  kernel.constant("kRepairRuns", runs);
  kernel.constant("kRunWidth", problem.k % 4 == 0 ? 4 : 1);
}

plan::LaunchShape BlockShape::add_to(KernelBuilder& kernel, const Problem& problem,
                                     const plan::Target& target, bool has_spare_registers) const {
  constexpr int kMostStages = 8;
  constexpr int kOtherBytes = 1024;  // barriers, and the columns' scales
  const int stage_bytes = (kBlockM + columns) * depth * kValueBytes + kBlockM * int{sizeof(Line)};
  const int stages = std::min(kMostStages, (target.shared_bytes - kOtherBytes) / stage_bytes);
  kernel.constant("kStages", stages);
  // A repair with more loads in flight would take longer to compile than all the rest.
  const bool plain = problem.left.cost() + problem.right.cost() <= 2;
  const int part = columns % 32 == 0 ? 32 : columns % 24 == 0 ? 24 : columns % 40 == 0 ? 40 : 16;
  add_guard(kernel, problem, plain && has_spare_registers ? columns : part, plain ? 2 : 1);
  return {.threads = 384, .shared_bytes = stages * stage_bytes + kOtherBytes};
}

void BlockShape::add_thirds(KernelBuilder& kernel, const Problem& problem, int registers) const {
  constexpr int kOtherRegisters = 30;
  // One of the two sets of sums is needed only while multiplying.
  int spare = registers - columns / 2 - kOtherRegisters, spare_ahead = spare - columns / 2;
  const auto add = [&](const std::string& name, const Formula& operand, int lines) {
    using enum device::split::Loading;
    const int needed = registers_to_hold(operand, lines, depth);
    const auto loading = needed <= std::min(spare, spare_ahead) ? kAhead
                         : needed <= spare                      ? kTogether
                                                                : kAsNeeded;
    if (loading != kAsNeeded) spare -= needed;
    if (loading == kAhead) spare_ahead -= needed;
    kernel.constant(name + "Loading", loading);
    kernel.flag(name + "AlongK", codegen::contiguous_axis(operand) != operand.rank() - 2);
  };
  add("kLeft", problem.left, kBlockM);
  add("kRight", problem.transposed().left, columns);
  kernel.flag("kMirrors", problem.structure.symmetric);
}

Problem BlockShape::as_tiled(Problem problem) const {
  problem.structure.symmetric &= columns == kBlockM;
  return problem;
}

}  // namespace matfuse::kernels::matmul::split
