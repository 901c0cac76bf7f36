#include "kernels/reduce/rows/chain.hpp"

#include "kernels/reduce/operators.hpp"

namespace matfuse::kernels {
namespace {

using plan::BufferId;
using plan::Formula;
using plan::FormulaBuilder;

void append(std::vector<BufferId>& buffers, const std::vector<BufferId>& more) {
  buffers.insert(buffers.end(), more.begin(), more.end());
}

}  // namespace

RowChain::RowChain(const plan::Task& model)
    : axes_(model.as<ir::Reduce>()->axes),
      row_domain_(model.store.domain),
      stores_{.domain = model.operands[0].domain} {}

bool RowChain::add(const plan::Task& task) {
  const std::vector<BufferId> reads = task.reads();
  const std::vector<BufferId> writes = task.store.writes();
  if (!touched_.empty() && !plan::share_any(reads, touched_)) return false;
  // A conditional loop copies back, and a map may work in place.
  if (plan::share_any(writes, touched_) || plan::share_any(writes, reads)) return false;
  if (task.store.can_fail() || (!task.operands.empty() && task.operands[0].can_fail()))
    return false;

  const auto* reduce = task.as<ir::Reduce>();
  if (!(reduce ? add_reduction(task, *reduce) : task.as<plan::Map>() && add_map(task.store))) {
    return false;
  }
  append(touched_, reads);
  append(touched_, writes);
  return true;
}

bool RowChain::add_map(const Formula& map) {
  if (const auto by_element = plan::reshape(map, stores_.domain)) return add_store(*by_element);
  const auto by_row = plan::reshape(map, row_domain_);
  return by_row && add_row_store(*by_row);
}

bool RowChain::add_reduction(const plan::Task& task, const ir::Reduce& reduce) {
  const Formula& input = task.operands[0];
  if (reduce.axes != axes_ || input.domain != stores_.domain) return false;
  if (row_of(reduce.reduction).gives_position) return false;
  const auto with_input = plan::join(stores_, input);
  if (!with_input) return false;

  FormulaBuilder total(row_domain_);
  const int argument = total.argument(static_cast<int>(stages_.size()), input.result_dtype());
  if (!add_row_store(plan::chain(total.finish({argument}), task.store))) return false;

  FormulaBuilder operand(input.domain);
  stages_.push_back({reduce.reduction, operand.finish({operand.inline_code(*with_input).back()})});
  return true;
}

// Each element stands for its row, so a later load of the row's value has the store's access.
bool RowChain::add_row_store(const Formula& store) {
  ir::IndexMap to_row = ir::IndexMap::identity(store.rank());
  for (const int axis : axes_) to_row.axes[axis] = ir::Affine::fixed(store.rank(), 0);
  if (!add_store(plan::reindex(store, stores_.domain, to_row))) return false;
  append(row_buffers_, store.writes());
  return true;
}

bool RowChain::add_store(const Formula& store) {
  auto joined = plan::join(stores_, store);
  if (joined) stores_ = std::move(*joined);
  return joined.has_value();
}

Formula RowChain::element_code(const Needed& needed) const {
  const Formula stores = plan::keep_results(
      stores_, [&](BufferId id) { return !plan::contains(row_buffers_, id) && needed(id); });
  FormulaBuilder builder(stores.domain);
  std::vector<int> results = builder.inline_code(stores);
  for (const Stage& stage : stages_) results.push_back(builder.inline_code(stage.operand)[0]);
  return builder.finish(results, stores.destinations);
}

Formula RowChain::row_code(const Needed& needed) const {
  const Formula stores = plan::keep_results(
      stores_, [&](BufferId id) { return plan::contains(row_buffers_, id) && needed(id); });
  return plan::reindex(stores, row_domain_, ir::IndexMap::identity(stores.rank()));
}

}  // namespace matfuse::kernels
