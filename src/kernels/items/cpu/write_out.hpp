// A loop over small items, with every stage of a step written out as one formula. Each element of
// an item's values is then an instruction, and so can be a register.
#pragma once

#include "kernels/items/group.hpp"

namespace matfuse::kernels::items {

// Each formula is over the steps and then the items. `before` and `after` have one step. In a loop
// with a condition, the last result of `step` says that it has changed nothing.
struct WrittenOut {
  plan::Formula before, step, after;

  // What passes from one to the next is in memory. Such a buffer is `naming(i)`, until it is given
  // a temporary of bytes[i].
  std::vector<i64> bytes;
};

const Stage& loop_in(const Group& group);

// For one item, at most. A loop among the stages has no bound.
double instructions_to_write_out(const Group& group, std::span<const Stage> stages);

// Nothing if a step would be too long, has a loop in it, or picks an item's element at run time.
std::optional<WrittenOut> write_out(const Group& group, const Shape& items);

}  // namespace matfuse::kernels::items
