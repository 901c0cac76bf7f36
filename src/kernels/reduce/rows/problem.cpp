#include "kernels/reduce/rows/problem.hpp"

#include <algorithm>

#include "kernels/items/passes.hpp"
#include "kernels/reduce/operators.hpp"

namespace matfuse::kernels::rows {
namespace {

using plan::BufferId;
using plan::Formula;
using plan::FormulaBuilder;
using plan::Task;

constexpr std::size_t kMostTasks = 12;

// The rows of a reduction, or of a product with one total for each row of an operand.
struct Rows {
  Shape items;
  i64 elements;  // of all the rows

  static std::optional<Rows> of(const Task& task) {
    const auto* reduce = task.as<ir::Reduce>();
    const Shape& totals = task.store.domain;
    const bool folds =
        reduce ? !row_of(reduce->reduction).gives_position
               : task.as<ir::Product>() && std::min(totals.back(), totals.end()[-2]) == 1;
    if (!folds || std::ranges::any_of(task.operands, &Formula::can_fail)) return {};
    i64 elements = 0;
    for (const Formula& operand : task.operands)
      elements = std::max(elements, element_count(operand.domain));
    if (elements < 2 * element_count(totals)) return {};
    return Rows{without_unit_axes(totals), elements};
  }
  bool operator==(const Rows&) const = default;
};

// The first fold says what a row is.
std::optional<Rows> rows_of(std::span<const Task> tasks) {
  return Rows::of(tasks[tasks[0].as<plan::Map>() ? 1 : 0]);
}

// A map whose leading axes have been reshaped gets the rows' own back.
Task with_axes_of(const Rows& rows, Task task) {
  const Shape& domain = task.store.domain;
  if (!task.as<plan::Map>() || !items::runs_like(rows.items, domain).empty()) return task;
  const i64 count = element_count(rows.items);
  i64 leading = 1;
  auto rest = domain.begin();
  while (leading % count != 0) leading *= *rest++;
  Shape split = rows.items;
  split.push_back(leading / count);
  split.insert(split.end(), rest, domain.end());
  task.store = reshape(task.store, split).value_or(task.store);
  return task;
}

const Formula& widest_of(const items::Stage& stage) {
  return stage.fold ? stage.fold->terms : stage.store;
}

// A product's terms have its two factors.
Formula multiplied(const items::Fold& fold) {
  if (!fold.is_product()) return fold.terms;
  FormulaBuilder builder(fold.terms.domain);
  return builder.finish({builder.apply(ir::Function::multiply, fold.terms.result_dtype(),
                                       builder.inline_code(fold.terms))});
}

// A formula for each row is the same at each of its elements.
Formula for_each_element(const Formula& formula, const Shape& domain) {
  ir::IndexMap map = ir::IndexMap::identity(static_cast<int>(domain.size()));
  map.axes.resize(formula.rank());
  return reindex(formula, domain, map);
}

}  // namespace

std::size_t Problem::most_tasks(std::span<const Task> tasks) {
  const std::optional<Rows> rows = tasks.size() > 1 ? rows_of(tasks) : std::nullopt;
  if (!rows) return 0;
  std::vector<BufferId> touched;
  std::size_t count = 0;
  for (const Task& task : tasks.first(std::min(tasks.size(), kMostTasks))) {
    const i64 size = element_count(task.store.domain);
    const bool fits = task.as<plan::Map>()
                          ? size == rows->elements || size == element_count(rows->items)
                          : Rows::of(task) == rows;
    if (!fits || task.store.can_fail()) break;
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
  const Rows rows = *rows_of(tasks);
  std::vector<Task> alike;
  for (const Task& task : tasks) alike.push_back(with_axes_of(rows, task));
  const std::optional<items::Group> group = items::group_of(alike, rows.items, lowering);
  if (!group) return {};

  // Any stage's axes can be split into those of the one that has the most.
  const auto rank_of = [](const items::Stage& stage) { return widest_of(stage).rank(); };
  const Shape& domain = widest_of(*std::ranges::max_element(group->stages, {}, rank_of)).domain;
  Problem problem = {.row_axes = static_cast<int>(group->items.size())};
  std::optional<Formula> code = Formula{.domain = domain};
  std::vector<BufferId> by_element, by_row;
  for (const items::Stage& stage : group->stages) {
    const bool is_by_row = stage.store.domain == group->items;
    std::optional<Formula> store =
        is_by_row ? for_each_element(stage.store, domain) : reshape(stage.store, domain);
    if (!store || stage.is_common != group->items.empty()) return {};
    if (stage.fold) {
      std::optional<Formula> terms = reshape(multiplied(*stage.fold), domain);
      if (terms) terms = join(*code, *terms);
      if (!terms) return {};
      FormulaBuilder total(domain);
      const int slot = static_cast<int>(problem.folds.size());
      store = chain(total.finish({total.argument(slot, stage.fold->terms.result_dtype())}), *store);
      problem.folds.push_back(
          {stage.fold->reduction, Formula{domain, terms->code, {terms->results.back()}}.into({})});
    }
    code = join(*code, *store);
    if (!code) return {};
    if (!items::is_on_chip(store->destinations[0]))
      (is_by_row ? by_row : by_element).push_back(store->destinations[0].buffer);
  }

  // A product with no work on its elements has better kernels of its own.
  const auto is_product = [](const Task& task) { return task.as<ir::Product>() != nullptr; };
  if (by_element.empty() && std::ranges::any_of(tasks, is_product)) return {};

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
