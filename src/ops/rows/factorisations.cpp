#include "matfuse/library.hpp"
#include "matfuse/linalg.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {

// python/matfuse/_numpy_linalg.py refines these spellings, which depend on the device.
Family factorisations() {
  using namespace linalg;
  // clang-format off
  return {"Factorisations", {
    {"linalg.cholesky(x, /, *, upper=False, check=True)", cholesky, "linalg.cholesky",
     "The lower factor of each positive definite matrix, from its lower triangle; or the upper."},
    {"linalg.solve(x1, x2, /, *, check=True)", solve, "linalg.solve",
     "The x with `x1 @ x == x2`, for one vector or a stack of matrices `x2`."},
    {"linalg.solve_triangular(a, b, /, *, lower=False, unit_diagonal=False)", solve_triangular,
     "scipy.linalg.solve_triangular",
     "`solve`, reading only one triangle of `a`."},
    {"linalg.cho_solve(factor, b, /, *, upper=False)", cho_solve, "scipy.linalg.cho_solve",
     "`solve`, from what `cholesky` gave."},
    {"linalg.inv(x, /, *, check=True)", inv, "linalg.inv", "The inverse of each matrix."},
    {"linalg.det(x, /)", det, "linalg.det", "The determinant of each matrix."},
    {"linalg.slogdet(x, /)", slogdet, "linalg.slogdet",
     "Its sign, and the logarithm of its magnitude."},
    {"linalg.qr(x, /, *, mode=reduced|complete)", qr, "linalg.qr",
     "Q with orthonormal columns, and the upper triangular R."},
    {"linalg.eigh(x, /)", eigh, "linalg.eigh",
     "Ascending eigenvalues, and their vectors in columns, of a symmetric matrix's lower half."},
    {"linalg.eigvalsh(x, /)", eigvalsh, "linalg.eigvalsh", "Only the eigenvalues."},
    {"linalg.svd(x, /, *, full_matrices=True)", svd, "linalg.svd",
     "U, the descending singular values, and Vh."},
    {"linalg.svdvals(x, /)", svdvals, "linalg.svdvals", "Only the singular values."},
    {"linalg.matrix_rank(x, /, *, rtol=None)", matrix_rank, "linalg.matrix_rank",
     "How many singular values are over `rtol` times the greatest.\n\n"
     "The default is the dtype's epsilon times the longer side."},
    {"linalg.cond(x, /, p=2)", cond, "linalg.cond",
     "The norm of each matrix times that of its inverse, or Inf if it has none."},
    {"linalg.pinv(x, /, *, rtol=None)", pinv, "linalg.pinv",
     "The pseudo-inverse, at that rank."},
    {"linalg.lstsq(a, b, /, *, rtol=None)", lstsq, "linalg.lstsq",
     "The least-squares solution, the squared residuals, the rank and the singular values."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
