// A GPU's own routines on matrices, which are functions of cuSOLVER and cuBLAS. Each works in place
// on a column-major matrix, so its first operand and result are transposed. `info` is LAPACK's.
#pragma once

#include "ops/call.hpp"

namespace matfuse::routines {

extern const ir::Routine kPotrf;  // [n, n] to the lower factor, and info

// [n, n] to L and U; for each row, the int64 one that it came from; and whether it was swapped.
extern const ir::Routine kGetrf;

// As kSolveTriangular. Only b and x are transposed.
extern const ir::Routine kTrsm;

extern const ir::Routine
    kGeqrf;  // [n, m] to R with the reflections' vectors, and their factors [1, k]
extern const ir::Routine kOrgqr;  // those vectors [k, m] and factors, to Q

// [n, n] to the vectors, if the setting asks for them; the values; and info.
extern const ir::Routine kSyevd;

// [n, m], with n <= m, to nothing of use; the values; info; and perhaps U [k, m], a right factor
// [n, n], and a bool: whether that is V, and not Vh. It leaves its operand alone. The setting says
// whether float32's accuracy is enough.
extern const ir::Routine kGesvd;

}  // namespace matfuse::routines
