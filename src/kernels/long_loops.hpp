// A running kernel cannot be called back, so one that holds a whole loop must not run for long.
// These guess its time, and cut a long loop into shorter ones, between which Ctrl-C is heeded.
#pragma once

#include "kernels/estimate.hpp"

namespace matfuse::kernels {

// A generous guess at how long `threads` take to run `instructions` each, one after another.
double seconds_for(double instructions, i64 threads, const plan::Target& target);

// The bid of a kernel that holds a whole loop, whose steps take this long. If that is too long for
// one kernel, it becomes a loop of shorter loops. These hand on just the state, so the result has
// the same bits.
plan::Bid bid_in_stages(const plan::Task& loop, double step_seconds, const plan::Lowering& lowering,
                        std::function<void(plan::Lowering&)> emit_whole);

}  // namespace matfuse::kernels
