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

}  // namespace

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
