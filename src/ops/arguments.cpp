#include "ops/arguments.hpp"

#include <algorithm>

namespace matfuse::ops {

void require_rank(Name op, std::size_t rank) {
  if (rank <= kMaxRank) return;
  lack("{}: arrays have at most {} dimensions: this needs {}. Merge some axes.", op, kMaxRank,
       rank);
}

void require_shape(Name op, const Shape& shape) {
  require_rank(op, shape.size());
  if (std::any_of(shape.begin(), shape.end(), [](i64 size) { return size < 0; })) {
    fail(ErrorKind::value, "{}: sizes cannot be negative: got {}.", op, shape_text(shape));
  }
  element_count(shape);
}

int checked_axis(Name op, int axis, int rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  if (rank == 0)
    fail(ErrorKind::index, "{}: axis {} is out of range: a scalar has none.", op, axis);
  fail(ErrorKind::index, "{}: axis {} is out of range for {} dimensions. Use {} to {}.", op, axis,
       rank, -rank, rank - 1);
}

std::vector<int> checked_axes(Name op, const Axes& axes, int rank) {
  std::vector<int> checked;
  if (!axes.chosen) {
    for (int axis = 0; axis < rank; ++axis) checked.push_back(axis);
    return checked;
  }
  for (const int given : *axes.chosen) {
    const int axis = checked_axis(op, given, rank);
    if (std::count(checked.begin(), checked.end(), axis) != 0) {
      fail(ErrorKind::value, "{}: axis {} is repeated. Name each axis once.", op, axis);
    }
    checked.push_back(axis);
  }
  return checked;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(),
                                                [](i64 a, i64 b) { return a == b || a == 1; });
}

Shape common_shape(Name op, const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    Shape wider = common;
    if (shape.size() > wider.size()) wider.insert(wider.begin(), shape.size() - wider.size(), 1);
    std::transform(shape.rbegin(), shape.rend(), wider.rbegin(), wider.rbegin(),
                   [](i64 size, i64 so_far) { return so_far == 1 ? size : so_far; });
    if (!broadcasts_to(shape, wider)) {
      fail(ErrorKind::value,
           "{}: shapes {} and {} do not broadcast. Counted from the last axis, sizes must be equal "
           "or 1.",
           op, shape_text(common), shape_text(shape));
    }
    common = std::move(wider);
  }
  return common;
}

Expr broadcast(Name op, const Expr& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (!broadcasts_to(x.shape(), shape)) {
    fail(ErrorKind::value,
         "{}: cannot broadcast {} to {}. Counted from the last axis, each size must match or be 1.",
         op, shape_text(x.shape()), shape_text(shape));
  }
  IndexMap map{.rank = static_cast<int>(shape.size())};
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const i64 step = x.shape()[axis] == 1 ? 0 : 1;
    map.axes.push_back(Affine::axis(map.rank, map.rank - x.ndim() + axis, step));
  }
  return view(x, map, shape);
}

void require_elementwise(Name op, const Expr& result, ir::Scope scope, const Shape& shape) {
  if (!broadcasts_to(result.shape(), shape)) {
    fail(ErrorKind::value,
         "{}: the function must be element-wise: its arguments are {}, but its result is {}. "
         "Arrays that it closes over must broadcast to its arguments.",
         op, shape_text(shape), shape_text(result.shape()));
  }
  rebuild(
      {result.node()},
      [&](const ir::Node& node) { return node.is_pointwise() && depends_on(node, scope); },
      [&](const ir::NodePtr& node) {
        if (node->as<ir::Parameter>() || !depends_on(*node, scope)) return node;
        fail(ErrorKind::value,
             "{}: the function must be element-wise, but it indexes, reduces, multiplies as "
             "matrices or loops over an argument. Move that work outside the function.",
             op);
      },
      [](const ir::Node&, const ir::Nodes&) { return nullptr; });
}

}  // namespace matfuse::ops
