#include "kernels/sweep/sweeps.hpp"

#include <algorithm>

namespace matfuse::kernels {
namespace {

using plan::Formula;

// An input with another source for x.
Formula with_x(const Formula& input, const Formula& x) {
  plan::FormulaBuilder builder(input.domain);
  std::vector<int> results = builder.inline_code(input);
  results[0] = builder.inline_code(x)[0];
  return builder.finish(results);
}

bool is_all_of(const std::optional<plan::Access>& access, plan::BufferId buffer,
               const Shape& shape) {
  return access && access->buffer == buffer && access->element.constant == 0 &&
         is_dense(shape, access->element.coefficients);
}

// A loop that does nothing but sweep its state, by a rule that is the same at each step.
std::optional<Sweeps> as_repeated_sweep(const plan::Task& loop, const plan::LoopControl& control) {
  if (control.count == 0 || control.is_conditional() || control.carried.size() != 1 ||
      !control.slices.empty() || loop.body.size() != 1 || !loop.body[0].as<ir::Sweep>()) {
    return {};
  }
  const plan::Task& sweep = loop.body[0];
  const plan::LoopControl::Carried& state = control.carried[0];
  const Formula& input = sweep.operands[0];
  const Shape& shape = input.domain;
  plan::FormulaBuilder x(shape);
  if (shape != loop.operands[0].domain ||
      !is_all_of(x.finish({x.inline_code(input)[0]}).as_plain_load(), state.current, shape) ||
      !is_all_of(sweep.store.as_plain_store(), state.next, shape)) {
    return {};
  }

  const auto result = plan::Access::dense(state.result, input.result_dtype(), shape);
  Sweeps sweeps = {.axis = sweep.as<ir::Sweep>()->axis,
                   .count = control.count,
                   .first_input = with_x(input, loop.operands[0]),
                   .later_input = with_x(input, Formula::loading(shape, result)),
                   .rule = sweep.rule,
                   .store = Formula::storing(shape, {result})};
  for (const Formula* formula : {&sweeps.later_input, &sweeps.rule}) {
    const std::vector<plan::BufferId> reads = formula->reads();
    if (std::count(reads.begin(), reads.end(), state.current) > 0) return {};
  }
  return sweeps;
}

}  // namespace

std::optional<Sweeps> as_sweeps(const plan::Task& task) {
  if (const auto* sweep = task.as<ir::Sweep>()) {
    return Sweeps{sweep->axis, 1, task.operands[0], task.operands[0], task.rule, task.store};
  }
  const auto* control = task.as<plan::LoopControl>();
  return control ? as_repeated_sweep(task, *control) : std::nullopt;
}

}  // namespace matfuse::kernels
