// Many steps of a grid in one pass over memory, with the bits of one step a pass.
//
// A thread takes a band of rows that fits its cache through stage after stage, each on fewer rows
// than the last, so that it needs nothing from the bands beside it. Then the wedges that are left
// between the bands are filled in the same way. No row is computed twice, and none is copied.
//
//   stage 2    ..####....####..
//   stage 1    .######..######.
//   stage 0    ################
#include <algorithm>

#include "base/check.hpp"
#include "blocks/pass.hpp"
#include "kernels/cpu_estimate.hpp"
#include "kernels/halo/stages.hpp"
#include "kernels/methods.hpp"
#include "plan/passes.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace halo {
namespace {

struct Cut {
  i64 bands = 0;
  i64 steps = 0;  // in a pass
};

Cut cut_for(const Grid& grid, i64 count, int threads, double cache_bytes) {
  constexpr i64 kMostSteps = 64;
  constexpr double kFewestBytesForThread = 32 << 10;
  const double bytes = static_cast<double>(grid.rows) * grid.row_bytes;
  i64 bands = 1 + static_cast<i64>(bytes / cache_bytes);
  const i64 workers = std::clamp<i64>(static_cast<i64>(bytes / kFewestBytesForThread), 1, threads);
  bands = round_up(bands, workers);
  if (bands > grid.rows) return {};
  const i64 shrinking = std::max<i64>(2 * grid.reach * std::ssize(grid.stages), 1);
  return {bands, std::min({grid.reach == 0 ? kMostSteps : grid.rows / bands / shrinking, kMostSteps,
                           count})};
}

class Runner {
 public:
  Runner(Grid grid, Cut cut, plan::LoopControl control)
      : grid_(std::move(grid)), cut_(cut), control_(std::move(control)) {
    for (const Stage& stage : grid_.stages) {
      passes_.emplace_back(stage.map);
      nanoseconds_ += blocks::nanoseconds_each(stage.map) *
                      static_cast<double>(element_count(stage.map.domain));
    }
  }

  void operator()(const plan::Bindings& bindings) const {
    for (i64 first = 0; first < control_.count; first += cut_.steps) {
      const i64 end = std::min(first + cut_.steps, control_.count);
      run(bindings, first, end, false);
      if (grid_.reach > 0) run(bindings, first, end, true);
    }
  }

 private:
  void run(const plan::Bindings& shared, i64 first_step, i64 end_step, bool wedges) const {
    const auto work = [&](runtime::cpu::Pieces& pieces) {
      plan::Bindings bindings = shared;
      std::vector<blocks::Pass::Worker> workers;
      workers.reserve(passes_.size());
      for (const blocks::Pass& pass : passes_) workers.emplace_back(pass, bindings);
      for (const i64 band : pieces) {
        const i64 top = grid_.rows * band / cut_.bands,
                  bottom = grid_.rows * (band + 1) / cut_.bands;
        i64 margin = 0;
        for (i64 t = first_step; t < end_step; ++t) {
          pieces.checkpoint();
          bindings.enter_step(control_, t);
          for (std::size_t i = 0; i < workers.size(); ++i, margin += grid_.reach) {
            const auto on_rows = [&](i64 first, i64 end) {
              run_stage(grid_.stages[i], workers[i], first, end);
            };
            wedges ? on_rows(top - margin, top + margin) : on_rows(top + margin, bottom - margin);
            if (wedges && band == 0) on_rows(grid_.rows - margin, grid_.rows);
          }
        }
      }
    };
    const double each = nanoseconds_ * static_cast<double>(end_step - first_step) /
                        static_cast<double>(2 * cut_.bands);
    runtime::cpu::in_parallel(cut_.bands, each, work);
  }

  static void run_stage(const Stage& stage, blocks::Pass::Worker& worker, i64 first, i64 end) {
    first = std::max<i64>(first - stage.first_row, 0);
    end = std::min(end - stage.first_row, stage.map.domain[0]);
    if (first < end) worker.run(blocks::Box::whole(stage.map.domain).with(0, {first, end - first}));
  }

  Grid grid_;
  Cut cut_;
  plan::LoopControl control_;
  std::vector<blocks::Pass> passes_;
  double nanoseconds_ = 0;  // for a step
};

// A core's own cache if that holds enough steps, or else its share of the common one.
std::optional<std::pair<Grid, Cut>> best_cut(const plan::Task& loop, const plan::Target& target) {
  const i64 count = loop.as<plan::LoopControl>()->count;
  std::vector<Grid> grids = grids_of(loop, target);
  for (const auto& [cache_bytes, fewest_steps] : {std::pair{768e3, 4}, {4e6, 2}}) {
    for (Grid& grid : grids) {
      const Cut cut = cut_for(grid, count, target.processors, cache_bytes);
      if (cut.steps >= fewest_steps) return {{std::move(grid), cut}};
    }
  }
  return {};
}

// On any run of rows, however short. The interpreter, which takes guards, is slow to start.
double seconds_to_start(const Stage& stage) {
  const auto is_guarded = [](const plan::Instruction& it) { return !it.guards.empty(); };
  return std::ranges::any_of(stage.map.code, is_guarded) ? 0.45e-6 : 0.05e-6;
}

// A pass fetches each band once, and then its steps reuse it.
double seconds_of(const Grid& grid, Cut cut, i64 count, const plan::Target& target) {
  const auto bands = static_cast<double>(cut.bands);
  const double bytes = static_cast<double>(grid.rows) * grid.row_bytes;
  const double pieces = grid.reach > 0 ? 2 * bands + 1 : bands;  // with the wedges
  double step = cpu::work_to_reuse(bytes, bytes / bands);
  for (const Stage& stage : grid.stages)
    step += cpu::work_to_compute(stage.map) + pieces * seconds_to_start(stage);
  const auto steps = static_cast<double>(cut.steps);
  const double pass = cpu::work_to_fetch(bytes) + steps * step;
  return static_cast<double>(count) / steps * cpu::seconds_for_step(pass, target, cut.bands);
}

void emit(const plan::Task& loop, const Grid& grid, Cut cut, plan::Lowering& lowering) {
  const plan::LoopControl& control = *loop.as<plan::LoopControl>();
  plan::Step step = {
      .kind = "halo",
      .detail = fmt::format("{} steps of {} rows, {} steps a pass in {} bands", control.count,
                            grid.rows, cut.steps, cut.bands),
      .bytes = static_cast<double>(ceil_div(control.count, cut.steps) * grid.rows) * grid.row_bytes,
      .writes = plan::controlled_buffers(control),
      .action = plan::HostCall{Runner(grid, cut, control)},
  };
  for (const Stage& stage : grid.stages) {
    step.flops += static_cast<double>(control.count) * stage.map.flops();
    std::ranges::copy(stage.map.reads(), std::back_inserter(step.reads));
    std::ranges::copy(stage.map.writes(), std::back_inserter(step.writes));
  }
  for (const plan::LoopControl::Slice& slice : control.slices) step.reads.push_back(slice.source);
  lowering.start_states(loop);
  lowering.emit(std::move(step));
}

}  // namespace
}  // namespace halo

plan::Bids halo_on_cpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  const auto* control = tasks[0].as<plan::LoopControl>();
  if (!control || control->is_conditional()) return {};
  const plan::Task loop = plan::rotate_states(tasks[0]);
  const auto best = halo::best_cut(loop, lowering.target());
  if (!best) return {};
  const auto& [grid, cut] = *best;
  return {plan::Bid{.seconds = halo::seconds_of(grid, cut, control->count, lowering.target()),
                    .emit = std::bind_front(halo::emit, loop, grid, cut)}};
}

}  // namespace matfuse::kernels
