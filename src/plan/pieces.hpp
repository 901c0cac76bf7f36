// A concatenation is one formula, which works out every piece at each index and then picks one.
// Cut at the seams, each part is left with its own code, and writes its own part of the result.
#pragma once

#include "plan/lowering.hpp"

namespace matfuse::plan {

// The maps that do the work of one soonest, which may be that one alone.
std::vector<Formula> pieces_of(const Formula& map, const Target& target);

// Methods for any target. The first takes a map that is done sooner as several. The second takes
// only one that is too long for a kernel, and so goes before methods that could not cut it.
bool map_in_pieces(const Task& task, Lowering& lowering);
bool long_map_in_pieces(const Task& task, Lowering& lowering);

}  // namespace matfuse::plan
