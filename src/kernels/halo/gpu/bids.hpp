#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels::halo {

constexpr int kLeastLaunches = 3;

// For a loop of a fixed count.
plan::Bids bid_for_steps(const plan::Task& loop, const plan::Lowering& lowering);

// For a conditional loop, by running ahead of its test.
plan::Bids bid_ahead_of_test(const plan::Task& loop, plan::Lowering& lowering);

// For each run of maps at the front of a list that can be one pass.
plan::Bids bid_for_chains(std::span<const plan::Task> tasks, const plan::Lowering& lowering);

}  // namespace matfuse::kernels::halo
