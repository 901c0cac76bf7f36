#pragma once

#include "ops/call.hpp"

namespace matfuse::routines {

// A target [outer, n, inner], int64 positions [k] that are in range, and values [outer, k, inner]
// give the new target. There is no batch. The setting is the ir::Function that combines them.
extern const ir::Routine kCombineAt;

std::optional<ir::HostCode> combine_at_on_cpu(const ir::Call& call, i64 items);

}  // namespace matfuse::routines
