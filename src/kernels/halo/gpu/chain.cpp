// Maps that read each other's neighbouring cells, or one map with a wide window, as one pass. A
// reduction at the end is begun there, and is left only a total from each thread.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <ranges>

#include "kernels/halo/gpu/bids.hpp"
#include "kernels/halo/gpu/source.hpp"
#include "kernels/halo/gpu/trace.hpp"
#include "kernels/reduce/overflow.hpp"

namespace matfuse::kernels::halo {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::Lowering;
using plan::Task;

constexpr std::size_t kLongestChain = 24, kStride = 6;
constexpr i64 kFewestCells = 1 << 16;
constexpr int kWideWindow = 16;  // loads
constexpr i64 kFewestFolded = 4;

// Stands for the terms of the last reduction, until they have a buffer.
constexpr BufferId kTerms = kUnmade, kScaledTerms = kUnmade - 1;

const Formula& work_of(const Task& task) {
  return task.operands.empty() ? task.store : task.operands.back();
}

// How many loads of a formula have an earlier one that they only shift.
int count_neighbours(const Formula& formula) {
  std::vector<Access> seen;
  int count = 0;
  for (const plan::Instruction& load : formula.code) {
    if (load.kind != plan::Instruction::Kind::load || load.access.element.is_fixed()) continue;
    Access unshifted = load.access;
    unshifted.element.constant = 0;
    if (std::ranges::count(seen, unshifted) > 0)
      ++count;
    else
      seen.push_back(unshifted);
  }
  return count;
}

// Whether it is worth looking closer.
bool is_promising(std::span<const Task> tasks) {
  const int last = count_neighbours(work_of(tasks.back()));
  if (tasks.size() == 1) return last >= kWideWindow;
  const auto feeds_last = [&](const Task& task) {
    return plan::share_any(task.writes(), tasks.back().reads());
  };
  const auto has_neighbours = [](const Task& task) { return count_neighbours(work_of(task)) > 0; };
  const auto reads_first = [&](const Task& task) {
    return plan::share_any(tasks[0].writes(), task.reads());
  };
  return std::ranges::any_of(tasks.first(tasks.size() - 1), feeds_last) &&
         std::ranges::any_of(tasks.subspan(1), reads_first) &&
         std::ranges::any_of(tasks, has_neighbours);
}

// The neighbouring terms that a reduction may join in any order, or 1.
i64 run_length(const Task& task) {
  const auto& [reduction, axes] = *task.as<ir::Reduce>();
  const Formula& terms = task.operands[0];
  const bool is_along_rows = !axes.empty() && axes.back() == terms.rank() - 1;
  return is_along_rows && function_of(reduction, terms.result_dtype()) ? terms.domain.back() : 1;
}

// Whether the threads' totals need those of the scaled terms beside them.
bool needs_scaled_terms(const Task& task) {
  return is_long_reduction(task) && run_length(task) % kFewestFolded == 0 &&
         shares_may_overflow(task.as<ir::Reduce>()->reduction, task.operands[0]);
}

// A long reduction gives way to a map of its terms. If they are frames that a reshape has cut from
// a row, only the second spelling of that map has the row.
std::vector<Body> bodies_of_chain(std::span<const Task> tasks) {
  if (!is_long_reduction(tasks.back())) return bodies_of(tasks);
  const Formula& terms = tasks.back().operands[0];
  const auto place = [&](BufferId id) {
    return Access::dense(id, terms.result_dtype(), terms.domain);
  };
  Formula map = terms.into({place(kTerms)});
  if (needs_scaled_terms(tasks.back()))
    map = *join(map, scaled_down(terms).into({place(kScaledTerms)}));
  std::vector<Task> maps(tasks.begin(), tasks.end());
  maps.back() = Task::map(map);
  std::vector<Body> bodies = bodies_of(maps);
  maps.back() = Task::map(collapse(map));
  if (maps.back().store.domain != map.domain)
    std::ranges::move(bodies_of(maps), std::back_inserter(bodies));
  return bodies;
}

std::vector<BufferId> results_of(std::span<const Task> tasks, const Lowering& lowering) {
  const bool reduces = is_long_reduction(tasks.back());
  std::vector<BufferId> results;
  for (const Task& task : tasks.first(tasks.size() - (reduces ? 1 : 0))) {
    for (const BufferId buffer : task.writes()) {
      const bool is_needed = lowering.is_needed_beyond(tasks, buffer) ||
                             (reduces && plan::contains(tasks.back().store.reads(), buffer));
      if (is_needed && !plan::contains(results, buffer)) results.push_back(buffer);
    }
  }
  if (needs_scaled_terms(tasks.back())) results.push_back(kScaledTerms);
  if (reduces) results.push_back(kTerms);
  return results;
}

// Lets each thread join its terms, if they are of one total. Returns what its columns must divide.
i64 fold_terms(Flow& flow, const Task& reduction) {
  const i64 length = run_length(reduction);
  const auto is_of_terms = [](const Output& it) { return it.place.buffer <= kTerms; };
  const auto& [first, strides] = flow.outputs.back().place.element;
  if (length % kFewestFolded != 0 || strides[kColumn] != 1 || first != 0) {
    std::erase_if(flow.outputs, [](const Output& it) { return it.place.buffer == kScaledTerms; });
    return 0;
  }
  for (Output& terms : flow.outputs | std::views::filter(is_of_terms))
    terms.fold = function_of(reduction.as<ir::Reduce>()->reduction, terms.place.dtype);
  return length;
}

// Of the terms that are left in memory.
Shape shape_left(const Output& terms, const Task& reduction, const Tiling& tiling) {
  Shape shape = reduction.operands[0].domain;
  if (terms.fold) shape.back() /= tiling.patch.columns;
  return shape;
}

void emit(std::span<const Task> tasks, Flow flow, const Tiling& tiling, Lowering& lowering) {
  std::optional<Task> rest;
  std::optional<Formula> scaled;
  if (const Output& last = flow.outputs.back(); last.place.buffer == kTerms) {
    rest = tasks.back();
    const Shape shape = shape_left(last, *rest, tiling);
    // They share a buffer, so that their sums share a pass.
    const bool has_scaled = last.fold && needs_scaled_terms(*rest);
    const i64 count = element_count(shape);
    const BufferId buffer =
        lowering.temporary((has_scaled ? 2 : 1) * count * size_of(last.place.dtype));
    Access place = Access::dense(buffer, last.place.dtype, shape);
    rest->operands[0] = Formula::loading(shape, place);
    for (Output& output : flow.outputs) {
      if (output.place.buffer != kScaledTerms) continue;
      output.place.element.constant = place.element.constant = count;
      scaled = Formula::loading(shape, place);
    }
    flow.store_in(kScaledTerms, buffer);
    flow.store_in(kTerms, buffer);
  }
  plan::Step step =
      step_for(Pass(std::move(flow)), tiling,
               fmt::format("{} stage{}", tasks.size(), tasks.size() == 1 ? "" : "s"), lowering);
  for (const Task& task : tasks) step.flops += flops_in(task);
  lowering.emit(std::move(step));
  if (scaled) {
    lower_sum_of_shares(*rest, *scaled, lowering);
  } else if (rest) {
    lowering.lower(*rest);
  }
}

// False if these tasks cannot be a pass, so that nor could more.
bool offer(std::span<const Task> tasks, const Lowering& lowering, plan::Bids& bids) {
  const std::vector<BufferId> results = results_of(tasks, lowering);
  const bool reduces = plan::contains(results, kTerms);
  const plan::Rates rates = lowering.target().rates();
  bool may_grow = false;
  for (const Body& body : bodies_of_chain(tasks)) {
    std::optional<Flow> flow = flow_of_chain(body, results);
    if (!flow) continue;
    if (!flow->has_neighbours()) {
      may_grow = true;
      continue;
    }
    const i64 multiple = reduces ? fold_terms(*flow, tasks.back()) : 0;
    Pass pass(std::move(*flow));
    const std::optional<Tiling> tiling = best_tiling(pass, lowering, multiple);
    if (!tiling) continue;
    may_grow = true;
    double seconds = tiling->seconds;
    if (const Output& terms = pass.flow().outputs.back(); reduces) {
      const i64 bytes =
          element_count(shape_left(terms, tasks.back(), *tiling)) * size_of(terms.place.dtype);
      seconds += rates.step_seconds + rates.seconds_to_move(static_cast<double>(bytes));
    }
    bids.push_back({.tasks = tasks.size(),
                    .seconds = seconds,
                    .emit = std::bind_front(emit, tasks, pass.flow(), *tiling),
                    .least_launches = kLeastLaunches});
  }
  return may_grow;
}

}  // namespace

plan::Bids bid_for_chains(std::span<const Task> tasks, const Lowering& lowering) {
  const auto is_on_grid = [](const Task& task) {
    return task.as<plan::Map>() || task.as<ir::Update>() || task.as<ir::Reduce>();
  };
  if (!is_on_grid(tasks[0]) || element_count(work_of(tasks[0]).domain) < kFewestCells) return {};
  std::size_t longest = 1;
  while (longest < std::min(tasks.size(), kLongestChain) &&
         !is_long_reduction(tasks[longest - 1]) && is_on_grid(tasks[longest])) {
    ++longest;
  }
  // Each try takes time in proportion to its length, so long ones are spaced out.
  plan::Bids bids;
  for (std::size_t count = 1; count <= longest; ++count) {
    const std::span<const Task> front = tasks.first(count);
    const bool is_tried = count <= kStride || count % kStride == 0 || count == longest;
    if (is_tried && is_promising(front) && !offer(front, lowering, bids)) break;
  }
  return bids;
}

}  // namespace matfuse::kernels::halo
