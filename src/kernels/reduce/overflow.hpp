// A share of a float sum may overflow although the terms cancel in the order written. So the terms
// are also added when scaled down, and that total stands in for one that is not finite. This is the
// host's side of overflow.cuh.
#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels {

// Whether that can happen to a reduction of one result of a formula. It cannot if the terms have
// one sign, or are small.
bool shares_may_overflow(ir::Reduction reduction, const plan::Formula& terms, int result = 0);

// Two results: the term, and the factor that scales it down.
plan::Formula with_scale(const plan::Formula& terms);
plan::Formula scaled_down(const plan::Formula& terms);

// With a new axis of size 2 at this place: the term, and then the term scaled down.
plan::Formula plain_and_scaled(const plan::Formula& terms, int axis);

// A sum's store that takes the total of the scaled terms from `scaled`, where it has to.
plan::Formula mending(const plan::Formula& store, const plan::Access& scaled);

// Lowers a sum of shares, given a formula for the same shares of the scaled terms.
void lower_sum_of_shares(plan::Task sum, plan::Formula scaled_shares, plan::Lowering& lowering);

}  // namespace matfuse::kernels
