#include "matfuse/library.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {

Family statistics() {
  // clang-format off
  return {"Statistics", {
    {"average(x, /, axis=None, weights=None, *, keepdims=False)", average, "average",
     "The weighted mean. The weights have `x`'s shape, or that of `axis`."},
    {"ptp(x, /, axis=None, *, keepdims=False)", ptp, "ptp", "The largest less the smallest."},
    {"cov(x, /, y=None, rowvar=True, bias=False, ddof=None)", cov, "cov",
     "The covariances of the rows, or unless `rowvar` of the columns, in float64."},
    {"corrcoef(x, /, y=None, rowvar=True)", corrcoef, "corrcoef",
     "Pearson's correlations of the rows, or unless `rowvar` of the columns, in float64."},
    {"logsumexp(x, /, axis=None, *, keepdims=False)", logsumexp, "scipy.special.logsumexp",
     "`log(sum(exp(x)))`, without overflow."},
    {"softmax(x, /, axis=None)", softmax, "scipy.special.softmax",
     "`exp(x) / sum(exp(x))`, without overflow."},
    {"log_softmax(x, /, axis=None)", log_softmax, "scipy.special.log_softmax",
     "`x - logsumexp(x)`"},
    {"nansum(x, /, axis=None, *, keepdims=False)", nansum, "nansum", "`sum`, leaving out NaN."},
    {"nanprod(x, /, axis=None, *, keepdims=False)", nanprod, "nanprod", "`prod`, leaving out NaN."},
    {"nanmean(x, /, axis=None, *, keepdims=False)", nanmean, "nanmean", "`mean`, leaving out NaN."},
    {"nanvar(x, /, axis=None, *, keepdims=False, ddof=0)", nanvar, "nanvar",
     "`var`, leaving out NaN."},
    {"nanstd(x, /, axis=None, *, keepdims=False, ddof=0)", nanstd, "nanstd",
     "`std`, leaving out NaN."},
    {"nanmax(x, /, axis=None, *, keepdims=False)", nanmax, "nanmax", "`max`, leaving out NaN."},
    {"nanmin(x, /, axis=None, *, keepdims=False)", nanmin, "nanmin", "`min`, leaving out NaN."},
    {"nanargmax(x, /, axis=None, *, keepdims=False)", nanargmax, "nanargmax",
     "`argmax`, leaving out NaN. It is an error if nothing is left."},
    {"nanargmin(x, /, axis=None, *, keepdims=False)", nanargmin, "nanargmin",
     "`argmin`, leaving out NaN. It is an error if nothing is left."},
    {"nancumsum(x, /, axis=None)", nancumsum, "nancumsum", "`cumsum`, with NaN as 0."},
    {"nancumprod(x, /, axis=None)", nancumprod, "nancumprod", "`cumprod`, with NaN as 1."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
