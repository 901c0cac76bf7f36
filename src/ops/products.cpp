// The products other than `matmul` and `einsum`.
#include <algorithm>
#include <numeric>

#include "matfuse/linalg.hpp"
#include "ops/composing.hpp"
#include "ops/contraction.hpp"

namespace matfuse {

using namespace ops;

namespace {

Labels numbered(int count, int first) {
  Labels labels(count);
  std::iota(labels.begin(), labels.end(), first);
  return labels;
}

void require_match(Name op, const Expr& a, int axis_of_a, const Expr& b, int axis_of_b) {
  if (a.shape()[axis_of_a] == b.shape()[axis_of_b]) return;
  fail(ErrorKind::value,
       "{}: the summed axes must have one size: axis {} of {} and axis {} of {} differ.", op,
       axis_of_a, shape_text(a.shape()), axis_of_b, shape_text(b.shape()));
}

Expr summed_over(Name op, const Expr& a, const Expr& b, const Axes& of_a, const Axes& of_b) {
  const std::vector<int> left = checked_axes(op, of_a, a.ndim());
  const std::vector<int> right = checked_axes(op, of_b, b.ndim());
  if (left.size() != right.size()) {
    fail(ErrorKind::value, "{}: needs as many axes of each operand: got {} and {}.", op,
         left.size(), right.size());
  }
  Labels second = numbered(b.ndim(), a.ndim()), output = numbered(a.ndim() + b.ndim(), 0);
  for (std::size_t i = 0; i < left.size(); ++i) {
    require_match(op, a, left[i], b, right[i]);
    std::erase(output, left[i]);
    std::erase(output, std::exchange(second[right[i]], left[i]));
  }
  require_rank(op, output.size());
  return contract({{a, numbered(a.ndim(), 0)}, {b, second}}, output);
}

// Each operand counts `axis` among its own, and gets it last.
Exprs as_vectors(Name op, const Expr& a, const Expr& b, int axis) {
  const int left = checked_axis(op, axis, a.ndim()), right = checked_axis(op, axis, b.ndim());
  return {moveaxis(a, {left}, {-1}), moveaxis(b, {right}, {-1})};
}

}  // namespace

Expr tensordot(const Expr& a, const Expr& b, const std::vector<int>& axes_of_a,
               const std::vector<int>& axes_of_b) {
  return summed_over("tensordot", a, b, axes_of_a, axes_of_b);
}

Expr dot(const Expr& a, const Expr& b) {
  if (a.ndim() == 0 || b.ndim() == 0) return as_array(a) * as_array(b);
  return a.ndim() == 1 || b.ndim() <= 2 ? matmul(a, b) : summed_over("dot", a, b, -1, -2);
}

Expr vdot(const Expr& a, const Expr& b) {
  return summed_over("vdot", conjugated(flattened(a)), flattened(b), 0, 0);
}

Expr vecdot(const Expr& a, const Expr& b, int axis) {
  const Exprs vectors = as_vectors("vecdot", conjugated(a), b, axis);
  require_match("vecdot", vectors[0], a.ndim() - 1, vectors[1], b.ndim() - 1);
  const int rank =
      static_cast<int>(common_shape("vecdot", {vectors[0].shape(), vectors[1].shape()}).size());
  return contract({{vectors[0], numbered(a.ndim(), rank - a.ndim())},
                   {vectors[1], numbered(b.ndim(), rank - b.ndim())}},
                  numbered(rank - 1, 0));
}

Expr inner(const Expr& a, const Expr& b) {
  return dot(a, a.ndim() > 0 && b.ndim() > 1 ? b.mT() : b);
}

Expr outer(const Expr& a, const Expr& b) {
  return along_axis(as_array(a), 0, 2) * flattened(as_array(b));
}

Expr kron(const Expr& a, const Expr& b) {
  const int rank = std::max(a.ndim(), b.ndim());
  const Expr left = with_rank(as_array(a), rank), right = with_rank(as_array(b), rank);
  Shape coarse, fine, shape;
  for (int axis = 0; axis < rank; ++axis) {
    coarse.insert(coarse.end(), {left.shape()[axis], 1});
    fine.insert(fine.end(), {1, right.shape()[axis]});
    shape.push_back(element_count({left.shape()[axis], right.shape()[axis]}));
  }
  require_rank("kron", coarse.size());
  return reshape(reshape(left, coarse) * reshape(right, fine), shape);
}

Expr cross(const Expr& a, const Expr& b, int axis) {
  const Exprs vectors = as_vectors("cross", a, b, axis);
  if (vectors[0].shape().back() != 3 || vectors[1].shape().back() != 3) {
    lack("cross: axis {} must have size 3: got {} and {}. Pad vectors of 2 with a zero.", axis,
         shape_text(a.shape()), shape_text(b.shape()));
  }
  const Exprs u = unstack(vectors[0], -1), v = unstack(vectors[1], -1);
  return stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
               axis);
}

Expr trace(const Expr& x, std::int64_t offset, int axis1, int axis2) {
  return sum(diagonal(x, offset, axis1, axis2), -1);
}

Expr matrix_power(const Expr& x, std::int64_t n) {
  if (x.ndim() < 2 || x.shape().back() != x.shape().end()[-2]) {
    lack("matrix_power: needs square matrices: got {}. For each element's power, use **.",
         shape_text(x.shape()));
  }
  if (n == INT64_MIN) lack("matrix_power: the power must be over -2^63.");
  if (n < 0) return matrix_power(linalg::inv(x), -n);
  if (n == 0) return broadcast_to(eye(x.shape().back(), {}, 0, x.dtype()), x.shape());
  if (n == 3) return matmul(matmul(x, x), x);  // as NumPy rounds it
  std::optional<Expr> result;
  for (Expr square = x;; square = matmul(square, square), n /= 2) {
    if (n % 2 == 1) result = result ? matmul(*result, square) : square;
    if (n == 1) return *result;
  }
}

}  // namespace matfuse
