// How much memory a value takes, and the sizes from which it is better made again than kept.
#pragma once

#include "ir/node.hpp"

namespace matfuse::ir {

// An array this many times the size of those that it is made from may be cheaper made than read.
inline constexpr double kFarLarger = 8;

// A large array is made about as soon as it is read if that takes few instructions. An enormous one
// may not fit in memory.
inline constexpr double kLargeBytes = 0x1p28, kEnormousBytes = 0x1p32;

// Whether tests ask for pairs to be streamed even where storing them is quicker.
bool pairs_are_forced();
inline constexpr double kLargeIfForced = 0x1p16;

double bytes_in(const Node& node);

}  // namespace matfuse::ir
