#include "kernels/long_loops.hpp"

#include <algorithm>
#include <cmath>

namespace matfuse::kernels {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::LoopControl;
using plan::Task;

// A stage lasts a hundred times as long as it takes to launch it and to move its state, but no
// longer than a user would notice.
double stage_seconds(const Task& loop, const plan::Rates& rates) {
  constexpr double kLaunchSeconds = 50e-6, kLongest = 0.1;
  double bytes = 0;
  for (const Formula& state : loop.operands) {
    bytes += 2.0 * static_cast<double>(element_count(state.domain)) * size_of(state.result_dtype());
  }
  return std::min(100 * (kLaunchSeconds + rates.seconds_to_move(bytes)), kLongest);
}

Formula loading(BufferId buffer, const Formula& like) {
  return Formula::loading(like.domain, Access::dense(buffer, like.result_dtype(), like.domain));
}

}  // namespace

double weight_of(DType dtype, const plan::Target& target) {
  const bool has_fast_float64 = target.architecture % 10 == 0 && target.architecture <= 100;
  if (dtype == DType::float64 && !has_fast_float64) return 32;
  return size_of(dtype) == 8 ? 3 : 1;
}

double instructions_in(const Formula& formula, const plan::Target& target) {
  constexpr double kGather = 50;  // nothing can hide the wait for it
  double total = 1;
  for (const plan::Instruction& instruction : formula.code) {
    if (instruction.kind == plan::Instruction::Kind::gather) total += kGather;
    if (instruction.kind != plan::Instruction::Kind::apply) continue;
    total += ir::row_of(instruction.function).cost *
             weight_of(formula.code[instruction.operands.back()].dtype, target);
  }
  return total;
}

double seconds_for(double instructions, i64 threads, const plan::Target& target) {
  constexpr double kCyclesPerSecond = 1.5e9, kLatencyCycles = 5, kLanes = 64;
  const double turns = static_cast<double>(threads) / (kLanes * target.processors);
  return instructions * std::max(kLatencyCycles, turns) / kCyclesPerSecond;
}

bool lower_in_stages(const Task& loop, double step_seconds, plan::Lowering& lowering) {
  constexpr i64 kFewestStages = 8;  // a shorter loop is left as it is
  const LoopControl& whole = *loop.as<LoopControl>();
  const auto each =
      static_cast<i64>(std::ceil(stage_seconds(loop, lowering.target().rates()) / step_seconds));
  const i64 stages = (whole.count - 1) / each;  // after the first, which may be shorter
  if (stages < kFewestStages) return false;

  LoopControl outer = {.count = stages}, opening = whole, inner = whole;
  opening.count = whole.count - stages * each;
  inner.count = each;
  Task first = loop, stage = loop, others;
  for (std::size_t i = 0; i < whole.carried.size(); ++i) {
    LoopControl::Carried& value = outer.carried.emplace_back(whole.carried[i]);
    value.current = lowering.alias_like(value.current);
    value.next = lowering.alias_like(value.next);
    opening.carried[i].result = outer.holder(value, 0);
    inner.carried[i].result = value.next;
    opening.carried[i].spare = inner.carried[i].spare =
        lowering.temporary(lowering.buffer(value.spare).bytes);
    others.operands.push_back(loading(opening.carried[i].result, loop.operands[i]));
    stage.operands[i] = loading(value.current, loop.operands[i]);
  }
  for (std::size_t i = 0; i < whole.slices.size(); ++i) {
    const auto [alias, source, offset, stride] = whole.slices[i];
    outer.slices.push_back(
        {lowering.alias_like(alias), source, offset + opening.count * stride, each * stride});
    inner.slices[i] = {alias, outer.slices[i].alias, 0, stride};
  }
  first.op = opening;
  stage.op = inner;
  others.op = outer;
  others.body = {stage};
  lowering.lower(first);
  lowering.lower(others);
  return true;
}

}  // namespace matfuse::kernels
