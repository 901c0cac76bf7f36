// How many threads share an item, where its values live, and how long that should take.
#pragma once

#include <optional>

#include "kernels/items/group.hpp"

namespace matfuse::kernels::items {

struct Team {
  // In registers, a lane has `chunk` neighbouring elements of each value, and gets others by
  // shuffles. In shared memory, the lanes take a stage's elements in turn.
  enum class Home { registers, shared };

  Home home;
  int lanes;  // a power of two: part of a warp, or a whole block
  int chunk = 0;
  bool holds_invariants = false;  // what the loop never changes is loaded into registers once
  int threads = 0;                // of a block
  int item_bytes = 0;             // of shared memory
  double seconds = 0;
  double waves = 1;  // of blocks that run together

  bool has_registers() const { return home == Home::registers; }

  // Whether it must heed Ctrl-C, and then how often among an item's `steps`: a power of two.
  bool is_long() const;
  i64 steps_between_looks(double steps) const;

  // How many of an item's `steps` memory takes to answer. To ask any sooner slows it down.
  int steps_ahead(double steps) const;

  // How many lanes share the terms of one element, and how many elements one lane makes.
  int parts(const Group& group, const Stage& stage) const;
  int slots(const Group& group, const Stage& stage) const;
};

int words_in(DType dtype);  // of registers

// How many different elements an item takes through an access.
i64 reach(const Group& group, const plan::Access& access, const Shape& domain);

// By how many elements an access on the chip is ahead of the element that makes it, if by the same
// for all.
std::optional<i64> shift_of(const Group& group, const plan::Access& access, const Shape& domain);

// Whether a load gives the same at every step of the group's loops.
bool is_invariant(const Group& group, const plan::Instruction& load);

// The quickest team, if any has room for an item.
std::optional<Team> best_team(const Group& group, int most_lanes, const plan::Target& target);

// Calls `visit` with each stage but the loops, and with how often an item runs it.
template <class Visit>
void for_each_pass(const std::vector<Stage>& stages, const Visit& visit, double runs = 1) {
  for (const Stage& stage : stages) {
    if (!stage.loop) {
      visit(stage, runs);
      continue;
    }
    for_each_pass(stage.loop->test, visit, runs * static_cast<double>(stage.loop->count));
    for_each_pass(stage.loop->body, visit, runs * static_cast<double>(stage.loop->count));
  }
}

}  // namespace matfuse::kernels::items
