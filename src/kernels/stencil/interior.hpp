// A stencil away from its boundary, where most of its guards are known.
#pragma once

#include <optional>

#include "plan/formula.hpp"

namespace matfuse::kernels::stencil {

struct Interior {
  plan::Formula formula;
  ir::Guards conditions;  // where it equals the whole formula
};

// Settles guards as they are at the centre of the domain. Those on the last axis stay, since they
// would split warps.
Interior interior_of(const plan::Formula& formula);

struct Trimmed {
  plan::Formula formula;
  int margin = 0;  // it is wrong in this many cells at each end of a row, but safe to run there
};

// Drops the loads and selections that only the ends of a row need, if they cost enough.
Trimmed without_margins(const plan::Formula& formula);

std::ptrdiff_t count_loads(const plan::Formula& formula);

// Whether no result depends on what a guarded load gives where its guards fail.
bool discards_unguarded_values(const plan::Formula& formula);

struct Extent {
  i64 lowest;
  i64 highest;
};

// Two elements of a buffer that the formula is sure to read, as far apart as can be told. All that
// lies between them is safe to read.
std::optional<Extent> extent_read(const plan::Formula& formula, plan::BufferId buffer);

}  // namespace matfuse::kernels::stencil
