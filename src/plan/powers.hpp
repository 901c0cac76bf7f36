#pragma once

#include "plan/formula.hpp"

namespace matfuse::plan {

// Turns each power of floats with a small literal exponent, such as 3 or -1.5, into roots,
// multiplications and divisions. They are within 4 units in the last place, and have pow's special
// values.
Formula expand_powers(const Formula& formula);

}  // namespace matfuse::plan
