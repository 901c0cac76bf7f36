#include "gradient/activity.hpp"

#include <algorithm>

#include "base/visit.hpp"
#include "gradient/pairs.hpp"
#include "ops/labels.hpp"

namespace matfuse::gradient {

Activity::Activity(const Exprs& results, const Exprs& variables) {
  for (const Expr& x : variables) variables_.insert(x.node().get());
  const ir::Nodes order = ir::in_order(ops::nodes_of(results));
  for (const ir::NodePtr& node : order) positions_.emplace(node.get(), positions_.size());
  spread(order, {});
  const NodeSet shifts = shifts_that_cancel(order, ops::nodes_of(results), active_);
  if (!shifts.empty()) spread(order, shifts);
  pairs_ = pairs_among(order, [&](const ir::Node& node) { return is_active(node); });
}

void Activity::spread(const ir::Nodes& order, const NodeSet& constants) {
  active_ = variables_;
  slots_.clear();
  // A parameter comes before the node that decides about it.
  for (bool is_settled = false; !is_settled;) {
    const std::size_t before = slots_.size();
    for (const ir::NodePtr& node : order) {
      if (!constants.contains(node.get()) && inherits(*node)) active_.insert(node.get());
    }
    is_settled = slots_.size() == before;
  }
}

bool Activity::inherits(const ir::Node& node) {
  using namespace ir;
  const bool is_smooth = is_inexact(node.dtype);
  const auto input = [&](std::size_t i) { return is_active(*node.inputs[i]); };
  const auto any_input = [&] {
    return std::ranges::any_of(node.inputs, [&](const NodePtr& x) { return is_active(*x); });
  };
  const auto activate = [&](Scope scope, int slot, bool is_due) {
    if (is_due) slots_.emplace(scope, slot);
  };
  return std::visit(
      Overloaded{
          [](const OneOf<Input, Captured, ScalarInput, Constant, Index> auto&) { return false; },
          [&](const OneOf<Apply, View, Reshape, Splice, Take, Product, Reduce, Update> auto&) {
            return is_smooth && any_input();
          },
          [&](const Call&) { return any_input(); },
          [&](const Check& check) {
            const std::optional<int> followed = ops::followed_input(check);
            return followed && input(*followed);
          },
          [&](const Parameter& own) { return slots_.contains({own.scope, own.slot}); },
          [&](const Result& result) {
            Op owner = node.inputs[0]->op;
            const Scope* scope = scope_in(owner);
            return is_smooth && (scope ? slots_.contains({*scope, result.slot}) : input(0));
          },
          [&](const Scan& scan) {
            for (int i = 0, n = scan.count; i < n; ++i) {
              activate(scan.scope, i, input(i) || input(n + i) || input(2 * n + i));
              activate(scan.scope, n + i, input(i));
            }
            return any_input();
          },
          [&](const Sweep& sweep) {
            activate(sweep.scope, 0, is_smooth && any_input());
            activate(sweep.scope, 1, input(0));
            for (int i = 0; i + 1 < std::ssize(node.inputs); ++i) {
              activate(sweep.scope, 2 + i, input(i));
            }
            return is_smooth && any_input();
          },
          [&](const Loop& loop) {
            const int parameters = loop.carried + loop.sliced;
            for (int i = 0; i < parameters; ++i) {
              activate(loop.scope, i, input(i) || (i < loop.carried && input(parameters + i)));
            }
            return any_input();
          },
      },
      node.op);
}

}  // namespace matfuse::gradient
