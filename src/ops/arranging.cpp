// Grids of coordinates, and arrays that repeat, join or pick the elements of others.
#include <algorithm>

#include "ops/checks.hpp"
#include "ops/composing.hpp"
#include "ops/regions.hpp"

namespace matfuse {

using namespace ops;

namespace {

std::vector<Shape> shapes_of(const Exprs& arrays) {
  std::vector<Shape> shapes;
  for (const Expr& array : arrays) shapes.push_back(array.shape());
  return shapes;
}

void require_count(Name op, Name what, i64 count) {
  if (count < 0) fail(ErrorKind::value, "{}: {} cannot be negative: got {}.", op, what, count);
}

// Copies of each element along an axis, or of the whole axis.
Expr copies(const Expr& x, int axis, i64 times, bool of_each) {
  if (times == 1) return x;
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis + of_each, 1);
  const Expr spaced = reshape(x, shape);
  shape[axis + of_each] = times;
  const Expr spread = broadcast_to(spaced, shape);
  shape = x.shape();
  shape[axis] *= times;
  return reshape(spread, shape);
}

Exprs each_with_rank(Exprs arrays, int rank) {
  for (Expr& array : arrays) array = with_rank(as_array(array), rank);
  return arrays;
}

void require_indices(Name op, const Expr& indices) {
  if (is_integer(indices.dtype())) return;
  fail(ErrorKind::type, "{}: indices must be integers: got {}. Use astype, or where for a mask.",
       op, name_of(indices.dtype()));
}

}  // namespace

Expr linspace(const Expr& start, const Expr& stop, std::int64_t num, bool endpoint,
              std::optional<DType> dtype) {
  require_count("linspace", "num", num);
  // The ends are promoted before they become floats, so that int8 and float32 give float32.
  const Type common = common_type({start, stop});
  const bool is_float = is_inexact(common.dtype) && !common.weak;
  const auto real = [&](const Expr& end) { return is_float ? cast(end, common.dtype) : end * 1.0; };
  const Expr first = real(start) + zeros_like(real(stop)), last = cast(stop, first.dtype());
  const Expr index = along_axis(arange(num), 0, first.ndim() + 1);
  const Expr count = along_axis(arange(0.0, static_cast<double>(num)), 0, first.ndim() + 1);
  const Expr delta = last - first;
  const auto gaps = static_cast<double>(endpoint ? num - 1 : num);
  Expr values = count * delta + first;
  if (gaps > 0) {
    // NumPy rounds in another order if a step is too small for its type.
    const Expr step = delta / gaps;
    values = where(any(step == 0), count / gaps * delta, count * step) + first;
    if (endpoint) values = where(index == num - 1, last, values);
  }
  if (!dtype) return values;
  return astype(is_integer(*dtype) ? floor(values) : values, *dtype);
}

Exprs broadcast_arrays(const Exprs& arrays) {
  const Shape shape = common_shape("broadcast_arrays", shapes_of(arrays));
  Exprs result;
  for (const Expr& array : arrays) result.push_back(broadcast_to(as_array(array), shape));
  return result;
}

Exprs meshgrid(const Exprs& arrays, Indexing indexing) {
  const int rank = static_cast<int>(arrays.size());
  Exprs lines;
  for (int i = 0; i < rank; ++i) {
    const bool is_swapped = indexing == Indexing::xy && rank > 1 && i < 2;
    lines.push_back(along_axis(arrays[i], is_swapped ? 1 - i : i, rank));
  }
  return broadcast_arrays(lines);
}

Expr repeat(const Expr& x, std::int64_t repeats, std::optional<int> axis) {
  require_count("repeat", "repeats", repeats);
  const Expr whole = as_array(axis ? with_rank(x, 1) : flattened(x));
  return copies(whole, checked_axis("repeat", axis.value_or(0), whole.ndim()), repeats, true);
}

Expr tile(const Expr& x, const std::vector<std::int64_t>& repetitions) {
  Expr result = with_rank(as_array(x), static_cast<int>(repetitions.size()));
  int axis = result.ndim() - static_cast<int>(repetitions.size());
  for (const i64 times : repetitions) {
    require_count("tile", "repetitions", times);
    result = copies(result, axis++, times, false);
  }
  return result;
}

Expr vstack(const Exprs& arrays) { return concat(each_with_rank(arrays, 2)); }

Expr hstack(const Exprs& arrays) {
  return concat(each_with_rank(arrays, 1), !arrays.empty() && arrays[0].ndim() > 1 ? 1 : 0);
}

Expr column_stack(const Exprs& arrays) {
  Exprs columns;
  for (const Expr& array : arrays) {
    columns.push_back(array.ndim() < 2 ? along_axis(as_array(array), 0, 2) : array);
  }
  return concat(columns, 1);
}

Expr dstack(const Exprs& arrays) {
  Exprs layers = each_with_rank(arrays, 2);
  for (Expr& layer : layers) layer = layer.ndim() == 2 ? expand_dims(layer, {2}) : layer;
  return concat(layers, 2);
}

Expr select(const Exprs& conditions, const Exprs& choices, const Expr& otherwise) {
  if (conditions.size() != choices.size() || choices.empty()) {
    fail(ErrorKind::value, "select: needs some conditions, and a choice for each: got {} and {}.",
         conditions.size(), choices.size());
  }
  Exprs all = choices;
  all.push_back(otherwise);
  const Type type = common_type(all);
  const auto typed = [&](const Expr& value) {
    return type.weak ? cast(value, type.dtype) : astype(value, type.dtype);
  };
  Expr result = typed(otherwise);
  for (auto i = choices.size(); i-- > 0;) {
    if (conditions[i].dtype() != DType::boolean) {
      fail(ErrorKind::type, "select: condition {} must be bool: got {}. Compare it with zero.", i,
           name_of(conditions[i].dtype()));
    }
    result = where(conditions[i], typed(choices[i]), result);
  }
  return result;
}

Expr gather(const Expr& x, const Exprs& indices) {
  const int count = static_cast<int>(indices.size());
  if (count > x.ndim()) {
    fail(ErrorKind::index, "gather: too many indices: got {} for an array of shape {}.", count,
         shape_text(x.shape()));
  }
  Expr position = broadcast_to(astype(0, DType::int64), common_shape("gather", shapes_of(indices)));
  Shape merged = {1};
  for (int axis = 0; axis < count; ++axis) {
    require_indices("gather", indices[axis]);
    const i64 size = x.shape()[axis];
    position = position * size + in_range("gather", indices[axis], axis, size);
    merged[0] *= size;
  }
  merged.insert(merged.end(), x.shape().begin() + count, x.shape().end());
  return take(reshape(x, merged), position, 0, TakeMode::clip);
}

Expr take_along_axis(const Expr& x, const Expr& indices, std::optional<int> axis) {
  constexpr Name kOp = "take_along_axis";
  if (!axis) return take_along_axis(flattened(x), indices, 0);
  const int along = checked_axis(kOp, *axis, x.ndim());
  require_indices(kOp, indices);
  if (indices.ndim() != x.ndim()) {
    fail(ErrorKind::value,
         "{}: the indices need as many axes as the array: got {} for {}. Use keepdims, or take.",
         kOp, shape_text(indices.shape()), shape_text(x.shape()));
  }
  Shape others = x.shape();
  others[along] = 1;
  Region region{.shape = common_shape(kOp, {others, indices.shape()}),
                .strides = dense_strides(x.shape())};
  region.shift = in_range(kOp, indices, along, x.shape()[along]) * region.strides[along];
  for (int i = 0; i < x.ndim(); ++i) region.strides[i] *= static_cast<i64>(others[i] != 1);
  return extract(x, region);
}

}  // namespace matfuse
