// A sweep, or a loop that does nothing but sweep its state, as both back ends take it.
#pragma once

#include <optional>

#include "plan/task.hpp"

namespace matfuse::kernels {

// The first pass over memory reads `first_input`, and any others work in place on what it stored.
struct Sweeps {
  int axis;
  i64 count;
  plan::Formula first_input;  // x, then the others
  plan::Formula later_input;
  plan::Formula rule;
  plan::Formula store;
};

std::optional<Sweeps> as_sweeps(const plan::Task& task);

}  // namespace matfuse::kernels
