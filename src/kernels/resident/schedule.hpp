// Decides which jobs are cut among the blocks, and orders them so that the blocks seldom meet.
#pragma once

#include "kernels/resident/jobs.hpp"

namespace matfuse::kernels::resident {

// The arrays have no places yet, and there are no tiles.
std::optional<Program> schedule(const Jobs& jobs, const Choices& choices, int processors);

}  // namespace matfuse::kernels::resident
