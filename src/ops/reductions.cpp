#include <algorithm>

#include "matfuse/complex.hpp"
#include "ops/types.hpp"

namespace matfuse {

using namespace ops;
using ir::Reduction;

namespace {

// How many elements go into each result.
i64 count_along(const Expr& x, const std::vector<int>& axes) {
  i64 count = 1;
  for (const int axis : axes) count *= x.shape()[axis];
  return count;
}

Expr identity_of(Name op, Reduction reduction, const Expr& x) {
  if (reduction == Reduction::sum || reduction == Reduction::any)
    return constant(i64{0}, type_of(x));
  if (reduction == Reduction::prod || reduction == Reduction::all)
    return constant(i64{1}, type_of(x));
  fail(ErrorKind::value,
       "{}: a reduction of nothing has no result: the array is {}. Reduce over axes that are not "
       "empty.",
       op, shape_text(x.shape()));
}

Expr reduce(Name op, Reduction reduction, const Expr& x, const Axes& axis, bool keepdims) {
  std::vector<int> axes = checked_axes(op, axis, x.ndim());
  std::sort(axes.begin(), axes.end());
  Shape kept = x.shape(), dropped = x.shape();
  for (auto i = axes.rbegin(); i != axes.rend(); ++i) {
    kept[*i] = 1;
    dropped.erase(dropped.begin() + *i);
  }
  const Shape& shape = keepdims ? kept : dropped;
  const bool finds = reduction == Reduction::argmax || reduction == Reduction::argmin;
  const Type type = finds ? Type{DType::int64} : type_of(x);

  const i64 count = count_along(x, axes);
  if (count == 0) return broadcast_to(identity_of(op, reduction, x), shape);
  if (x.size() == 0 || (count == 1 && finds)) return zero(type, shape);
  // A product starts from 1, whose imaginary 0 makes NaN of an infinite part.
  const bool meets_identity = reduction == Reduction::prod && is_complex(x.dtype());
  if (count == 1) return reshape(meets_identity ? x * 1 : x, shape);
  return reshape(make(ir::Reduce{reduction, axes}, type, kept, {x}), shape);
}

// The sum of halves may overflow where their mean does not, so they are rounded only at the end.
Expr widened(const Expr& x) {
  if (is_half(x.dtype())) return astype(x, computed_in(x.dtype()));
  return is_inexact(x.dtype()) ? x : astype(x, DType::float64);
}

Expr narrowed(const Expr& result, const Expr& x) {
  return is_half(x.dtype()) ? astype(result, x.dtype()) : result;
}

// The sum, over the count less `correction`.
Expr average(Name op, const Expr& x, const Axes& axis, bool keepdims, double correction = 0) {
  const auto count = static_cast<double>(count_along(x, checked_axes(op, axis, x.ndim())));
  return reduce(op, Reduction::sum, x, axis, keepdims) / std::max(count - correction, 0.0);
}

// In two passes, because the mean of the squares less the square of the mean cancels badly.
Expr variance(Name op, const Expr& x, const Axes& axis, bool keepdims, double correction) {
  if (is_complex(x.dtype())) {
    return variance(op, real(x), axis, keepdims, correction) +
           variance(op, imag(x), axis, keepdims, correction);
  }
  const Expr wide = widened(x);
  return average(op, square(wide - average(op, wide, axis, true)), axis, keepdims, correction);
}

}  // namespace

Expr sum(const Expr& x, const Axes& axis, bool keepdims) {
  return reduce("sum", Reduction::sum, widened_to_accumulate(x), axis, keepdims);
}

Expr prod(const Expr& x, const Axes& axis, bool keepdims) {
  return reduce("prod", Reduction::prod, widened_to_accumulate(x), axis, keepdims);
}

Expr mean(const Expr& x, const Axes& axis, bool keepdims) {
  return narrowed(average("mean", widened(x), axis, keepdims), x);
}

Expr var(const Expr& x, const Axes& axis, bool keepdims, double correction) {
  return narrowed(variance("var", x, axis, keepdims, correction), x);
}

Expr std(const Expr& x, const Axes& axis, bool keepdims, double correction) {
  return narrowed(sqrt(variance("std", x, axis, keepdims, correction)), x);
}

Expr max(const Expr& x, const Axes& axis, bool keepdims) {
  return reduce("max", Reduction::max, x, axis, keepdims);
}

Expr min(const Expr& x, const Axes& axis, bool keepdims) {
  return reduce("min", Reduction::min, x, axis, keepdims);
}

Expr argmax(const Expr& x, const Axes& axis, bool keepdims) {
  return reduce("argmax", Reduction::argmax, x, axis, keepdims);
}

Expr argmin(const Expr& x, const Axes& axis, bool keepdims) {
  return reduce("argmin", Reduction::argmin, x, axis, keepdims);
}

Expr all(const Expr& x, const Axes& axis, bool keepdims) {
  return reduce("all", Reduction::all, astype(x, DType::boolean), axis, keepdims);
}

Expr any(const Expr& x, const Axes& axis, bool keepdims) {
  return reduce("any", Reduction::any, astype(x, DType::boolean), axis, keepdims);
}

}  // namespace matfuse
