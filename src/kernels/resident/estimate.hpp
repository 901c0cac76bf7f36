// How long a resident kernel should take.
#pragma once

#include "kernels/resident/program.hpp"

namespace matfuse::kernels::resident {

// Nothing, if its unrolled code would be too long.
std::optional<double> seconds_for(const Program& program, const plan::Target& target);

}  // namespace matfuse::kernels::resident
