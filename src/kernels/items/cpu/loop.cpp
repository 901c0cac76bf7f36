// A loop over small items on the CPU. A thread takes a few items through every step, side by side
// in the lanes of its vectors, while their states stay in its registers or its first cache.
#include <algorithm>

#include "base/check.hpp"
#include "blocks/evaluator.hpp"
#include "kernels/cpu_estimate.hpp"
#include "kernels/items/cpu/write_out.hpp"
#include "kernels/methods.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace items {
namespace {

using plan::Formula;

constexpr i64 kLanes = 16;

bool is_common(const plan::Access& place) {
  return std::ranges::count(place.element.coefficients, 0) >=
         std::ssize(place.element.coefficients) - (place.element.coefficients[0] != 0);
}

// With the items along one axis, if their addresses allow it.
Formula flattened(const Formula& step) {
  const i64 steps = step.domain[0];
  return plan::reshape(step, {steps, element_count(step.domain) / steps}).value_or(step);
}

// On one thread. A row of items takes whole vectors, however short it is.
double work_in(const Formula& step) {
  constexpr double kInRegisters = 1.0 / 3;  // of the time of a map, which loads and stores
  const i64 row = step.domain.back(), rows = element_count(step.domain) / row;
  const double lanes = static_cast<double>(rows) * static_cast<double>(round_up(row, kLanes / 2));
  return kInRegisters * cpu::work_to_compute(step, lanes);
}

// With too few items to fill a vector, all that is gained is the start of each task. That must
// repay the scalar code and, within a hundred calls, the writing of it. A bid would come too late,
// since it needs the code.
bool repays(const Group& group, const plan::Task& loop, double runs) {
  constexpr double kNanosecondsToStart = 500, kForInstruction = 0.25, kToWriteOne = 50;
  if (element_count(group.items) >= kLanes) return true;
  const double instructions = instructions_to_write_out(group, loop_in(group).loop->body);
  const auto tasks = static_cast<double>(loop.body.size() + loop.test.size());
  const double steps = runs * static_cast<double>(loop.as<plan::LoopControl>()->count);
  return steps * (kNanosecondsToStart * tasks - kForInstruction * instructions) >
         kToWriteOne * instructions;
}

// The way to cut it that takes the fewest instructions.
std::optional<std::pair<Group, WrittenOut>> best_cut(const plan::Task& loop,
                                                     const plan::Lowering& lowering) {
  const double runs = lowering.runs();
  std::optional<std::pair<Group, WrittenOut>> best;
  const auto steps = static_cast<double>(loop.as<plan::LoopControl>()->count);
  for (Group& group : groups_of_loop(loop, lowering)) {
    // The steps become an axis, and no shape holds those of a loop that is meant to run for ever.
    if (steps * static_cast<double>(element_count(group.items)) >= 0x1p56 ||
        !repays(group, loop, runs))
      continue;
    std::optional<WrittenOut> code = write_out(group, group.items.empty() ? Shape{1} : group.items);
    // Threads could not agree on when to store what all items share.
    if (!code || (!group.items.empty() && std::ranges::any_of(code->step.destinations, is_common)))
      continue;
    code->step = flattened(code->step);
    if (!best || work_in(code->step) < work_in(best->second.step)) {
      best = {std::move(group), std::move(*code)};
    }
  }
  return best;
}

void give_buffers(WrittenOut& code, plan::Lowering& lowering) {
  std::vector<plan::BufferId> buffers;
  buffers.reserve(code.bytes.size());
  for (const i64 bytes : code.bytes) buffers.push_back(lowering.temporary(bytes));
  const auto give = [&](plan::Access& access) {
    if (is_on_chip(access)) access.buffer = buffers[value_in(access)];
  };
  for (Formula* formula : {&code.before, &code.step, &code.after}) {
    for (plan::Instruction& it : formula->code) give(it.access);
    std::ranges::for_each(formula->destinations, give);
  }
}

// What all items share is stored from the first alone.
void lower_map(const Formula& map, plan::Lowering& lowering) {
  for (const bool common : {false, true}) {
    const Formula part = plan::keep_results(map, [&](plan::BufferId buffer) {
      return is_common(*std::ranges::find(map.destinations, buffer, &plan::Access::buffer)) ==
             common;
    });
    if (part.results.empty()) continue;
    lowering.lower(plan::Task::map(
        common ? plan::reindex(part, Shape(map.rank(), 1), ir::IndexMap::identity(map.rank()))
               : part));
  }
}

class Stepper {
 public:
  Stepper(const Formula& step, i64 state_bytes, bool may_end, int threads)
      : may_end_(may_end),
        items_(tiles_of(step, state_bytes, threads)),
        routine_(step, std::max(items_.tile_size(), blocks::block_capacity(step)),
                 blocks::Order::steps),
        nanoseconds_(blocks::nanoseconds_each(step) *
                     static_cast<double>(std::max(items_.tile_size(), kLanes))) {
    constexpr double kNanosecondsBetweenChecks = 1e6;
    steps_at_once_ = !routine_.takes_many_steps() ? 1
                     : routine_.needs_blocks()
                         ? routine_.capacity() / items_.tile_size()
                         : 1 + static_cast<i64>(kNanosecondsBetweenChecks / nanoseconds_);
  }

  i64 items_at_once() const { return items_.tile_size(); }
  bool is_native() const { return routine_.is_native(); }

  void operator()(const plan::Bindings& bindings) const {
    const i64 steps = routine_.formula().domain[0];
    const auto work = [&](runtime::cpu::Pieces& pieces) {
      blocks::Evaluator evaluator(routine_, bindings);
      for (const i64 piece : pieces) {
        const blocks::Box items = items_[piece];
        for (i64 t = 0, count = 0; t < steps; t += count) {
          if (steps_at_once_ > 1 || t % 16 == 15) pieces.checkpoint();
          // Steps past the end change nothing, and no more than a quarter are wasted so.
          count = std::min({steps_at_once_, steps - t, may_end_ ? 4 + t / 4 : steps});
          evaluator.run(items.with(0, {t, count}));
          if (may_end_ && *bindings.origin(routine_.formula().destinations.back()) != std::byte{0})
            break;
        }
      }
    };
    runtime::cpu::in_parallel(items_.count(), nanoseconds_ * static_cast<double>(steps), work);
  }

 private:
  static blocks::Tiling tiles_of(const Formula& step, i64 state_bytes, int threads) {
    constexpr i64 kFirstCacheShare = 16 << 10;
    Shape items = step.domain;
    items[0] = 1;
    const i64 count = element_count(items);
    const i64 fitting =
        std::clamp<i64>(kFirstCacheShare * count / (state_bytes + 1), blocks::kChunk, 1024);
    return {items, blocks::leading_tile(
                       items, std::min(fitting, round_up(ceil_div(count, threads), kLanes)))};
  }

  bool may_end_;
  blocks::Tiling items_;
  blocks::Routine routine_;
  double nanoseconds_;  // for one step of one tile
  i64 steps_at_once_;
};

void emit(const plan::LoopControl& control, const Group& group, WrittenOut code,
          plan::Lowering& lowering) {
  give_buffers(code, lowering);
  for (const plan::Task& map : group.opening) lowering.lower(map);
  lower_map(code.before, lowering);
  if (!code.step.results.empty()) {
    i64 state_bytes = 0;
    for (const i64 bytes : code.bytes) state_bytes += bytes;
    const Stepper stepper(code.step, state_bytes, control.is_conditional(),
                          lowering.target().processors);
    plan::Step step = {
        .kind = "items",
        .detail = fmt::format("{}, {} at a time through {} steps{}",
                              group.items.empty() ? "1" : shape_text(group.items),
                              stepper.items_at_once(), control.count,
                              stepper.is_native() ? ", as machine code" : ""),
        .flops = code.step.flops(),
        .bytes = code.step.bytes(),
        .reads = code.step.reads(),
        .writes = code.step.writes(),
        .action = plan::HostCall{stepper},
    };
    step.reads.insert(step.reads.end(), group.updated.begin(), group.updated.end());
    lowering.emit(std::move(step));
  }
  lower_map(code.after, lowering);
}

}  // namespace
}  // namespace items

plan::Bids item_loop_on_cpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  const auto* control = tasks[0].as<plan::LoopControl>();
  if (!control || control->count == 0) return {};
  auto cut = items::best_cut(tasks[0], lowering);
  if (!cut) return {};
  auto& [group, code] = *cut;
  const i64 pieces = ceil_div(element_count(group.items), items::kLanes);
  const double seconds =
      cpu::seconds_for_step(items::work_in(code.step), lowering.target(), pieces);
  return {
      plan::Bid{.seconds = seconds,
                .emit = std::bind_front(items::emit, *control, std::move(group), std::move(code))}};
}

}  // namespace matfuse::kernels
