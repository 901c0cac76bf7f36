// Triangular, diagonal and symmetric products.
#include <algorithm>
#include <cmath>

#include "ops/types.hpp"
#include "plan/algebra/matrices.hpp"
#include "plan/algebra/rules.hpp"

namespace matfuse::plan::algebra {
namespace {

using ir::Affine;
using ir::IndexMap;
using ir::Node;
using ir::NodePtr;

Affine row_of(int rank) { return Affine::axis(rank, rank - 2); }
Affine column_of(int rank) { return Affine::axis(rank, rank - 1); }

ir::Guards guards_on(int rank, const ir::Band& band) {
  return guards_of(band, row_of(rank), column_of(rank));
}

// Whether the node is a tril, a triu or a diag. The zeros that `pad` adds are ordinary terms.
bool is_mask(const Node& node) {
  const auto* splice = node.as<ir::Splice>();
  if (!splice || node.rank() < 2) return false;
  const Affine above = column_of(node.rank()) + row_of(node.rank()) * -1;
  return std::all_of(splice->guards.begin(), splice->guards.end(), [&](const Affine& guard) {
    return guard.coefficients == above.coefficients ||
           guard.coefficients == (above * -1).coefficients;
  });
}

struct Support {
  ir::Band band;
  bool is_scaled = false;  // so outside the band, Inf times 0 may have left NaN
};

// Follows an operand down through all that keeps zeros zero.
Support support_of(const Node& operand) {
  Support support;
  bool scaled = false;
  IndexMap map = IndexMap::identity(operand.rank());
  const auto confine = [&](const ir::Guards& guards) {
    for (const Affine& guard : guards) {
      const auto band = band_of(compose(guard, map), operand.shape);
      if (!band) continue;
      support = {intersection(support.band, *band), scaled};
    }
  };
  for (const Node* node = &operand;;) {
    const auto input = scaled_input(*node);
    const auto* apply = node->as<ir::Apply>();
    if (input) {
      scaled = true;
    } else if (const auto* view = node->as<ir::View>()) {
      map = compose(view->map, map);
    } else if (is_mask(*node)) {
      confine(node->as<ir::Splice>()->guards);
    } else if (!apply || apply->function != ir::Function::cast) {
      if (node->as<ir::Product>()) confine(guards_on(node->rank(), result_outline(*node).band));
      support.band = Outline::of(operand.shape, support.band).band;
      return support;
    }
    node = node->inputs[input.value_or(0)].get();
  }
}

// Applies `rule` to each product of plain range, once its inputs have been rewritten.
ir::Nodes rewrite_products(const ir::Nodes& results,
                           const std::function<Expr(const NodePtr&, ir::Product)>& rule) {
  return ir::rewrite(results, [&](const NodePtr&, const NodePtr& node) {
    const auto* structure = node->as<ir::Product>();
    const bool is_plain = structure && structure->range == ir::Range::plain;
    return is_plain ? rule(node, *structure).node() : node;
  });
}

// A factor that is far from 1, or that tracing cannot see, may be there to keep the sums in range,
// and mending them would cost more than symmetry saves.
// So would any factor of a small product.
bool can_move(const Scaling& scaling, const Node& product) {
  constexpr double kFurthest = 0x1p24;
  if (!scaling.scalar || !is_float(scaling.scalar->dtype)) return true;
  if (std::max(product.shape.back(), product.inputs[0]->shape.back()) <= kLargestSmallSide)
    return false;
  const auto number = ops::number_in(Expr(scaling.scalar));
  const double size = number ? std::abs(ops::to_double(*number)) : 0;
  return size >= 1 / kFurthest && size <= kFurthest;
}

Expr unscaled(const Peeled& peeled) {
  return peeled.transposed ? Expr(peeled.base).mT() : Expr(peeled.base);
}

// With a single diagonal on one side, each element of the result has one term at most.
Wide as_scaling(const Node& product, const Wide& left_operand, const Wide& right_operand,
                int side) {
  const ir::Product& structure = *product.as<ir::Product>();
  const int rank = product.rank();
  Affine inner = side == 0 ? row_of(rank) : column_of(rank);
  inner.constant = side == 0 ? structure.left.lowest : -structure.right.lowest;

  IndexMap left = IndexMap::identity(rank), right = left;
  left.axes[rank - 1] = right.axes[rank - 2] = inner;
  Affine room = inner * -1;
  room.constant += product.inputs[0]->shape.back() - 1;
  ir::Guards guards = side == 0 ? guards_of(structure.right, inner, column_of(rank))
                                : guards_of(structure.left, row_of(rank), inner);
  guards.insert(guards.end(), {inner, room});

  // Only the lines that have a term are computed, so that no view reaches outside its operand.
  const int axis = rank - 2 + side;
  const i64 first = std::max<i64>(-inner.constant, 0);
  Shape lines = product.shape;
  lines[axis] = std::min(lines[axis], room.constant + 1) - first;
  const auto read = [&](const Wide& operand, int input, const IndexMap& map) {
    return operand.viewed([&](const Expr& x) {
      const Expr stack = broadcast_to(x, product.inputs[input]->shape);
      return ops::span(ops::view(stack, map, product.shape), axis, first, lines[axis]);
    });
  };
  const Wide terms = termwise(ir::Function::multiply, read(left_operand, 0, left),
                              read(right_operand, 1, right), structure.range);
  return terms.viewed([&](const Expr& x) {
    return ops::splice(guards, ops::span(x, axis, -first, product.shape[axis]),
                       ops::zero({product.dtype}, product.shape));
  });
}

// Kernels may rely on an operand being zero outside its band.
Wide with_true_zeros(const Wide& operand, const ir::Band& band) {
  const Expr& x = operand.value;
  const Support support = support_of(*x.node());
  if (intersection(support.band, band) == support.band && !support.is_scaled) return operand;
  return {ops::splice(guards_on(x.ndim(), band), x, zeros_like(x)), operand.spill};
}

bool could_be_symmetric(const Node& product) {
  const ir::Product& structure = *product.as<ir::Product>();
  return product.shape.back() > 1 && structure.left.transposed() == structure.right;
}

}  // namespace

ir::Nodes mark_bands(const ir::Nodes& results) {
  return rewrite_products(results, [](const NodePtr& node, const ir::Product&) {
    return product_of(Expr(node->inputs[0]), Expr(node->inputs[1]),
                      {support_of(*node->inputs[0]).band, support_of(*node->inputs[1]).band});
  });
}

ir::Nodes mark_symmetry(const ir::Nodes& results) {
  return rewrite_products(results, [&](const NodePtr& node, ir::Product structure) {
    const Expr left(node->inputs[0]), right(node->inputs[1]);
    structure.symmetric = could_be_symmetric(*node) && mirrors(left, right);
    return structure.symmetric ? product_of(left, right, structure) : Expr(node);
  });
}

ir::Nodes uncover_symmetry(const ir::Nodes& results, Notes& notes) {
  return rewrite_products(results, [&](const NodePtr& node, ir::Product structure) {
    if (structure.symmetric || !could_be_symmetric(*node)) return Expr(node);
    const Peeled first = peel(node->inputs[0]), second = peel(node->inputs[1]);
    std::vector<Scaling> scalings = first.scalings;
    scalings.insert(scalings.end(), second.scalings.begin(), second.scalings.end());
    if (!mirrors(unscaled(first), unscaled(second)) ||
        !std::ranges::all_of(scalings, [&](const Scaling& it) { return can_move(it, *node); })) {
      return Expr(node);
    }
    structure.symmetric = true;
    for (const Scaling& scaling : scalings) {
      if (scaling.scalar) structure.range = range_for(node->dtype, false);
    }
    // Checking the range would keep in memory what may be the pairs of many points.
    const bool is_shallow = is_far_shallower(node->inputs[0]->shape.back(), node->shape.back());
    if (structure.range != ir::Range::plain && is_shallow) return Expr(node);
    Wide result = settled_product({unscaled(first)}, {unscaled(second)}, structure, notes);
    for (const Scaling& scaling : scalings) result = scaled(result, scaling);
    return broadcast_to(result.rounded(), node->shape);
  });
}

Wide settled_product(const Wide& left, const Wide& right, const ir::Product& structure,
                     Notes& notes) {
  if (structure == ir::Product{.range = structure.range}) return product_of(left, right, structure);
  const NodePtr node = product_of(left.value, right.value, structure).node();
  const Outline first = operand_outline(*node, 0), second = operand_outline(*node, 1);
  const auto note = [&](const char* finding) {
    const double dense = product_flops({first.rows, first.columns}, {second.rows, second.columns});
    notes.push_back(fmt::format("{} {}: about {} flops instead of {}", sizes_of(*node), finding,
                                count_text(flops_of(*node)),
                                count_text(dense * batch_count(node->shape))));
  };
  if ((first * second).is_zero()) {
    note("has no terms");
    return {ops::zero({node->dtype}, node->shape)};
  }
  if (first.is_diagonal() || second.is_diagonal()) {
    note("has a diagonal factor, so it is a scaling");
    return as_scaling(*node, left, right, first.is_diagonal() ? 0 : 1);
  }
  note(structure.symmetric ? "is symmetric" : "has a triangular factor");
  return product_of(with_true_zeros(left, structure.left), with_true_zeros(right, structure.right),
                    structure);
}

ir::Nodes settle_structure(const ir::Nodes& results, Notes& notes) {
  return rewrite_products(results, [&](const NodePtr& node, const ir::Product& structure) {
    if (structure == ir::Product{}) return Expr(node);
    return settled_product({Expr(node->inputs[0])}, {Expr(node->inputs[1])}, structure, notes)
        .value;
  });
}

}  // namespace matfuse::plan::algebra
