#pragma once

#include "runtime/cuda/gpu.hpp"

namespace matfuse::runtime::cuda {

// Memory for the runtime's own use, which becomes the GPU's garbage when its last owner dies.
std::shared_ptr<void> reserve(Gpu& gpu, i64 bytes);

}  // namespace matfuse::runtime::cuda
