#include "ops/composing.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {
namespace {

template <Expr (*kReduce)(const Expr&, const Axes&, bool)>
Expr typed(const Expr& x, const Axes& axis, std::optional<DType> dtype, bool keepdims) {
  return in_dtype(dtype, x, [&](const Expr& y) { return kReduce(y, axis, keepdims); });
}

template <Expr (*kReduce)(const Expr&, const Axes&, bool, double)>
Expr spread(const Expr& x, const Axes& axis, double correction, bool keepdims, double ddof) {
  return kReduce(x, axis, keepdims, correction != 0 ? correction : ddof);
}

template <Expr (*kScan)(const Expr&, std::optional<int>, bool)>
Expr running(const Expr& x, std::optional<int> axis, std::optional<DType> dtype, bool initial) {
  return in_dtype(dtype, x, [&](const Expr& y) { return kScan(y, axis, initial); });
}

template <Expr (*kScan)(const Expr&, std::optional<int>, bool)>
Expr running_flat(const Expr& x, std::optional<int> axis, std::optional<DType> dtype) {
  return running<kScan>(axis ? x : flattened(x), axis, dtype, false);
}

Expr all_close(const Expr& a, const Expr& b, const Tolerance& rtol, const Tolerance& atol,
               bool equal_nan) {
  return all(isclose(a, b, rtol, atol, equal_nan));
}

}  // namespace

Family reductions() {
  // clang-format off
  return {"Reductions and scans", {
    {"sum(x, /, axis=None, dtype=None, *, keepdims=False)", typed<sum>, "sum",
     "The sum. Small integers widen to 64 bits, as NumPy's do."},
    {"prod(x, /, axis=None, dtype=None, *, keepdims=False)", typed<prod>, "prod",
     "The product. Small integers widen to 64 bits, as NumPy's do."},
    {"mean(x, /, axis=None, dtype=None, *, keepdims=False)", typed<mean>, "mean",
     "The mean. That of integers is float64."},
    {"var(x, /, axis=None, *, correction=0, keepdims=False, ddof=0)", spread<var>, "var",
     "The variance, with the count less `correction`, or `ddof`, as the divisor."},
    {"std(x, /, axis=None, *, correction=0, keepdims=False, ddof=0)", spread<matfuse::std>,
     "std", "The standard deviation, with the count less `correction`, or `ddof`, as the divisor."},
    {"max(x, /, axis=None, *, keepdims=False)", max, "max amax",
     "The largest element, or NaN if there is one."},
    {"min(x, /, axis=None, *, keepdims=False)", min, "min amin",
     "The smallest element, or NaN if there is one."},
    {"argmax(x, /, axis=None, *, keepdims=False)", argmax, "argmax",
     "The position of the first largest element, or of the first NaN."},
    {"argmin(x, /, axis=None, *, keepdims=False)", argmin, "argmin",
     "The position of the first smallest element, or of the first NaN."},
    {"all(x, /, axis=None, *, keepdims=False)", all, "all", "Whether every element is nonzero."},
    {"any(x, /, axis=None, *, keepdims=False)", any, "any", "Whether some element is nonzero."},
    {"allclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False)", all_close, "allclose",
     "Whether every pair of elements passes `isclose`."},
    {"count_nonzero(x, /, axis=None, *, keepdims=False)", count_nonzero, "count_nonzero",
     "How many elements are not zero."},
    {"cumulative_sum(x, /, axis=None, dtype=None, *, include_initial=False)",
     running<cumulative_sum>, "cumulative_sum",
     "Running sums along an axis, after a leading 0 if `include_initial`."},
    {"cumulative_prod(x, /, axis=None, dtype=None, *, include_initial=False)",
     running<cumulative_prod>, "cumulative_prod",
     "Running products along an axis, after a leading 1 if `include_initial`."},
    {"cumsum(x, /, axis=None, dtype=None)", running_flat<cumulative_sum>, "cumsum",
     "Running sums. With no axis, `x` is flattened first."},
    {"cumprod(x, /, axis=None, dtype=None)", running_flat<cumulative_prod>, "cumprod",
     "Running products. With no axis, `x` is flattened first."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
