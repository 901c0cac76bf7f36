// How many items a strip should have, by an estimate of the time that each choice would take.
#pragma once

#include "ir/footprint.hpp"
#include "kernels/items/cpu/strip.hpp"

namespace matfuse::kernels::items {

// What decides the time of the tasks in strips, in bytes and in seconds on one thread.
struct Work {
  Work(const Strips& strips, std::span<const plan::Task> tasks);

  bool needs_strips() const { return spared > ir::kEnormousBytes; }

  double seconds = 0;   // of arithmetic
  double moved = 0;     // by the items, if each task makes its own pass
  double needed = 0;    // by the items, with each buffer counted once
  double spared = 0;    // of that, what never leaves a strip
  double fetching = 0;  // seconds, for the rest of it and for what all the items share
  double packing = 0;   // seconds for each strip, on the operands of products that they all share
  double runs = 0;      // for each strip, if its items are columns: the rows that it has a part of
  double totals = 0;    // bytes for each strip
};

struct Choice {
  Shape strip;
  double seconds;
};

// Nothing if the parts of the totals would take too much memory, whatever the strip.
std::optional<Choice> best_strip(const Strips& strips, const Work& work, int threads);

}  // namespace matfuse::kernels::items
