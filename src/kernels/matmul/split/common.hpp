// What the split products and the split loop share on the host.
#pragma once

#include <string_view>
#include <vector>

#include "codegen/kernel_builder.hpp"
#include "kernels/matmul/problem.hpp"
#include "kernels/matmul/split/format.cuh"

namespace matfuse::kernels::matmul::split {

using device::split::kBlockM;
using device::split::kValueBytes;
using device::split::Line;

constexpr codegen::Vectorization kAlongK = {.axis = -1, .width = 4};

// Whether the scheme is allowed at all.
bool applies(const Problem& problem, const plan::Lowering& lowering);

// An operand in the packed format.
struct Packed {
  // `formula` is over [batch..., line, k]. Lines are padded to a multiple of `tile`.
  Packed(plan::Formula formula, int tile, int depth, plan::Lowering& lowering);

  // Gives a kernel the functor `name`, and name_packed, name_lines, name_count (of lines, padded)
  // and name_batch_lines (the same, or 0 if the whole batch shares one matrix).
  void add_to(codegen::KernelBuilder& kernel, const std::string& name) const;

  plan::Formula formula;
  int depth;  // of a k block
  i64 lines;
  i64 matrices;
  plan::BufferId values;
  plan::BufferId scales;
};

// Emits one kernel that packs one or two operands. If it `balances` two, which have no batch,
// another goes before it, and then only their product means anything.
void pack(const std::vector<const Packed*>& operands, plan::Lowering& lowering,
          bool balances = false);

// Gives a kernel the constants of guard.cuh. A repair takes `runs` of 16 terms at a time.
void add_guard(codegen::KernelBuilder& kernel, const Problem& problem, int part_columns, int runs);

// A block has kBlockM rows.
struct BlockShape {
  int columns;
  int depth;

  // Gives a kernel the constants of the pipeline and the guard, and returns its launch, less a
  // grid.
  plan::LaunchShape add_to(codegen::KernelBuilder& kernel, const Problem& problem,
                           const plan::Target& target, bool has_spare_registers = false) const;

  // Gives a kernel the constants of thirds.cuh and of its store. A thread has `registers`.
  void add_thirds(codegen::KernelBuilder& kernel, const Problem& problem, int registers) const;

  // A symmetric product computes both halves unless its tiles are square. It still stores only one,
  // mirrored.
  Problem as_tiled(Problem problem) const;
};

}  // namespace matfuse::kernels::matmul::split
