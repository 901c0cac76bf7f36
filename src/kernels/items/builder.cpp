#include "kernels/items/builder.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "kernels/items/passes.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::LoopControl;
using plan::Task;

constexpr int kMostStages = 400;

// The most elements of a buffer that one of the tasks may write or, with `reads`, touch.
i64 most_touched(const std::vector<Task>& tasks, BufferId buffer, bool reads) {
  i64 most = 0;
  for (const Task& task : tasks) {
    most = std::max(
        {most, most_touched(task.body, buffer, reads), most_touched(task.test, buffer, reads)});
    if (!(reads && plan::contains(task.reads(), buffer)) && !plan::contains(task.writes(), buffer))
      continue;
    if (task.as<ir::Product>()) {
      most = std::max(most, element_count(task.store.domain));
      for (const Formula& operand : task.operands) {
        if (plan::contains(operand.reads(), buffer))
          most = std::max(most, element_count(operand.domain));
      }
      continue;
    }
    for (const Stage& pass : passes_of(task).value_or(std::vector<Stage>{})) {
      most = std::max(most, element_count(pass.fold ? pass.fold->terms.domain : pass.store.domain));
    }
  }
  return most;
}

}  // namespace

Formula copying(const Formula& like, BufferId from, BufferId to) {
  const auto dense = [&](BufferId id) {
    return Access::dense(id, like.result_dtype(), like.domain);
  };
  return Formula::loading(like.domain, dense(from)).into({dense(to)});
}

bool Builder::add(const Task& task, std::vector<Stage>& stages, bool is_outermost) {
  if (task.as<LoopControl>()) return add_loop(task, stages, is_outermost);
  const std::optional<std::vector<Stage>> passes = passes_of(task);
  if (!passes) return false;
  if (task.as<ir::Update>() && passes->size() == 1 && !layouts_.knows(task.store.writes()[0]))
    return false;
  return std::ranges::all_of(*passes, [&](const Stage& pass) { return place(pass, stages); });
}

bool Builder::place(const Stage& pass, std::vector<Stage>& stages, Edge edge) {
  poll_interrupt();
  if (++stage_count_ > kMostStages) return false;
  std::vector<std::vector<int>> runs = runs_like(group_.items, pass.store.domain);
  if (from_end_) std::ranges::reverse(runs);
  if (may_be_common(pass)) runs.emplace_back();
  for (const std::vector<int>& run : runs) {
    Stage stage = with_items_first(pass, run, group_.items);
    if (edge != Edge::enters && (!layouts_.localize_loads(stage.store) ||
                                 (stage.fold && !layouts_.localize_loads(stage.fold->terms)))) {
      continue;
    }
    if (edge != Edge::leaves && !layouts_.localize_stores(stage.store)) continue;
    stages.push_back(std::move(stage));
    return true;
  }
  return false;
}

Group Builder::finish(std::vector<Stage> stages) && {
  group_.stages = std::move(stages);
  group_.values = layouts_.values();
  return std::move(group_);
}

// Every item would repeat it, and the count of all that work must not overflow.
bool Builder::may_be_common(const Stage& pass) const {
  constexpr i64 kMostRepeated = i64{1} << 52;
  const i64 each = element_count(pass.fold ? pass.fold->terms.domain : pass.store.domain);
  return each <= kMostRepeated / std::max<i64>(element_count(group_.items), 1);
}

// A state such as a history, of which a step touches little, gains nothing from the chip. One such
// as a Krylov basis, which a step reads whole, stays in memory if it would crowd the chip.
bool Builder::leave_in_memory(const Task& loop, const Formula& start) {
  constexpr i64 kSmall = 64, kSparse = 4, kCrowdingBytes = 64 << 10;
  const BufferId buffer = start.destinations[0].buffer;
  const std::vector<std::vector<int>> runs = runs_like(group_.items, start.domain);
  if (runs.empty() && rank_ > 0) return false;
  const std::vector<int> run = runs.empty() ? std::vector<int>{}
                               : from_end_  ? runs.back()
                                            : runs[0];
  const Stage stage = with_items_first({.store = start}, run, group_.items);
  const bool has_room = group_.elements(stage) * size_of(start.result_dtype()) <= kCrowdingBytes;
  const i64 touched = std::max(most_touched(loop.body, buffer, has_room),
                               most_touched(loop.test, buffer, has_room));
  if (group_.elements(stage) <= kSmall || touched * kSparse > element_count(start.domain)) {
    return false;
  }
  layouts_.leave_in_memory(stage.store);
  group_.updated.push_back(buffer);
  group_.opening.push_back(Task::map(start));
  return true;
}

bool Builder::enter_state(const Task& loop, std::size_t i, std::vector<Stage>& stages,
                          bool is_outermost) {
  const LoopControl::Carried& state = loop.as<LoopControl>()->carried[i];
  const Formula& initial = loop.operands[i];
  const Access first = Access::dense(state.current, initial.result_dtype(), initial.domain);
  if (element_count(initial.domain) == 0) return false;
  const Formula start = initial.into({first});
  const bool is_there = initial.as_plain_load() == first;
  if (is_outermost && state.current == state.next && leave_in_memory(loop, start)) return true;
  if (is_outermost || !is_there) {
    if (!place({.store = start}, stages, is_outermost ? Edge::enters : Edge::none)) return false;
    // One item may end, and store a state that all share, before another has begun.
    if (is_there && stages.back().is_common && rank_ > 0) return false;
  }
  if (!layouts_.knows(state.current)) return false;
  layouts_.add_state(state.current, state.next);
  return true;
}

bool Builder::add_loop(const Task& task, std::vector<Stage>& stages, bool is_outermost) {
  const LoopControl& control = *task.as<LoopControl>();
  if (control.is_fallback) return false;
  for (std::size_t i = 0; i < control.carried.size(); ++i) {
    if (!enter_state(task, i, stages, is_outermost)) return false;
  }
  Loop loop{
      .number = loop_count_++, .count = control.count, .is_along_axis = steps_along_axis(task)};
  for (const LoopControl::Slice& slice : control.slices) {
    if (!layouts_.knows(slice.source)) {
      loop.slices.push_back(slice);
    } else if (!layouts_.add_slice(slice, loop)) {
      return false;
    }
  }
  const auto add_all = [&](const std::vector<Task>& tasks, std::vector<Stage>& to) {
    return std::ranges::all_of(tasks, [&](const Task& inner) { return add(inner, to); });
  };
  if (!add_all(task.test, loop.test) || !add_all(task.body, loop.body)) return false;
  if (control.is_conditional()) {
    const Access stop = {control.stop, DType::boolean, ir::Affine::fixed(rank_, 0)};
    Formula reading = Formula::loading(group_.items, stop);
    if (!layouts_.localize_loads(reading)) return false;
    loop.stop = reading.code.front().access;
  }

  std::vector<Stage> after;
  for (std::size_t i = 0; i < control.carried.size(); ++i) {
    const BufferId current = control.carried[i].current, next = control.carried[i].next;
    const BufferId result = control.carried[i].result;
    const auto copy = [&](BufferId from, BufferId to, std::vector<Stage>& list, Edge edge) {
      return place({.store = copying(task.operands[i], from, to)}, list, edge);
    };
    if (plan::contains(group_.updated, current)) continue;
    if (current != result && !copy(next, current, loop.body, Edge::none)) return false;
    if ((is_outermost || current != result) &&
        !copy(current, result, after, is_outermost ? Edge::leaves : Edge::none)) {
      return false;
    }
  }
  stages.push_back({.loop = std::move(loop)});
  std::ranges::move(after, std::back_inserter(stages));
  return true;
}

}  // namespace matfuse::kernels::items
