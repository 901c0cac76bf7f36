#pragma once

#include "plan/lowering.hpp"

namespace matfuse::blocks {

// A load that strides along the last axis and is read many times over, as the coordinates of points
// are in all their pairs, is copied once into rows that vectors can read.
plan::Formula pack_reused_loads(const plan::Formula& formula, plan::Lowering& lowering);

}  // namespace matfuse::blocks
