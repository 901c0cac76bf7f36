// Arrays put together from pieces of others.
#include <algorithm>
#include <span>

#include "ops/checks.hpp"
#include "ops/types.hpp"

namespace matfuse {

using namespace ops;

namespace {

// A balanced tree, so that finding an element's piece takes few tests. No piece is empty.
Expr joined(std::span<const Expr> pieces, int axis) {
  if (pieces.size() == 1) return pieces[0];
  const Expr left = joined(pieces.first(pieces.size() / 2), axis);
  const Expr right = joined(pieces.subspan(pieces.size() / 2), axis);
  const i64 seam = left.shape()[axis];
  const i64 length = seam + right.shape()[axis];
  return splice({Affine::axis(left.ndim(), axis, -1, seam - 1)}, span(left, axis, 0, length),
                span(right, axis, -seam, length));
}

Expr concat_along(Name op, const Exprs& arrays, int axis) {
  const Type type = common_type(arrays);
  Shape shape = arrays[0].shape();
  shape[axis] = 0;
  Exprs pieces;
  for (const Expr& array : arrays) {
    Shape expected = shape;
    if (array.shape().size() == shape.size()) expected[axis] = array.shape()[axis];
    if (array.shape() != expected) {
      fail(ErrorKind::value, "{}: shapes must agree on every axis but {}: got {} and {}.", op, axis,
           shape_text(arrays[0].shape()), shape_text(array.shape()));
    }
    shape[axis] += expected[axis];
    require_shape(op, shape);
    if (array.size() != 0) pieces.push_back(convert(op, array, type.dtype));
  }
  const Expr result = pieces.empty() ? zero(type, shape) : joined(pieces, axis);
  return type.weak ? result : astype(result, type.dtype);
}

void require_some(Name op, const Exprs& arrays) {
  if (arrays.empty()) fail(ErrorKind::value, "{}: needs at least one array: got none.", op);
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

Expr pad_axis(const Expr& x, int axis, i64 before, i64 after, PadMode mode) {
  const i64 size = x.shape()[axis];
  if (before == 0 && after == 0) return x;
  if (size == 0) {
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
  switch (mode) {
    case PadMode::constant: break;
    case PadMode::edge: return spread(span(x, axis, 0, 1), span(x, axis, size - 1, 1));
    case PadMode::wrap:
      if (std::max(before, after) > size)
        return take(x, arange(-before, size + after), axis, TakeMode::wrap);
      return concat({span(x, axis, size - before, before), x, span(x, axis, 0, after)}, axis);
    case PadMode::reflect: return mirrored(x, axis, before, after, size > 1 ? 1 : 0);
    case PadMode::symmetric: return mirrored(x, axis, before, after, 0);
    case PadMode::maximum: return spread_both(max(x, axis, true));
    case PadMode::minimum: return spread_both(min(x, axis, true));
    case PadMode::mean:
      return spread_both(is_integer(x.dtype()) ? rint(mean(x, axis, true)) : mean(x, axis, true));
  }
  return x;  // `pad` adds a constant to all axes at once
}

}  // namespace

Expr pad(const Expr& x, const PadWidths& widths, PadMode mode, const Expr& constant_values) {
  if (widths.size() != 1 && static_cast<int>(widths.size()) != x.ndim()) {
    fail(ErrorKind::value, "pad: needs one pair of widths, or one for each axis: got {} for {}.",
         widths.size(), shape_text(x.shape()));
  }
  constexpr i64 kWidest = i64{1} << 56;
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
    if (mode != PadMode::constant) result = pad_axis(result, axis, before, after, mode);
  }
  if (mode != PadMode::constant) return result;
  if (constant_values.ndim() != 0) {
    lack("pad: constant_values must be one number: got {}.", shape_text(constant_values.shape()));
  }
  Expr fill = convert("pad", constant_values, x.dtype());
  if (const auto number = number_in(fill)) fill = constant(*number, type_of(x));
  if (!type_of(x).weak) fill = astype(fill, x.dtype());
  return window_over(x, corner, broadcast_to(fill, shape));
}

Expr concat(const Exprs& arrays, std::optional<int> axis) {
  require_some("concat", arrays);
  if (axis) return concat_along("concat", arrays, checked_axis("concat", *axis, arrays[0].ndim()));
  Exprs flat;
  for (const Expr& array : arrays) flat.push_back(reshape(array, {array.size()}));
  return concat_along("concat", flat, 0);
}

Expr stack(const Exprs& arrays, int axis) {
  require_some("stack", arrays);
  Shape shape = arrays[0].shape();
  axis = checked_axis("stack", axis, arrays[0].ndim() + 1);
  shape.insert(shape.begin() + axis, 1);
  require_rank("stack", shape.size());
  Exprs layers;
  for (const Expr& array : arrays) {
    if (array.shape() != arrays[0].shape()) {
      fail(ErrorKind::value, "stack: all shapes must be equal: got {} and {}. Did you mean concat?",
           shape_text(arrays[0].shape()), shape_text(array.shape()));
    }
    layers.push_back(reshape(array, shape));
  }
  return concat_along("stack", layers, axis);
}

Expr roll(const Expr& x, const std::vector<std::int64_t>& shift, const Axes& axis) {
  if (!axis.chosen) return reshape(roll(reshape(x, {x.size()}), shift, 0), x.shape());
  const std::vector<int>& axes = *axis.chosen;
  if (shift.size() != axes.size() && shift.size() != 1 && axes.size() != 1) {
    fail(ErrorKind::value, "roll: needs one shift, or one for each axis: got {} for {} axes.",
         shift.size(), axes.size());
  }
  Expr result = x;
  for (std::size_t i = 0; i < (axes.size() == 1 ? shift.size() : axes.size()); ++i) {
    const int along = checked_axis("roll", axes[i % axes.size()], x.ndim());
    const i64 size = x.shape()[along];
    if (size == 0) continue;
    const i64 moved = (shift[i % shift.size()] % size + size) % size;
    result = concat(
        {span(result, along, size - moved, moved), span(result, along, 0, size - moved)}, along);
  }
  return result;
}

Expr take(const Expr& x, const Expr& indices, std::optional<int> axis, TakeMode mode) {
  if (!axis) return take(reshape(x, {x.size()}), indices, 0, mode);
  const int along = checked_axis("take", *axis, x.ndim());
  if (!is_integer(indices.dtype())) {
    fail(ErrorKind::type,
         "take: indices must be integers: got {}. Use astype, or where for a mask.",
         name_of(indices.dtype()));
  }
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + along), indices.shape().begin(), indices.shape().end());
  require_shape("take", shape);
  const Expr positions = in_range("take", indices, along, x.shape()[along], mode);
  if (element_count(shape) == 0) return zero(type_of(x), shape);

  IndexMap own_axes{.rank = static_cast<int>(shape.size())};
  for (int i = 0; i < indices.ndim(); ++i) {
    own_axes.axes.push_back(Affine::axis(own_axes.rank, along + i));
  }
  return make(ir::Take{along}, type_of(x), shape, {x, view(positions, own_axes, shape)});
}

}  // namespace matfuse
