#include "matfuse/scatter.hpp"
#include "matfuse/sorting.hpp"
#include "ops/registry.hpp"
#include "ops/types.hpp"

namespace matfuse::ops::rows {
namespace {

template <Expr (*kSort)(const Expr&, int, bool)>
Expr always_stable(const Expr& x, int axis, bool descending, bool /*stable*/) {
  return kSort(x, axis, descending);
}

Expr searched(const Expr& x1, const Expr& x2, Side side, const std::optional<Expr>& sorter) {
  return searchsorted(sorter ? take(x1, *sorter, 0) : x1, x2, side);
}

Expr combined(const std::string& function, const Expr& x, const Expr& indices, const Expr& values,
              std::optional<int> axis, TakeMode mode) {
  return combine_at(function, x, indices, values, axis, mode);
}

Exprs binned(const Expr& x, const Expr& bins, const std::optional<Expr>& range,
             const std::optional<Expr>& weights, bool check) {
  const std::optional<Number> count = bins.ndim() == 0 ? number_in(bins) : std::nullopt;
  const bool is_count = count && std::holds_alternative<i64>(*count);
  const Expr edges = is_count ? histogram_bin_edges(x, std::get<i64>(*count), range, check) : bins;
  return {(is_count ? histogram_of_equal_bins : histogram)(x, edges, weights), edges};
}

}  // namespace

// python/matfuse/_numpy_sorting.py refines these spellings, which depend on the device.
Family ordering() {
  // clang-format off
  return {"Sorts, searches and scatters", {
    {"sort(x, /, axis=-1, *, descending=False, stable=True)", always_stable<sort>, "sort",
     "The values in order along an axis. It is always stable, NaN is greatest, and zeros tie."},
    {"argsort(x, /, axis=-1, *, descending=False, stable=True)", always_stable<argsort>,
     "argsort",
     "Where along the axis each value of `sort` comes from."},
    {"partition(x, /, kth, axis=-1)", partition, "",
     "Each position in `kth` holds what `sort` would put there, and nothing before it is greater."},
    {"searchsorted(x1, x2, /, side=left|right, sorter=None)", searched, "searchsorted",
     "Where each of `x2` would go in the ascending vector `x1`: ahead of its equals, or after."},
    {"isin(x1, x2, /, *, invert=False)", isin, "isin",
     "Whether each element of `x1` equals any of `x2`."},
    {"digitize(x, /, bins, right=False)", digitize, "digitize",
     "The number of the interval that holds each value. `bins` may ascend or descend."},
    {"median(x, /, axis=None, *, keepdims=False)", median, "median",
     "The middle value, or the mean of the two middle ones."},
    {"quantile(x, /, q, axis=None, *, keepdims=False)", quantile, "quantile",
     "The value at each share `q` of the way through the sorted ones, interpolated linearly."},
    {"percentile(x, /, q, axis=None, *, keepdims=False)", percentile, "percentile",
     "`quantile` of `q / 100`."},
    {"nanmedian(x, /, axis=None, *, keepdims=False)", nanmedian, "nanmedian",
     "`median`, with NaN left out."},
    {"nanquantile(x, /, q, axis=None, *, keepdims=False)", nanquantile, "nanquantile",
     "`quantile`, with NaN left out."},
    {"nanpercentile(x, /, q, axis=None, *, keepdims=False)", nanpercentile, "nanpercentile",
     "`percentile`, with NaN left out."},
    {"add_at(x, indices, values, /, axis=None, *, mode=raise|clip|wrap)", add_at, "",
     "A copy of `x`, with `values` added where `take` would read, as often as an index occurs."},
    {"combine_at(function, x, indices, values, /, axis=None, *, mode=raise|clip|wrap)",
     combined, "",
     "`add_at` with \"multiply\", \"maximum\", \"minimum\", \"bitwise_and\", \"bitwise_or\" or\n"
     "\"bitwise_xor\"."},
    {"bincount(x, /, weights=None, *, length)",
     +[](const Expr& x, const std::optional<Expr>& weights, i64 length) {
       return bincount(x, length, weights); }, "bincount",
     "How often each of 0 to `length` - 1 occurs, or the sum of its weights."},
    {"histogram(x, /, bins=10, range=None, *, weights=None, check=True)", binned, "histogram",
     "The counts, or the sums of weights, and the edges. `bins` is a count, or the edges.\n\n"
     "Without `check`, the range must be finite, ascending, and wide enough for a count of bins."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
