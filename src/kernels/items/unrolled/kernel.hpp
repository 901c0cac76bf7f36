// A group whose loops along an item's axes are unrolled, as those of a small factorisation can be.
// Their counters then become constants, each element a register, and half of the work falls away.
#pragma once

#include "codegen/kernel_builder.hpp"
#include "kernels/items/team.hpp"

namespace matfuse::kernels::items {

constexpr int kLongestUnrolled = 20'000;  // operations, to bound the compiler's time

struct Unrolled {
  codegen::KernelBuilder kernel;
  Team team;
  int shared_bytes;
  int length;  // in operations
};

// For a thread to an item, or else a lane to each of its rows. Nothing if neither has the
// registers.
std::optional<Unrolled> unroll(const Group& group, const plan::Lowering& lowering);

}  // namespace matfuse::kernels::items
