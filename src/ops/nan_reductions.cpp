// Reductions that leave out NaN.
#include <cmath>

#include "matfuse/complex.hpp"
#include "ops/checks.hpp"
#include "ops/composing.hpp"

namespace matfuse {

using namespace ops;

namespace {

using Reduction = Expr (*)(const Expr&, const Axes&, bool);

Expr replacing_nan(const Expr& x, double value) {
  return is_inexact(x.dtype()) ? where(isnan(x), value, x) : x;
}

// As NumPy's, the division is in float64, which holds any count.
Expr over_count(const Expr& total, const Expr& count) { return cast(total / count, total.dtype()); }

Expr extreme(Name op, Reduction reduce, double loser, const Expr& x, const Axes& axis,
             bool keepdims) {
  const std::vector<int> axes = checked_axes(op, axis, x.ndim());
  if (!is_inexact(x.dtype())) return reduce(x, axes, keepdims);
  const bool is_real = is_float(x.dtype());
  const Expr found =
      reduce(where(isnan(x), is_real ? loser : make_complex(loser, loser), x), axes, keepdims);
  return where(all(isnan(x), axis, keepdims), is_real ? NAN : reduce(x, axes, keepdims), found);
}

Expr position(Name op, Reduction find, double loser, const Expr& x, std::optional<int> axis,
              bool keepdims) {
  const Axes axes = axis ? Axes(checked_axis(op, *axis, x.ndim())) : Axes();
  Expr found = find(replacing_nan(x, loser), axes, keepdims);
  if (!is_inexact(x.dtype())) return found;
  return checked(found, !all(isnan(x), axes, keepdims), ErrorKind::value,
                 fmt::format("{}: a slice has nothing but NaN. Mask it with where.", op));
}

}  // namespace

Expr nansum(const Expr& x, const Axes& axis, bool keepdims) {
  return sum(replacing_nan(x, 0), axis, keepdims);
}

Expr nanprod(const Expr& x, const Axes& axis, bool keepdims) {
  return prod(replacing_nan(x, 1), axis, keepdims);
}

Expr nanmean(const Expr& x, const Axes& axis, bool keepdims) {
  if (!is_inexact(x.dtype())) return mean(x, axis, keepdims);
  const Expr total = nansum(widened_half(x), axis, keepdims);
  return cast(over_count(total, sum(!isnan(x), axis, keepdims)), x.dtype());
}

Expr nanvar(const Expr& x, const Axes& axis, bool keepdims, double ddof) {
  if (!is_inexact(x.dtype())) return var(x, axis, keepdims, ddof);
  const Expr values = widened_half(x);
  const Expr gaps = where(isnan(x), 0, values - nanmean(values, axis, true));
  const Expr squares = is_float(x.dtype()) ? square(gaps) : square(real(gaps)) + square(imag(gaps));
  const Expr freedom = sum(!isnan(x), axis, keepdims) - ddof;
  const Expr variance = over_count(sum(squares, axis, keepdims), freedom);
  return cast(where(freedom > 0, variance, NAN), real(x).dtype());
}

Expr nanstd(const Expr& x, const Axes& axis, bool keepdims, double ddof) {
  return sqrt(nanvar(x, axis, keepdims, ddof));
}

Expr nanmax(const Expr& x, const Axes& axis, bool keepdims) {
  return extreme("nanmax", max, -INFINITY, x, axis, keepdims);
}

Expr nanmin(const Expr& x, const Axes& axis, bool keepdims) {
  return extreme("nanmin", min, INFINITY, x, axis, keepdims);
}

Expr nanargmax(const Expr& x, std::optional<int> axis, bool keepdims) {
  return position("nanargmax", argmax, -INFINITY, x, axis, keepdims);
}

Expr nanargmin(const Expr& x, std::optional<int> axis, bool keepdims) {
  return position("nanargmin", argmin, INFINITY, x, axis, keepdims);
}

Expr nancumsum(const Expr& x, std::optional<int> axis) {
  return cumulative_sum(replacing_nan(axis ? x : flattened(x), 0), axis);
}

Expr nancumprod(const Expr& x, std::optional<int> axis) {
  return cumulative_prod(replacing_nan(axis ? x : flattened(x), 1), axis);
}

}  // namespace matfuse
