#include "kernels/items/group.hpp"

#include <algorithm>

#include "kernels/items/builder.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::LoopControl;
using plan::Task;

constexpr std::size_t kMostTasks = 48;
constexpr i64 kLongestAxis = 32;  // that a loop can be unrolled along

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

// Not one with a test, which a failed check before it could keep going, nor one that walks through
// a value on the chip, which registers could not then hold.
bool may_join_others(const LoopControl& loop, const std::vector<BufferId>& on_chip) {
  return !loop.is_conditional() &&
         std::ranges::none_of(loop.slices, [&](const LoopControl::Slice& slice) {
           return plan::contains(on_chip, slice.source);
         });
}

// Where a group with loops could end: after each loop, and where it has to.
std::vector<std::size_t> ends_after_loops(std::span<const Task> tasks, const Shape& items) {
  constexpr i64 kLargestItem = 2 * kLongestAxis * kLongestAxis;
  constexpr int kMostRolledLoops = 3;  // each end after one costs a search for a team
  Builder builder(items, false);
  std::vector<BufferId> read, written;  // in memory, and on the chip
  std::vector<std::size_t> ends;
  std::size_t count = 0;
  int rolled = 0;
  for (const Task& task : tasks) {
    const auto* loop = task.as<LoopControl>();
    if (loop && !steps_along_axis(task) &&
        (++rolled > kMostRolledLoops || !may_join_others(*loop, written))) {
      break;
    }
    const std::vector<BufferId> writes = task.writes();
    for (const BufferId buffer : task.reads()) {
      const auto reads_it = [&](const Formula& start) {
        return plan::contains(start.reads(), buffer);
      };
      const bool is_inner =
          loop && plan::contains(writes, buffer) && std::ranges::none_of(task.operands, reads_it);
      if (!is_inner && !plan::contains(written, buffer)) read.push_back(buffer);
    }
    std::vector<Stage> stages;
    const auto is_large = [&](const Stage& stage) {
      const Shape& domain = stage.fold ? stage.fold->terms.domain : stage.store.domain;
      return element_count(stage.store.domain) > kLargestItem * element_count(items) ||
             element_count(domain) > 2 * kLongestAxis * element_count(stage.store.domain);
    };
    if (plan::share_any(writes, read) || !builder.add(task, stages) ||
        std::ranges::any_of(stages, is_large)) {
      break;
    }
    written.insert(written.end(), writes.begin(), writes.end());
    ++count;
    if (loop) ends.push_back(count);
  }
  if (!ends.empty() && ends.back() < count) ends.push_back(count);
  std::erase(ends, 1);  // a loop alone has `groups_of_loop`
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

std::vector<Group> groups_of_loop(const Task& loop, const plan::Lowering& lowering) {
  const auto is_in_vain = [&](const Stage& leaving) {
    return !lowering.is_needed_beyond({&loop, 1}, leaving.store.writes()[0]);
  };
  std::vector<Group> groups;
  for (const Shape& items : cuts_of(loop)) {
    for (const bool from_end : {false, true}) {
      Builder builder(items, from_end);
      std::vector<Stage> stages;
      if (!builder.add(loop, stages, true)) continue;
      // A state that only the next step reads need never leave the chip.
      const auto is_loop = [](const Stage& stage) { return stage.loop.has_value(); };
      const auto after = std::ranges::find_if(stages, is_loop) + 1;
      stages.erase(std::remove_if(after, stages.end(), is_in_vain), stages.end());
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
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (!builder.add(tasks[i], stages)) return {};
    for (const auto& [to, shape] : results_of(tasks[i])) {
      const auto changes_it = [id = to.buffer](const Task& later) {
        return plan::contains(later.writes(), id);
      };
      if (lowering.is_needed_beyond(tasks, to.buffer) &&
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
  if (loop == tasks.end()) return {};
  std::vector<std::vector<Group>> ways;
  for (const Shape& items : cuts_of(*loop)) {
    std::vector<Group>& groups = ways.emplace_back();
    for (const std::size_t end : ends_after_loops(tasks, items)) {
      if (auto group = group_of(tasks.first(end), items, lowering))
        groups.push_back(std::move(*group));
    }
  }
  return ways;
}

}  // namespace matfuse::kernels::items
