#include <algorithm>
#include <iterator>
#include <set>

#include "base/check.hpp"
#include "plan/fold.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

// These keep planning linear: how far back a task looks, and how many folds it tries to join.
constexpr std::size_t kMostUnitsPassed = 512;
constexpr std::size_t kMostTries = 8;

// The buffers that some tasks touch.
class Footprint {
 public:
  void add(const Footprint& more) {
    reads_.insert(more.reads_.begin(), more.reads_.end());
    writes_.insert(more.writes_.begin(), more.writes_.end());
  }
  void add(const Task& task) {
    std::ranges::copy(task.reads(), std::inserter(reads_, reads_.end()));
    std::ranges::copy(task.writes(), std::inserter(writes_, writes_.end()));
  }

  const std::set<BufferId>& reads() const { return reads_; }
  bool shares_reads(const Footprint& other) const { return meet(reads_, other.reads_); }
  bool must_precede(const Footprint& later) const {
    return meet(writes_, later.reads_) || meet(reads_, later.writes_) ||
           meet(writes_, later.writes_);
  }

 private:
  static bool meet(const std::set<BufferId>& a, const std::set<BufferId>& b) {
    if (a.size() > b.size()) return meet(b, a);
    return std::ranges::any_of(a, [&](BufferId id) { return b.contains(id); });
  }

  std::set<BufferId> reads_;
  std::set<BufferId> writes_;
};

// One task, or those of one fold.
struct Unit {
  std::vector<Task> tasks;
  Footprint footprint;
  std::optional<Fold> fold;

  Unit() = default;
  explicit Unit(Task task) {
    footprint.add(task);
    if (task.as<ir::Reduce>()) fold.emplace(task);
    tasks.push_back(std::move(task));
  }
};

class Gatherer {
 public:
  Gatherer(TaskList& list, std::vector<int>& readers, bool reorder)
      : list_(list), readers_(readers), reorder_(reorder) {}

  void gather(std::vector<Task>& tasks) && {
    for (Task& task : tasks) {
      poll_interrupt();
      Gatherer(list_, readers_, reorder_).gather(task.body);
      Gatherer(list_, readers_, reorder_).gather(task.test);
      task.may_reorder = reorder_;
      units_.emplace_back(std::move(task));
      if (units_.back().fold) {
        place_reduction();
      } else if (units_.back().tasks[0].as<Map>()) {
        place_map();
      }
    }
    take_in_maps();
    tasks.clear();
    for (Unit& unit : units_) std::ranges::move(unit.tasks, std::back_inserter(tasks));
  }

 private:
  std::size_t last() const { return units_.size() - 1; }
  std::size_t furthest() const { return last() - std::min(last(), kMostUnitsPassed); }

  // A map may join the fold that it waits for.
  void place_map() {
    for (std::size_t earlier = last(); earlier-- > furthest();) {
      if (!units_[earlier].footprint.must_precede(units_.back().footprint)) continue;
      if (units_[earlier].fold) join(earlier, last(), units_.back());
      return;
    }
  }

  // A reduction joins the earliest fold that it can, so that its readers have the most to choose
  // from. That may link the fold to others.
  void place_reduction() {
    std::optional<std::size_t> place;
    for (const std::size_t earlier : partners_of(last())) {
      place = join(earlier, last(), units_.back());
      if (!place) place = join_without_store(earlier);
      if (place) break;
    }
    while (place) place = join_any(*place);
  }

  std::optional<std::size_t> join_any(std::size_t fold) {
    for (const std::size_t other : partners_of(fold)) {
      const auto [earlier, later] = std::minmax(fold, other);
      if (const auto place = join(earlier, later, units_[later])) return place;
    }
    return {};
  }

  // The latest other folds that read the same array, in order.
  std::vector<std::size_t> partners_of(std::size_t fold) const {
    std::vector<std::size_t> partners;
    for (std::size_t other = units_.size(); other-- > furthest() && partners.size() < kMostTries;) {
      if (other != fold && units_[other].fold && share_input(units_[other], units_[fold])) {
        partners.insert(partners.begin(), other);
      }
    }
    return partners;
  }

  static bool share_input(const Unit& a, const Unit& b) {
    if (!a.footprint.shares_reads(b.footprint)) return false;
    return std::ranges::any_of(a.tasks, [&](const Task& one) {
      return one.as<ir::Reduce>() && std::ranges::any_of(b.tasks, [&](const Task& other) {
               return other.as<ir::Reduce>() &&
                      Fold::share_input(one.operands[0], other.operands[0]);
             });
    });
  }

  // Makes `unit`, which stands for the one at `later`, part of the fold at `earlier`.
  // Returns where that fold then is.
  std::optional<std::size_t> join(std::size_t earlier, std::size_t later, const Unit& unit) {
    const auto first = units_.begin() + static_cast<std::ptrdiff_t>(earlier);
    const auto joiner = units_.begin() + static_cast<std::ptrdiff_t>(later);

    // If the unit cannot move up, the fold waits for it, and so does all that needs the fold.
    const bool waits = std::any_of(first + 1, joiner, [&](const Unit& between) {
      return between.footprint.must_precede(unit.footprint);
    });
    if (waits && !can_wait(*first, unit)) return {};
    std::vector<bool> follows;
    Footprint delayed = first->footprint;
    for (auto between = first + 1; between != joiner; ++between) {
      follows.push_back(!waits || delayed.must_precede(between->footprint));
      if (!waits || !follows.back()) continue;
      if (between->footprint.must_precede(unit.footprint)) return {};
      delayed.add(between->footprint);
    }

    Fold fold = *first->fold;
    for (const Task& task : unit.tasks) {
      if (!fold.add(task)) return {};
    }
    Unit both = std::move(*first);
    both.fold = std::move(fold);
    both.footprint.add(unit.footprint);
    std::ranges::copy(unit.tasks, std::back_inserter(both.tasks));

    std::vector<Unit> after;
    auto place = first;
    for (auto between = first + 1; between != joiner; ++between) {
      (follows[between - first - 1] ? after.emplace_back() : *place++) = std::move(*between);
    }
    *place = std::move(both);
    std::ranges::move(after, place + 1);
    units_.erase(joiner);
    return place - units_.begin();
  }

  // Waiting must not keep a large temporary alive.
  bool can_wait(const Unit& fold, const Unit& awaited) const {
    const i64 elements = element_count(fold.tasks[0].operands[0].domain);
    return std::ranges::all_of(fold.tasks, [&](const Task& task) {
      return std::ranges::all_of(task.reads(), [&](BufferId id) {
        const Buffer& buffer = list_.buffers[id];
        return buffer.kind != Buffer::Kind::temporary || buffer.bytes < elements ||
               awaited.footprint.reads().contains(id);
      });
    });
  }

  // A store that needs what comes later is left behind as a map, which is less than a second pass.
  std::optional<std::size_t> join_without_store(std::size_t earlier) {
    Task task = units_.back().tasks[0];
    if (task.store.reads().empty()) return {};
    const DType dtype = units_.back().fold->answer_types()[0];
    const Shape domain = task.store.domain;
    const Access total = Access::dense(static_cast<BufferId>(list_.buffers.size()), dtype, domain);
    Unit rest(Task::map(chain(Formula::loading(domain, total), task.store)));
    task.store = Formula::storing(domain, {total});

    const auto place = join(earlier, last(), Unit(task));
    if (!place) return {};
    list_.buffers.push_back({.bytes = element_count(domain) * size_of(dtype)});
    units_.push_back(std::move(rest));
    readers_.push_back(1);
    for (const BufferId id : task.reads())
      readers_[id] += units_.back().footprint.reads().contains(id);
    return place;
  }

  // A value that was stored for several reductions is computed just once if they share a pass.
  void take_in_maps() {
    for (std::size_t fold = 0; fold < units_.size(); ++fold) {
      if (units_[fold].tasks.size() < 2) continue;
      Footprint passed;
      for (std::size_t map = fold; map-- > fold - std::min(fold, kMostUnitsPassed);) {
        Unit& unit = units_[map];
        if (unit.tasks.empty()) continue;
        if (unit.tasks[0].as<Map>() && unit.footprint.must_precede(units_[fold].footprint) &&
            !unit.footprint.must_precede(passed) &&
            take_in(unit.tasks[0].store, units_[fold].tasks)) {
          units_[fold].footprint.add(unit.footprint);
          unit = {};
        }
        passed.add(unit.footprint);
      }
    }
  }

  bool take_in(const Formula& map, std::vector<Task>& fold) {
    const std::vector<BufferId> made = map.writes();
    for (const BufferId id : made) {
      const auto reads_it = [&](const Task& task) { return contains(task.reads(), id); };
      if (list_.buffers[id].kind != Buffer::Kind::temporary ||
          readers_[id] != std::ranges::count_if(fold, reads_it)) {
        return false;
      }
    }
    std::vector<Task> tasks = fold;
    for (Task& task : tasks) {
      if (share_any(task.store.reads(), made)) return false;
      if (!share_any(task.reads(), made)) continue;
      Formula& operand = task.operands[0];
      const std::optional<Formula> reshaped = reshape(map, operand.domain);
      const std::optional<Formula> both = reshaped ? plan::join(*reshaped, operand) : std::nullopt;
      if (!both) return false;
      operand = Formula{both->domain, both->code, {both->results.back()}}.into({});
    }
    const std::optional<Fold> whole = Fold::at_front(tasks);
    if (!whole || whole->tasks() < tasks.size()) return false;

    for (const BufferId id : map.reads()) --readers_[id];
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      for (const BufferId id : fold[i].reads()) --readers_[id];
      for (const BufferId id : tasks[i].reads()) ++readers_[id];
    }
    fold = std::move(tasks);
    return true;
  }

  TaskList& list_;
  std::vector<int>& readers_;
  bool reorder_;
  std::vector<Unit> units_;
};

}  // namespace

void gather_reductions(TaskList& list, bool reorder) {
  std::vector<int> readers = list.count_readers();
  Gatherer(list, readers, reorder).gather(list.tasks);
}

}  // namespace matfuse::plan
