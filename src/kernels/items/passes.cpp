#include "kernels/items/passes.hpp"

#include <algorithm>
#include <numeric>

namespace matfuse::kernels::items {
namespace {

using plan::Formula;
using plan::Task;
using Passes = std::optional<std::vector<Stage>>;

// The results of both, which have one domain.
Formula side_by_side(const Formula& first, const Formula& second) {
  plan::FormulaBuilder builder(first.domain);
  const int result = builder.inline_code(first).front();
  return builder.finish({result, builder.inline_code(second).front()});
}

class Rules {
 public:
  explicit Rules(const Task& task) : task_(task) {}

  Passes operator()(const plan::Map&) const { return {{Stage{.store = task_.store}}}; }

  Passes operator()(const ir::Product& product) const {
    if (product.is_banded() || product.range != ir::Range::plain) {
      return {};
    }
    const int rank = task_.store.rank();
    Shape domain = task_.store.domain;
    domain.push_back(task_.operands[0].domain.back());
    const auto operand = [&](int side) {
      ir::IndexMap map = leading_axes(rank, rank + 1);
      map.axes[rank - 1 - side] = ir::Affine::axis(rank + 1, rank);
      return plan::reindex(task_.operands[side], domain, map);
    };
    return folding({ir::Reduction::sum, side_by_side(operand(0), operand(1))});
  }

  Passes operator()(const ir::Reduce& reduce) const {
    const Formula& input = task_.operands[0];
    const int rank = input.rank() + static_cast<int>(reduce.axes.size());
    Shape domain = task_.store.domain;
    ir::IndexMap map = leading_axes(input.rank(), rank);
    for (const int axis : reduce.axes) {
      map.axes[axis] = ir::Affine::axis(rank, static_cast<int>(domain.size()));
      domain.push_back(input.domain[axis]);
    }
    return folding({reduce.reduction, plan::reindex(input, domain, map)});
  }

  Passes operator()(const ir::Update& update) const {
    if (update.repeats) return {};
    const plan::Access& target = task_.store.destinations[0];
    std::vector<Stage> passes;
    if (task_.operands[0].as_plain_load() != target) {
      passes.push_back({.store = task_.operands[0].into({target})});
    }
    Formula values = task_.operands[1];
    if (task_.operands.size() == 3) values = side_by_side(values, task_.operands[2]);
    values.destinations = {{target.buffer, target.dtype, update.place}};
    passes.push_back({.store = std::move(values)});
    return passes;
  }

  Passes operator()(const ir::Scan&) const { return {}; }
  Passes operator()(const ir::Sweep&) const { return {}; }
  Passes operator()(const ir::Call&) const { return {}; }
  Passes operator()(const plan::LoopControl&) const { return {}; }

 private:
  static ir::IndexMap leading_axes(int count, int rank) {
    ir::IndexMap map = ir::IndexMap::identity(rank);
    map.axes.resize(count);
    return map;
  }

  Passes folding(Fold fold) const {
    if (element_count(fold.terms.domain) == 0) return {};
    return {{Stage{.fold = std::move(fold), .store = task_.store}}};
  }

  const Task& task_;
};

Formula with_items_first(const Formula& formula, const std::vector<int>& run, Shape domain) {
  std::vector<int> order = run;
  const int first = run.empty() ? static_cast<int>(domain.size()) : 0;
  for (int axis = 0; axis < formula.rank(); ++axis) {
    if (formula.domain[axis] == 1 || std::ranges::count(run, axis) > 0) continue;
    order.push_back(axis);
    domain.push_back(formula.domain[axis]);
  }
  const int rank = static_cast<int>(domain.size());
  ir::IndexMap map{rank, std::vector(formula.rank(), ir::Affine::fixed(rank, 0))};
  for (int i = 0; i < std::ssize(order); ++i)
    map.axes[order[i]] = ir::Affine::axis(rank, first + i);
  return plan::reindex(formula, std::move(domain), map);
}

}  // namespace

Passes passes_of(const Task& task) {
  const auto is_empty = [](const Formula& formula) { return element_count(formula.domain) == 0; };
  if (is_empty(task.store) || std::ranges::any_of(task.operands, is_empty)) return {};
  return std::visit(Rules(task), task.op);
}

Stage with_items_first(const Stage& stage, const std::vector<int>& run, const Shape& items) {
  Stage moved{.store = with_items_first(stage.store, run, items), .is_common = run.empty()};
  if (stage.fold) {
    moved.fold = {stage.fold->reduction, with_items_first(stage.fold->terms, run, items)};
  }
  return moved;
}

std::vector<std::vector<int>> runs_like(const Shape& items, const Shape& domain) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(domain); ++axis) {
    if (domain[axis] != 1) axes.push_back(axis);
  }
  std::vector<std::vector<int>> runs;
  for (auto first = axes.begin(); !items.empty() && axes.end() - first >= std::ssize(items);
       ++first) {
    const auto has_size = [&](i64 size, int axis) { return domain[axis] == size; };
    if (std::equal(items.begin(), items.end(), first, has_size)) {
      runs.emplace_back(first, first + std::ssize(items));
    }
  }
  return runs;
}

}  // namespace matfuse::kernels::items
