#include "kernels/items/cycle.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "kernels/items/builder.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::Formula;
using plan::FormulaBuilder;
using plan::LoopControl;
using plan::Task;

constexpr plan::BufferId kOperand = std::numeric_limits<plan::BufferId>::max();

// A domain's elements as items, in the order that a store gives them in memory.
struct Elements {
  explicit Elements(const Formula& store) : order(store.rank()) {
    const std::vector<i64>& strides = store.destinations[0].element.coefficients;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](int axis) { return strides[axis]; });
    for (const int axis : order) shape.push_back(store.domain[axis]);
    items = without_unit_axes(shape);
  }

  Formula from_domain(const Formula& formula) const {
    return *reshape(permute(formula, order), items);
  }
  Formula to_domain(const Formula& formula) const {
    std::vector<int> back(order.size());
    for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
    return permute(*reshape(formula, shape), back);
  }

  std::vector<int> order;
  Shape shape, items;
};

// The loop as a group, with its operation as two maps: one that hands over the operand, and one
// that takes the result as the argument after the states.
std::optional<Group> group_around(Task loop, const Formula& operand, const Formula& store) {
  const Shape& items = store.domain;
  const auto over_items = [&](Formula& formula) {
    const std::optional<Formula> reshaped = reshape(formula, items);
    if (reshaped) formula = *reshaped;
    return reshaped.has_value();
  };
  const auto operation = loop.body.begin() + (Cycle::operation_of(loop) - loop.body.data());
  const DType dtype = operand.result_dtype();
  FormulaBuilder result(items);
  const int argument = result.argument(static_cast<int>(loop.operands.size()), dtype);
  *operation = Task::map(chain(result.finish({argument}), store));
  loop.body.insert(operation, Task::map(operand.into({Access::dense(kOperand, dtype, items)})));

  Builder builder(items, false);
  std::vector<Stage> stages;
  if (!std::ranges::all_of(loop.operands, over_items) ||
      !std::ranges::all_of(loop.body, over_items, &Task::store) ||
      !builder.add(loop, stages, true)) {
    return {};
  }
  return std::move(builder).finish(std::move(stages));
}

// Only slices depend on the step. Nothing else may make a kernel's text depend on the count.
Formula with_steps(const Formula& formula, const Loop& loop, int step_axis) {
  Shape domain = formula.domain;
  domain.insert(domain.begin() + step_axis, loop.slices.empty() ? 1 : std::max<i64>(loop.count, 2));
  ir::IndexMap map = ir::IndexMap::identity(formula.rank() + 1);
  map.axes.erase(map.axes.begin() + step_axis);
  Formula stepped = reindex(formula, std::move(domain), map);
  for (plan::Instruction& load : stepped.code) {
    const auto slice =
        std::ranges::find(loop.slices, load.access.buffer, &LoopControl::Slice::alias);
    if (slice == loop.slices.end()) continue;
    load.access.buffer = slice->source;
    load.access.element.constant += slice->offset / size_of(load.dtype);
    load.access.element.coefficients[step_axis] = slice->stride / size_of(load.dtype);
  }
  return stepped;
}

}  // namespace

const Task* Cycle::operation_of(const Task& loop) {
  const auto* control = loop.as<LoopControl>();
  const auto is_operation = [](const Task& task) { return !task.as<plan::Map>(); };
  if (!control || control->is_conditional() || std::ranges::count_if(loop.body, is_operation) != 1)
    return nullptr;
  return &*std::ranges::find_if(loop.body, is_operation);
}

bool Cycle::is_fixed(const Formula& formula, const Task& loop) {
  return !plan::share_any(formula.reads(), loop.writes()) &&
         !plan::share_any(formula.reads(), controlled_buffers(*loop.as<LoopControl>()));
}

std::optional<Cycle> Cycle::of(const Task& loop, const Formula& operand, const Formula& store,
                               int step_axis) {
  const Elements elements(store);
  const std::optional<Group> group =
      group_around(loop, elements.from_domain(operand), elements.from_domain(store));
  if (!group) return {};

  // The group's stages bring in each state, run the loop, and take each state out.
  const auto states = std::ssize(loop.operands);
  const Loop& steps = *group->stages[states].loop;
  Cycle cycle = {.count = steps.count};
  FormulaBuilder initial(elements.items);
  std::vector<int> starts;
  std::vector<Access> on_chip, ends;
  for (int i = 0; i < states; ++i) {
    const Formula& start = group->stages[i].store;
    cycle.state.push_back(start.result_dtype());
    starts.push_back(initial.inline_code(start)[0]);
    on_chip.push_back(start.destinations[0]);
    ends.push_back(group->stages[states + 1 + i].store.destinations[0]);
  }
  cycle.initial = elements.to_domain(initial.finish(starts, ends));

  const auto giving = [&](Formula code, std::vector<int> results) {
    code.results = std::move(results);
    return with_steps(elements.to_domain(code.into({})), steps, step_axis);
  };
  std::optional<Formula> step = Formula::storing(elements.items, on_chip);
  for (int i = 0; i < std::ssize(steps.body); ++i) {
    if (steps.body[i].store.domain != elements.items) return {};
    step = join(*step, steps.body[i].store);
    if (!step) return {};
    if (i == operation_of(loop) - loop.body.data())
      cycle.before = giving(*step, {step->results.back()});
  }
  for (const Access& state : on_chip)
    step = join(*step, Formula::loading(elements.items, state).into({state}));
  cycle.after = giving(*step, {step->results.end() - states, step->results.end()});
  if (cycle.before.checks_arguments() || cycle.after.checks_arguments()) return {};
  return cycle;
}

}  // namespace matfuse::kernels::items
