#include "matfuse/pipelines.hpp"

#include "ops/registry.hpp"

namespace matfuse::ops::rows {

Family pipelines() {
  // clang-format off
  return {"Ready-made pipelines", {
    {"process_matrices(a, b, c, num_iterations)", traced::process_matrices, "",
     "`a = (a @ b + c) ** 2`, repeated."},
    {"chain_product(a, b, c, d)", traced::chain_product, "",
     "`(a + b.T) @ c @ d.T`. It is exact for integers, which widen to at least int32."},
    {"gram(a)", traced::gram, "", "`a.T @ a`: both triangles, exactly symmetric."},
    {"triangular_reduce(matrix, i, f, d)", traced::triangular_reduce, "",
     "`r[y, p]`, the sum over q > p of `f[y, q] * i[q] * d[q-1] * matrix[q, p]`.\n\n"
     "`matrix` is N by N, `i` has N elements, `f` is Y by N and `d` has N-1. Nothing else is read:\n"
     "not the diagonal or upper triangle, `i[0]` or `f[:, 0]`."},
    {"matrices_close(a, b, atol=1e-4, rtol=0)",
     +[](const Expr& a, const Expr& b, const Tolerance& atol, const Tolerance& rtol) {
       return traced::matrices_close(a, b, atol, rtol); }, "",
     "For each pair in two stacks of matrices, whether all its elements pass `numpy.isclose`."},
    {"exclusive_scan(x)", traced::exclusive_scan, "",
     "`[0, x[0], x[0] + x[1], ...]`, with `x`'s length and dtype."},
    {"column_sweep(f, sweeps=100)", traced::column_sweep, "",
     "`f[i, j] = (f[i-1, j] + f[i, j]) + f[i+1, j]`, for i from 1 to n-2 in order, repeated.\n\n"
     "The first and last rows and column 0 stay as they are."},
    {"stencil6(x, weight=0.8)", traced::stencil6, "",
     "`weight` times the sum of the six face neighbours in a 3-D grid, and 0 on the boundary."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
