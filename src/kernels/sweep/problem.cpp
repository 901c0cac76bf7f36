#include "kernels/sweep/problem.hpp"

#include "kernels/items/cycle.hpp"

namespace matfuse::kernels {
namespace {

using items::Cycle;
using plan::Formula;

// An input with another source for x.
Formula with_x(const Formula& input, const Formula& x) {
  plan::FormulaBuilder builder(input.domain);
  std::vector<int> results = builder.inline_code(input);
  results[0] = builder.inline_code(x)[0];
  return builder.finish(results);
}

// If a formula only hands on one of its arguments, which.
std::optional<int> sole_argument(const Formula& formula) {
  const plan::Instruction& result = formula.code[formula.results[0]];
  if (formula.results.size() != 1 || result.kind != plan::Instruction::Kind::argument) return {};
  return result.slot;
}

}  // namespace

Sweeps Sweeps::of(const plan::Task& sweep) {
  const Formula& input = sweep.operands[0];
  return {sweep.as<ir::Sweep>()->axis, 1, input, input, sweep.rule, sweep.store};
}

std::optional<Sweeps> Sweeps::of_loop(const plan::Task& loop) {
  const plan::Task* operation = Cycle::operation_of(loop);
  if (!operation || !operation->as<ir::Sweep>()) return {};
  const plan::Task& sweep = *operation;
  const Formula& input = sweep.operands[0];
  const Formula x = Formula{input.domain, input.code, {input.results[0]}}.into({});
  const std::optional<Cycle> cycle = Cycle::of(loop, x, sweep.store, 0);
  if (!cycle || cycle->count == 0 || sole_argument(cycle->before) != 0 ||
      sole_argument(cycle->after) != 1) {
    return {};
  }
  const plan::Access& result = cycle->initial.destinations[0];
  const Formula others =
      Formula{input.domain, input.code, {input.results.begin() + 1, input.results.end()}}.into({});
  if (!Cycle::is_fixed(others, loop) || !Cycle::is_fixed(sweep.rule, loop)) return {};
  return Sweeps{.axis = sweep.as<ir::Sweep>()->axis,
                .count = cycle->count,
                .first_input = with_x(input, cycle->initial),
                .later_input = with_x(input, Formula::loading(input.domain, result)),
                .rule = sweep.rule,
                .store = Formula::storing(input.domain, {result})};
}

}  // namespace matfuse::kernels
