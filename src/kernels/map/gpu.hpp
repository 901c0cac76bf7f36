// The GPU's kernels for element-wise code, besides the plain one. Each emits nothing and returns
// false if it does not suit.
#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels::map {

constexpr int kThreads = 256;

// Beyond this cost a formula is bound by arithmetic, and copies of it only slow the compiler.
constexpr int kHeavyCost = 250;

// The bytes that the formula loads for one index.
int loaded_bytes(const plan::Formula& formula);

// The formula's axes are in the order of its first destination.
bool emit_transposing(const plan::Formula& formula, plan::Step step, plan::Lowering& lowering);

}  // namespace matfuse::kernels::map
