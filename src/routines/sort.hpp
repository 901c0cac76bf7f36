// Sorts of the last axis, ascending and stable.
#pragma once

#include "ops/call.hpp"

namespace matfuse::routines {

extern const ir::Routine kSort;       // [n] to [n]
extern const ir::Routine kArgsort;    // [n] to int64 [n]
extern const ir::Routine kPartition;  // [n], and int64 positions [k] that are in range, to [n]

inline bool is_sort(const ir::Call& call) {
  return call.routine == &kSort || call.routine == &kArgsort || call.routine == &kPartition;
}

// A sort's settings in a GPU's plan: only these bits of its keys can differ. An integer's key is
// its distance from `least`. The CPU looks at the keys instead.
struct KeyBounds {
  i64 least = 0;
  int first_bit = 0;
  int bits = 0;

  std::vector<i64> as_settings() const { return {least, first_bit, bits}; }
  static KeyBounds of(const ir::Call& call) {
    const std::vector<i64>& it = call.settings;
    return {it.at(0), static_cast<int>(it.at(1)), static_cast<int>(it.at(2))};
  }
};

// Whether `a` comes strictly before `b`. They have one dtype.
Expr precedes(const Expr& a, const Expr& b);

std::optional<ir::HostCode> sort_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> argsort_on_cpu(const ir::Call& call, i64 items);
std::optional<ir::HostCode> partition_on_cpu(const ir::Call& call, i64 items);

}  // namespace matfuse::routines
