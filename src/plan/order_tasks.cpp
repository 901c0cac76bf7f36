// Tasks come in an order that finishes one value before it starts another. Some are moved up from
// there: beside a task whose pass they may share, ahead of one that would overwrite what they read,
// or to where they let memory go.
#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>

#include "base/check.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

// These keep the work for each task bounded.
constexpr int kMostReadersTried = 16;
constexpr std::size_t kMostTasksMoved = 256;

// A buffer with no more readers to come is about to be free.
constexpr std::size_t kFewReaders = 4;

// For a buffer, the one that it could share memory with, if it were written after all reads of
// that.
using Replacements = std::map<BufferId, BufferId>;

// What a map or a reduction walks over.
const Shape* pass_of(const Task& task) {
  if (task.as<Map>()) return &task.store.domain;
  return task.as<ir::Reduce>() ? &task.operands[0].domain : nullptr;
}

// A map is most readily joined to a reduction of its rows.
bool walk_alike(const Task& a, const Task& b) {
  const auto *first = a.as<ir::Reduce>(), *second = b.as<ir::Reduce>();
  if (*pass_of(a) != *pass_of(b)) return false;
  if (!second) return true;
  return first ? first->axes == second->axes
               : std::ranges::count(second->axes, std::ssize(*pass_of(b)) - 1) > 0;
}

class Scheduler {
 public:
  Scheduler(const std::vector<Task>& tasks, const std::vector<Buffer>& buffers,
            const Replacements& replacements)
      : tasks_(tasks), buffers_(buffers), entries_(tasks.size()) {
    for (int task = 0; task < std::ssize(tasks); ++task) describe(task, replacements);
  }

  std::vector<int> run() && {
    for (std::vector<int> recent; order_.size() < tasks_.size();) {
      poll_interrupt();
      while (entries_[first_].is_placed) ++first_;
      if (recent.empty()) {
        make_way_for(first_);
        recent.push_back(place(first_));
      } else if (const std::optional<int> next = follower_of(recent.back())) {
        recent.push_back(place(*next));
      } else {
        recent.pop_back();
      }
    }
    return std::move(order_);
  }

 private:
  struct Entry {
    std::vector<BufferId> reads, writes;
    std::vector<BufferId> replaced;  // it could work in their memory
    std::vector<int> awaited;        // the tasks that must come before it
    bool is_placed = false;
  };

  void describe(int position, const Replacements& replacements) {
    const Task& task = tasks_[position];
    Entry& entry = entries_[position] = {task.reads(), task.writes()};
    for (const auto* buffers : {&entry.reads, &entry.writes}) {
      for (const BufferId buffer : *buffers) {
        if (writers_.contains(buffer)) entry.awaited.push_back(writers_[buffer]);
      }
    }
    for (const BufferId buffer : entry.writes) {
      entry.awaited.insert(entry.awaited.end(), readers_[buffer].begin(), readers_[buffer].end());
      writers_[buffer] = position;
      if (replacements.contains(buffer)) entry.replaced.push_back(replacements.at(buffer));
    }
    for (const BufferId buffer : entry.reads) readers_[buffer].insert(position);

    const std::size_t targets =
        task.as<LoopControl>() ? task.operands.size() : task.starts_with_copy();
    for (const Formula& target : task.operands | std::views::take(targets)) {
      if (const auto source = target.as_plain_load()) entry.replaced.push_back(source->buffer);
    }
  }

  int place(int task) {
    entries_[task].is_placed = true;
    for (const BufferId buffer : entries_[task].reads) readers_[buffer].erase(task);
    order_.push_back(task);
    return task;
  }

  bool can_go_now(int task) {
    const auto has_other_readers = [&](BufferId buffer) {
      return readers_[buffer].size() > readers_[buffer].count(task);
    };
    const Entry& entry = entries_[task];
    return std::ranges::all_of(entry.awaited, [&](int it) { return entries_[it].is_placed; }) &&
           std::ranges::none_of(entry.replaced, has_other_readers);
  }

  i64 workspace_of(BufferId buffer) const {
    return buffers_[buffer].kind == Buffer::Kind::temporary ? buffers_[buffer].bytes : 0;
  }

  // Of the tasks that read what `last` has touched, the one with the best reason to come next.
  std::optional<int> follower_of(int last) {
    enum Reason { same_pass, nearby_pass, frees_memory };
    std::set<std::pair<Reason, int>> found;
    const auto consider = [&](int task, BufferId shared) {
      double taken = 0, freed = 0;
      for (const BufferId buffer : entries_[task].writes) {
        taken += static_cast<double>(workspace_of(buffer));
      }
      for (const BufferId buffer : entries_[task].reads) {
        if (readers_[buffer].size() <= kFewReaders)
          freed += static_cast<double>(workspace_of(buffer));
      }
      if (pass_of(tasks_[last]) && pass_of(tasks_[task])) {
        const bool is_slight =
            16 * taken <= static_cast<double>(element_count(*pass_of(tasks_[task])));
        const bool is_among_few =
            tasks_[task].as<ir::Reduce>() && readers_[shared].size() <= kFewReaders;
        if (taken > freed && !is_slight && !is_among_few && task != first_) return;
        found.emplace(walk_alike(tasks_[last], tasks_[task]) ? same_pass : nearby_pass, task);
      } else if (freed > 0 && taken <= freed) {
        found.emplace(frees_memory, task);
      }
    };
    for (const auto* buffers : {&entries_[last].reads, &entries_[last].writes}) {
      for (const BufferId buffer : *buffers) {
        for (const int task : readers_[buffer] | std::views::take(kMostReadersTried)) {
          if (can_go_now(task)) consider(task, buffer);
        }
      }
    }
    return found.empty() ? std::nullopt : std::optional(found.begin()->second);
  }

  // Places a task and all that it waits for, unless `later` is among those.
  bool place_before(int task, int later) {
    std::set<int> needed;
    for (std::vector<int> pending = {task}; !pending.empty();) {
      const int next = pending.back();
      pending.pop_back();
      if (next == later || needed.size() > kMostTasksMoved) return false;
      if (entries_[next].is_placed || !needed.insert(next).second) continue;
      pending.insert(pending.end(), entries_[next].awaited.begin(), entries_[next].awaited.end());
    }
    for (const int next : needed) place(next);
    return true;
  }

  void make_way_for(int task) {
    for (const BufferId buffer : entries_[task].replaced) {
      const std::set<int>& readers = readers_[buffer];
      int failures = 0;
      for (auto next = readers.begin(); next != readers.end() && failures < kMostReadersTried;) {
        const int reader = *next;
        failures += !place_before(reader, task);
        next = readers.upper_bound(reader);
      }
    }
  }

  const std::vector<Task>& tasks_;
  const std::vector<Buffer>& buffers_;
  std::vector<Entry> entries_;
  std::map<BufferId, std::set<int>> readers_;  // that are not placed yet
  std::map<BufferId, int> writers_;
  std::vector<int> order_;
  int first_ = 0;  // of the tasks that are not placed yet
};

void order(std::vector<Task>& tasks, const std::vector<Buffer>& buffers,
           const Replacements& replacements) {
  std::vector<Task> ordered;
  for (const int position : Scheduler(tasks, buffers, replacements).run()) {
    Task& task = ordered.emplace_back(std::move(tasks[position]));
    const auto* loop = task.as<LoopControl>();
    if (!loop) continue;
    Replacements states;
    for (const LoopControl::Carried& value : loop->carried) {
      if (loop->is_conditional()) states[value.next] = value.current;
    }
    order(task.body, buffers, states);
    order(task.test, buffers, {});
  }
  tasks = std::move(ordered);
}

}  // namespace

void order_tasks(TaskList& list, const std::vector<int>& overwrites) {
  Replacements replacements;
  for (BufferId id = 0; id < std::ssize(list.buffers); ++id) {
    const Buffer& buffer = list.buffers[id];
    if (buffer.kind != Buffer::Kind::output || buffer.slot >= std::ssize(overwrites)) continue;
    if (overwrites[buffer.slot] >= 0) replacements[id] = overwrites[buffer.slot];
  }
  order(list.tasks, list.buffers, replacements);
}

}  // namespace matfuse::plan
