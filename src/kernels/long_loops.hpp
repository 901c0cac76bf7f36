// A running kernel cannot be called back, so one that holds a whole loop must not run for long.
// These guess its time, and cut a long loop into shorter ones, between which Ctrl-C is heeded.
#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels {

// How many simple instructions one operation on this type is worth, and one index of a formula.
double weight_of(DType dtype, const plan::Target& target);
double instructions_in(const plan::Formula& formula, const plan::Target& target);

// A generous guess at how long `threads` take to run `instructions` each, one after another.
double seconds_for(double instructions, i64 threads, const plan::Target& target);

// If a loop whose steps take this long is too long for one kernel, lowers it as a loop of shorter
// loops and returns true. These hand on just the state, so the result has the same bits.
bool lower_in_stages(const plan::Task& loop, double step_seconds, plan::Lowering& lowering);

}  // namespace matfuse::kernels
