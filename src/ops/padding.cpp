// Borders around an array. Each axis is extended in turn, so a corner is made of earlier borders.
#include <algorithm>

#include "matfuse/sorting.hpp"
#include "ops/checks.hpp"
#include "ops/composing.hpp"

namespace matfuse {

using namespace ops;

namespace {

// The values at the outer ends of an axis, which only a constant border and a ramp have.
struct Ends {
  Expr first, last;

  static Ends of(const Expr& values, int axis, int rank) {
    if (values.ndim() == 0) return {values, values};
    const Expr pairs = broadcast("pad", values, {rank, 2});
    return {pairs[{axis, 0}], pairs[{axis, 1}]};
  }
};

Expr filling(const Expr& x, const Expr& value) {
  Expr fill = convert("pad", value, x.dtype());
  if (const auto number = number_in(fill)) fill = constant(*number, type_of(x));
  return type_of(x).weak ? fill : astype(fill, x.dtype());
}

// `skip` is 1 if the image leaves out the edge itself.
Expr mirrored(const Expr& x, int axis, i64 before, i64 after, i64 skip) {
  const i64 size = x.shape()[axis];
  if (std::max(before, after) > size - skip) {
    const i64 period = 2 * (size - skip);
    const Expr place = arange(-before, size + after) % period;
    return take(x, minimum(place, period - 1 + skip - place), axis, TakeMode::clip);
  }
  const Expr image = flip(x, axis);
  return concat(
      {span(image, axis, size - skip - before, before), x, span(image, axis, skip, after)}, axis);
}

Expr ramped(const Expr& x, int axis, i64 before, i64 after, const Ends& ends) {
  const Expr layers = moveaxis(x, {axis}, {0});
  const auto ramp = [&](const Expr& end, i64 edge, i64 width) {
    const Expr start = astype(end, promote(end.dtype(), DType::float64));
    return moveaxis(linspace(start, layers[edge], width, false, x.dtype()), {0}, {axis});
  };
  return concat({ramp(ends.first, 0, before), x, flip(ramp(ends.last, -1, after), axis)}, axis);
}

Expr pad_axis(const Expr& x, int axis, i64 before, i64 after, PadMode mode, const Ends& ends) {
  const i64 size = x.shape()[axis];
  if (before == 0 && after == 0) return x;
  if (size == 0 && mode != PadMode::constant) {
    fail(ErrorKind::value, "pad: axis {} of {} is empty, so only a constant can extend it.", axis,
         shape_text(x.shape()));
  }
  const auto spread = [&](const Expr& first, const Expr& last) {
    const auto repeated = [&](const Expr& layer, i64 times) {
      Shape shape = x.shape();
      shape[axis] = times;
      return broadcast_to(cast(layer, x.dtype()), shape);
    };
    return concat({repeated(first, before), x, repeated(last, after)}, axis);
  };
  const auto spread_both = [&](const Expr& layer) { return spread(layer, layer); };
  const auto rounded = [&](const Expr& it) { return is_integer(x.dtype()) ? rint(it) : it; };
  switch (mode) {
    case PadMode::constant: return spread(filling(x, ends.first), filling(x, ends.last));
    case PadMode::edge: return spread(span(x, axis, 0, 1), span(x, axis, size - 1, 1));
    case PadMode::wrap:
      if (std::max(before, after) > size)
        return take(x, arange(-before, size + after), axis, TakeMode::wrap);
      return concat({span(x, axis, size - before, before), x, span(x, axis, 0, after)}, axis);
    case PadMode::reflect: return mirrored(x, axis, before, after, size > 1 ? 1 : 0);
    case PadMode::symmetric: return mirrored(x, axis, before, after, 0);
    case PadMode::maximum: return spread_both(max(x, axis, true));
    case PadMode::minimum: return spread_both(min(x, axis, true));
    case PadMode::mean: return spread_both(rounded(mean(x, axis, true)));
    case PadMode::median: return spread_both(rounded(median(x, axis, true)));
    case PadMode::linear_ramp: return ramped(x, axis, before, after, ends);
  }
  fail(ErrorKind::value, "pad: there is no mode {}.", static_cast<int>(mode));
}

}  // namespace

Expr pad(const Expr& x, const PadWidths& widths, PadMode mode, const Expr& values) {
  if (widths.size() != 1 && static_cast<int>(widths.size()) != x.ndim()) {
    fail(ErrorKind::value, "pad: needs one pair of widths, or one for each axis: got {} for {}.",
         widths.size(), shape_text(x.shape()));
  }
  constexpr i64 kWidest = i64{1} << 56;
  const bool is_uniform = mode == PadMode::constant && values.ndim() == 0;  // and so one splice
  Expr result = x;
  Shape shape = x.shape();
  std::vector<i64> corner;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (std::min(before, after) < 0 || std::max(before, after) > kWidest) {
      fail(ErrorKind::value, "pad: widths must be sizes: got ({}, {}). To crop, use a slice.",
           before, after);
    }
    shape[axis] += before + after;
    corner.push_back(-before);
    if (!is_uniform)
      result = pad_axis(result, axis, before, after, mode, Ends::of(values, axis, x.ndim()));
  }
  return is_uniform ? window_over(x, corner, broadcast_to(filling(x, values), shape)) : result;
}

}  // namespace matfuse
