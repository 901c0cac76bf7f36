#include "plan/spread/joins.hpp"

#include "device/wide.hpp"
#include "ops/build.hpp"

namespace matfuse::plan::spread {
namespace {

using ir::Function;
using ir::Reduction;

Expr apply(Function function, const Exprs& operands) {
  return ops::make(ir::Apply{function}, {operands[0].dtype()}, operands[0].shape(), operands);
}

// The sum of a product's terms joins as any sum does.
Reduction reduction_of(const ir::Node& node) {
  const auto* reduce = node.as<ir::Reduce>();
  return reduce ? reduce->reduction : Reduction::sum;
}

bool is_float_product(const ir::Node& node) {
  return reduction_of(node) == Reduction::prod && is_float(node.dtype);
}

// A block's sum may overflow although the running sum does not, so that of its scaled terms is
// kept.
bool is_float_sum(const ir::Node& node) {
  return node.as<ir::Reduce>() && reduction_of(node) == Reduction::sum &&
         (is_float(node.dtype) || is_complex(node.dtype));
}

// Row-major steps among the reduced axes.
ir::Affine position_among(const std::vector<int>& axes, const Shape& shape) {
  ir::Affine position = ir::Affine::fixed(static_cast<int>(shape.size()), 0);
  i64 step = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); step *= shape[*axis++]) {
    position.coefficients[*axis] = step;
  }
  return position;
}

// A block's product may be out of range although the running product is not, so it is kept as a
// significand and an exponent. Enough of the factors are halved for theirs to be near 1.
Exprs wide_product(const Expr& x, const std::vector<int>& axes) {
  const Expr significands = apply(Function::significand, {x});
  const Expr sizes = where(isfinite(x) && x != 0, abs(astype(significands, DType::float64)), 1.0);
  const Expr halvings = floor(sum(log2(sizes), axes, true));
  const Expr position =
      ops::make(ir::Index{position_among(axes, x.shape())}, {DType::int64}, x.shape());
  return {prod(where(position < halvings, significands / 2, significands), axes, true),
          sum(astype(apply(Function::exponent, {x}), DType::float64), axes, true) + halvings};
}

// The first extreme wins, and NaN is the most extreme of all.
Exprs first_extreme(const Exprs& a, const Exprs& b, const Expr& b_is_beyond) {
  const Expr a_is_nan = isnan(a[0]), b_is_nan = isnan(b[0]);
  const Expr ties = a[0] == b[0] || (a_is_nan && b_is_nan);
  const Expr takes_b = where(ties, b[1] < a[1], b_is_beyond || b_is_nan);
  return {where(takes_b, b[0], a[0]), where(takes_b, b[1], a[1])};
}

}  // namespace

std::vector<Piece> Join::operands() const {
  if (node->as<ir::Reduce>()) return {{node->inputs[0], axis}};
  return {{node->inputs[0], axis}, {node->inputs[1], axis - 1}};
}

Exprs Join::state_of(Exprs pieces, const Expr& first_row) const {
  // Halves are rounded once, at the end.
  const auto widened = [](DType dtype) { return is_half(dtype) ? computed_in(dtype) : dtype; };
  for (Expr& piece : pieces) piece = astype(piece, widened(piece.dtype()));
  const Expr own = ops::make(node->op, {widened(node->dtype)}, node->shape, pieces);
  const auto* reduce = node->as<ir::Reduce>();
  if (is_float_product(*node)) return wide_product(pieces[0], reduce->axes);
  if (is_float_sum(*node))
    return {own, sum(pieces[0] * double{scalar::kScaleDown}, reduce->axes, true)};
  const bool is_greatest = reduction_of(*node) == Reduction::argmax;
  if (!is_greatest && reduction_of(*node) != Reduction::argmin) return {own};

  // A position in the block becomes one in the whole array.
  const Expr& x = pieces[0];
  const i64 step = position_among(reduce->axes, x.shape()).coefficients[axis];
  const i64 rows = x.shape()[axis], missing = node->inputs[0]->shape[axis] - rows;
  return {is_greatest ? max(x, reduce->axes, true) : min(x, reduce->axes, true),
          own + (floor_divide(own, rows * step) * missing + first_row) * step};
}

Exprs Join::joined(const Exprs& earlier, const Exprs& later) const {
  const Expr &a = earlier[0], &b = later[0];
  if (is_float_product(*node)) {
    const Expr carry = astype(apply(Function::exponent, {a * b}), DType::float64);
    return {apply(Function::significand, {a * b}), earlier[1] + later[1] + carry};
  }
  if (is_float_sum(*node)) return {a + b, earlier[1] + later[1]};
  switch (reduction_of(*node)) {
    case Reduction::sum: return {a + b};
    case Reduction::prod: return {a * b};
    case Reduction::max: return {maximum(a, b)};
    case Reduction::min: return {minimum(a, b)};
    case Reduction::all: return {a && b};
    case Reduction::any: return {a || b};
    case Reduction::argmax: return first_extreme(earlier, later, b > a);
    case Reduction::argmin: return first_extreme(earlier, later, b < a);
  }
  fail(ErrorKind::internal, "internal error: a reduction has no join. Please report it.");
}

Expr Join::value_of(const Exprs& state) const {
  if (is_float_sum(*node)) {
    const Expr again = state[1] * double{1 / scalar::kScaleDown};
    return astype(where(isfinite(state[0]) || isnan(again), state[0], again), node->dtype);
  }
  if (!is_float_product(*node)) return astype(state.back(), node->dtype);
  return astype(apply(Function::scale, {state[0], astype(state[1], state[0].dtype())}),
                node->dtype);
}

}  // namespace matfuse::plan::spread
