// How many threads share an item, where its values live, and which part of a stage each does.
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
  bool unrolls_terms() const { return has_registers() || holds_invariants; }

  // Whether it must heed Ctrl-C, and then how often among an item's `steps`: a power of two.
  bool is_long() const;
  i64 steps_between_looks(double steps) const;

  // How many of an item's `steps` memory takes to answer. To ask any sooner slows it down.
  int steps_ahead(double steps) const;

  // How many lanes share the terms of one element, how many of them each takes, and how many
  // elements one lane makes. In registers, all the lanes share or none do.
  int parts(const Group& group, const Stage& stage) const;
  i64 turns(const Group& group, const Stage& stage) const;
  int slots(const Group& group, const Stage& stage) const;

  // Where the lanes find an element that is in registers: at an offset that is the same for all,
  // from the value's start or from the place of each one's own slot or turn.
  struct Shuffle {
    enum class From { start, slot, turn };
    From from;
    ir::Affine offset;
  };
  std::optional<Shuffle> shuffle_for(const Group& group, const Stage& stage,
                                     const plan::Formula& formula,
                                     const plan::Access& access) const;
};

int words_in(DType dtype);  // of registers

// How many different elements an item takes through an access.
i64 reach(const Group& group, const plan::Access& access, const Shape& domain);

// Whether an access differs among the elements that a stage makes, or among the terms of one.
bool varies_by_slot(const Group& group, const Stage& stage, const plan::Access& access);
bool varies_by_turn(const Stage& stage, const plan::Access& access);

// Whether a load gives the same at every step of the group's loops.
bool is_invariant(const Group& group, const plan::Instruction& load);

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
