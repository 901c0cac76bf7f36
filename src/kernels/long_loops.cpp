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

void lower_in_stages(const Task& loop, i64 each, plan::Lowering& lowering) {
  const LoopControl& whole = *loop.as<LoopControl>();
  const i64 stages = (whole.count - 1) / each;  // after the first, which may be shorter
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
}

}  // namespace

double seconds_for(double instructions, i64 threads, const plan::Target& target) {
  constexpr double kCyclesPerSecond = 1.5e9, kLatencyCycles = 5, kLanes = 64;
  const double turns = static_cast<double>(threads) / (kLanes * target.processors);
  return instructions * std::max(kLatencyCycles, turns) / kCyclesPerSecond;
}

plan::Bid bid_in_stages(const Task& loop, double step_seconds, const plan::Lowering& lowering,
                        std::function<void(plan::Lowering&)> emit_whole) {
  constexpr i64 kFewestStages = 8;  // a shorter loop is left as it is
  const plan::Rates rates = lowering.target().rates();
  const i64 count = loop.as<LoopControl>()->count;
  const auto each = static_cast<i64>(std::ceil(stage_seconds(loop, rates) / step_seconds));
  plan::Bid bid = {.seconds = rates.step_seconds + static_cast<double>(count) * step_seconds,
                   .emit = std::move(emit_whole)};
  if ((count - 1) / each >= kFewestStages) {
    bid.emit = std::bind_front(lower_in_stages, std::cref(loop), each);
  }
  return bid;
}

}  // namespace matfuse::kernels
