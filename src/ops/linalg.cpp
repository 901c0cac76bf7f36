#include "matfuse/linalg.hpp"

#include <algorithm>
#include <cmath>

#include "matfuse/complex.hpp"
#include "matfuse/gradients.hpp"
#include "matfuse/library.hpp"
#include "ops/checks.hpp"
#include "ops/composing.hpp"
#include "ops/labels.hpp"
#include "ops/types.hpp"
#include "routines/matrices.hpp"

namespace matfuse::linalg {
namespace {

using namespace ops;
using namespace routines;

i64 rows_in(const Expr& x) { return x.shape().end()[-2]; }
i64 columns_in(const Expr& x) { return x.shape().back(); }
Shape batch_of(const Expr& x) { return {x.shape().begin(), x.shape().end() - 2}; }
Shape stacked(const Expr& x, const Shape& core) { return with_batch(x, x.ndim() - 2, core); }

DType working_type(Name op, const Exprs& operands) {
  const DType dtype = common_type(operands).dtype;
  if (!is_half(dtype)) return is_inexact(dtype) ? dtype : DType::float64;
  fail(ErrorKind::type,
       "{}: works in float32, float64 or complex numbers: got {}. Convert it with astype.", op,
       name_of(dtype));
}

Expr matrices(Name op, const Expr& x) {
  if (x.ndim() >= 2) return astype(x, working_type(op, {x}));
  fail(ErrorKind::linalg, "{}: needs at least 2 dimensions: got {}.", op, shape_text(x.shape()));
}

Expr squares(Name op, const Expr& x) {
  if (x.ndim() < 2 || rows_in(x) == columns_in(x)) return matrices(op, x);
  fail(ErrorKind::linalg, "{}: the last two dimensions must be equal: got {}.", op,
       shape_text(x.shape()));
}

// With no rows or no columns, a routine's matrices are identities and its flags are 1.
Exprs factorised(const ir::Routine& routine, const Expr& x, const std::vector<ir::Core>& results) {
  if (x.size() > 0) return call(routine, x.ndim() - 2, {x}, results);
  Exprs trivial;
  for (const auto& [dtype, shape] : results) {
    const Expr value = shape.size() == 2 ? eye(shape[0], shape[1], 0, dtype) : ones(shape, dtype);
    trivial.push_back(broadcast_to(value, stacked(x, shape)));
  }
  return trivial;
}

// `holds` has an element for each matrix, and `core` is how many more axes `value` has.
Expr provided(const Expr& value, const Expr& holds, int core, Name op, Name fault) {
  Shape shape = holds.shape();
  shape.resize(shape.size() + core, 1);
  return checked(value, reshape(holds, shape), ErrorKind::linalg, fmt::format("{}: {}", op, fault));
}

constexpr Name kSingular = "Singular matrix: a pivot is 0. Use lstsq or pinv.";

struct Lu {
  Expr factors, origins, sign;

  static Lu of(const Expr& x) {
    const i64 n = rows_in(x);
    const Exprs results =
        factorised(kLu, x, {{x.dtype(), {n, n}}, {DType::int64, {n, 1}}, {DType::int32, {}}});
    return {results[0], results[1], results[2]};
  }
  Expr pivots() const { return diagonal(factors, 0, -2, -1); }
  Expr determinant() const {
    return where(sign == 0, 0, astype(sign, factors.dtype()) * prod(pivots(), -1));
  }
};

// Both sides of a x = b as matrices of one dtype. `b` has the batch of the two together.
struct System {
  Expr a, b;
  bool is_vector;

  static System of(Name op, const Expr& given, const Expr& b, decltype(squares) shaped = squares) {
    const Expr a =
        shaped(op, type_of(given).weak ? astype(given, working_type(op, {given, b})) : given);
    const DType dtype = promote(a.dtype(), working_type(op, {a, b}));
    const Expr right = b.ndim() == 1 ? reshape(b, {b.size(), 1}) : b;
    if (b.ndim() == 0 || rows_in(right) != rows_in(a)) {
      fail(ErrorKind::value,
           "{}: b needs a row for each of a's: a is {}, b is {}. For a stack of vectors, use "
           "b[..., None].",
           op, shape_text(a.shape()), shape_text(b.shape()));
    }
    Shape shape = common_shape(op, {batch_of(a), batch_of(right)});
    shape.insert(shape.end(), {rows_in(right), columns_in(right)});
    return {astype(a, dtype), broadcast_to(astype(right, dtype), shape), b.ndim() == 1};
  }
  Expr answer(const Expr& x) const { return is_vector ? x[{Ellipsis{}, 0}] : x; }
};

Expr substituted(const Expr& a, const Expr& b, bool lower, bool unit_diagonal = false) {
  if (b.size() == 0) return b;
  const int batch = b.ndim() - 2;
  const i64 n = rows_in(b), k = columns_in(b);
  if (a.size() == n * n && b.size() > n * k) {
    // One matrix serves the whole batch, whose columns can therefore stand side by side.
    const Expr moved = moveaxis(b, {batch}, {0});
    const Expr x = substituted(reshape(a, {n, n}), reshape(moved, {n, -1}), lower, unit_diagonal);
    return moveaxis(reshape(x, moved.shape()), {0}, {batch});
  }
  return call(kSolveTriangular, batch, {b, broadcast_to(a, stacked(b, {n, n}))},
              {{b.dtype(), {n, k}}}, {lower, unit_diagonal})[0];
}

// The rows of `b` are in the factors' order.
Expr solved(Name op, const Lu& lu, const Expr& b, bool check) {
  const Expr x = substituted(lu.factors, substituted(lu.factors, b, true, true), false);
  return check ? provided(x, lu.sign != 0, 2, op, kSingular) : x;
}

// The values, and the vectors in as many results as have `shapes`.
Exprs spectrum(const ir::Routine& routine, Name op, const Expr& x,
               const std::vector<Shape>& shapes) {
  std::vector<ir::Core> cores = {{computed_in(x.dtype()), {std::min(rows_in(x), columns_in(x))}},
                                 {DType::boolean}};
  for (const Shape& shape : shapes) cores.push_back({x.dtype(), shape});
  Exprs results = factorised(routine, x, cores);
  const Expr converged = results[1];
  results.erase(results.begin() + 1);
  for (Expr& result : results) {
    result = provided(result, converged, result.ndim() - converged.ndim(), op,
                      "did not converge. Look for NaN in the matrix.");
  }
  return results;
}

// Which of the singular values of `x` count.
Expr significant(const Expr& x, const Expr& values, const std::optional<Expr>& rtol) {
  if (values.size() == 0) return values > 0;
  const double epsilon = std::ldexp(1.0, 1 - facts_of(values.dtype()).digits);
  const Expr share =
      rtol.value_or(epsilon * static_cast<double>(std::max(rows_in(x), columns_in(x))));
  return values > share[{Ellipsis{}, NewAxis{}}] * span(values, values.ndim() - 1, 0, 1);
}

// V, with each column divided by its singular value, or 0 if that does not count.
Expr scaled_right(const Exprs& parts, const Expr& counts) {
  return (conj(parts[2]) * where(counts, 1 / parts[1], 0)[{Ellipsis{}, NewAxis{}}]).mT();
}

// The vectors of equal singular values have no derivatives, but the pseudo-inverse has. While its
// rank lasts it is X inv(Y^H a X) Y^H, for any bases X and Y of the rows and the columns of `a`.
Expr pseudo_inverse_proxy(const Expr& a, const Exprs& parts, const Expr& counts) {
  const Expr scales = where(counts, 1 / parts[1], 0)[{Ellipsis{}, NewAxis{}, Slice{}}];
  const Expr x = matmul(adjoint(a), stop_gradient(parts[0] * scales));
  const Expr y = adjoint(matmul(a, stop_gradient(adjoint(parts[2]) * scales)));
  const Expr filling = eye(rows_in(y), rows_in(y), 0, a.dtype()) * !counts[{Ellipsis{}, NewAxis{}}];
  return matmul(x, solve(matmul(matmul(y, a), x) + filling, y, false));
}

// `value` is `finish` of the pseudo-inverse. The proxy is exact unless `rtol` drops more than
// noise.
Expr with_smooth_derivatives(const Expr& value, const Expr& a, const Exprs& parts,
                             const Expr& counts, const std::function<Expr(const Expr&)>& finish) {
  if (a.size() == 0) return value;
  const Expr is_exact = all(counts || !significant(a, parts[1], {}), -1);
  const Expr smooth = finish(pseudo_inverse_proxy(a, parts, counts));
  return with_derivatives_of(value,
                             where(is_exact[{Ellipsis{}, NewAxis{}, NewAxis{}}], smooth, value));
}

}  // namespace

Expr cholesky(const Expr& x, bool upper, bool check) {
  const Expr a = squares("cholesky", x);
  if (upper) return cholesky(a.mT(), false, check).mT();
  const i64 n = rows_in(a);
  const Exprs results = factorised(kCholesky, tril(a), {{a.dtype(), {n, n}}, {DType::boolean}});
  if (!check) {
    const Expr is_above = reshape(arange(n), {n, 1}) < arange(n);
    return where(results[1][{Ellipsis{}, NewAxis{}, NewAxis{}}] || is_above, results[0], NAN);
  }
  return provided(results[0], results[1], 2, "cholesky",
                  "Matrix is not positive definite. Add to its diagonal, or use solve.");
}

Expr solve(const Expr& a, const Expr& b, bool check) {
  const System system = System::of("solve", a, b);
  const Lu lu = Lu::of(system.a);
  return system.answer(solved("solve", lu, rows_at(system.b, lu.origins), check));
}

Expr solve_triangular(const Expr& a, const Expr& b, bool lower, bool unit_diagonal) {
  const System system = System::of("solve_triangular", a, b);
  const Expr x = substituted(system.a, system.b, lower, unit_diagonal);
  if (unit_diagonal) return system.answer(x);
  const Expr is_regular = all(diagonal(system.a, 0, -2, -1) != 0, -1);
  return system.answer(provided(x, is_regular, 2, "solve_triangular", kSingular));
}

Expr cho_solve(const Expr& factor, const Expr& b, bool upper) {
  const System system = System::of("cho_solve", factor, b);
  const Expr l = upper ? adjoint(system.a) : system.a;
  return system.answer(substituted(adjoint(l), substituted(l, system.b, true), false));
}

Expr inv(const Expr& x, bool check) {
  const Lu lu = Lu::of(squares("inv", x));
  return solved("inv", lu, astype(lu.origins == arange(rows_in(x)), lu.factors.dtype()), check);
}

Expr det(const Expr& x) {
  const Expr a = squares("det", x);
  const Lu lu = Lu::of(a);
  if (a.size() == 0) return lu.determinant();

  // The factors of a singular matrix have no derivatives. But a determinant is affine along any
  // matrix of rank 1, so it is the mean of those on either side.
  const Expr turns = square(astype(arange(rows_in(a)) + 1, a.dtype()));
  const Expr size = max(abs(a), {-2, -1}, true), is_singular = reshape(lu.sign == 0, size.shape());
  const Expr aside = sin(turns)[{Slice{}, NewAxis{}}] * cos(turns) * where(size == 0, 1, size);
  const Expr step = stop_gradient(where(is_singular, aside, 0));
  return with_derivatives_of(
      lu.determinant(), Lu::of(a + step).determinant() / 2 + Lu::of(a - step).determinant() / 2);
}

Exprs slogdet(const Expr& x) {
  const Lu lu = Lu::of(squares("slogdet", x));
  const Expr logarithm = sum(log(abs(lu.pivots())), -1);
  const DType dtype = lu.factors.dtype();
  const Expr signs = is_complex(dtype) ? sign(lu.pivots()) : where(lu.pivots() < 0, -1, 1);
  return {where(lu.sign == 0, 0, astype(lu.sign, dtype) * astype(prod(signs, -1), dtype)),
          with_derivatives_of(where(lu.sign == 0, -HUGE_VAL, logarithm), logarithm)};
}

Exprs qr(const Expr& x, QrMode mode) {
  const Expr a = matrices("qr", x);
  const i64 m = rows_in(a), n = columns_in(a), k = mode == QrMode::complete ? m : std::min(m, n);
  return factorised(kQr, a, {{a.dtype(), {m, k}}, {a.dtype(), {k, n}}});
}

Exprs eigh(const Expr& x) {
  const Expr a = squares("eigh", x);
  return spectrum(kEigh, "eigh", a, {{rows_in(a), rows_in(a)}});
}

Expr eigvalsh(const Expr& x) { return spectrum(kEigh, "eigvalsh", squares("eigvalsh", x), {})[0]; }

Exprs svd(const Expr& x, bool full_matrices) {
  const Expr a = matrices("svd", x);
  const i64 m = rows_in(a), n = columns_in(a), k = std::min(m, n);
  const Exprs parts =
      spectrum(kSvd, "SVD", a, {{m, full_matrices ? m : k}, {full_matrices ? n : k, n}});
  return {parts[1], parts[0], parts[2]};
}

Expr svdvals(const Expr& x) { return spectrum(kSvd, "SVD", matrices("svdvals", x), {})[0]; }

Expr matrix_rank(const Expr& x, const std::optional<Expr>& rtol) {
  return sum(significant(x, svdvals(matrices("matrix_rank", x)), rtol), -1);
}

Expr pinv(const Expr& x, const std::optional<Expr>& rtol) {
  const Expr a = matrices("pinv", x);
  const Exprs parts = svd(a, false);
  const Expr counts = significant(x, parts[1], rtol);
  const Expr inverse = matmul(scaled_right(parts, counts), adjoint(parts[0]));
  return with_smooth_derivatives(inverse, a, parts, counts, std::identity());
}

Exprs lstsq(const Expr& a, const Expr& b, const std::optional<Expr>& rtol) {
  const System system = System::of("lstsq", a, b, matrices);
  const Exprs parts = svd(system.a, false);
  const Expr counts = significant(a, parts[1], rtol);
  const Expr x = with_smooth_derivatives(
      matmul(scaled_right(parts, counts), matmul(adjoint(parts[0]), system.b)), system.a, parts,
      counts, [&](const Expr& inverse) { return matmul(inverse, system.b); });
  return {system.answer(x), sum(square(abs(system.b - matmul(system.a, x))), -2), sum(counts, -1),
          parts[1]};
}

}  // namespace matfuse::linalg
