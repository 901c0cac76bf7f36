#include <cmath>

#include "matfuse/linalg.hpp"
#include "ops/composing.hpp"

namespace matfuse {

using namespace ops;

namespace {

// Of magnitudes, so that of none is 0.
Expr largest(const Expr& x, const Axes& axis, bool keepdims) {
  return x.size() == 0 ? sum(x, axis, keepdims) : max(x, axis, keepdims);
}

Expr norm_of_matrices(Name op, const Expr& x, int rows, int columns, bool keepdims,
                      const NormOrder& ord) {
  const std::vector<int> plane = checked_axes(op, {rows, columns}, x.ndim());
  if (ord == NormOrder("fro") || ord == NormOrder("f")) return vector_norm(x, plane, keepdims);
  const double p = std::holds_alternative<double>(ord) ? std::get<double>(ord) : 0;
  if (std::abs(p) == 2 || ord == NormOrder("nuc")) {
    const Expr values = linalg::svdvals(moveaxis(x, plane, {-2, -1}));
    const Expr size = p == 0  ? sum(values, -1)
                      : p > 0 ? largest(values, -1, false)
                              : min(values, -1);
    return keepdims ? expand_dims(size, plane) : size;
  }
  if (std::abs(p) != 1 && !std::isinf(p)) {
    fail(ErrorKind::value, "{}: a matrix's order is 'fro', 'nuc', or 1, 2 or inf with either sign.",
         op);
  }
  const int along = plane[std::isinf(p) ? 1 : 0], across = plane[std::isinf(p) ? 0 : 1];
  const Expr totals = sum(abs(as_inexact(x)), along, true);
  const Expr extreme = p > 0 ? largest(totals, across, true) : min(totals, across, true);
  return keepdims ? extreme : squeeze(extreme, plane);
}

}  // namespace

Expr vector_norm(const Expr& x, const Axes& axis, bool keepdims, double ord) {
  const std::vector<int> axes = checked_axes("vector_norm", axis, x.ndim());
  const Expr values = as_inexact(x), size = abs(values);
  if (ord == 2) return sqrt(sum(square(is_float(values.dtype()) ? values : size), axes, keepdims));
  if (ord == 0) return sum(cast(values != 0, size.dtype()), axes, keepdims);
  if (std::isinf(ord)) return ord > 0 ? largest(size, axes, keepdims) : min(size, axes, keepdims);
  return pow(sum(pow(size, ord), axes, keepdims), 1 / ord);
}

Expr matrix_norm(const Expr& x, bool keepdims, const NormOrder& ord) {
  return norm_of_matrices("matrix_norm", x, -2, -1, keepdims, ord);
}

Expr cond(const Expr& x, const NormOrder& p) {
  if (x.ndim() < 2 || x.shape().back() == 0 || x.shape().end()[-2] == 0) {
    fail(ErrorKind::linalg, "cond: needs matrices that are not empty: got {}.",
         shape_text(x.shape()));
  }
  const auto ratio = [&] {
    if (p != NormOrder(2.0) && p != NormOrder(-2.0)) {
      const auto size = [&](const Expr& it) {
        return norm_of_matrices("cond", it, -2, -1, false, p);
      };
      return size(x) * size(linalg::inv(x, false));
    }
    const Expr values = linalg::svdvals(x);
    const Expr greatest = values[{Ellipsis{}, 0}], least = values[{Ellipsis{}, -1}];
    return p == NormOrder(2.0) ? greatest / least : least / greatest;
  }();
  return where(isnan(ratio) && !any(isnan(x), {-2, -1}), HUGE_VAL, ratio);
}

Expr norm(const Expr& x, const std::optional<NormOrder>& ord, const Axes& axis, bool keepdims) {
  const std::vector<int> axes = checked_axes("norm", axis, x.ndim());
  if (!ord && !axis.chosen) return vector_norm(x, axes, keepdims);
  if (axes.size() == 2) {
    return norm_of_matrices("norm", x, axes[0], axes[1], keepdims, ord.value_or("fro"));
  }
  if (axes.size() != 1) {
    fail(ErrorKind::value, "norm: needs one axis or two: got {}. Use vector_norm.", axes.size());
  }
  if (ord && !std::holds_alternative<double>(*ord)) {
    fail(ErrorKind::value, "norm: a vector's order is a number: got '{}'.",
         std::get<std::string>(*ord));
  }
  return vector_norm(x, axes, keepdims, ord ? std::get<double>(*ord) : 2);
}

}  // namespace matfuse
