#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels::halo {

// How long a loop of a fixed count takes as passes, if it can be made so.
std::optional<double> seconds_in_passes(const plan::Task& loop, const plan::Lowering& lowering);

// Takes a conditional loop, if it is sooner done by running ahead of its test.
bool lower_ahead_of_test(const plan::Task& loop, plan::Lowering& lowering);

}  // namespace matfuse::kernels::halo
