// Gives each array and each fixed operand its place in registers or in shared memory.
#pragma once

#include "kernels/resident/program.hpp"

namespace matfuse::kernels::resident {

// Returns false if they do not fit.
bool find_room(Program& program, const plan::Target& target);

}  // namespace matfuse::kernels::resident
