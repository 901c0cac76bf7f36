// Work on independent items as one kernel, if that should beat a launch for each task and step.
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/items/estimate.hpp"
#include "kernels/items/source.hpp"
#include "kernels/items/unrolled/kernel.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace items {
namespace {

using plan::Formula;
using plan::Task;

constexpr int kWholeBlock = 1024;

// Only what does not come from the chip, or go to it.
double bytes_in_memory(const Group& group, Formula formula, double runs) {
  std::erase_if(formula.destinations, is_on_chip);
  std::erase_if(formula.code, [](const plan::Instruction& it) { return is_on_chip(it.access); });
  const double all = formula.bytes();
  std::erase_if(formula.code, [&](const plan::Instruction& it) { return is_invariant(group, it); });
  return all + (runs - 1) * formula.bytes();
}

std::string label_of(const Group& group) {
  std::vector<std::string> parts;
  if (group.tasks > 1) parts.push_back(fmt::format("{} stages", group.tasks));
  for (const Stage& stage : group.stages) {
    if (stage.loop && (group.tasks == 1 || !stage.loop->is_along_axis))
      parts.push_back(fmt::format("{} steps", stage.loop->count));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

plan::Step describe(const Group& group, const Team& team) {
  constexpr double kGenerous = 3;
  plan::Step step{.kind = "items", .seconds = kGenerous * team.seconds};
  step.detail = fmt::format("{}, each through {} by {} in {}",
                            group.items.empty() ? "1" : shape_text(group.items), label_of(group),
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

void emit(const Group& group, const Team& team, codegen::KernelBuilder kernel, int shared_bytes,
          plan::Lowering& lowering) {
  for (const Task& map : group.opening) lowering.lower(map);
  const i64 blocks = ceil_div(element_count(group.items), team.threads / team.lanes);
  plan::Step step = describe(group, team);
  step.reads = group.updated;
  lowering.emit(std::move(kernel).finish(
      std::move(step),
      {.grid = {blocks, 1, 1}, .threads = team.threads, .shared_bytes = shared_bytes}));
}

void emit_team(const Group& group, const Team& team, plan::Lowering& lowering) {
  codegen::KernelBuilder kernel(lowering, "kernels/items/items.cuh", "items");
  kernel.constant("kLanes", team.lanes);
  kernel.constant("kThreads", team.threads);
  kernel.value("item_count", element_count(group.items));
  add_item_code(kernel, group, team);
  emit(group, team, std::move(kernel), team.threads / team.lanes * team.item_bytes, lowering);
}

void offer_team(Group group, int most_lanes, const plan::Target& target, plan::Bids& bids) {
  const std::optional<Team> team = best_team(group, most_lanes, target);
  if (!team || may_fail_before_test(group.stages)) return;
  const auto has_sizes = [](const Value& value) { return value.elements > 1; };
  plan::Bid& bid =
      bids.emplace_back(plan::Bid{group.tasks, target.rates().step_seconds + team->seconds});
  // An item's sizes are in its kernel's text, so each costs a compilation.
  if (std::ranges::any_of(group.values, has_sizes)) bid.least_launches = 2;
  bid.emit = std::bind_front(emit_team, std::move(group), *team);
}

bool has_loop_along_axis(const std::vector<Stage>& stages) {
  return std::ranges::any_of(stages, [](const Stage& stage) {
    return stage.loop && (stage.loop->is_along_axis || has_loop_along_axis(stage.loop->test) ||
                          has_loop_along_axis(stage.loop->body));
  });
}

// Returns the length of the group's code, if it can be unrolled at all.
std::optional<int> offer_unrolled(const Group& group, const plan::Lowering& lowering,
                                  plan::Bids& bids) {
  // Long code is slow to compile, and to fetch for the first time.
  constexpr double kSecondsAnOperation = 1e-9;
  if (!has_loop_along_axis(group.stages) || may_fail_before_test(group.stages)) return {};
  std::optional<Unrolled> unrolled = unroll(group, lowering);
  if (!unrolled) return {};
  const plan::Rates rates = lowering.target().rates();
  double& seconds = unrolled->team.seconds;
  seconds = std::max(seconds, rates.seconds_to_move(describe(group, unrolled->team).bytes));
  bids.push_back({group.tasks,
                  rates.step_seconds + seconds + kSecondsAnOperation * unrolled->length,
                  [group, it = *unrolled](plan::Lowering& into) {
                    emit(group, it.team, it.kernel, it.shared_bytes, into);
                  }});
  return unrolled->length;
}

// Each group has the tasks of the one before. One that proves too long is the slowest to write, so
// in a long chain each try goes only as far as the length of the last suggests.
void offer_longest_unrolled(std::span<const Group> groups, const plan::Lowering& lowering,
                            plan::Bids& bids) {
  constexpr std::size_t kFewEnds = 4;
  std::size_t fits = 0, fails = groups.size() + 1;  // counts of the groups, from the shortest
  std::size_t count = groups.size() <= kFewEnds ? groups.size() : kFewEnds - 1;
  while (fits < count && count < fails) {
    const Group& group = groups[count - 1];
    const std::optional<int> length = offer_unrolled(group, lowering, bids);
    (length ? fits : fails) = count;
    count = fails <= groups.size()
                ? (fits + fails) / 2
                : std::min(count * kLongestUnrolled / std::max(*length, 1), groups.size());
  }
}

// Loops with the work around them.
void offer_chains_with_loops(std::span<const Task> tasks, const plan::Lowering& lowering,
                             plan::Bids& bids) {
  for (std::vector<Group>& groups : groups_around_loops(tasks, lowering)) {
    auto group = groups.begin();
    for (; group != groups.end() && !has_loop_along_axis(group->stages); ++group) {
      offer_team(std::move(*group), kWholeBlock, lowering.target(), bids);
    }
    offer_longest_unrolled({group, groups.end()}, lowering, bids);
  }
}

void offer_loop(const Task& loop, const plan::Lowering& lowering, plan::Bids& bids) {
  for (Group& group : groups_of_loop(loop, lowering)) {
    if (offer_unrolled(group, lowering, bids)) continue;
    offer_team(std::move(group), kWholeBlock, lowering.target(), bids);
  }
}

// Without a loop there is less to gain, and each new shape of an item costs a compilation. So this
// is only for many items, so small that the kernels for products are wasted on them.
void offer_chains(std::span<const Task> tasks, const plan::Lowering& lowering, plan::Bids& bids) {
  constexpr i64 kFewestItems = 4096;
  const auto multiplies = [](const Stage& stage) { return stage.fold && stage.fold->is_product(); };
  for (Group& group : groups_at_front(tasks, kFewestItems, lowering)) {
    if (std::ranges::none_of(group.stages, multiplies)) continue;
    offer_team(std::move(group), 1, lowering.target(), bids);
  }
}

}  // namespace
}  // namespace items

plan::Bids items_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  plan::Bids bids;
  if (tasks.size() > 1) items::offer_chains_with_loops(tasks, lowering, bids);
  if (tasks[0].as<plan::LoopControl>()) {
    items::offer_loop(tasks[0], lowering, bids);
  } else {
    items::offer_chains(tasks, lowering, bids);
  }
  return bids;
}

}  // namespace matfuse::kernels
