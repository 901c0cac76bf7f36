// A sweep, or a loop that does nothing but sweep its state, as both back ends take it.
#pragma once

#include <optional>

#include "plan/task.hpp"

namespace matfuse::kernels {

// The first pass over memory reads `first_input`, and any others work in place on what it stored.
struct Sweeps {
  static Sweeps of(const plan::Task& sweep);

  // If the loop is a cycle that has no code around its sweep.
  static std::optional<Sweeps> of_loop(const plan::Task& loop);

  int axis;
  i64 count;
  plan::Formula first_input;  // x, then the others
  plan::Formula later_input;
  plan::Formula rule;
  plan::Formula store;
};

}  // namespace matfuse::kernels
