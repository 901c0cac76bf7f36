// Order statistics, from a partition at the few positions that they need, or from a sort.
#include <algorithm>

#include "matfuse/sorting.hpp"
#include "ops/call.hpp"
#include "ops/checks.hpp"
#include "ops/composing.hpp"

namespace matfuse {

using namespace ops;

namespace {

// The values that each result is made from, along the last axis.
struct Samples {
  Expr rows;
  Shape reduced;
  Expr
      last;  // the position of the last value that counts: a number, or a column if NaN is left out

  static Samples of(Name op, const Expr& x, const Axes& axis, bool keepdims, bool skips_nan) {
    const std::vector<int> axes = checked_axes(op, axis, x.ndim());
    std::vector<int> order;
    Shape kept, reduced;
    i64 length = 1;
    for (int i = 0; i < x.ndim(); ++i) {
      if (std::ranges::count(axes, i) > 0) {
        length *= x.shape()[i];
        if (keepdims) reduced.push_back(1);
      } else {
        order.push_back(i);
        kept.push_back(x.shape()[i]);
        reduced.push_back(x.shape()[i]);
      }
    }
    if (length == 0) {
      fail(ErrorKind::value, "{}: needs at least one value along its axes: the array is {}.", op,
           shape_text(x.shape()));
    }
    order.insert(order.end(), axes.begin(), axes.end());
    const Expr rows = reshape(permute_dims(x, order), {element_count(kept), length});
    if (!skips_nan || !is_inexact(x.dtype())) return {rows, reduced, full({}, length - 1)};
    return {rows, reduced, maximum(sum(!isnan(rows), 1, true), 1) - 1};
  }

  // For each row, what a sort would put at each of `below`, at each of `above`, and at the end.
  Exprs around(const Expr& below, const Expr& above) const {
    if (last.ndim() > 0) {
      const Expr sorted = sort(rows),
                 starts = reshape(arange(rows.shape()[0]), {-1, 1}) * rows.shape()[1];
      const auto at = [&](const Expr& positions) {
        return take(sorted, starts + positions, {}, TakeMode::clip);
      };
      return {at(below), at(above), at(last)};
    }
    const Expr end = reshape(last, {1});
    const Expr parted = partition(rows, concat({below, above, end}));
    const auto at = [&](const Expr& positions) {
      return take(parted, positions, 1, TakeMode::clip);
    };
    return {at(below), at(above), at(end)};
  }
};

Expr unless_nan(const Expr& greatest, const Expr& value) {
  return is_inexact(greatest.dtype()) ? where(isnan(greatest), greatest, value) : value;
}

Expr interpolated(Name op, const Expr& x, const Expr& q, int whole, const Axes& axis, bool keepdims,
                  bool skips_nan = false) {
  require_real(op, {x, q});
  if (q.ndim() > 1) {
    fail(ErrorKind::value, "{}: q must be a number or a vector: got {}.", op,
         shape_text(q.shape()));
  }
  const Samples samples = Samples::of(op, x, axis, keepdims, skips_nan);
  const Expr given = astype(reshape(q, {q.size()}), DType::float64);
  const Expr valid = checked(given, given >= 0 && given <= whole, ErrorKind::value,
                             fmt::format("{}: q must be from 0 to {}: got {{}}.", op, whole));
  const Expr position = valid / whole * samples.last;
  const Expr below = clip(astype(position, DType::int64), 0, samples.last);
  const Exprs near = samples.around(below, minimum(below + 1, samples.last));

  // As NumPy does it, from the nearer end, which keeps the result between the two.
  const bool keeps_type = is_float(x.dtype()) && (type_of(q).weak || q.dtype() == x.dtype());
  const DType dtype = keeps_type ? x.dtype() : DType::float64;
  const Expr part = position - below, gap = near[1] - near[0];
  const Expr value = where(part < 0.5, near[0] + gap * astype(part, dtype),
                           near[1] - gap * astype(1 - part, dtype));
  Shape shape = samples.reduced;
  if (q.ndim() == 1) shape.insert(shape.begin(), q.size());
  return reshape(unless_nan(near[2], value).T(), shape);
}

Expr middle_of(Name op, const Expr& x, const Axes& axis, bool keepdims, bool skips_nan) {
  const Samples samples = Samples::of(op, x, axis, keepdims, skips_nan);
  const Expr last = samples.last.ndim() > 0 ? samples.last : reshape(samples.last, {1});
  const Exprs near = samples.around(last >> 1, (last + 1) >> 1);
  const Expr low = as_inexact(near[0]), high = as_inexact(near[1]);
  const Expr middle = astype((widened_half(low) + high) / 2, low.dtype());
  return reshape(unless_nan(near[2], where((last & 1) == 0, low, middle)), samples.reduced);
}

}  // namespace

Expr median(const Expr& x, const Axes& axis, bool keepdims) {
  return middle_of("median", x, axis, keepdims, false);
}

Expr nanmedian(const Expr& x, const Axes& axis, bool keepdims) {
  return middle_of("nanmedian", x, axis, keepdims, true);
}

Expr quantile(const Expr& x, const Expr& q, const Axes& axis, bool keepdims) {
  return interpolated("quantile", x, q, 1, axis, keepdims);
}

Expr percentile(const Expr& x, const Expr& q, const Axes& axis, bool keepdims) {
  return interpolated("percentile", x, q, 100, axis, keepdims);
}

Expr nanquantile(const Expr& x, const Expr& q, const Axes& axis, bool keepdims) {
  return interpolated("nanquantile", x, q, 1, axis, keepdims, true);
}

Expr nanpercentile(const Expr& x, const Expr& q, const Axes& axis, bool keepdims) {
  return interpolated("nanpercentile", x, q, 100, axis, keepdims, true);
}

}  // namespace matfuse
