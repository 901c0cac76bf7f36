// A formula made ready for the CPU: machine code for its arithmetic where that can be had, and for
// every other instruction a loop and a block in which to leave its values. Threads share it.
#pragma once

#include <vector>

#include "blocks/compiled.hpp"
#include "blocks/sources.hpp"

namespace matfuse::blocks {

// The bytes that a block of `count` elements needs, if loops may start anywhere in it.
constexpr i64 padded_bytes(i64 count, int element_bytes) {
  return round_up(count + kChunk, kChunk) * element_bytes;
}

// How many elements a block of this formula should have.
i64 block_capacity(const plan::Formula& formula);

// A rough time for one index on one thread.
double nanoseconds_each(const plan::Formula& formula);

class Routine {
 public:
  Routine(const plan::Formula& formula, i64 capacity, Order order = Order::any);

  const plan::Formula& formula() const { return formula_; }
  i64 capacity() const { return capacity_; }
  bool is_native() const { return compiled_.has_value(); }

  // If it needs none, a box may be larger than its capacity.
  bool needs_blocks() const;

  // For Order::steps: whether a box may hold several.
  bool takes_many_steps() const;

 private:
  friend class Evaluator;

  struct Slot {
    Loop loop = nullptr;
    i64 offset = 0;   // of its block
    int result = -1;  // the first result that it is, if it may be written straight to that place
    Reach reach;      // of a load
  };

  void give_blocks(const std::vector<bool>& fixed, const std::vector<int>& wanted);
  i64 new_block(i64 count, DType dtype);

  plan::Formula formula_;
  i64 capacity_;
  Order order_;
  std::optional<Compiled> compiled_;
  std::vector<Slot> slots_;
  // The positions that are interpreted: once in a call, and for each box.
  std::vector<int> once_, each_;
  std::vector<i64> result_offsets_;  // if results have blocks of their own
  i64 bytes_ = 0;                    // of the kernel's frame, and then the blocks
};

}  // namespace matfuse::blocks
