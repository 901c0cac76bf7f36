// Rows of an operand that are all the same give rows of the product that are. The gradient of a sum
// starts with such an operand.
#include <fmt/core.h>

#include <algorithm>

#include "plan/algebra/rules.hpp"

namespace matfuse::plan::algebra {
namespace {

bool repeats_along(const ir::Node& node, int axis, int depth = 4) {
  if (const auto* view = node.as<ir::View>()) {
    return std::ranges::all_of(view->map.axes,
                               [&](const ir::Affine& it) { return it.coefficients[axis] == 0; });
  }
  const auto repeats = [&](const ir::NodePtr& it) { return repeats_along(*it, axis, depth - 1); };
  return node.as<ir::Constant>() ||
         (node.as<ir::Apply>() && depth > 0 && std::ranges::all_of(node.inputs, repeats));
}

Expr one_if_repeated(const ir::NodePtr& operand, int axis) {
  const bool repeats = operand->shape[axis] > 1 && repeats_along(*operand, axis);
  return repeats ? ops::span(Expr(operand), axis, 0, 1) : Expr(operand);
}

}  // namespace

ir::Nodes spare_repeated_lines(const ir::Nodes& results, Notes& notes) {
  return ir::rewrite(results, [&](const ir::NodePtr&, const ir::NodePtr& node) {
    const auto* product = node->as<ir::Product>();
    if (!product || *product != ir::Product{}) return node;
    const Expr left = one_if_repeated(node->inputs[0], node->rank() - 2);
    const Expr right = one_if_repeated(node->inputs[1], node->rank() - 1);
    if (left.node() == node->inputs[0] && right.node() == node->inputs[1]) return node;
    notes.push_back(
        fmt::format("the rows or columns of {} repeat, so only one is computed", sizes_of(*node)));
    return broadcast_to(product_of(left, right, {}), node->shape).node();
  });
}

}  // namespace matfuse::plan::algebra
