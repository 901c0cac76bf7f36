// Differences, derivatives and integrals of sampled functions.
#include "ops/composing.hpp"

namespace matfuse {

using namespace ops;

namespace {

// x[front:-back] along an axis.
Expr trimmed(const Expr& x, int axis, i64 front, i64 back) {
  const i64 length = std::max<i64>(x.shape()[axis] - front - back, 0);
  return span(x, axis, length == 0 ? 0 : front, length);
}

// The derivative before, within and after the inner points of an axis.
struct Derivative {
  Expr first, inner, last;
};

Derivative evenly_spaced(const Expr& f, int axis, const Expr& h, i64 edge_order) {
  const auto at = [&](i64 i) { return span(f, axis, i < 0 ? i + f.shape()[axis] : i, 1); };
  const Expr inner = (trimmed(f, axis, 2, 0) - trimmed(f, axis, 0, 2)) / (2.0 * h);
  if (edge_order == 1) return {(at(1) - at(0)) / h, inner, (at(-1) - at(-2)) / h};
  return {-1.5 / h * at(0) + 2.0 / h * at(1) + -0.5 / h * at(2), inner,
          0.5 / h * at(-3) + -2.0 / h * at(-2) + 1.5 / h * at(-1)};
}

// From the parabola through each three points. `steps` lie along the axis.
Derivative unevenly_spaced(const Expr& f, int axis, const Expr& steps, i64 edge_order) {
  const Expr p = trimmed(steps, axis, 0, 1), q = trimmed(steps, axis, 1, 0);
  const auto weighted = [&](const Expr& a, const Expr& b, const Expr& c) {
    return a * trimmed(f, axis, 0, 2) + b * trimmed(f, axis, 1, 1) + c * trimmed(f, axis, 2, 0);
  };
  const Expr inner = weighted(-q / (p * (p + q)), (q - p) / (p * q), p / (q * (p + q)));
  Expr ahead = diff(f, 1, axis) / steps, behind = ahead;
  if (edge_order == 2) {
    ahead = weighted(-(2.0 * p + q) / (p * (p + q)), (p + q) / (p * q), -p / (q * (p + q)));
    behind = weighted(q / (p * (p + q)), -(q + p) / (p * q), (2.0 * q + p) / (q * (p + q)));
  }
  return {span(ahead, axis, 0, 1), inner, span(behind, axis, behind.shape()[axis] - 1, 1)};
}

Expr derivative(const Expr& f, int axis, const Expr& spacing, i64 edge_order) {
  const i64 size = f.shape()[axis];
  if (size <= edge_order) {
    fail(ErrorKind::value, "gradient: axis {} of {} needs at least {} points.", axis,
         shape_text(f.shape()), edge_order + 1);
  }
  const auto joined = [&](const Derivative& parts) {
    return cast(concat({parts.first, parts.inner, parts.last}, axis), f.dtype());
  };
  if (spacing.ndim() == 0) return joined(evenly_spaced(f, axis, spacing, edge_order));
  if (spacing.shape() != Shape{size}) {
    fail(ErrorKind::value, "gradient: axis {} of {} needs a number or {} coordinates: got {}.",
         axis, shape_text(f.shape()), size, shape_text(spacing.shape()));
  }
  // The general formula would multiply the middle point by zero, which matters if it is infinite.
  const Expr steps = diff(as_inexact(spacing));
  return where(all(steps == steps[0]), joined(evenly_spaced(f, axis, steps[0], edge_order)),
               joined(unevenly_spaced(f, axis, along_axis(steps, axis, f.ndim()), edge_order)));
}

}  // namespace

Expr diff(const Expr& x, std::int64_t n, int axis, const std::optional<Expr>& prepend,
          const std::optional<Expr>& append) {
  if (n < 0) fail(ErrorKind::value, "diff: n cannot be negative: got {}.", n);
  if (n == 0) return x;
  axis = checked_axis("diff", axis, x.ndim());
  Shape layer = x.shape();
  layer[axis] = 1;
  const auto piece = [&](const Expr& end) {
    return end.ndim() == 0 ? broadcast_to(as_array(end), layer) : end;
  };
  Exprs pieces = {x};
  if (prepend) pieces.insert(pieces.begin(), piece(*prepend));
  if (append) pieces.push_back(piece(*append));
  Expr result = concat(pieces, axis);
  for (; n > 0 && result.shape()[axis] > 0; --n) {
    const Expr later = trimmed(result, axis, 1, 0), earlier = trimmed(result, axis, 0, 1);
    result = result.dtype() == DType::boolean ? later != earlier : later - earlier;
  }
  return result;
}

Exprs derivatives(const Expr& f, const Exprs& spacings, const Axes& axis, std::int64_t edge_order) {
  if (edge_order != 1 && edge_order != 2) {
    lack("gradient: edge_order is 1 or 2: got {}.", edge_order);
  }
  if (f.dtype() == DType::boolean) {
    fail(ErrorKind::type, "gradient: bool is not supported. Use astype.");
  }
  const std::vector<int> axes = checked_axes("gradient", axis, f.ndim());
  Exprs each = spacings.empty() ? Exprs{1.0} : spacings;
  if (each.size() == 1 && each[0].ndim() == 0) each = Exprs(axes.size(), each[0]);
  if (each.size() != axes.size()) {
    fail(ErrorKind::type, "gradient: needs one number, or a spacing for each axis: got {} for {}.",
         each.size(), axes.size());
  }
  Exprs result;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    result.push_back(derivative(as_inexact(f), axes[i], each[i], edge_order));
  }
  return result;
}

Expr trapezoid(const Expr& y, const std::optional<Expr>& x, const Expr& dx, int axis) {
  const int along = checked_axis("trapezoid", axis, y.ndim());
  const Expr widths = !x               ? dx
                      : x->ndim() == 1 ? along_axis(diff(*x), along, y.ndim())
                                       : diff(*x, 1, axis);
  return sum(widths * (trimmed(y, along, 1, 0) + trimmed(y, along, 0, 1)) / 2.0, axis);
}

}  // namespace matfuse
