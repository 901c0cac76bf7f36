// Work on independent items as one kernel, if that should beat a launch for each task and step.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "kernels/items/passes.hpp"
#include "kernels/items/source.hpp"
#include "kernels/items/unrolled/kernel.hpp"
#include "kernels/long_loops.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace items {
namespace {

using plan::Formula;
using plan::Task;

constexpr int kWholeBlock = 1024;

// An inner loop may be one kernel by itself, and one of products may find a quicker one than ours.
double seconds_alone(const Task& loop, const plan::Target& target) {
  const auto is_product = [](const Task& task) { return task.as<ir::Product>() != nullptr; };
  const double edge = std::ranges::any_of(loop.body, is_product) ? 0.8 : 1;
  double least = std::numeric_limits<double>::infinity();
  for (const Group& group : groups_of_loop(loop)) {
    const std::optional<Team> team = best_team(group, kWholeBlock, target);
    if (team) least = std::min(least, target.rates().step_seconds + edge * team->seconds);
  }
  return least;
}

// If every task is a kernel of its own.
double seconds_apart(std::span<const Task> tasks, const plan::Target& target,
                     bool is_inner = false) {
  const plan::Rates rates = target.rates();
  double seconds = 0;
  for (const Task& task : tasks) {
    if (const auto* loop = task.as<plan::LoopControl>()) {
      const double step =
          seconds_apart(task.test, target, true) + seconds_apart(task.body, target, true);
      const double all = static_cast<double>(loop->count) * step;
      seconds += is_inner ? std::min(all, seconds_alone(task, target)) : all;
      continue;
    }
    for (const Stage& pass : passes_of(task).value_or(std::vector<Stage>{})) {
      double bytes = 0, work = 0;
      const auto count = [&](const Formula& formula) {
        bytes += formula.bytes();
        work +=
            instructions_in(formula, target) * static_cast<double>(element_count(formula.domain));
      };
      count(pass.store);
      if (pass.fold) count(pass.fold->terms);
      seconds += rates.step_seconds +
                 std::max(rates.seconds_to_move(bytes), rates.seconds_to_compute(work));
    }
  }
  return seconds;
}

// Only what does not come from the chip, or go to it.
double bytes_in_memory(const Group& group, Formula formula, double runs) {
  std::erase_if(formula.destinations, is_on_chip);
  std::erase_if(formula.code, [](const plan::Instruction& it) { return is_on_chip(it.access); });
  const double all = formula.bytes();
  std::erase_if(formula.code, [&](const plan::Instruction& it) { return is_invariant(group, it); });
  return all + (runs - 1) * formula.bytes();
}

plan::Step describe(const Group& group, const Team& team, std::string_view work) {
  constexpr double kGenerous = 3;
  plan::Step step{.kind = "items", .seconds = kGenerous * team.seconds};
  step.detail = fmt::format("{}, each through {} by {} in {}",
                            group.items.empty() ? "1" : shape_text(group.items), work,
                            team.lanes == 1 ? "a thread" : fmt::format("{} threads", team.lanes),
                            team.has_registers() ? "registers" : "shared memory");
  for_each_pass(group.stages, [&](const Stage& stage, double runs) {
    const double share =
        stage.is_common ? 1.0 / static_cast<double>(element_count(group.items)) : 1;
    step.flops += share * runs * stage.store.flops();
    step.bytes += bytes_in_memory(group, stage.store, runs);
    if (!stage.fold) return;
    const Formula& terms = stage.fold->terms;
    const auto folded =
        static_cast<double>(element_count(terms.domain) * std::ssize(terms.results));
    step.flops += share * runs * (terms.flops() + folded);
    step.bytes += bytes_in_memory(group, terms, runs);
  });
  return step;
}

// A failed check leaves values that mean nothing, and on them such a loop might never end.
bool may_fail_before_test(const std::vector<Stage>& stages, bool is_tested = false) {
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    if (!stage.loop) {
      return is_tested && (stage.store.can_fail() || (stage.fold && stage.fold->terms.can_fail()));
    }
    const bool tests = is_tested || stage.loop->stop;
    return may_fail_before_test(stage.loop->test, tests) ||
           may_fail_before_test(stage.loop->body, tests);
  });
}

// An item's sizes are in its kernel's text, and a few launches are not worth a compilation for
// each.
double least_gain(const Group& group, const plan::Target& target) {
  constexpr double kLaunches = 4;
  const auto has_sizes = [](const Value& value) { return value.elements > 1; };
  return std::ranges::any_of(group.values, has_sizes) ? kLaunches * target.rates().step_seconds : 0;
}

struct Bid {
  const Group* group;
  Team team;
};

// The one that saves the most time over its tasks.
std::optional<Bid> best_bid(const std::vector<Group>& groups, std::span<const Task> tasks,
                            int most_lanes, const plan::Target& target) {
  std::optional<Bid> best;
  double best_gain = 0;
  for (const Group& group : groups) {
    const std::optional<Team> team = best_team(group, most_lanes, target);
    if (!team || may_fail_before_test(group.stages)) continue;
    const double gain = seconds_apart(tasks.first(group.tasks), target) - team->seconds;
    if (gain <= std::max(best_gain, least_gain(group, target))) continue;
    best = {&group, *team};
    best_gain = gain;
  }
  return best;
}

void emit(const Group& group, const Team& team, codegen::KernelBuilder kernel, int shared_bytes,
          std::string_view work, plan::Lowering& lowering) {
  for (const Task& map : group.opening) lowering.lower(map);
  const i64 blocks = ceil_div(element_count(group.items), team.threads / team.lanes);
  plan::Step step = describe(group, team, work);
  step.reads = group.updated;
  lowering.emit(std::move(kernel).finish(
      std::move(step),
      {.grid = {blocks, 1, 1}, .threads = team.threads, .shared_bytes = shared_bytes}));
}

void emit(const Bid& bid, std::string_view work, plan::Lowering& lowering) {
  const auto& [group, team] = bid;
  codegen::KernelBuilder kernel(lowering, "kernels/items/items.cuh", "items");
  kernel.constant("kLanes", team.lanes);
  kernel.constant("kThreads", team.threads);
  kernel.value("item_count", element_count(group->items));
  add_item_code(kernel, *group, team);
  emit(*group, team, std::move(kernel), team.threads / team.lanes * team.item_bytes, work,
       lowering);
}

bool has_loop_along_axis(const std::vector<Stage>& stages) {
  return std::ranges::any_of(stages, [](const Stage& stage) {
    return stage.loop && (stage.loop->is_along_axis || has_loop_along_axis(stage.loop->test) ||
                          has_loop_along_axis(stage.loop->body));
  });
}

// Of the unrolled groups that it is offered, keeps the one that saves the most time.
class UnrolledBids {
 public:
  UnrolledBids(std::span<const Task> tasks, plan::Lowering& lowering)
      : tasks_(tasks), lowering_(lowering) {}

  // Returns whether the group can be unrolled at all.
  bool offer(const Group& group) {
    // Long code is slow to compile, and to fetch for the first time.
    constexpr double kSecondsAnOperation = 1e-9;
    if (!has_loop_along_axis(group.stages) || may_fail_before_test(group.stages)) return false;
    std::optional<Unrolled> unrolled = unroll(group, lowering_);
    if (!unrolled) return false;
    const plan::Rates rates = lowering_.target().rates();
    double& seconds = unrolled->team.seconds;
    seconds = std::max(seconds, rates.seconds_to_move(describe(group, unrolled->team, "").bytes));
    const double gain = seconds_apart(tasks_.first(group.tasks), lowering_.target(), true) -
                        (rates.step_seconds + seconds + kSecondsAnOperation * unrolled->length);
    if (gain > gain_) {
      gain_ = gain;
      group_ = &group;
      best_.emplace(std::move(*unrolled));
    }
    return true;
  }

  // Returns how many tasks it has taken.
  std::size_t emit_best(std::string_view unit, std::optional<i64> count = {}) && {
    if (!best_) return 0;
    emit(*group_, best_->team, std::move(best_->kernel), best_->shared_bytes,
         fmt::format("{} {}", count.value_or(group_->tasks), unit), lowering_);
    return group_->tasks;
  }

 private:
  std::span<const Task> tasks_;
  plan::Lowering& lowering_;
  double gain_ = 0;
  const Group* group_ = nullptr;
  std::optional<Unrolled> best_;
};

// A factorisation with the work around it.
std::size_t chain_with_loops(std::span<const Task> tasks, plan::Lowering& lowering) {
  const std::vector<std::vector<Group>> ways = groups_around_loops(tasks, lowering);
  UnrolledBids bids(tasks, lowering);
  for (const std::vector<Group>& groups : ways) {
    for (const Group& group : groups) {
      if (bids.offer(group)) break;
    }
  }
  return std::move(bids).emit_best("stages");
}

}  // namespace
}  // namespace items

bool item_loop_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto* control = task.as<plan::LoopControl>();
  if (!control) return false;
  const std::vector<items::Group> groups = items::groups_of_loop(task);
  items::UnrolledBids unrolled({&task, 1}, lowering);
  for (const items::Group& group : groups) unrolled.offer(group);
  if (std::move(unrolled).emit_best("steps", control->count) > 0) return true;
  const std::optional<items::Bid> bid =
      items::best_bid(groups, {&task, 1}, items::kWholeBlock, lowering.target());
  if (bid) items::emit(*bid, fmt::format("{} steps", control->count), lowering);
  return bid.has_value();
}

// Without a loop there is less to gain, and each new shape of an item costs a compilation. So this
// is only for many items, so small that the kernels for products are wasted on them.
std::size_t item_chain_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  constexpr i64 kFewestItems = 4096;
  if (const std::size_t taken = items::chain_with_loops(tasks, lowering)) return taken;
  std::vector<items::Group> groups = items::groups_at_front(tasks, kFewestItems, lowering);
  std::erase_if(groups, [](const items::Group& group) {
    return std::ranges::none_of(group.stages,
                                [](auto& stage) { return stage.fold && stage.fold->is_product(); });
  });
  const std::optional<items::Bid> bid = items::best_bid(groups, tasks, 1, lowering.target());
  if (!bid) return 0;
  items::emit(*bid, fmt::format("{} stages", bid->group->tasks), lowering);
  return bid->group->tasks;
}

}  // namespace matfuse::kernels
