// The passes that decide which checks a call makes, and where.
#include <algorithm>
#include <map>

#include "ops/build.hpp"
#include "plan/passes.hpp"
#include "plan/ranges.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

// The rule of a scan or a sweep, and the checks that it makes on its arguments.
class Rule {
 public:
  // `owner` is the Scan or Sweep, whose last `results` inputs are the rule's.
  Rule(const NodePtr& owner, ir::Scope scope, int axis, int results)
      : unchecked(owner), scope_(scope), axis_(axis) {
    ir::Nodes inputs = owner->inputs;
    for (auto result = inputs.end() - results; result != inputs.end(); ++result) {
      *result = transform(
          *result, [](const NodePtr& leaf) { return leaf; },
          [&](const Node& old, ir::Nodes operands) {
            NodePtr copy =
                ir::make_node(old.op, old.dtype, old.shape, std::move(operands), old.weak);
            if (!old.as<ir::Check>()) return copy;
            checks_.push_back(copy);
            return copy->inputs[0];
          });
    }
    if (has_checks()) unchecked = ir::with_inputs(owner, std::move(inputs));
  }

  bool has_checks() const { return !checks_.empty(); }

  // `result` under the checks. Element i of `arguments`, along the axis, made its element i + 1.
  NodePtr guard(NodePtr result, const Exprs& arguments) const {
    const Shape shape = result->shape;
    std::vector<i64> corner(shape.size());
    corner[axis_] = -1;
    for (const NodePtr& check : checks_) {
      const Expr holds =
          ops::window_over(at(check->inputs[1], arguments), corner, full(shape, true));
      const Expr shown = at(check->inputs[2], arguments);
      result = ir::make_node(
          check->op, result->dtype, shape,
          {result, holds.node(),
           ops::window_over(shown, corner, ops::zero({shown.dtype()}, shape)).node()});
    }
    return result;
  }

  NodePtr unchecked;  // the owner

 private:
  NodePtr transform(const NodePtr& value, const auto& leaf, const auto& copy) const {
    const auto is_part = [&](const Node& node) {
      return node.is_pointwise() && ops::depends_on(node, scope_);
    };
    return ops::rebuild({value}, is_part, leaf, copy)[0];
  }

  // A value of the rule, for whole arrays of arguments.
  Expr at(const NodePtr& value, const Exprs& arguments) const {
    const Shape& shape = arguments[0].shape();
    const auto leaf = [&](const NodePtr& node) {
      if (ops::depends_on(*node, scope_)) return arguments[node->as<ir::Parameter>()->slot].node();
      ir::IndexMap lanes = ir::IndexMap::identity(static_cast<int>(shape.size()));
      lanes.axes.erase(lanes.axes.begin() + axis_);
      lanes.axes.resize(node->rank());  // a scan's rule has no axes
      return ops::view(Expr(node), lanes, shape).node();
    };
    return Expr(transform(value, leaf, [&](const Node& node, ir::Nodes operands) {
      return ir::make_node(node.op, node.dtype, shape, std::move(operands));
    }));
  }

  ir::Scope scope_;
  int axis_;
  ir::Nodes checks_;
};

NodePtr checked_sweep(const NodePtr& node, const ir::Sweep& sweep) {
  const Rule rule(node, sweep.scope, sweep.axis, 1);
  if (!rule.has_checks()) return node;
  const auto from = [&](const NodePtr& array, i64 first) {
    return ops::span(Expr(array), sweep.axis, first, node->shape[sweep.axis] - 2);
  };
  const ir::Nodes& inputs = node->inputs;
  Exprs arguments = {from(rule.unchecked, 0), from(inputs[0], 1), from(inputs[0], 2)};
  for (std::size_t i = 1; i + 1 < inputs.size(); ++i) arguments.push_back(from(inputs[i], 1));
  return rule.guard(rule.unchecked, arguments);
}

NodePtr checked_scan_result(const NodePtr& result, const Rule& rule) {
  const Node& node = *rule.unchecked;
  const ir::Scan& scan = *node.as<ir::Scan>();
  const auto from = [&](const NodePtr& array, i64 first) {
    return ops::span(Expr(array), scan.axis, first, node.shape[scan.axis] - 1);
  };
  Exprs arguments;
  for (int i = 0; i < scan.count; ++i) {
    const DType dtype = node.inputs[i]->dtype;
    arguments.push_back(from(ir::make_node(ir::Result{i}, dtype, node.shape, {rule.unchecked}), 0));
  }
  for (int i = 0; i < scan.count; ++i) arguments.push_back(from(node.inputs[i], !scan.exclusive));
  return rule.guard(result, arguments);
}

bool has_checks(const ir::Nodes& nodes) {
  return std::ranges::any_of(nodes, [](const NodePtr& node) { return node->as<ir::Check>(); });
}

}  // namespace

ir::Nodes drop_needless_checks(const ir::Nodes& results) {
  const ir::Nodes order = ir::in_order(results);
  if (!has_checks(order)) return results;
  const Ranges ranges = find_ranges(order);
  return ir::rewrite(results, [&](const NodePtr& old, const NodePtr& copy) {
    const auto range = [&](int input) { return ranges.at(old->inputs[input].get()); };
    if (old->as<ir::Check>() && range(1).is_only(1)) return copy->inputs[0];
    // Such as the choice that would count a negative index from the end.
    const bool is_choice = old->op == ir::Op(ir::Apply{ir::Function::where});
    return is_choice && range(0).is_only(0) ? copy->inputs[2] : copy;
  });
}

ir::Nodes move_checks_out_of_rules(const ir::Nodes& results) {
  if (!has_checks(ir::in_order(results))) return results;
  std::map<const Node*, Rule> scans;
  return ir::rewrite(results, [&](const NodePtr&, const NodePtr& node) {
    if (const auto* sweep = node->as<ir::Sweep>()) return checked_sweep(node, *sweep);
    if (const auto* scan = node->as<ir::Scan>()) {
      const Rule rule(node, scan->scope, scan->axis, scan->count);
      if (rule.has_checks()) scans.emplace(rule.unchecked.get(), rule);
      return rule.unchecked;
    }
    const auto scan = node->as<ir::Result>() ? scans.find(node->inputs[0].get()) : scans.end();
    return scan == scans.end() ? node : checked_scan_result(node, scan->second);
  });
}

}  // namespace matfuse::plan
