#pragma once

#include "codegen/kernel_builder.hpp"
#include "kernels/resident/program.hpp"

namespace matfuse::kernels::resident {

// Gives a kernel its member `run`, and the values that it names. `seconds` is its likely length.
void add_code(codegen::KernelBuilder& kernel, const Program& program, double seconds);

}  // namespace matfuse::kernels::resident
