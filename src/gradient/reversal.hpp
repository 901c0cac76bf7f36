// Visiting the steps of a loop from the last to the first, in little memory.
#pragma once

#include "gradient/activity.hpp"

namespace matfuse::gradient {

using States = std::vector<ops::LoopParts::State>;

// Whether a state of the loop `node` is the number of the step.
bool is_counter(const Expr& node, int slot);

// The number of a loop's step, as one more of its parameters. Any later slots are free.
Expr step_of(const ir::Loop& loop);

// The last values of `states`, whose next values may read all that a step of the loop has computed.
// Their parameters are further ones of the loop's, in consecutive slots after the step's.
Exprs run_backwards(const Activity& activity, const Expr& loop, const States& states);

}  // namespace matfuse::gradient
