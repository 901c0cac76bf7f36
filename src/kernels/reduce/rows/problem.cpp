#include "kernels/reduce/rows/problem.hpp"

#include <algorithm>

#include "kernels/reduce/operators.hpp"

namespace matfuse::kernels::rows {
namespace {

using plan::BufferId;
using plan::Formula;
using plan::FormulaBuilder;
using plan::Task;

constexpr std::size_t kMostTasks = 12;

// The first reduction says what a row is.
const Task& model_of(std::span<const Task> tasks) {
  return tasks[tasks[0].as<plan::Map>() ? 1 : 0];
}

// A map in the shape of the model's elements or of its totals, however it was spelled.
std::optional<Task> like(const Task& model, const Task& task) {
  const Shape& domain = model.operands[0].domain;
  if (const auto* reduce = task.as<ir::Reduce>()) {
    const bool is_alike = reduce->axes == model.as<ir::Reduce>()->axes &&
                          task.operands[0].domain == domain && !task.operands[0].can_fail() &&
                          !row_of(reduce->reduction).gives_position;
    return is_alike ? std::optional(task) : std::nullopt;
  }
  if (!task.as<plan::Map>()) return {};
  std::optional<Formula> map = reshape(task.store, domain);
  if (!map) map = reshape(task.store, model.store.domain);
  return map ? std::optional(Task::map(*map)) : std::nullopt;
}

// A formula for each row is the same at each of its elements.
Formula for_each_element(const Formula& formula, const Shape& domain) {
  ir::IndexMap map = ir::IndexMap::identity(static_cast<int>(domain.size()));
  map.axes.resize(formula.rank());
  return reindex(formula, domain, map);
}

}  // namespace

std::size_t Problem::most_tasks(std::span<const Task> tasks) {
  if (tasks.size() < 2) return 0;
  const Task& model = model_of(tasks);
  if (!model.as<ir::Reduce>() ||
      element_count(model.operands[0].domain) < 2 * element_count(model.store.domain)) {
    return 0;
  }
  std::vector<BufferId> touched;
  std::size_t count = 0;
  for (const Task& task : tasks.first(std::min(tasks.size(), kMostTasks))) {
    if (!like(model, task) || task.store.can_fail()) break;
    if (count > 0 && !plan::share_any(task.reads(), touched)) break;
    std::ranges::copy(task.reads(), std::back_inserter(touched));
    // A conditional loop copies back, and a map may work in place.
    if (plan::share_any(task.writes(), touched)) break;
    std::ranges::copy(task.writes(), std::back_inserter(touched));
    ++count;
  }
  return count;
}

std::optional<Problem> Problem::of(std::span<const Task> tasks, const plan::Lowering& lowering) {
  const Task& model = model_of(tasks);
  std::vector<Task> alike;
  for (const Task& task : tasks) alike.push_back(*like(model, task));
  const std::optional<items::Group> group =
      items::group_of(alike, without_unit_axes(model.store.domain), lowering);
  if (!group) return {};

  const auto is_fold = [](const items::Stage& stage) { return stage.fold.has_value(); };
  const Shape& domain = std::ranges::find_if(group->stages, is_fold)->fold->terms.domain;
  Problem problem = {.row_axes = static_cast<int>(group->items.size())};
  std::optional<Formula> code = Formula{.domain = domain};
  std::vector<BufferId> by_element, by_row;
  for (const items::Stage& stage : group->stages) {
    const bool is_by_row = stage.store.domain == group->items;
    if (stage.is_common != group->items.empty() || (!is_by_row && stage.store.domain != domain))
      return {};
    Formula store = for_each_element(stage.store, domain);
    if (stage.fold) {
      const std::optional<Formula> terms = join(*code, stage.fold->terms);
      if (!terms) return {};
      FormulaBuilder total(domain);
      const int slot = static_cast<int>(problem.folds.size());
      store = chain(total.finish({total.argument(slot, stage.fold->terms.result_dtype())}), store);
      problem.folds.push_back(
          {stage.fold->reduction, Formula{domain, terms->code, {terms->results.back()}}.into({})});
    }
    code = join(*code, store);
    if (!code) return {};
    if (!items::is_on_chip(store.destinations[0]))
      (is_by_row ? by_row : by_element).push_back(store.destinations[0].buffer);
  }

  const auto storing = [&](const std::vector<BufferId>& buffers) {
    return keep_results(*code, [&](BufferId id) { return plan::contains(buffers, id); });
  };
  const Formula stores = storing(by_element);
  FormulaBuilder elements(domain);
  std::vector<int> results = elements.inline_code(stores);
  for (const items::Fold& fold : problem.folds)
    results.push_back(elements.inline_code(fold.terms)[0]);
  problem.element_code = elements.finish(results, stores.destinations);

  Shape one_each = group->items;
  one_each.resize(domain.size(), 1);
  problem.row_code = reindex(storing(by_row), one_each, ir::IndexMap::identity(stores.rank()));
  return problem;
}

}  // namespace matfuse::kernels::rows
