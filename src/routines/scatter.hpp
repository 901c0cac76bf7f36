#pragma once

#include "ops/call.hpp"

namespace matfuse::routines {

// A target [outer, n, inner], int64 positions [k] that are in range, and values [outer, k, inner]
// give the new target. There is no batch. The setting is the ir::Function that combines them.
extern const ir::Routine kCombineAt;

// A GPU's own, with the same target, setting and result. This one takes the values, and for each
// the int64 offset of its row. Its dtypes have 4 or 8 bytes, and it does not multiply.
extern const ir::Routine kCombineByAtomics;

// The same, only to add floats, and with work for each element of the target.
extern const ir::Routine kSumInBuckets;

// This one takes the values, the sorted positions, and where each of those was.
extern const ir::Routine kCombineRuns;

// The layout of an exact sum of floats. See kernels/combine/limbs.cuh.
struct Limbs {
  int bits, count;

  Limbs(DType dtype, i64 terms);
  i64 planes() const { return count + 1; }
};

std::optional<Exprs> combine_at_for_gpu(const ir::Call& call, const Exprs& operands);
std::optional<ir::HostCode> combine_at_on_cpu(const ir::Call& call, i64 items);

}  // namespace matfuse::routines
