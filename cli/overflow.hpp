// Finding out when 64-bit integer arithmetic has wrapped around.
#pragma once

#include <set>

#include "matfuse/expr.hpp"

namespace matfuse::cli {

// `result`, but a call fails with a value error if arithmetic in one of `dtypes` wraps and that
// matters. It does not in A * A - B * B, so long as the difference fits.
Expr checked_for_overflow(const Expr& result, const std::set<DType>& dtypes);

// What a graph does with 64-bit integers that it could not do with floats.
struct IntegerUse {
  bool has_bit_operations = false;
  bool has_remainders = false;
};

IntegerUse integer_use(const Expr& result);

}  // namespace matfuse::cli
