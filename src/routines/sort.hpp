// Sorts of the last axis, ascending and stable.
#pragma once

#include "ops/call.hpp"

namespace matfuse::routines {

extern const ir::Routine kSort;       // [n] to [n]
extern const ir::Routine kArgsort;    // [n] to int64 [n]
extern const ir::Routine kPartition;  // [n], and int64 positions [k] that are in range, to [n]

// Whether `a` comes strictly before `b`. They have one dtype.
Expr precedes(const Expr& a, const Expr& b);

std::optional<ir::HostCode> sort_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> argsort_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> partition_on_cpu(const ir::Call& call, i64 items);

}  // namespace matfuse::routines
