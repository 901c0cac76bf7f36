#include "kernels/items/cpu/strip_size.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "blocks/box.hpp"
#include "kernels/cpu_estimate.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::BufferId;
using plan::Formula;
using plan::Task;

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
  constexpr double kSecondsToPack = 0.5e-9;
  const auto items = static_cast<double>(element_count(strips.items()));
  std::map<BufferId, double> bytes;
  double shared = 0;
  for (std::size_t number = 0; number < strips.tasks(); ++number) {
    const Task& task = tasks[number];
    const Strips::Member& member = strips.members()[number];
    for (std::size_t i = 0; i < member.axes.size(); ++i) {
      const Formula& formula = i < task.operands.size() ? task.operands[i] : task.store;
      const auto size = static_cast<double>(element_count(formula.domain));
      const int last = member.axes[i].back();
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
      (last >= 0 ? moved : shared) += formula.bytes();
    }
    seconds += cpu::work_to_compute(task);
    if (member.is_total) totals += static_cast<double>(total_of(task).bytes);
  }
  for (const auto& [buffer, touched] : bytes) needed += touched;
  for (const Value& value : strips.values())
    spared += items * static_cast<double>(value.elements * size_of(value.dtype));
  fetching = cpu::work_to_fetch(needed - spared + shared);
}

std::optional<Choice> best_strip(const Strips& strips, const Work& work, int threads) {
  constexpr double kSecondsToStart = 1.5e-6, kSecondsPerRun = 10e-9;
  const plan::Rates rates = plan::Rates::of_cpu(1);
  const auto items = static_cast<double>(element_count(strips.items()));
  const double most_for_totals =
      std::min(work.needed / 4, std::max(ir::kLargeBytes / 4, work.spared / 16));
  const double reused = work.moved - work.needed + work.spared;
  std::optional<Choice> best;
  for (i64 count = 1; count < element_count(strips.items()); count *= 2) {
    const blocks::Tiling tiling(strips.items(), strip_of(strips.items(), count, threads));
    const auto pieces = static_cast<double>(tiling.count());
    const double share = static_cast<double>(tiling.tile_size()) / items;
    if (count > 1 && work.spared * share * threads > ir::kLargeBytes) break;
    if (!work.needs_strips() && work.totals * pieces > most_for_totals) continue;
    const double moving = work.fetching + cpu::work_to_reuse(reused, work.needed * share);
    const double each = share * (work.seconds + moving) + rates.seconds_to_move(2 * work.totals) +
                        work.packing + kSecondsPerRun * work.runs +
                        kSecondsToStart * static_cast<double>(strips.tasks());
    const double seconds = each * static_cast<double>(ceil_div(tiling.count(), threads));
    if (!best || seconds < best->seconds) best = {tiling.tile(), seconds};
  }
  // The rate of a product allows for packing once for each tile of its rows.
  constexpr double kFewestInTile = 32, kMostInTile = 768;
  const double tiles = items / std::clamp(items / threads, kFewestInTile, kMostInTile);
  if (best) best->seconds -= work.packing * tiles / threads;
  return best;
}

}  // namespace matfuse::kernels::items
