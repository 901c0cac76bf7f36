#include "kernels/halo/gpu/watches.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "kernels/halo/gpu/body.hpp"
#include "kernels/reduce/overflow.hpp"

namespace matfuse::kernels::halo {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::LoopControl;
using plan::Task;

constexpr i64 kLargestRest = 1024;  // elements of a task

bool is_watch(const Task& task) {
  if (!is_long_reduction(task) || element_count(task.store.domain) != 1) return false;
  const ir::Reduction reduction = task.as<ir::Reduce>()->reduction;
  return function_of(reduction, task.operands[0].result_dtype()) &&
         !shares_may_overflow(reduction, task.operands[0]);
}

bool is_small(const Task& task) {
  const auto fits = [](const Formula& formula) {
    return element_count(formula.domain) <= kLargestRest;
  };
  if (task.as<ir::Update>()) return fits(task.operands[1]);
  return !task.as<LoopControl>() && fits(task.store) && std::ranges::all_of(task.operands, fits);
}

// A state has one name, whichever of its buffers is meant.
std::vector<BufferId> named(std::vector<BufferId> buffers, const LoopControl& loop) {
  for (const LoopControl::Carried& state : loop.carried)
    std::ranges::replace(buffers, state.next, state.current);
  return buffers;
}

}  // namespace

ir::Constant Watch::identity() const {
  return with_type(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if (reduction == ir::Reduction::sum) return ir::Constant::of<T>(0);
    const bool rises = reduction == ir::Reduction::max || reduction == ir::Reduction::any;
    if constexpr (Limits::has_infinity)
      return ir::Constant::of<T>(rises ? -Limits::infinity() : Limits::infinity());
    else
      return ir::Constant::of<T>(rises ? Limits::lowest() : Limits::max());
  });
}

std::optional<WatchedLoop> WatchedLoop::of(const Task& loop) {
  const LoopControl& control = *loop.as<LoopControl>();
  // The rest is every task that shares a changing buffer with a watch's result, or with the rest.
  std::vector<BufferId> own, changing = named(loop.writes(), control);
  std::vector<bool> is_rest(loop.body.size());
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (std::size_t i = 0; i < loop.body.size(); ++i) {
      const Task& task = loop.body[i];
      std::vector<BufferId> used = is_watch(task) ? task.store.reads() : task.reads();
      std::ranges::copy(task.writes(), std::back_inserter(used));
      used = named(std::move(used), control);
      if (is_rest[i] || !(is_watch(task) || plan::share_any(used, own))) continue;
      if (!is_watch(task) && !is_small(task)) return {};
      std::ranges::copy_if(used, std::back_inserter(own),
                           [&](BufferId it) { return plan::contains(changing, it); });
      has_grown = is_rest[i] = true;
    }
  }

  LoopControl none = control;
  none.carried.clear();
  WatchedLoop parts = {.grid = {.op = none}, .rest = {.op = none}};
  for (std::size_t i = 0; i < control.carried.size(); ++i) {
    Task& part = plan::contains(own, control.carried[i].current) ? parts.rest : parts.grid;
    std::get<LoopControl>(part.op).carried.push_back(control.carried[i]);
    part.operands.push_back(loop.operands[i]);
  }
  for (std::size_t i = 0; i < loop.body.size(); ++i) {
    const Task& task = loop.body[i];
    (is_rest[i] ? parts.rest : parts.grid).body.push_back(task);
    if (!is_watch(task)) continue;
    const Formula& terms = task.operands[0];
    if (plan::share_any(named(terms.reads(), control), own)) return {};
    const Watch watch = {kUnmade - static_cast<int>(parts.watches.size()), terms.result_dtype(),
                         task.as<ir::Reduce>()->reduction};
    parts.grid.body.push_back(
        Task::map(terms.into({Access::dense(watch.terms, watch.dtype, terms.domain)})));
    parts.watches.push_back(watch);
  }
  return parts;
}

void WatchedLoop::lower_rest(const std::vector<BufferId>& totals, plan::Lowering& lowering) const {
  if (watches.empty()) return;
  Task loop = rest;
  auto next = totals.begin();
  for (Task& task : loop.body) {
    if (!is_watch(task)) continue;
    const DType dtype = task.operands[0].result_dtype();
    const Access total = {lowering.alias_like(*next), dtype,
                          ir::Affine::fixed(task.store.rank(), 0)};
    std::get<LoopControl>(loop.op).slices.push_back({total.buffer, *next++, 0, size_of(dtype)});
    task = Task::map(chain(Formula::loading(task.store.domain, total), task.store));
  }
  lowering.lower(loop);
}

}  // namespace matfuse::kernels::halo
