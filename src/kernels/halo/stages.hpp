// A loop's body as maps over the rows of a grid, none of which touches a row far from its own. Rows
// are counted round a ring, so that a periodic grid is no special case.
#pragma once

#include <optional>
#include <vector>

#include "plan/target.hpp"
#include "plan/task.hpp"

namespace matfuse::kernels::halo {

constexpr i64 floor_div(i64 a, i64 b) { return a / b - (a % b < 0); }

// The one of its class modulo `n` that is nearest to 0.
constexpr i64 centred(i64 value, i64 n) { return value - n * floor_div(value + n / 2, n); }

struct Stage {
  plan::Formula map;  // whose first axis is along the rows
  i64 first_row;
};

struct Grid {
  i64 rows;
  double row_bytes;  // over all the buffers that move with the rows
  // Two stages touch the same memory, and one of them writes it, only from rows this near.
  i64 reach;
  std::vector<Stage> stages;
};

// One for each axis of the loop's largest state that can be the rows.
std::vector<Grid> grids_of(const plan::Task& loop, const plan::Target& target);

}  // namespace matfuse::kernels::halo
