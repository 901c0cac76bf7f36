// The GPU's methods for element-wise code.
#pragma once

#include "kernels/bidding.hpp"

namespace matfuse::kernels::map {

using Method = MethodFor<plan::Formula>;

Method plain_map;        // for any formula
Method transposing_map;  // for one that loads along another axis than it stores
Method stencil_map;      // for one that loads a buffer at several nearby offsets

constexpr int kThreads = 256;

// Beyond this cost a formula is bound by arithmetic, and copies of it only slow the compiler.
constexpr int kHeavyCost = 250;

// The bytes that the formula loads for one index.
int loaded_bytes(const plan::Formula& formula);

// With the fewest axes, in the order in which the first destination lies in memory.
plan::Formula in_memory_order(const plan::Formula& formula);

plan::Step describe(const plan::Formula& formula);

}  // namespace matfuse::kernels::map
