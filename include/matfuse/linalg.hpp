// Factorisations, and what they give. Each takes a stack of matrices in the last two axes, and
// works in float64 on integers. A matrix that does not suit fails the call, as ErrorKind::linalg.
#pragma once

#include <optional>

#include "matfuse/ops.hpp"

namespace matfuse::linalg {

// Without `check`, a matrix that does not suit gives NaN or Inf, and no call waits for a GPU.

// Reads only the triangle that it gives.
Expr cholesky(const Expr& x, bool upper = false, bool check = true);

// In these three, `b` is one vector or a stack of matrices.
Expr solve(const Expr& a, const Expr& b, bool check = true);
Expr solve_triangular(const Expr& a, const Expr& b, bool lower = false, bool unit_diagonal = false);
Expr cho_solve(const Expr& factor, const Expr& b, bool upper = false);

Expr inv(const Expr& x, bool check = true);
Expr det(const Expr& x);
Exprs slogdet(const Expr& x);  // the sign, and the logarithm of the magnitude

enum class QrMode { reduced, complete };
Exprs qr(const Expr& x, QrMode mode = QrMode::reduced);  // Q and R

// The signs of these vectors are LAPACK's on the CPU, and may be others on a GPU.

Exprs eigh(const Expr& x);  // ascending values, and vectors in columns, from the lower triangle
Expr eigvalsh(const Expr& x);
Exprs svd(const Expr& x, bool full_matrices = true);  // U, descending values, and V transposed
Expr svdvals(const Expr& x);

// A singular value counts as 0 unless it is over `rtol` times the greatest. The default is the
// type's epsilon times the longer side.
Expr matrix_rank(const Expr& x, const std::optional<Expr>& rtol = {});
Expr pinv(const Expr& x, const std::optional<Expr>& rtol = {});

// The shortest x that minimises |a x - b|, each column's squared residual, and the rank and the
// singular values of `a`.
Exprs lstsq(const Expr& a, const Expr& b, const std::optional<Expr>& rtol = {});

}  // namespace matfuse::linalg
