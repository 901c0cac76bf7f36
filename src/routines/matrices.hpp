// The routines on matrices. Their matrices all have one dtype, which is float32, float64 or
// complex, and no side is empty.
#pragma once

#include "ops/call.hpp"

namespace matfuse::routines {

// [n, n] with zeros above the diagonal, to its lower factor and a bool: whether it has one.
extern const ir::Routine kCholesky;

// [n, n] to L and U in one matrix, without L's ones; for each of their rows, the int64 row that it
// came from, as [n, 1]; and that permutation's int32 sign, or 0 if a pivot is 0.
extern const ir::Routine kLu;

// b [n, k] and a [n, n] to the x with a x = b. The settings say whether it is the lower triangle of
// `a` that is read, and whether its diagonal is taken to be ones.
extern const ir::Routine kSolveTriangular;

// [m, n] to Q [m, k] and R [k, n], by Householder's reflections.
extern const ir::Routine kQr;

// Each gives values, a bool that says whether it converged, and then any vectors that the call has
// results for. They take the lower triangle of [n, n], and [m, n].
extern const ir::Routine kEigh;
extern const ir::Routine kSvd;

// Whether a call gives vectors whose signs depend on the method.
inline bool has_free_signs(const ir::Call& call) {
  return (call.routine == &kEigh || call.routine == &kSvd) && call.results.size() > 2;
}

// In a plan, a complex matrix has a last axis of two. This gives a call's matrices their dtypes
// back.
ir::Call unpaired(ir::Call call);

// Row i of each result is row picks[..., i, 0] of its matrix.
Expr rows_at(const Expr& matrices, const Expr& picks);

// In small_matrices.cpp. Up to this side, these name each element, and so fuse like element-wise
// code.
constexpr i64 kLargestWrittenOut = 6;

std::optional<Exprs> small_cholesky(const ir::Call& call, const Exprs& operands);
std::optional<Exprs> small_lu(const ir::Call& call, const Exprs& operands);
std::optional<Exprs> small_solve(const ir::Call& call, const Exprs& operands);

// In jacobi.cpp

Exprs eigh_by_rotations(const ir::Call& call, const Exprs& operands);
Exprs svd_by_rotations(const ir::Call& call, const Exprs& operands);

// In cusolver.cpp

std::optional<Exprs> cholesky_for_gpu(const ir::Call& call, const Exprs& operands);
std::optional<Exprs> lu_for_gpu(const ir::Call& call, const Exprs& operands);
std::optional<Exprs> solve_triangular_for_gpu(const ir::Call& call, const Exprs& operands);
std::optional<Exprs> qr_for_gpu(const ir::Call& call, const Exprs& operands);
std::optional<Exprs> eigh_for_gpu(const ir::Call& call, const Exprs& operands);
std::optional<Exprs> svd_for_gpu(const ir::Call& call, const Exprs& operands);

// In lapack.cpp

std::optional<ir::HostCode> cholesky_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> lu_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> solve_triangular_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> qr_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> eigh_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> svd_on_cpu(const ir::Call& call, i64 items);

}  // namespace matfuse::routines
