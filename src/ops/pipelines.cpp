#include "matfuse/pipelines.hpp"

#include "ops/types.hpp"

namespace matfuse::inline traced {

using namespace ops;

namespace {

void require_dimensions(Name op, Name argument, const Expr& x, int rank) {
  if (x.ndim() == rank) return;
  fail(ErrorKind::value, "{}: {} must have {} dimension{}: it is {}.", op, argument, rank,
       rank == 1 ? "" : "s", shape_text(x.shape()));
}

void require_fit(Name op, Name argument, const Expr& x, const Shape& shape, Name other,
                 const Expr& y) {
  if (x.shape() == shape) return;
  fail(ErrorKind::value, "{}: {} must be {} to go with {}, which is {}: it is {}.", op, argument,
       shape_text(shape), other, shape_text(y.shape()), shape_text(x.shape()));
}

void require_count(Name op, Name argument, i64 count) {
  if (count < 0) fail(ErrorKind::value, "{}: {} cannot be negative: got {}.", op, argument, count);
}

}  // namespace

Expr process_matrices(const Expr& a, const Expr& b, const Expr& c, std::int64_t num_iterations) {
  const Name op = "process_matrices";
  require_dimensions(op, "a", a, 2);
  require_fit(op, "b", b, {a.shape()[1], a.shape()[1]}, "a", a);
  if (!broadcasts_to(c.shape(), a.shape())) require_fit(op, "c", c, a.shape(), "a", a);
  require_count(op, "num_iterations", num_iterations);
  const auto step = [&](const Expr& x) { return square(matmul(x, b) + c); };
  return iterate(num_iterations, step, cast(a, step(a).dtype()));
}

Expr chain_product(const Expr& a, const Expr& b, const Expr& c, const Expr& d) {
  const Name op = "chain_product";
  require_dimensions(op, "a", a, 2);
  require_dimensions(op, "c", c, 2);
  require_dimensions(op, "d", d, 2);
  require_fit(op, "b", b, a.T().shape(), "a", a);
  require_fit(op, "c", c, {a.shape()[1], c.shape()[1]}, "a", a);
  require_fit(op, "d", d, {d.shape()[0], c.shape()[1]}, "c", c);
  DType dtype = common_type({a, b, c, d}).dtype;
  if (size_of(dtype) < 4 && !is_float(dtype)) dtype = DType::int32;
  return matmul(matmul(cast(a, dtype) + cast(b, dtype).T(), cast(c, dtype)), cast(d, dtype).T());
}

Expr gram(const Expr& a) {
  require_dimensions("gram", "a", a, 2);
  return matmul(a.T(), a);
}

Expr triangular_reduce(const Expr& matrix, const Expr& i, const Expr& f, const Expr& d) {
  const Name op = "triangular_reduce";
  require_dimensions(op, "matrix", matrix, 2);
  require_dimensions(op, "f", f, 2);
  const i64 n = matrix.shape()[0];
  if (matrix.shape()[1] != n) {
    fail(ErrorKind::value, "{}: matrix must be square: it is {}.", op, shape_text(matrix.shape()));
  }
  require_fit(op, "i", i, {n}, "matrix", matrix);
  require_fit(op, "f", f, {f.shape()[0], n}, "matrix", matrix);
  require_fit(op, "d", d, {std::max<i64>(n - 1, 0)}, "matrix", matrix);
  // Row 0 of the triangle is all zeros, so f[:, 0] and i[0] add no term, whatever they hold.
  const DType dtype = common_type({matrix, i, f, d}).dtype;
  const Expr weights = cast(i, dtype) * pad(d, {{std::min<i64>(n, 1), 0}});
  // The weights go on whichever factor has fewer elements.
  if (2 * f.shape()[0] <= n) return matmul(f * weights, tril(matrix, -1));
  return matmul(f, tril(matrix * reshape(weights, {n, 1}), -1));
}

Expr matrices_close(const Expr& a, const Expr& b, const Expr& atol, const Expr& rtol) {
  if (a.ndim() < 2 || a.shape() != b.shape()) {
    fail(ErrorKind::value,
         "matrices_close: needs two stacks of matrices of one shape: a is {}, b is {}.",
         shape_text(a.shape()), shape_text(b.shape()));
  }
  require_tolerance("matrices_close", "atol", atol);
  require_tolerance("matrices_close", "rtol", rtol);
  return all(isclose(a, b, rtol, atol), {-2, -1});
}

Expr exclusive_scan(const Expr& x) {
  require_dimensions("exclusive_scan", "x", x, 1);
  return scan(add, x, 0, {.exclusive = true});
}

Expr column_sweep(const Expr& f, std::int64_t sweeps) {
  require_dimensions("column_sweep", "f", f, 2);
  require_count("column_sweep", "sweeps", sweeps);
  const Expr moves = arange(f.shape()[1]) >= 1;
  const auto rule = [&](const Expr& above, const Expr& here, const Expr& below) {
    return where(moves, (above + here) + below, here);
  };
  return iterate(sweeps, [&](const Expr& x) { return sweep(rule, x); }, f);
}

Expr stencil6(const Expr& x, const Expr& weight) {
  require_dimensions("stencil6", "x", x, 3);
  const auto rule = [&](const Neighbours& u) {
    return weight *
           (u(-1, 0, 0) + u(1, 0, 0) + u(0, -1, 0) + u(0, 1, 0) + u(0, 0, -1) + u(0, 0, 1));
  };
  return stencil(rule, x, Boundary::clear);
}

}  // namespace matfuse::inline traced
