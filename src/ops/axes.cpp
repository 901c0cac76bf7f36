// Views that add, drop and move axes.
#include <algorithm>

#include "ops/composing.hpp"

namespace matfuse {

using namespace ops;

Axes::Axes(int axis) : chosen(std::vector<int>{axis}) {}
Axes::Axes(std::initializer_list<int> axes) : chosen(axes) {}
Axes::Axes(std::vector<int> axes) : chosen(std::move(axes)) {}

Expr expand_dims(const Expr& x, const std::vector<int>& axis) {
  const int rank = x.ndim() + static_cast<int>(axis.size());
  require_rank("expand_dims", rank);
  std::vector<Subscript> subscripts(rank, Slice{});
  for (const int added : checked_axes("expand_dims", axis, rank)) subscripts[added] = NewAxis{};
  return x[subscripts];
}

Expr squeeze(const Expr& x, const Axes& axis) {
  std::vector<Subscript> subscripts(x.ndim(), Slice{});
  for (const int dropped : checked_axes("squeeze", axis, x.ndim())) {
    if (x.shape()[dropped] == 1) {
      subscripts[dropped] = i64{0};
    } else if (axis.chosen) {
      fail(ErrorKind::value, "squeeze: axis {} of {} does not have size 1. Index it instead.",
           dropped, shape_text(x.shape()));
    }
  }
  return x[subscripts];
}

Expr moveaxis(const Expr& x, const std::vector<int>& source, const std::vector<int>& destination) {
  if (source.size() != destination.size()) {
    fail(ErrorKind::value, "moveaxis: needs a destination for each source: got {} for {}.",
         destination.size(), source.size());
  }
  const std::vector<int> from = checked_axes("moveaxis", source, x.ndim());
  const std::vector<int> to = checked_axes("moveaxis", destination, x.ndim());
  std::vector<int> order(x.ndim(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return permute_dims(x, order);
}

Expr swapaxes(const Expr& x, int axis1, int axis2) {
  std::vector<int> order = checked_axes("swapaxes", {}, x.ndim());
  std::swap(order[checked_axis("swapaxes", axis1, x.ndim())],
            order[checked_axis("swapaxes", axis2, x.ndim())]);
  return permute_dims(x, order);
}

Exprs unstack(const Expr& x, int axis) {
  const Expr layers = moveaxis(x, {checked_axis("unstack", axis, x.ndim())}, {0});
  Exprs result;
  for (i64 i = 0; i < layers.shape()[0]; ++i) result.push_back(layers[i]);
  return result;
}

}  // namespace matfuse
