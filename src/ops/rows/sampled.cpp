#include "matfuse/library.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {
namespace {

Result gradients(const Expr& f, const Exprs& spacings, const Axes& axis, i64 edge_order) {
  const Exprs each = derivatives(f, spacings, axis, edge_order);
  return each.size() == 1 ? Result(each[0]) : Result(each);
}

// The first choice is the default, and that of `correlate` is `valid`.
enum class Correlation { valid, same, full };

Expr correlation(const Expr& a, const Expr& v, Correlation mode) {
  constexpr Overlap kOverlaps[] = {Overlap::valid, Overlap::same, Overlap::full};
  return correlate(a, v, kOverlaps[static_cast<int>(mode)]);
}

}  // namespace

Family sampled() {
  // clang-format off
  return {"Sampled functions", {
    {"diff(x, /, n=1, axis=-1, prepend=None, append=None)", diff, "diff",
     "The differences of neighbours along an axis, taken `n` times."},
    {"gradient(f, /, *spacings, axis=None, edge_order=1)", gradients, "gradient",
     "Central differences: an array for one axis, and a tuple for several.\n\n"
     "A spacing is a number, or the coordinates along its axis."},
    {"trapezoid(y, x=None, dx=1.0, axis=-1)", trapezoid, "trapezoid",
     "The integral by the trapezoidal rule, over the points `x` or steps of `dx`."},
    {"convolve(a, v, mode=full|same|valid)", convolve, "convolve",
     "The convolution of two vectors, as direct sums."},
    {"correlate(a, v, mode=valid|same|full)", correlation, "correlate",
     "The cross-correlation of two vectors, as direct sums."},
    {"interp(x, xp, fp, left=None, right=None)", interp, "interp",
     "Linear interpolation at `x`, in float64, between the values `fp` at ascending points `xp`."},
    {"polyval(p, x)", polyval, "polyval",
     "The polynomial with the coefficients `p`, the highest first, by Horner's rule."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
