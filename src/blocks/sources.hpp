// The instructions that depend on the index. Each gives its values over a box, using `block` if it
// needs somewhere to put them.
#pragma once

#include "blocks/box.hpp"
#include "blocks/loops.hpp"
#include "plan/schedule.hpp"

namespace matfuse::blocks {

Operand uniform(std::byte* block, const void* element, int bytes);

Operand index_values(const ir::Affine& index, const Box& box, std::byte* block);
Operand inside_values(const ir::Guards& guards, const Box& box, std::byte* block);

// Where a load's guards hold, and the run from the first to the last element that it reads there.
// All of that run is the buffer's memory, so it is safe to read without guards.
struct Reach {
  Box indices{};
  i64 first = 0;
  i64 end = 0;
};

// Empty for a load without guards, and where it would be costly to find.
Reach reach_of(const plan::Instruction& load, const Shape& domain);

Operand load(const plan::Instruction& instruction, const Reach& reach,
             const plan::Bindings& bindings, const Box& box, std::byte* block);
Operand gather(const plan::Instruction& instruction, const plan::Bindings& bindings, const Box& box,
               Operand indices, std::byte* block);

// Gives the first of the check's operands, or throws.
Operand check(const plan::Instruction& instruction, const plan::Formula& formula, const Box& box,
              std::span<const Operand> values, std::byte* block);

// Where an access has the first element of a box.
inline std::byte* address_of(const plan::Access& access, const plan::Bindings& bindings,
                             const Box& box) {
  return bindings.address(access.buffer) + box.first(access.element) * size_of(access.dtype);
}

// That address, if the box's elements lie there as a block's would; otherwise null.
std::byte* elements_in_place(const plan::Access& access, const plan::Bindings& bindings,
                             const Box& box);

// The same, if loops can also work on them there.
std::byte* block_in_place(const plan::Access& access, const plan::Bindings& bindings,
                          const Box& box);

}  // namespace matfuse::blocks
