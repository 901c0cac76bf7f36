// Operands in the chunks of chunk.cuh.
#pragma once

#include <optional>
#include <string>

#include "codegen/kernel_builder.hpp"

namespace matfuse::kernels::pairs {

struct Chunk {
  enum class Role { rows, columns, values };  // as on the device

  Role role;
  std::optional<DType> half;  // or else it is split
  int lines, depth;
  int members = 1;  // of a block of lines, whose chunks lie together

  int format() const;  // a device::pairs::Format
  int bytes() const;   // of all the members
};

// Evaluates an operand over [batch..., line, k] into chunks, once for matrices that a batch
// repeats, and gives the streaming kernel `name` and `name`_strides.
void pack(const std::string& name, const plan::Formula& operand, const Chunk& chunk,
          codegen::KernelBuilder& reader, plan::Lowering& lowering);

// Whether the streaming kernel had best copy its chunks from where the operand lies: as halves, in
// aligned lines. One that a loop never changes is packed ahead of the loop.
bool can_copy(const plan::Formula& operand, const Chunk& chunk, const plan::Lowering& lowering);

// Gives it the same two members for such an operand.
void lend(const std::string& name, const plan::Formula& operand, const Chunk& chunk,
          codegen::KernelBuilder& reader, plan::Lowering& lowering);

}  // namespace matfuse::kernels::pairs
