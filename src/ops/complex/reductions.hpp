// The heavy operations on pairs, as those on their parts.
#pragma once

#include "ops/complex/pair.hpp"

namespace matfuse::ops {

// `shape` is the result's. A reduction gives two parts, or a position.
Exprs reduce_pair(const ir::Reduce& reduce, const Pair& z, const Shape& shape);
Pair multiply_pairs(ir::Product product, const Pair& a, const Pair& b, const Shape& shape);

}  // namespace matfuse::ops
