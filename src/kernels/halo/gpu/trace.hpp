// Follows a body's assignments, and proves of each load that it is a near tap of a field.
#pragma once

#include "kernels/halo/gpu/body.hpp"
#include "kernels/halo/gpu/watches.hpp"

namespace matfuse::kernels::halo {

// It loads each state from `current` and stores it in `next`. Slices are those of the first step.
// Each watch has an output for each step.
std::optional<Flow> flow_of_steps(const Body& body, const WatchedLoop& loop, i64 steps);

std::optional<Flow> flow_of_chain(Body body, const std::vector<plan::BufferId>& results);

}  // namespace matfuse::kernels::halo
