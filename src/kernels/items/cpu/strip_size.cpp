#include "kernels/items/cpu/strip_size.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "blocks/box.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::BufferId;
using plan::Formula;
using plan::Task;

constexpr double kMiB = 1 << 20;

// Of an operand with a batch, the part that one strip needs.
double last_share(const std::vector<int>& axes, const Formula& operand) {
  double share = 1;
  for (const int axis : axes) share /= axis < 0 ? 1 : static_cast<double>(operand.domain[axis]);
  return share;
}

// Whole along the later axes, and as near as may be to an even part of the one before.
Shape strip_of(const Shape& items, i64 count, int threads) {
  Shape strip(items.size(), 1);
  for (auto axis = items.size(); axis-- > 0 && count > 1; count /= items[axis]) {
    i64 parts = ceil_div(items[axis], count);
    if (axis == 0 && parts > 1) parts = round_up(parts, threads);
    strip[axis] = ceil_div(items[axis], parts);
  }
  return strip;
}

}  // namespace

Work::Work(const Strips& strips, std::span<const Task> tasks) {
  constexpr double kSecondsPerMultiplyAdd = 0.03e-9, kSecondsToPack = 0.5e-9;
  const plan::Rates rates = plan::Rates::of_cpu(1);
  const auto items = static_cast<double>(element_count(strips.items()));
  std::map<BufferId, double> bytes;
  for (std::size_t number = 0; number < strips.tasks(); ++number) {
    const Task& task = tasks[number];
    const Strips::Member& member = strips.members()[number];
    for (std::size_t i = 0; i < member.axes.size(); ++i) {
      const Formula& formula = i < task.operands.size() ? task.operands[i] : task.store;
      const auto size = static_cast<double>(element_count(formula.domain));
      const int last = member.axes[i].back();
      seconds += rates.seconds_to_compute(size * formula.cost());
      if (last < 0 && task.as<ir::Product>() && i < 2)
        packing += kSecondsToPack * size * last_share(member.axes[i], formula);
      for (const plan::Access* access : blocks::accesses_of(formula)) {
        if (last < 0 || access->element.coefficients[last] == 0) continue;
        const double touched = Formula::loading(formula.domain, *access).bytes();
        bytes[access->buffer] = std::max(bytes[access->buffer], touched);
        const Strides& strides = access->element.coefficients;
        const auto is_farther = [&](int axis) {
          return std::ranges::count(member.axes[i], axis) == 0 &&
                 std::abs(strides[axis]) > std::abs(strides[last]);
        };
        if (std::ranges::any_of(std::views::iota(0, formula.rank()), is_farther))
          runs += touched / size_of(access->dtype) / items;
      }
      if (last >= 0) moved += formula.bytes();
    }
    if (task.as<ir::Product>()) {
      seconds += kSecondsPerMultiplyAdd * static_cast<double>(element_count(task.store.domain)) *
                 static_cast<double>(task.operands[0].domain.back());
    }
    if (member.is_total) totals += static_cast<double>(total_of(task).bytes);
  }
  for (const auto& [buffer, touched] : bytes) needed += touched;
  for (const Value& value : strips.values())
    spared += items * static_cast<double>(value.elements * size_of(value.dtype));
}

Choice best_strip(const Strips& strips, std::span<const Task> tasks, int threads) {
  constexpr double kSecondsToStart = 1.5e-6, kSecondsPerRun = 10e-9, kRowsInTile = 768,
                   kMostMemory = 256 * kMiB;
  const plan::Rates rates = plan::Rates::of_cpu(1);
  const Work work(strips, tasks);
  const auto items = static_cast<double>(element_count(strips.items()));
  const double apart = (work.seconds + rates.seconds_to_move(work.moved) +
                        work.packing * std::max<double>(items / kRowsInTile, threads)) /
                       threads;
  // Memory that large comes fresh from the system at each call, if it can be had at all.
  const double limit = work.spared > kMostMemory ? 100 * apart : 0.95 * apart;
  const double most_for_totals =
      std::min(work.needed / 4, std::max(kMostMemory / 4, work.spared / 16));
  Choice best;
  for (i64 count = 1; count < element_count(strips.items()); count *= 2) {
    const blocks::Tiling tiling(strips.items(), strip_of(strips.items(), count, threads));
    const auto pieces = static_cast<double>(tiling.count());
    const double share = static_cast<double>(tiling.tile_size()) / items;
    if (count > 1 && work.spared * share * threads > kMostMemory) break;
    if (!work.needs_strips() && work.totals * pieces > most_for_totals) continue;
    const double held = work.needed * share;
    const double in_cache = held <= 0.6 * kMiB ? 1 : held <= 8 * kMiB ? 0.5 : 0;
    const double moved = work.moved - in_cache * (work.moved - work.needed + work.spared);
    const double each = share * (work.seconds + rates.seconds_to_move(moved)) +
                        rates.seconds_to_move(2 * work.totals) + work.packing +
                        kSecondsPerRun * work.runs +
                        kSecondsToStart * static_cast<double>(strips.tasks());
    const double gain = limit - each * static_cast<double>(ceil_div(tiling.count(), threads));
    if (gain > best.gain) best = {tiling.tile(), gain};
  }
  return best;
}

}  // namespace matfuse::kernels::items
