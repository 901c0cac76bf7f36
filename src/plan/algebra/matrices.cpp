#include "plan/algebra/matrices.hpp"

#include <algorithm>

namespace matfuse::plan::algebra {
namespace {

using ir::Function;
using ir::IndexMap;
using ir::Node;

bool is_uniform(const Node& node) {
  const auto* view = node.as<ir::View>();
  return view && std::all_of(view->map.axes.begin(), view->map.axes.end(),
                             [](const ir::Affine& axis) { return axis.is_fixed(); });
}

// Whether two maps agree on every index of `domain`.
bool agree(const std::vector<ir::Affine>& a, const std::vector<ir::Affine>& b,
           const Shape& domain) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [&](const auto& f, const auto& g) {
    const ir::Affine difference = f + g * -1;
    return difference.lowest(domain) == 0 && difference.highest(domain) == 0;
  });
}

// Whether a view holds the whole matrices of its input, in their order.
bool shows_matrices(const Node& view, bool transposed) {
  Shape source = view.inputs[0]->shape;
  const int rank = view.rank(), source_rank = view.inputs[0]->rank();
  if (source_rank < 2 || source_rank > rank) return false;
  std::vector<ir::Affine> expected;
  for (int axis = 0; axis < source_rank; ++axis) {
    const bool repeats = axis < source_rank - 2 && source[axis] == 1;
    expected.push_back(ir::Affine::axis(rank, rank - source_rank + axis, repeats ? 0 : 1));
  }
  if (transposed) {
    std::swap(expected.end()[-2], expected.back());
    std::swap(source.end()[-2], source.back());
  }
  return std::equal(source.end() - 2, source.end(), view.shape.end() - 2) &&
         ops::broadcasts_to(source, view.shape) &&
         agree(view.as<ir::View>()->map.axes, expected, view.shape);
}

// A node, as seen from the index of an operand.
struct Sight {
  const Node* node;
  IndexMap map;

  Sight beneath_views() const {
    Sight sight = *this;
    while (const auto* view = sight.node->as<ir::View>()) {
      sight = {sight.node->inputs[0].get(), compose(view->map, sight.map)};
    }
    return sight;
  }
};

// Whether two nodes do the same thing to their inputs, element by element.
bool act_alike(const Sight& a, const Sight& b, const Shape& domain) {
  if (a.node->dtype != b.node->dtype) return false;
  if (a.node->as<ir::Apply>()) return a.node->op == b.node->op;
  const auto *first = a.node->as<ir::Splice>(), *second = b.node->as<ir::Splice>();
  return first && second &&
         agree(compose(IndexMap{a.node->rank(), first->guards}, a.map).axes,
               compose(IndexMap{b.node->rank(), second->guards}, b.map).axes, domain);
}

}  // namespace

std::optional<int> scaled_input(const Node& node) {
  const auto* apply = node.as<ir::Apply>();
  if (!apply) return {};
  if (apply->function == Function::negative) return 0;
  const bool multiplies = apply->function == Function::multiply;
  if ((multiplies || apply->function == Function::divide) && is_uniform(*node.inputs[1])) return 0;
  if (multiplies && is_uniform(*node.inputs[0])) return 1;
  return {};
}

Scaling scaling_of(const Node& node, int scaled) {
  return {node.as<ir::Apply>()->function,
          node.inputs.size() == 2 ? node.inputs[1 - scaled] : nullptr};
}

Peeled peel(const ir::NodePtr& operand) {
  for (Peeled peeled{operand};;) {
    const Node& node = *peeled.base;
    const auto input = scaled_input(node);
    if (input) {
      peeled.scalings.insert(peeled.scalings.begin(), scaling_of(node, *input));
    } else if (!node.as<ir::View>()) {
      return peeled;
    } else if (!shows_matrices(node, false)) {
      if (!shows_matrices(node, true)) return peeled;
      peeled.transposed = !peeled.transposed;
    }
    peeled.base = node.inputs[input.value_or(0)];
  }
}

Expr without_repeats(const Expr& x) {
  const auto* view = x.node()->as<ir::View>();
  if (!view) return x;
  Shape shape = x.shape();
  for (int axis = 0; axis < x.ndim() - 2; ++axis) {
    const auto moves = [&](const ir::Affine& source) { return source.coefficients[axis] != 0; };
    if (std::none_of(view->map.axes.begin(), view->map.axes.end(), moves)) shape[axis] = 1;
  }
  return ops::window(x, std::vector<i64>(x.ndim()), shape);
}

bool mirrors(const Expr& left, const Expr& right) {
  const Expr turned = left.mT();
  const Shape& domain = right.shape();
  if (turned.shape() != domain) return false;
  const IndexMap identity = IndexMap::identity(right.ndim());
  std::vector<std::pair<Sight, Sight>> pending = {
      {{turned.node().get(), identity}, {right.node().get(), identity}}};
  // Expressions that share much have very many paths, and giving up is always safe.
  constexpr int kMostComparisons = 256;
  for (int made = 0; !pending.empty(); ++made) {
    const Sight a = pending.back().first.beneath_views(), b = pending.back().second.beneath_views();
    pending.pop_back();
    if (a.node == b.node && agree(a.map.axes, b.map.axes, domain)) continue;
    if (made > kMostComparisons || !act_alike(a, b, domain)) return false;
    for (std::size_t i = 0; i < a.node->inputs.size(); ++i) {
      pending.push_back({{a.node->inputs[i].get(), a.map}, {b.node->inputs[i].get(), b.map}});
    }
  }
  return true;
}

Outline operand_outline(const Node& product, int side) {
  const ir::Product& structure = *product.as<ir::Product>();
  return Outline::of(product.inputs[side]->shape, side == 0 ? structure.left : structure.right);
}

Outline result_outline(const Node& product) {
  return operand_outline(product, 0) * operand_outline(product, 1);
}

double batch_count(const Shape& stack) {
  return static_cast<double>(element_count({stack.begin(), stack.end() - 2}));
}

double flops_of(const Node& product) {
  return batch_count(product.shape) * product_flops(operand_outline(product, 0),
                                                    operand_outline(product, 1),
                                                    product.as<ir::Product>()->symmetric);
}

std::string sizes_of(const Node& product) {
  return shape_text(product.inputs[0]->shape) + " @ " + shape_text(product.inputs[1]->shape);
}

Expr product_of(const Expr& left, const Expr& right, const ir::Product& structure) {
  Shape shape = ops::common_shape("matmul", {{left.shape().begin(), left.shape().end() - 2},
                                             {right.shape().begin(), right.shape().end() - 2}});
  const auto over_batch = [&](const Expr& operand) {
    Shape stack = shape;
    stack.insert(stack.end(), operand.shape().end() - 2, operand.shape().end());
    return broadcast_to(operand, stack);
  };
  const Exprs operands = {over_batch(left), over_batch(structure.symmetric ? left.mT() : right)};
  shape.insert(shape.end(), {left.shape().end()[-2], right.shape().back()});
  return ops::make(structure, {left.dtype()}, shape, operands);
}

}  // namespace matfuse::plan::algebra
