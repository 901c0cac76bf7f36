#include <algorithm>

#include "ops/composing.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {
namespace {

Expr tensor_product(const Expr& a, const Expr& b, const Nested& axes) {
  std::vector<std::vector<int>> sides;
  if (axes.depth == 0) {
    sides.resize(2);
    const int count = static_cast<int>(std::clamp<i64>(axes.rows[0][0], 0, kMaxRank + 1));
    for (int i = 0; i < count; ++i) {
      sides[0].push_back(i - count);
      sides[1].push_back(i);
    }
  }
  for (std::size_t row = 0; axes.depth > 0 && row < axes.rows.size(); ++row) {
    if (axes.depth == 2) sides.emplace_back();
    for (const i64 axis : axes.rows[row]) {
      if (axes.depth == 1) sides.emplace_back();
      sides.back().push_back(static_cast<int>(std::clamp<i64>(axis, INT32_MIN, INT32_MAX)));
    }
  }
  if (sides.size() != 2) {
    fail(ErrorKind::value, "tensordot: axes is a count, or a pair: got {} items.", sides.size());
  }
  return tensordot(a, b, sides[0], sides[1]);
}

Expr outer_of_vectors(const Expr& a, const Expr& b) {
  if (a.ndim() == 1 && b.ndim() == 1) return outer(a, b);
  fail(ErrorKind::value, "linalg.outer: needs vectors: got {} and {}. Use outer, which flattens.",
       shape_text(a.shape()), shape_text(b.shape()));
}

Expr chained(const Exprs& arrays) {
  const auto is_odd = [](const Expr& x) { return x.ndim() != 2; };
  const auto is_end = [](const Expr& x) { return x.ndim() == 1 || x.ndim() == 2; };
  if (arrays.size() < 2 || !is_end(arrays.front()) || !is_end(arrays.back()) ||
      std::any_of(arrays.begin() + 1, arrays.end() - 1, is_odd)) {
    lack("multi_dot: needs two matrices or more, of which the first and last may be vectors.");
  }
  // NumPy chooses an order too, so halves are not rounded on the way.
  const DType dtype = common_type(arrays).dtype;
  Expr product = is_half(dtype) ? astype(arrays[0], computed_in(dtype)) : arrays[0];
  for (std::size_t i = 1; i < arrays.size(); ++i) product = matmul(product, arrays[i]);
  return is_half(dtype) ? astype(product, dtype) : product;
}

Expr typed_trace(const Expr& x, i64 offset, int axis1, int axis2, std::optional<DType> dtype) {
  return in_dtype(dtype, x, [&](const Expr& typed) { return trace(typed, offset, axis1, axis2); });
}

}  // namespace

Family products() {
  // clang-format off
  return {"Products and norms", {
    {"matmul(a, b)", matmul, "matmul linalg.matmul", "`a @ b`, for vectors, matrices and batches."},
    {"einsum(subscripts, /, *operands, optimize=False)",
     +[](const std::string& subscripts, const Exprs& operands, bool optimize) {
       return einsum(subscripts, operands, optimize); },
     "einsum",
     "A sum of products in Einstein's notation, as products of two operands at a time.\n\n"
     "They go in the order written, or with `optimize` the cheapest first. A chain of matrices\n"
     "is then ordered as any other is."},
    {"tensordot(x1, x2, /, axes=2)", tensor_product, "tensordot linalg.tensordot",
     "The sum over so many last axes of `x1` and first of `x2`, or over a pair of lists of axes."},
    {"dot(a, b)", dot, "dot", "The sum over the last axis of `a` and the last but one of `b`."},
    {"inner(a, b, /)", inner, "inner", "The sum over the last axis of each."},
    {"vdot(a, b, /)", vdot, "vdot", "The dot product of the flattened arrays."},
    {"vecdot(x1, x2, /, *, axis=-1)", vecdot, "vecdot linalg.vecdot",
     "The dot products of the vectors along an axis."},
    {"outer(a, b)", outer, "outer", "Each element of `a` times each of `b`, as a matrix."},
    {"linalg.outer(x1, x2, /)", outer_of_vectors, "linalg.outer",
     "The outer product of two vectors."},
    {"kron(a, b)", kron, "kron", "The Kronecker product: a block for each element of `a`."},
    {"cross(a, b, /, *, axis=-1)", cross, "cross linalg.cross",
     "The cross products of the vectors of 3 along an axis."},
    {"linalg.multi_dot(arrays)", chained, "linalg.multi_dot", "A chain of matrix products."},
    {"linalg.matrix_power(x, n, /)", matrix_power, "linalg.matrix_power",
     "Each square matrix to a whole power, by repeated squaring."},
    {"trace(x, /, offset=0, axis1=0, axis2=1, dtype=None)", typed_trace, "trace",
     "The sum along the diagonal of two axes."},
    {"linalg.trace(x, /, *, offset=0, dtype=None)",
     +[](const Expr& x, i64 offset, std::optional<DType> dtype) {
       return typed_trace(x, offset, -2, -1, dtype); },
     "linalg.trace", "The sum along the diagonal of each matrix."},
    {"linalg.norm(x, ord=None, axis=None, keepdims=False)", norm, "linalg.norm",
     "The norm of the vectors along one axis, or of the matrices along two."},
    {"linalg.vector_norm(x, /, *, axis=None, keepdims=False, ord=2)", vector_norm,
     "linalg.vector_norm", "The norm of any order, with the given axes as one vector."},
    {"linalg.matrix_norm(x, /, *, keepdims=False, ord=fro)", matrix_norm, "linalg.matrix_norm",
     "The norm of each matrix."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
