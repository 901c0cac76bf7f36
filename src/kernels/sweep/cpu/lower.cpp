// Plans a sweep, or a loop of sweeps, for the CPU.
#include "base/check.hpp"
#include "blocks/arrangement.hpp"
#include "kernels/cpu_estimate.hpp"
#include "kernels/methods.hpp"
#include "kernels/sweep/cpu/sweeper.hpp"
#include "kernels/sweep/split_rule.hpp"

namespace matfuse::kernels {
namespace {

using plan::Formula;

// A formula for one row, over x's whole shape and the same all along the axis.
Formula along_axis(const Formula& row, const Shape& shape, int axis) {
  ir::IndexMap lanes = ir::IndexMap::identity(static_cast<int>(shape.size()));
  lanes.axes.erase(lanes.axes.begin() + axis);
  return plan::reindex(row, shape, lanes);
}

// The rule with one more argument, which is false in the lanes that it must leave as they are.
Formula masked(const Formula& rule, int mask_slot) {
  const DType dtype = rule.result_dtype();
  plan::FormulaBuilder builder(rule.domain);
  const int changed = builder.inline_code(rule)[0];
  const int mask = builder.argument(mask_slot, DType::boolean);
  return builder.finish(
      {builder.apply(ir::Function::where, dtype, {mask, changed, builder.argument(1, dtype)})});
}

sweep::Sweeper plan_sweeps(const Sweeps& sweeps, i64 threads) {
  constexpr i64 kNarrowestStripBytes = 128;

  const SplitRule split = split_rule(sweeps);
  const Formula lane_values = along_axis(split.invariants, sweeps.store.domain, sweeps.axis);
  const blocks::Arrangement arranged(
      {&sweeps.first_input, &sweeps.later_input, &lane_values, &sweeps.store}, {sweeps.axis},
      {.all_inner = true});
  const Formula input = arranged(sweeps.first_input);
  Formula rule = split.varying;
  rule.domain = input.domain;

  // The levels of a pass make one block, so the more there are, the narrower the strip.
  const i64 capacity = blocks::block_capacity(rule);
  const Shape lanes = arranged.lanes_of(input.domain);
  const i64 narrowest = kNarrowestStripBytes / size_of(input.result_dtype());
  const i64 widest = std::min(capacity / sweeps.count, ceil_div(element_count(lanes), threads));
  const blocks::Tiling strips(
      lanes, blocks::leading_tile(lanes, std::max(narrowest, widest - widest % narrowest)));
  const i64 rows = capacity / strips.tile_size();
  return {.first_input = {input, capacity},
          .later_input = {arranged(sweeps.later_input), capacity},
          .rule = {rule, capacity},
          .masked_rule = {masked(rule, static_cast<int>(split.arguments.size())), capacity},
          .lane_values = {arranged(lane_values), capacity},
          .store = {arranged(sweeps.store), capacity},
          .strips = strips,
          .sweeps = sweeps.count,
          .passes = ceil_div(sweeps.count, rows),
          .block_rows = rows};
}

double seconds_of(const Sweeps& sweeps, const sweep::Sweeper& sweeper, const plan::Target& target) {
  const double bytes = sweeps.later_input.bytes() + sweeps.store.bytes();
  const double pass = cpu::work_to_compute(sweeps.later_input) + cpu::work_to_fetch(bytes);
  const double sweep =
      cpu::work_to_compute(sweeps.rule, static_cast<double>(element_count(sweeps.store.domain)));
  const double work =
      static_cast<double>(sweeper.passes) * pass + static_cast<double>(sweeps.count) * sweep;
  return cpu::seconds_for_step(work, target);
}

void emit(const Sweeps& sweeps, const sweep::Sweeper& sweeper, plan::Lowering& lowering) {
  const Shape& shape = sweeps.store.domain;
  const auto count = static_cast<double>(sweeps.count);
  const auto updated_rows = static_cast<double>(std::max<i64>(shape[sweeps.axis] - 2, 0));
  plan::Step step = {
      .kind = "sweep",
      .detail =
          fmt::format("{} {} along axis {}, {} times: {} at once, on strips of {} lanes",
                      shape_text(shape), name_of(sweeps.first_input.result_dtype()), sweeps.axis,
                      sweeps.count, sweeper.most_levels(), sweeper.strips.tile_size()),
      .flops = sweeps.first_input.flops() + count * updated_rows * sweeps.rule.flops() +
               sweeps.store.flops(),
      .bytes =
          (sweeps.first_input.bytes() + sweeps.store.bytes()) * static_cast<double>(sweeper.passes),
      .writes = sweeps.store.writes(),
      .action = plan::HostCall{sweeper},
  };
  for (const Formula* formula : {&sweeps.first_input, &sweeps.rule, &sweeps.store}) {
    for (const plan::BufferId buffer : formula->reads()) step.reads.push_back(buffer);
  }
  lowering.emit(std::move(step));
}

}  // namespace

bool sweep_on_cpu(const plan::Task& task, plan::Lowering& lowering) {
  if (!task.as<ir::Sweep>()) return false;
  const Sweeps sweeps = Sweeps::of(task);
  emit(sweeps, plan_sweeps(sweeps, lowering.target().processors), lowering);
  return true;
}

plan::Bids sweep_loop_on_cpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  const std::optional<Sweeps> sweeps = Sweeps::of_loop(tasks[0]);
  if (!sweeps) return {};
  const sweep::Sweeper sweeper = plan_sweeps(*sweeps, lowering.target().processors);
  return {{.seconds = seconds_of(*sweeps, sweeper, lowering.target()),
           .emit = std::bind_front(emit, *sweeps, sweeper)}};
}

}  // namespace matfuse::kernels
