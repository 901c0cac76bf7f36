#pragma once

#include "codegen/kernel_builder.hpp"
#include "kernels/items/team.hpp"

namespace matfuse::kernels::items {

// Gives the kernel `run`, which takes one item through the group, and all the members that it uses.
void add_item_code(codegen::KernelBuilder& kernel, const Group& group, const Team& team);

}  // namespace matfuse::kernels::items
