#include "kernels/items/group.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "kernels/items/layouts.hpp"
#include "kernels/items/passes.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::LoopControl;
using plan::Task;

constexpr int kMostStages = 400;
constexpr std::size_t kMostTasks = 48;
constexpr i64 kLongestAxis = 32;  // that a loop can be unrolled along

// The most elements of a buffer that one of the tasks may touch.
i64 most_touched(const std::vector<Task>& tasks, BufferId buffer) {
  i64 most = 0;
  for (const Task& task : tasks) {
    most = std::max({most, most_touched(task.body, buffer), most_touched(task.test, buffer)});
    if (!plan::contains(task.reads(), buffer) && !plan::contains(task.writes(), buffer)) continue;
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

Formula copying(const Formula& like, BufferId from, BufferId to) {
  const auto dense = [&](BufferId id) {
    return Access::dense(id, like.result_dtype(), like.domain);
  };
  return Formula::loading(like.domain, dense(from)).into({dense(to)});
}

class Builder {
 public:
  // Where the items' sizes stand twice in a shape, the later are tried first if `from_end`.
  Builder(const Shape& items, bool from_end)
      : group_{.items = items},
        layouts_(items),
        rank_(static_cast<int>(items.size())),
        from_end_(from_end) {}

  // Whether a stage's loads or its stores mean the buffer in memory, and not the group's own copy.
  enum class Edge { none, enters, leaves };

  bool add(const Task& task, std::vector<Stage>& stages, bool is_outermost = false) {
    if (task.as<LoopControl>()) return add_loop(task, stages, is_outermost);
    const std::optional<std::vector<Stage>> passes = passes_of(task);
    if (!passes) return false;
    if (task.as<ir::Update>() && passes->size() == 1 && !layouts_.knows(task.store.writes()[0]))
      return false;
    return std::ranges::all_of(*passes, [&](const Stage& pass) { return place(pass, stages); });
  }

  bool place(const Stage& pass, std::vector<Stage>& stages, Edge edge = Edge::none) {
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

  Group finish(std::vector<Stage> stages) && {
    group_.stages = std::move(stages);
    group_.values = layouts_.values();
    return std::move(group_);
  }

 private:
  // Every item would repeat it, and the count of all that work must not overflow.
  bool may_be_common(const Stage& pass) const {
    constexpr i64 kMostRepeated = i64{1} << 52;
    const i64 each = element_count(pass.fold ? pass.fold->terms.domain : pass.store.domain);
    return each <= kMostRepeated / std::max<i64>(element_count(group_.items), 1);
  }

  // A state such as a history, of which a step touches little, gains nothing from the chip.
  bool leave_in_memory(const Task& loop, const Formula& start) {
    constexpr i64 kSmall = 64, kSparse = 4;
    const BufferId buffer = start.destinations[0].buffer;
    const std::vector<std::vector<int>> runs = runs_like(group_.items, start.domain);
    if (runs.empty() && rank_ > 0) return false;
    const std::vector<int> run = runs.empty() ? std::vector<int>{}
                                 : from_end_  ? runs.back()
                                              : runs[0];
    const Stage stage = with_items_first({.store = start}, run, group_.items);
    const i64 touched = std::max(most_touched(loop.body, buffer), most_touched(loop.test, buffer));
    if (group_.elements(stage) <= kSmall || touched * kSparse > element_count(start.domain)) {
      return false;
    }
    layouts_.leave_in_memory(stage.store);
    group_.updated.push_back(buffer);
    group_.opening.push_back(Task::map(start));
    return true;
  }

  bool enter_state(const Task& loop, std::size_t i, std::vector<Stage>& stages, bool is_outermost) {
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

  bool add_loop(const Task& task, std::vector<Stage>& stages, bool is_outermost) {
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

  Group group_;
  Layouts layouts_;
  const int rank_;
  const bool from_end_;
  int stage_count_ = 0, loop_count_ = 0;
};

// Each run of neighbouring axes, and none.
std::vector<Shape> cuts_of(const Shape& domain) {
  const Shape shape = without_unit_axes(domain);
  std::vector<Shape> cuts = {{}};
  for (auto first = shape.begin(); first != shape.end(); ++first) {
    for (auto last = first; last != shape.end(); ++last) {
      const Shape items(first, last + 1);
      if (std::ranges::count(cuts, items) == 0) cuts.push_back(items);
    }
  }
  return cuts;
}

// How many tasks can be in a group. Another item may yet have to read what an update overwrites.
std::size_t count_at_front(std::span<const Task> tasks, const Shape& items) {
  constexpr i64 kLargestItem = 128;
  Builder builder(items, false);
  std::vector<Stage> stages;
  std::vector<BufferId> read;
  std::size_t count = 0;
  for (const Task& task : tasks.first(std::min(tasks.size(), kMostTasks))) {
    std::ranges::copy(task.reads(), std::back_inserter(read));
    if (task.as<LoopControl>() || plan::share_any(task.writes(), read) ||
        !builder.add(task, stages) || stages.back().is_common ||
        element_count(task.store.domain) > kLargestItem * element_count(items)) {
      break;
    }
    ++count;
  }
  return count;
}

std::vector<Shape> cuts_of(const Task& loop) {
  const auto largest = std::ranges::max_element(
      loop.operands, {}, [](const Formula& state) { return element_count(state.domain); });
  return largest == loop.operands.end() ? std::vector<Shape>{} : cuts_of(largest->domain);
}

// Where a task leaves its results, each with its shape.
std::vector<std::pair<Access, Shape>> results_of(const Task& task) {
  std::vector<std::pair<Access, Shape>> results;
  results.reserve(task.store.destinations.size());
  for (const Access& to : task.store.destinations) results.emplace_back(to, task.store.domain);
  const auto* loop = task.as<LoopControl>();
  for (std::size_t i = 0; loop && i < loop->carried.size(); ++i) {
    const Formula& state = task.operands[i];
    results.emplace_back(Access::dense(loop->carried[i].result, state.result_dtype(), state.domain),
                         state.domain);
  }
  return results;
}

// Adds the tasks to `readers`, with each loop as the parts that `TaskList::count_readers` counts.
void add_readers(std::span<const Task> tasks, std::vector<Task>& readers) {
  for (const Task& task : tasks) {
    const auto* loop = task.as<LoopControl>();
    if (!loop) readers.push_back(task);
    for (std::size_t i = 0; loop && i < loop->carried.size(); ++i) {
      const Formula& start = task.operands[i];
      readers.push_back(Task::map(start));
      for (const BufferId buffer : {loop->carried[i].result, loop->carried[i].spare}) {
        readers.push_back(Task::map(copying(start, buffer, buffer)));
      }
    }
    add_readers(task.body, readers);
  }
}

// Where a group with loops along an axis could end: after each loop, and where it has to.
std::vector<std::size_t> ends_after_loops(std::span<const Task> tasks, const Shape& items) {
  constexpr i64 kLargestItem = 2 * kLongestAxis * kLongestAxis;
  Builder builder(items, false);
  std::vector<BufferId> read, written;  // in memory, and on the chip
  std::vector<std::size_t> ends;
  std::size_t count = 0;
  for (const Task& task : tasks) {
    const bool is_loop = task.as<LoopControl>() != nullptr;
    const std::vector<BufferId> writes = task.writes();
    for (const BufferId buffer : task.reads()) {
      const auto reads_it = [&](const Formula& start) {
        return plan::contains(start.reads(), buffer);
      };
      const bool is_inner = is_loop && plan::contains(writes, buffer) &&
                            std::ranges::none_of(task.operands, reads_it);
      if (!is_inner && !plan::contains(written, buffer)) read.push_back(buffer);
    }
    std::vector<Stage> stages;
    const auto is_large = [&](const Stage& stage) {
      const Shape& domain = stage.fold ? stage.fold->terms.domain : stage.store.domain;
      return element_count(stage.store.domain) > kLargestItem * element_count(items) ||
             element_count(domain) > 2 * kLongestAxis * element_count(stage.store.domain);
    };
    if ((is_loop && !steps_along_axis(task)) || plan::share_any(writes, read) ||
        !builder.add(task, stages) || std::ranges::any_of(stages, is_large)) {
      break;
    }
    written.insert(written.end(), writes.begin(), writes.end());
    ++count;
    if (is_loop) ends.push_back(count);
  }
  if (!ends.empty() && ends.back() < count) ends.push_back(count);
  return ends;
}

}  // namespace

bool steps_along_axis(const Task& task) {
  const auto* loop = task.as<LoopControl>();
  if (!loop || loop->count > kLongestAxis || loop->is_conditional() || !loop->slices.empty())
    return false;
  const auto picks = [&](const Formula& formula) {
    return std::ranges::any_of(formula.code, [&](const plan::Instruction& it) {
      return it.kind == plan::Instruction::Kind::gather && it.extent == loop->count;
    });
  };
  return std::ranges::any_of(task.body, [&](const Task& inner) {
    return picks(inner.store) || std::ranges::any_of(inner.operands, picks);
  });
}

std::vector<Group> groups_of_loop(const Task& loop) {
  std::vector<Group> groups;
  for (const Shape& items : cuts_of(loop)) {
    for (const bool from_end : {false, true}) {
      Builder builder(items, from_end);
      std::vector<Stage> stages;
      if (!builder.add(loop, stages, true)) continue;
      groups.push_back(std::move(builder).finish(std::move(stages)));
      break;
    }
  }
  return groups;
}

std::optional<Group> group_of(std::span<const Task> tasks, const Shape& items,
                              const plan::Lowering& lowering) {
  Builder builder(items, false);
  std::vector<Stage> stages;
  std::vector<Task> readers;
  add_readers(tasks, readers);
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (!builder.add(tasks[i], stages)) return {};
    for (const auto& [to, shape] : results_of(tasks[i])) {
      const auto changes_it = [id = to.buffer](const Task& later) {
        return plan::contains(later.writes(), id);
      };
      if (lowering.is_needed_beyond(readers, to.buffer) &&
          std::ranges::none_of(tasks.subspan(i + 1), changes_it) &&
          !builder.place({.store = Formula::loading(shape, to).into({to})}, stages,
                         Builder::Edge::leaves)) {
        return {};
      }
    }
  }
  Group group = std::move(builder).finish(std::move(stages));
  group.tasks = tasks.size();
  return group;
}

std::vector<Group> groups_at_front(std::span<const Task> tasks, i64 fewest_items,
                                   const plan::Lowering& lowering) {
  std::vector<Group> groups;
  for (const Shape& items : cuts_of(tasks.front().store.domain)) {
    if (element_count(items) < fewest_items) continue;
    const std::span<const Task> taken = tasks.first(count_at_front(tasks, items));
    if (taken.size() < 2) continue;
    if (auto group = group_of(taken, items, lowering)) groups.push_back(std::move(*group));
  }
  return groups;
}

std::vector<std::vector<Group>> groups_around_loops(std::span<const Task> tasks,
                                                    const plan::Lowering& lowering) {
  tasks = tasks.first(std::min(tasks.size(), kMostTasks));
  const auto loop =
      std::ranges::find_if(tasks, [](const Task& task) { return task.as<LoopControl>(); });
  if (loop == tasks.end() || !steps_along_axis(*loop)) return {};
  std::vector<std::vector<Group>> ways;
  for (const Shape& items : cuts_of(*loop)) {
    std::vector<Group>& groups = ways.emplace_back();
    for (const std::size_t end : ends_after_loops(tasks, items)) {
      if (auto group = group_of(tasks.first(end), items, lowering))
        groups.insert(groups.begin(), std::move(*group));
    }
  }
  return ways;
}

}  // namespace matfuse::kernels::items
