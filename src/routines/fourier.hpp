#pragma once

#include "ops/call.hpp"

namespace matfuse::routines {

// The forward transform, unscaled, with one batch axis: the real and imaginary parts [n], to those
// of the spectrum. It has no library on any device.
extern const ir::Routine kFourier;

}  // namespace matfuse::routines
