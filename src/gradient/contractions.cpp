// Products and reductions.
#include <algorithm>

#include "gradient/rules.hpp"

namespace matfuse::gradient {
namespace {

constexpr i64 kMostTermsWrittenOut = 4;

bool is_product(const Expr& x) {
  const bool is_view = x.node()->as<ir::View>() || x.node()->as<ir::Reshape>();
  return is_view ? is_product(input_of(x, 0)) : x.node()->as<ir::Product>() != nullptr;
}

// Moves `axes` to the end, as one axis. The others make up `rest`.
struct Gathering {
  std::vector<int> order;
  Shape permuted;

  Gathering(const Shape& shape, const std::vector<int>& axes) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
    }
    order.insert(order.end(), axes.begin(), axes.end());
    for (const int axis : order) permuted.push_back(shape[axis]);
  }

  Expr apply(const Expr& x, Shape rest) const {
    rest.push_back(-1);
    return reshape(permute_dims(x, order), rest);
  }

  Expr undo(const Expr& x) const {
    std::vector<int> back(order.size());
    for (int i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
    return permute_dims(reshape(x, permuted), back);
  }
};

// left @ right.mT, summed over the batch axes that have size 1 in `shape`.
Expr contracted(const Expr& left, const Expr& right, const Shape& shape, bool may_write_out) {
  const int rank = left.ndim();
  std::vector<int> inner;
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (shape[axis] != left.shape()[axis]) inner.push_back(axis);
  }
  inner.push_back(rank - 1);
  const auto folded = [&](const Expr& x) {
    Shape rest(shape.begin(), shape.end() - 2);
    rest.push_back(x.shape()[rank - 2]);
    return Gathering(x.shape(), inner).apply(x, rest);
  };
  const Expr a = folded(left), b = folded(right).mT();

  // A few outer products are element-wise code, which fuses into its readers and is never stored.
  const i64 terms = a.shape().back();
  if (!may_write_out || terms > kMostTermsWrittenOut) return matmul(a, b);
  const auto term = [&](i64 i) {
    return ops::span(a, rank - 1, i, 1) * ops::span(b, rank - 2, i, 1);
  };
  Expr total = term(0);
  for (i64 i = 1; i < terms; ++i) total = total + term(i);
  return total;
}

// The product of all the other elements along the axes, with no division.
Expr products_of_others(const Expr& x, const Expr& product, const std::vector<int>& axes) {
  const Gathering gathering(x.shape(), axes);
  const Shape& sizes = gathering.permuted;
  const Expr rows = gathering.apply(x, {sizes.begin(), sizes.end() - std::ssize(axes)});
  const auto before = [](const Expr& v) { return scan(multiply, v, 1, {.exclusive = true}); };
  const Expr others = gathering.undo(before(rows) * flip(before(flip(rows, -1)), -1));
  // Beside a zero, a partial product may have overflowed although the whole has not.
  return where(isnan(others) && product == 0, 0, others);
}

}  // namespace

void pull_product(Pass& pass, const Expr& y, const Cotangent& g) {
  invariant(*y.node()->as<ir::Product>() == ir::Product{}, "a planned product is differentiated");
  for (const int side : {0, 1}) {
    const Expr own = input_of(y, side);
    if (!pass.wants(own)) continue;
    // Each row of the left makes a row of the result, and each column of the right a column.
    const int lines = y.ndim() - 2 + side, across = y.ndim() - 1 - side;
    Expr other = input_of(y, 1 - side);
    if (g.live) other = where(any(*g.live, lines, true), other, 0);

    // A matrix that serves a whole batch gets one deep product, and not one for each item.
    Shape shape = compact(own).shape();
    std::copy(own.shape().end() - 2, own.shape().end(), shape.end() - 2);
    const bool may_write_out = !is_product(own);  // which would cut a chain in two
    Cotangent part{side == 0 ? contracted(g.value, other, shape, may_write_out)
                             : contracted(other.mT(), g.value.mT(), shape, may_write_out)};
    if (g.live) {
      std::vector<int> axes = {across};
      for (int axis = 0; axis < y.ndim() - 2; ++axis) {
        if (shape[axis] == 1) axes.push_back(axis);
      }
      part = part.only_where(any(*g.live, axes, true));
    }
    if (shape == own.shape()) {
      pass.add(own, part);
    } else {
      pull_view(pass, input_of(own, 0), own.node()->as<ir::View>()->map, part);
    }
  }
}

void pull_reduction(Pass& pass, const Expr& y, const ir::Reduce& reduce, const Cotangent& g) {
  const Expr x = input_of(y, 0);
  const auto to_each = [&](const Expr& value) {
    return Cotangent{broadcast_to(value, x.shape()), g.live};
  };
  switch (reduce.reduction) {
    case ir::Reduction::sum: return pass.add(x, to_each(g.value));
    case ir::Reduction::prod:
      return pass.add(x, g.with(g.value * products_of_others(x, y, reduce.axes)));
    case ir::Reduction::max:
    case ir::Reduction::min: {
      const Expr is_taken = x == y || isnan(x);
      const Expr ties = sum(astype(is_taken, computed_in(x.dtype())), reduce.axes, true);
      return pass.add(x, to_each(astype(g.value / ties, x.dtype())).only_where(is_taken));
    }
    case ir::Reduction::all:
    case ir::Reduction::any:
    case ir::Reduction::argmax:
    case ir::Reduction::argmin: invariant(false, "a cotangent has reached an integer");
  }
}

}  // namespace matfuse::gradient
