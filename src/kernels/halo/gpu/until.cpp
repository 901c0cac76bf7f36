// A loop with `until` saves its state, makes a round of steps, and only then learns whether one of
// them should have been its last. If so, it goes back to the saved state, and ends one step at a
// time. So it stops where the serial loop does, with the same bits.
#include <algorithm>

#include "kernels/halo/gpu/bids.hpp"
#include "kernels/halo/gpu/watches.hpp"

namespace matfuse::kernels::halo {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::LoopControl;
using plan::Task;

constexpr i64 kStepsInRound = 24;
constexpr i64 kFewestRounds = 4;

Access flag(BufferId buffer) { return Access::dense(buffer, DType::boolean, {}); }

Access like(const Formula& state, BufferId buffer) {
  return Access::dense(buffer, state.result_dtype(), state.domain);
}

// Steps that should not have been made must not report what goes wrong in them.
bool can_fail(const Task& task) {
  return task.store.can_fail() || std::ranges::any_of(task.operands, &Formula::can_fail);
}

// A float sum rounds differently in a round, so the last steps may not stop where it said. Such a
// loop counts its own steps, and can then go on to its limit.
bool has_rough_test(const Task& round) {
  const std::optional<WatchedLoop> watched = WatchedLoop::of(round);
  return watched && std::ranges::any_of(watched->watches, &Watch::rounds);
}

Task counting_steps(Task loop, BufferId counter) {
  auto& control = std::get<LoopControl>(loop.op);
  const Access place = Access::dense(counter, DType::int64, {});
  plan::FormulaBuilder code({});
  const auto number = [&](i64 value) {
    return code.add({.dtype = DType::int64, .constant = ir::Constant::of(value)});
  };
  const int steps = code.load(place);
  const int next = code.apply(ir::Function::add, DType::int64, {steps, number(1)});
  const int is_over =
      code.apply(ir::Function::greater_equal, DType::boolean, {steps, number(control.count)});
  const int stops = code.apply(ir::Function::logical_or, DType::boolean,
                               {code.load(flag(control.stop)), is_over});
  control.carried.push_back({counter, counter, counter, counter});
  loop.operands.push_back(code.finish({number(0)}));
  loop.body.push_back(Task::map(code.finish({next}, {place})));
  loop.test.push_back(Task::map(code.finish({stops}, {flag(control.stop)})));
  return loop;
}

// Each step begins with its test, and `seen` becomes true if any says to stop.
Task round_of(const Task& loop, BufferId seen) {
  const LoopControl& given = *loop.as<LoopControl>();
  LoopControl control = {.count = kStepsInRound};
  Task round = {.operands = loop.operands, .body = loop.test};
  for (const LoopControl::Carried& state : given.carried) {
    control.carried.push_back({state.result, state.result, state.result, state.result});
  }
  control.carried.push_back({seen, seen, seen, seen});
  round.operands.push_back(Formula::loading({}, flag(seen)));
  round.op = control;

  plan::FormulaBuilder builder({});
  const int either = builder.apply(ir::Function::logical_or, DType::boolean,
                                   {builder.load(flag(seen)), builder.load(flag(given.stop))});
  round.body.push_back(Task::map(builder.finish({either}, {flag(seen)})));
  round.body.insert(round.body.end(), loop.body.begin(), loop.body.end());
  return round;
}

void emit(const Task& loop, bool counts_steps, BufferId seen, plan::Lowering& lowering) {
  const LoopControl& given = *loop.as<LoopControl>();
  Task round = round_of(loop, seen), last = loop;
  Task rounds = {.op = LoopControl{.count = given.count / kStepsInRound,
                                   .carried = round.as<LoopControl>()->carried,
                                   .stop = seen},
                 .operands = loop.operands};
  plan::FormulaBuilder builder({});
  rounds.operands.push_back(builder.finish({builder.add({.dtype = DType::boolean})}));
  for (std::size_t i = 0; i < loop.operands.size(); ++i) {
    const Formula& state = loop.operands[i];
    const Access saved = like(
        state, lowering.temporary(element_count(state.domain) * size_of(state.result_dtype())));
    rounds.body.push_back(Task::map(
        Formula::loading(state.domain, like(state, given.carried[i].result)).into({saved})));
    round.operands[i] = last.operands[i] = Formula::loading(state.domain, saved);
  }

  // The last round is always made again: either it has the stop, or the limit is this near.
  auto& ending = std::get<LoopControl>(last.op);
  ending.is_fallback = counts_steps;
  if (!counts_steps) ending.count = kStepsInRound + given.count % kStepsInRound;
  rounds.body.push_back(std::move(round));
  lowering.lower(rounds);
  lowering.lower(last);
}

}  // namespace

plan::Bids bid_ahead_of_test(const Task& task, plan::Lowering& lowering) {
  const LoopControl& given = *task.as<LoopControl>();
  if (given.count < kFewestRounds * kStepsInRound || given.is_fallback || task.test.empty())
    return {};
  const BufferId seen = lowering.temporary(1);
  const bool is_rough = has_rough_test(round_of(task, seen));
  const Task loop = is_rough ? counting_steps(task, lowering.temporary(sizeof(i64))) : task;
  const Task round = round_of(loop, seen);
  if (std::ranges::any_of(round.body, can_fail)) return {};
  const plan::Rates rates = lowering.target().rates();
  plan::Bids bids = bid_for_steps(round, lowering);
  for (plan::Bid& bid : bids) {
    for (const Formula& state : loop.operands) {
      const i64 bytes = element_count(state.domain) * size_of(state.result_dtype());
      bid.seconds += rates.step_seconds + rates.seconds_to_move(2 * static_cast<double>(bytes));
    }
    bid.seconds *= static_cast<double>(given.count) / kStepsInRound;
    bid.emit = std::bind_front(emit, loop, is_rough, seen);
  }
  return bids;
}

}  // namespace matfuse::kernels::halo
