// A concatenation is one formula, which works out every piece at each index and then picks one.
// Cut at the seams, each part is left with its own code, and writes its own part of the result.
#pragma once

#include <functional>

#include "plan/formula.hpp"
#include "plan/target.hpp"

namespace matfuse::plan {

// The maps that do the work of one soonest, which may be that one alone. `seconds` gives the time
// of a map in one step.
std::vector<Formula> pieces_of(const Formula& map, const Target& target,
                               const std::function<double(const Formula&)>& seconds);

}  // namespace matfuse::plan
