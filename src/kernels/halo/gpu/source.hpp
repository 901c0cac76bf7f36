#pragma once

#include "kernels/halo/gpu/tiling.hpp"

namespace matfuse::kernels::halo {

// The kernel that makes a pass. `work` says what that holds, for explain.
plan::Step step_for(const Pass& pass, const Tiling& tiling, std::string_view work,
                    const plan::Lowering& lowering);

}  // namespace matfuse::kernels::halo
