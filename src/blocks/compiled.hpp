// The share of a formula that runs as machine code, and where that finds its operands. What it
// cannot do well, such as a transposed load or a gather, the interpreter does first, into blocks.
#pragma once

#include <optional>
#include <span>

#include "blocks/box.hpp"
#include "blocks/loops.hpp"
#include "blocks/native/kernel.hpp"
#include "plan/schedule.hpp"

namespace matfuse::blocks {

// Whether the indices along the first axis are steps, each of which may load what earlier ones
// stored. A step makes all its loads before its stores.
enum class Order { any, steps };

class Compiled {
 public:
  // `fixed` tells which instructions have one value in a call. Gives nothing if the interpreter
  // would do as well, or must do it all.
  static std::optional<Compiled> of(const plan::Formula& formula, const std::vector<bool>& fixed,
                                    i64 capacity, Order order);

  // The positions of the instructions whose values it takes from the interpreter.
  const std::vector<int>& given() const { return given_; }
  const std::vector<int>& varying() const { return varying_; }  // those that are not fixed

  // Whether a result goes straight to its destination, and so needs no block.
  bool stores(int result) const { return stores_[result]; }

  i64 frame_bytes() const { return kernel_.frame_bytes(); }

  // `values` are by position, and those that are not fixed fill their blocks.
  void run(std::byte* frame, const Box& box, const plan::Bindings& bindings,
           std::span<const Operand> values, std::span<std::byte* const> results) const;

 private:
  friend class Splitter;

  struct Source {
    enum class Kind { memory, fixed, block, result } kind;
    int number = 0;  // of the instruction or the result
    plan::Access access;
  };

  native::Kernel kernel_;
  std::vector<Source> sources_;  // by stream
  std::vector<int> given_, varying_;
  std::vector<bool> stores_;
  // With no axis for the lanes, a box is one long row. With none for the rows, it has one.
  int lane_axis_ = -1;
  int row_axis_ = -1;
};

}  // namespace matfuse::blocks
