// Sorts, searches and order statistics. NaN of either sign follows every number, and zeros tie.
#pragma once

#include "matfuse/ops.hpp"

namespace matfuse {

// Both are stable: values that tie keep their order, also when descending.
Expr sort(const Expr& x, int axis = -1, bool descending = false);
Expr argsort(const Expr& x, int axis = -1, bool descending = false);

// Each position in `kth` holds what a sort would put there, with nothing greater before it and
// nothing less after it.
Expr partition(const Expr& x, const Expr& kth, int axis = -1);

// Where each value would go in an ascending vector: ahead of its equals, or after them.
enum class Side { left, right };
Expr searchsorted(const Expr& sorted, const Expr& values, Side side = Side::left);

// Whether each element of `x` equals any of `members`.
Expr isin(const Expr& x, const Expr& members, bool invert = false);

// The number of the interval that holds each value. `bins` may ascend or descend.
Expr digitize(const Expr& x, const Expr& bins, bool right = false);

// These interpolate linearly, and give NaN if there is any. The axis of `q`, if it has one, leads.
Expr median(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr quantile(const Expr& x, const Expr& q, const Axes& axis = {}, bool keepdims = false);
Expr percentile(const Expr& x, const Expr& q, const Axes& axis = {}, bool keepdims = false);

// The same, with NaN left out. They give NaN if nothing else is there.
Expr nanmedian(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr nanquantile(const Expr& x, const Expr& q, const Axes& axis = {}, bool keepdims = false);
Expr nanpercentile(const Expr& x, const Expr& q, const Axes& axis = {}, bool keepdims = false);

}  // namespace matfuse
