// A loop over a grid as a shorter loop of passes, each of which makes several steps.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/halo/gpu/bids.hpp"
#include "kernels/halo/gpu/source.hpp"
#include "kernels/halo/gpu/trace.hpp"
#include "kernels/methods.hpp"
#include "plan/passes.hpp"

namespace matfuse::kernels {
namespace halo {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::LoopControl;
using plan::Lowering;
using plan::Task;

constexpr i64 kDepths[] = {1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32};

struct Layout {
  Body body;
  i64 depth;  // the steps in a pass
  Pass pass;
  Tiling tiling;

  static std::optional<Layout> of(const Body& body, const WatchedLoop& loop, i64 depth,
                                  const Lowering& lowering) {
    std::optional<Flow> flow = flow_of_steps(body, loop, depth);
    if (!flow || !flow->has_neighbours()) return {};
    Pass pass(std::move(*flow));
    const std::optional<Tiling> tiling = best_tiling(pass, lowering);
    if (!tiling) return {};
    return Layout{body, depth, std::move(pass), *tiling};
  }

  i64 threads() const { return tiling.block_count(pass.flow()) * tiling.threads(); }
  double seconds_for(i64 steps) const {
    return static_cast<double>(ceil_div(steps, depth)) * tiling.seconds;
  }
};

struct Passes {
  WatchedLoop loop;
  Layout first, other;  // the first makes the steps that are left over
  double seconds;
};

// If a few components make the cells independent, the loop is the items' work. To lay those along
// the grid instead would be slow to plan, and to run.
bool falls_apart(const Body& body, const WatchedLoop& loop) {
  constexpr std::size_t kFewComponents = 16;
  const auto has_few = [](const auto& it) {
    return it.second.components().size() <= kFewComponents;
  };
  if (!std::ranges::all_of(body.layouts, has_few) || !loop.watches.empty()) return false;
  const std::optional<Flow> flow = flow_of_steps(body, loop, 1);
  return flow && !flow->has_neighbours();
}

// From the shallowest pass to the deepest, for each body.
std::vector<Layout> layouts_for(const WatchedLoop& loop, const Lowering& lowering) {
  const LoopControl& control = *loop.grid.as<LoopControl>();
  Arrays states;
  for (std::size_t i = 0; i < control.carried.size(); ++i) {
    const Array array = {loop.grid.operands[i].result_dtype(), loop.grid.operands[i].domain};
    states[control.carried[i].current] = states[control.carried[i].next] = array;
  }
  const std::vector<Body> bodies = bodies_of(loop.grid.body, std::move(states));
  if (std::ranges::any_of(bodies, [&](const Body& it) { return falls_apart(it, loop); })) return {};
  std::vector<Layout> layouts;
  for (const Body& body : bodies) {
    for (const i64 depth : kDepths) {
      std::optional<Layout> layout =
          depth <= control.count ? Layout::of(body, loop, depth, lowering) : std::nullopt;
      if (!layout) break;
      layouts.push_back(std::move(*layout));
    }
  }
  return layouts;
}

// A deeper pass takes longer to compile, and steps that are left over take a second kernel.
const Layout& best_of(const std::vector<Layout>& layouts, i64 count, double uneven_cost) {
  constexpr double kDeeperShare = 0.965;
  const auto cost = [&](const Layout& it) {
    return it.seconds_for(count) * (count % it.depth == 0 ? 1 : uneven_cost);
  };
  const Layout* best = &layouts[0];
  for (const Layout& layout : layouts) {
    if (cost(layout) < kDeeperShare * cost(*best)) best = &layout;
  }
  return *best;
}

std::optional<Passes> passes_for(const Task& task, const Lowering& lowering) {
  constexpr double kMostWatchedBytes = 256e6, kUnevenCost = 1.05;
  const i64 count = task.as<LoopControl>()->count;
  std::optional<WatchedLoop> loop = WatchedLoop::of(task);
  if (!loop) return {};
  const std::vector<Layout> layouts = layouts_for(*loop, lowering);
  if (layouts.empty()) return {};
  const Layout& best = best_of(layouts, count, kUnevenCost);
  const i64 left_over = count % best.depth;
  std::optional<Layout> first =
      left_over == 0 ? best : Layout::of(best.body, *loop, left_over, lowering);

  const plan::Rates rates = lowering.target().rates();
  // The little that is given up to spare a compilation must not cost the loop its group.
  double seconds = best_of(layouts, count, 1).seconds_for(count), watched_bytes = 0;
  for (const Watch& watch : loop->watches) {
    watched_bytes +=
        static_cast<double>(count) * static_cast<double>(best.threads() * size_of(watch.dtype));
    seconds += 3 * rates.step_seconds;
  }
  if (!first || watched_bytes > kMostWatchedBytes) return {};
  return Passes{std::move(*loop), std::move(*first), best,
                seconds + rates.seconds_to_move(2 * watched_bytes)};
}

class Emitter {
 public:
  // A pass cannot work in place, so every state gets two buffers.
  Emitter(const WatchedLoop& loop, Lowering& lowering)
      : loop_(loop), lowering_(lowering), given_(*loop.grid.as<LoopControl>()), control_(given_) {
    for (const Watch& watch : loop.watches)
      totals_.push_back(lowering.temporary(given_.count * size_of(watch.dtype)));
    for (std::size_t i = 0; i < control_.carried.size(); ++i) {
      LoopControl::Carried& state = control_.carried[i];
      if (state.result != state.spare) continue;
      const Formula& initial = loop.grid.operands[i];
      state = {lowering.alias_like(state.result), lowering.alias_like(state.result), state.result,
               lowering.temporary(element_count(initial.domain) * size_of(initial.result_dtype()))};
    }
  }

  // The first pass reads each state where it already is.
  void emit(const Layout& first, const Layout& other) {
    LoopControl rest = control_, opening = control_;
    rest.count = (given_.count - first.depth) / other.depth;
    opening.count = 1;
    for (std::size_t i = 0; i < rest.slices.size(); ++i) {
      rest.slices[i].offset += first.depth * rest.slices[i].stride;
      rest.slices[i].stride *= other.depth;
    }
    std::vector<BufferId> written;
    written.reserve(rest.carried.size());
    for (const LoopControl::Carried& state : rest.carried) written.push_back(rest.holder(state, 0));
    for (std::size_t i = 0; i < rest.carried.size(); ++i) {
      opening.carried[i].result = written[i];
      opening.carried[i].spare = start(loop_.grid.operands[i], rest.carried[i],
                                       rest.successor(rest.carried[i], 0), written);
    }
    repeat(first, opening, 0);
    if (rest.count > 0) repeat(other, rest, first.depth);
    loop_.lower_rest(totals_, lowering_);
  }

 private:
  // Where the first pass finds a state.
  BufferId start(const Formula& initial, const LoopControl::Carried& state, BufferId vacant,
                 const std::vector<BufferId>& written) {
    const std::optional<Access> source = initial.as_plain_load();
    if (source && source->element.constant == 0 &&
        is_dense(initial.domain, source->element.coefficients) &&
        !plan::contains(written, source->buffer) &&
        lowering_.alignment(*source) >= lowering_.buffer(state.current).alignment) {
      return source->buffer;
    }
    lowering_.lower(
        Task::map(initial.into({Access::dense(vacant, initial.result_dtype(), initial.domain)})));
    return vacant;
  }

  Flow with_own_buffers(Flow flow) const {
    for (std::size_t i = 0; i < control_.carried.size(); ++i) {
      const LoopControl::Carried &old = given_.carried[i], &now = control_.carried[i];
      flow.extents[now.current] = flow.extents.at(old.current);
      for (Field& field : flow.fields) {
        if (field.code.access.buffer == old.current) field.code.access.buffer = now.current;
      }
      flow.store_in(old.next, now.next);
    }
    return flow;
  }

  // For each watch, every thread leaves a total for every step. They are joined after the passes.
  void repeat(const Layout& layout, LoopControl control, i64 first_step) {
    Flow flow = with_own_buffers(layout.pass.flow());
    const Shape shape = {control.count * layout.depth, layout.threads()};
    std::vector<Task> joins;
    for (const auto& [terms, dtype, reduction] : loop_.watches) {
      const BufferId parts = lowering_.temporary(element_count(shape) * size_of(dtype)),
                     alias = lowering_.alias_like(parts);
      control.slices.push_back({alias, parts, 0, layout.depth * layout.threads() * size_of(dtype)});
      flow.store_in(terms, alias);
      joins.push_back({.op = ir::Reduce{reduction, {1}},
                       .operands = {Formula::loading(shape, Access::dense(parts, dtype, shape))},
                       .store = Formula::storing(
                           {shape[0], 1}, {{totals_[joins.size()], dtype, {first_step, {1, 0}}}})});
    }
    plan::Step pass = step_for(
        Pass(std::move(flow)), layout.tiling,
        fmt::format("{} step{} a pass", layout.depth, layout.depth == 1 ? "" : "s"), lowering_);
    for (const Task& task : loop_.grid.body)
      pass.flops += static_cast<double>(layout.depth) * flops_in(task);
    lowering_.emit(repeated(std::move(pass), control));
    for (const Task& join : joins) lowering_.lower(join);
  }

  static plan::Step repeated(plan::Step pass, const LoopControl& control) {
    for (const LoopControl::Slice& slice : control.slices) {
      if (plan::contains(pass.writes, slice.alias)) pass.writes.push_back(slice.source);
    }
    plan::Step loop = {.kind = "loop", .reads = pass.reads, .writes = pass.writes};
    for (const LoopControl::Carried& state : control.carried) {
      loop.reads.push_back(state.spare);
      loop.writes.insert(loop.writes.end(), {state.current, state.result});
      if (control.count == 1) continue;
      loop.reads.push_back(state.result);
      loop.writes.push_back(state.spare);
    }
    for (const LoopControl::Slice& slice : control.slices) {
      loop.reads.push_back(slice.source);
      loop.writes.push_back(slice.alias);
    }
    loop.action = plan::Repeat{control, {std::move(pass)}};
    return loop;
  }

  const WatchedLoop& loop_;
  Lowering& lowering_;
  const LoopControl& given_;
  LoopControl control_;
  std::vector<BufferId> totals_;  // of each watch, for every step
};

}  // namespace

plan::Bids bid_for_steps(const Task& loop, const Lowering& lowering) {
  std::optional<Passes> passes = passes_for(loop, lowering);
  if (!passes) return {};
  return {{.seconds = passes->seconds,
           .emit = [it = std::move(*passes)](
                       Lowering& into) { Emitter(it.loop, into).emit(it.first, it.other); },
           .least_launches = kLeastLaunches}};
}

}  // namespace halo

plan::Bids halo_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  const auto* loop = tasks[0].as<plan::LoopControl>();
  if (!loop) return halo::bid_for_chains(tasks, lowering);
  if (loop->is_conditional()) return halo::bid_ahead_of_test(tasks[0], lowering);
  return halo::bid_for_steps(tasks[0], lowering);
}

}  // namespace matfuse::kernels
