// What the operations of library.hpp share.
#pragma once

#include "matfuse/library.hpp"
#include "ops/types.hpp"

namespace matfuse::ops {

// Outside its ufuncs NumPy makes an array of a Python int, which then keeps its 64 bits.
Expr as_array(const Expr& x);

// Integers and bool as float64.
Expr as_inexact(const Expr& x);

// A half as float32, so that a formula of several steps is rounded to it only once.
Expr widened_half(const Expr& x);

Expr conjugated(const Expr& x);
Expr adjoint(const Expr& x);
void require_real(Name op, const Exprs& operands);

Expr flattened(const Expr& x);

// With axes of size 1 in front, if it has fewer.
Expr with_rank(const Expr& x, int rank);

// A vector as one axis of `rank`, the others of size 1.
Expr along_axis(const Expr& vector, int axis, int rank);

// The sum as a product makes it: integers wrap in their own type, and bools give `any`.
Expr sum_in_type(const Expr& x, const Axes& axis);

// A function that works in the dtype that it is given, if any, and gives that dtype.
template <class Function>
Expr in_dtype(std::optional<DType> dtype, const Expr& x, Function function) {
  // Small integers widen as they are summed, and wrap to the same value on the way back.
  return dtype ? astype(function(astype(x, *dtype)), *dtype) : function(x);
}

}  // namespace matfuse::ops
