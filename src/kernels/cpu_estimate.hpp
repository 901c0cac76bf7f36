// How long the CPU takes, in round figures. Its skeletons bid from these, and are weighed by them.
#pragma once

#include "plan/target.hpp"
#include "plan/task.hpp"

namespace matfuse::kernels::cpu {

inline constexpr double kProductFlops = 60e9;  // of one thread, each second

// What a task loads and stores.
double bytes_of(const plan::Task& task);

// Work is in seconds on one thread.
double work_to_compute(const plan::Formula& formula, double times);
double work_to_compute(const plan::Formula& formula);  // at each of its indices
double work_to_compute(const plan::Task& task);

// For bytes that an earlier step has left. Unless they are few, another thread may have had them,
// and they cost as much as memory.
double work_to_fetch(double bytes);

// For bytes that a thread comes back to, from among `held` that it is working on.
double work_to_reuse(double bytes, double held);

// Of a step whose work is shared among the threads, evenly or in whole pieces.
double seconds_for_step(double work, const plan::Target& target, i64 pieces = 1 << 20);

// The maps that do the work of one soonest, by these figures.
std::vector<plan::Formula> pieces_of(const plan::Formula& map, const plan::Target& target);

}  // namespace matfuse::kernels::cpu
