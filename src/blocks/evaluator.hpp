// Runs a routine on one thread, a box of indices at a time. The interpreter takes one instruction
// at a time over a block that stays in the L1 cache, so a thousand elements share its cost.
#pragma once

#include <span>
#include <vector>

#include "blocks/routine.hpp"
#include "runtime/cpu/memory.hpp"

namespace matfuse::blocks {

// One thread's blocks for a routine, in one call. The addresses in `bindings` may change between
// runs.
class Evaluator {
 public:
  using Blocks = std::span<const std::byte* const>;

  Evaluator(const Routine& routine, const plan::Bindings& bindings);

  // Evaluates at the indices of a box of up to the routine's capacity, and stores the results if
  // the formula has destinations. Arguments are blocks, with room to the end of their last chunk.
  void run(const Box& box, Blocks arguments = {});

  // The same for a formula with none, leaving each result in a block of the caller's, which has
  // that room too.
  void run_into(std::span<std::byte* const> results, const Box& box, Blocks arguments = {});

  // A block with that room, for a result with no destination. It lasts until the next run.
  const std::byte* result(int number = 0);

 private:
  void interpret(const Box& box, Blocks arguments, std::span<std::byte* const> places);
  Operand compute(int position, const Box& box, std::byte* place);
  const std::byte* filled(int position);
  std::byte* block_of(int position) const;

  const Routine& routine_;
  const plan::Bindings& bindings_;
  runtime::cpu::Scratch memory_;
  std::vector<Operand> values_;
  std::vector<std::byte*> places_;  // by result
  i64 count_ = 0;
};

}  // namespace matfuse::blocks
