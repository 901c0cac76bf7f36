// How long a resident kernel should take, and how long the plan that it would replace.
#pragma once

#include "kernels/resident/program.hpp"

namespace matfuse::kernels::resident {

// Nothing, if its unrolled code would be too long.
std::optional<double> seconds_for(const Program& program, const plan::Target& target);

// Of the steps that the other methods make of these tasks.
double seconds_otherwise(std::span<const plan::Task> tasks, const plan::Lowering& lowering);

}  // namespace matfuse::kernels::resident
