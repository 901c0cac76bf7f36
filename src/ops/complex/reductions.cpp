#include "ops/complex/reductions.hpp"

#include <algorithm>
#include <cmath>

namespace matfuse::ops {
namespace {

using ir::Reduction;

// The parts meet at each step, which only a scan allows.
Pair regrouped_product(const Pair& z, const std::vector<int>& axes) {
  const auto multiply = [](const Exprs& a, const Exprs& b) {
    const Pair product = Pair{a[0], a[1]} * Pair{b[0], b[1]};
    return Exprs{product.re, product.im};
  };
  Exprs parts = {z.re, z.im};
  for (const int axis : axes) {
    parts = scan(multiply, parts, {1, 0}, {.axis = axis});
    for (Expr& part : parts) part = span(part, axis, part.shape()[axis] - 1, 1);
  }
  return {parts[0], parts[1]};
}

// The row-major position of each element among those along `axes`.
Expr positions_along(const std::vector<int>& axes, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  Affine count = Affine::fixed(rank, 0);
  for (const int axis : axes) count = count * shape[axis] + Affine::axis(rank, axis);
  return make(ir::Index{count}, {DType::int64}, shape);
}

Pair element_number(i64 position, Pair z, const std::vector<int>& axes) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const i64 size = z.re.shape()[*axis];
    z = {span(z.re, *axis, position % size, 1), span(z.im, *axis, position % size, 1)};
    position /= size;
  }
  return z;
}

Exprs product_of(const Pair& z, const std::vector<int>& axes, const Shape& shape) {
  i64 count = 1;
  for (const int axis : axes) count *= z.re.shape()[axis];
  const i64 head = std::max<i64>(count - kFactorsInOrder, 0);
  const Pair one = {z.number(1), z.number(0)};
  Pair product = head == 0 ? one
                           : regrouped_product(
                                 choose(positions_along(axes, z.re.shape()) < head, z, one), axes);
  for (i64 i = head; i < count; ++i) product = product * element_number(i, z, axes);
  return {broadcast_to(product.re, shape), broadcast_to(product.im, shape)};
}

// Of the first NaN, or else of the first greatest number in NumPy's order.
Expr position_of_greatest(const Pair& z, const std::vector<int>& axes, const Shape& shape) {
  const Expr is_nan = isnan(z.re) || isnan(z.im);
  const Expr leads = z.re == max(z.re, axes, true);
  const Expr wins = leads && z.im == max(where(leads, z.im, -INFINITY), axes, true);
  return make(ir::Reduce{Reduction::argmax, axes}, {DType::int64}, shape,
              {astype(where(is_nan, 2, wins), DType::int32)});
}

Exprs element_at(const Expr& position, const Pair& z, const std::vector<int>& axes) {
  const Expr is_it = positions_along(axes, z.re.shape()) == position;
  return {max(where(is_it, z.re, -INFINITY), axes, true),
          max(where(is_it, z.im, -INFINITY), axes, true)};
}

bool is_zero(const Expr& x) {
  const std::optional<Number> number = number_in(x);
  return number && to_double(*number) == 0;
}

}  // namespace

Exprs reduce_pair(const ir::Reduce& reduce, const Pair& z, const Shape& shape) {
  const std::vector<int>& axes = reduce.axes;
  const Pair negated = {-z.re, -z.im};
  switch (reduce.reduction) {
    case Reduction::sum: return {sum(z.re, axes, true), sum(z.im, axes, true)};
    case Reduction::prod: return product_of(z, axes, shape);
    case Reduction::argmax: return {position_of_greatest(z, axes, shape)};
    case Reduction::argmin: return {position_of_greatest(negated, axes, shape)};
    case Reduction::max: return element_at(position_of_greatest(z, axes, shape), z, axes);
    case Reduction::min: return element_at(position_of_greatest(negated, axes, shape), z, axes);
    case Reduction::all:
    case Reduction::any: break;
  }
  fail(ErrorKind::internal, "internal error: all and any take bool. Please report it.");
}

// Four real products, or two if an operand was real. Three would lose a small part's accuracy.
Pair multiply_pairs(ir::Product product, const Pair& a, const Pair& b, const Shape& shape) {
  product.symmetric = false;
  const auto times = [&](const Expr& left, const Expr& right) {
    return make(product, type_of(left), shape, {left, right});
  };
  // The zeros that are passed over would make NaN of the other part of whatever is not finite.
  const auto spoiled = [](const Expr& re, const Expr& im) {
    return Pair{where(isfinite(re) && !isfinite(im), NAN, re),
                where(isfinite(im) && !isfinite(re), NAN, im)};
  };
  if (is_zero(a.im)) return spoiled(times(a.re, b.re), times(a.re, b.im));
  if (is_zero(b.im)) return spoiled(times(a.re, b.re), times(a.im, b.re));
  return {times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re)};
}

Pair multiply_stored(const Expr& a, const Pair& b) {
  const i64 n = b.re.shape()[1];
  const Expr rows = stack({concat({b.re, b.im}, 1), concat({-b.im, b.re}, 1)}, 1);
  const Expr both = matmul(reshape(a, {a.shape()[0], -1}), reshape(rows, {-1, 2 * n}));
  return {span(both, 1, 0, n), span(both, 1, n, n)};
}

Pair multiply_stored(const Pair& a, const Expr& b) {
  const Expr all = reshape(matmul(concat({a.re, a.im}), reshape(b, {b.shape()[0], -1})),
                           {2, a.re.shape()[0], b.shape()[1], 2});
  const auto term = [&](i64 left, i64 right) { return all[{left, Ellipsis{}, right}]; };
  return {term(0, 0) - term(1, 1), term(0, 1) + term(1, 0)};
}

}  // namespace matfuse::ops
