// The heavy operations on pairs, as those on their parts.
#pragma once

#include "ops/complex/pair.hpp"

namespace matfuse::ops {

// So many more factors make NaN of both parts of any number that is not finite. A product whose
// last ones come in the order written therefore has that order's Inf and NaN, however it groups the
// rest.
constexpr i64 kFactorsInOrder = 3;

// `shape` is the result's. A reduction gives two parts, or a position.
Exprs reduce_pair(const ir::Reduce& reduce, const Pair& z, const Shape& shape);
Pair multiply_pairs(ir::Product product, const Pair& a, const Pair& b, const Shape& shape);

// One real product, which reads a matrix once as it is stored: [rows, columns, 2]. It is for when
// the other operand is so thin that reading the matrix is all the cost.
Pair multiply_stored(const Expr& a, const Pair& b);
Pair multiply_stored(const Pair& a, const Expr& b);

}  // namespace matfuse::ops
