// What a pass must beat.
#pragma once

#include <span>

#include "plan/lowering.hpp"

namespace matfuse::kernels::halo {

// If each task is a kernel of its own.
double seconds_apart(std::span<const plan::Task> tasks, const plan::Lowering& lowering);

// By enough to outweigh the estimates' errors, and to be worth a kernel that is slow to compile.
bool is_clearly_sooner(double seconds, double apart, const plan::Target& target);

}  // namespace matfuse::kernels::halo
