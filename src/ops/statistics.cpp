#include <algorithm>
#include <cmath>

#include "matfuse/complex.hpp"
#include "matfuse/gradients.hpp"
#include "ops/checks.hpp"
#include "ops/composing.hpp"
#include "ops/labels.hpp"

namespace matfuse {

using namespace ops;

namespace {

// As `x`'s axes, if they are given for `axis` alone.
Expr aligned_weights(const Expr& x, const Expr& weights, const Axes& axis) {
  if (weights.shape() == x.shape()) return weights;
  const std::vector<int> axes = checked_axes("average", axis, x.ndim());
  Shape expected;
  IndexMap map{.rank = x.ndim()};
  for (const int along : axes) {
    expected.push_back(x.shape()[along]);
    map.axes.push_back(Affine::axis(map.rank, along));
  }
  if (!axis.chosen || weights.shape() != expected) {
    lack("average: the weights must have the array's shape, or that of `axis`: got {} for {}.",
         shape_text(weights.shape()), shape_text(x.shape()));
  }
  Shape shape(x.ndim(), 1);
  for (const int along : axes) shape[along] = x.shape()[along];
  return view(weights, map, shape);
}

// A row for each variable.
Expr variables(const Expr& x, bool rowvar) {
  if (x.ndim() > 2 || x.size() == 0) {
    lack("cov: needs a vector or a matrix that is not empty: got {}.", shape_text(x.shape()));
  }
  const Expr matrix = with_rank(astype(x, promote(x.dtype(), DType::float64)), 2);
  return rowvar || x.ndim() < 2 ? matrix : matrix.T();
}

// What a function of exponentials works on, and its result in the type that it gives.
Expr working_values(Name op, const Expr& x, const Axes& axis) {
  require_real(op, {x});
  checked_axes(op, axis, x.ndim());
  return widened_half(as_inexact(x));
}

Expr in_type_of(const Expr& x, const Expr& result) { return cast(result, as_inexact(x).dtype()); }

}  // namespace

Expr count_nonzero(const Expr& x, const Axes& axis, bool keepdims) {
  return sum(x != 0, checked_axes("count_nonzero", axis, x.ndim()), keepdims);
}

Expr ptp(const Expr& x, const Axes& axis, bool keepdims) {
  return max(x, axis, keepdims) - min(x, axis, keepdims);
}

Expr average(const Expr& x, const Axes& axis, const std::optional<Expr>& weights, bool keepdims) {
  if (!weights) return mean(x, axis, keepdims);
  const Expr given = aligned_weights(x, as_array(*weights), axis);
  const DType dtype = common_type({as_inexact(x), given}).dtype;
  const Expr shares = cast(given, dtype), total = sum(shares, axis, keepdims);
  return sum(cast(x, dtype) * shares, axis, keepdims) /
         checked(total, total != 0, ErrorKind::zero_division,
                 "average: the weights sum to zero, so normalising them is a division by zero.");
}

Expr cov(const Expr& x, const std::optional<Expr>& y, bool rowvar, bool bias,
         std::optional<std::int64_t> ddof) {
  Expr data = variables(x, rowvar);
  if (y) data = concat({data, variables(*y, rowvar || with_rank(*y, 2).shape()[0] == 1)});
  const double freedom =
      static_cast<double>(data.shape()[1]) - static_cast<double>(ddof.value_or(bias ? 0 : 1));
  const Expr centred = data - mean(data, 1, true);
  const double scale = freedom > 0 ? 1 / freedom : INFINITY;
  return squeeze(matmul(centred, conjugated(centred).T()) * scale);
}

Expr corrcoef(const Expr& x, const std::optional<Expr>& y, bool rowvar) {
  const Expr covariance = cov(x, y, rowvar);
  if (covariance.ndim() == 0) return divide(covariance, covariance);
  const Expr spread = sqrt(real(diagonal(covariance)));
  const auto scaled = [&](const Expr& part) {
    return clip(part / along_axis(spread, 0, 2) / spread, -1, 1);
  };
  if (!is_complex(covariance.dtype())) return scaled(covariance);
  return make_complex(scaled(real(covariance)), scaled(imag(covariance)));
}

Expr logsumexp(const Expr& x, const Axes& axis, bool keepdims) {
  const Expr values = working_values("logsumexp", x, axis);
  const std::vector<int> axes = checked_axes("logsumexp", axis, x.ndim());
  if (x.size() == 0) return in_type_of(x, log(sum(values, axes, keepdims)));
  // The largest terms are counted apart, so that they neither drown the rest nor give inf - inf.
  const Expr top = max(values, axes, true), is_top = values == top;
  const Expr ties = sum(cast(is_top, values.dtype()), axes, true);
  const Expr rest = sum(where(is_top, 0, exp(values - top)), axes, true);
  const Expr plain = log(sum(exp(values - stop_gradient(top)), axes, true));  // smooth at a tie
  const Expr result =
      with_derivatives_of(log1p(rest / ties) + log(ties) + top, where(isfinite(top), plain, top));
  return in_type_of(x, keepdims ? result : squeeze(result, axes));
}

Expr softmax(const Expr& x, const Axes& axis) {
  const Expr values = working_values("softmax", x, axis);
  const Expr weights = exp(values - stop_gradient(max(values, axis, true)));
  return in_type_of(x, weights / sum(weights, axis, true));
}

Expr log_softmax(const Expr& x, const Axes& axis) {
  const Expr values = working_values("log_softmax", x, axis);
  const Expr top = stop_gradient(max(values, axis, true));
  const Expr shifted = values - where(isfinite(top), top, 0);
  return in_type_of(x, shifted - log(sum(exp(shifted), axis, true)));
}

}  // namespace matfuse
