// An operand of the float64 tensor-core product: how its tiles reach shared memory.
#pragma once

#include <optional>
#include <string>

#include "codegen/kernel_builder.hpp"

namespace matfuse::kernels::matmul {

// The kernel copies an operand that has an access, and runs any other as a functor.
struct Float64Operand {
  // The formula is over [batch..., row, k].
  Float64Operand(plan::Formula operand, ir::Band its_band);

  // Whether the warpgroup that fills a tile has the registers and the time for the formula.
  bool can_fuse(int tile_rows, int tile_depth) const;

  // Gives it an access, by evaluating it into a temporary that lies the way its sources do.
  void materialize(plan::Lowering& lowering);
  double bytes_to_materialize() const;

  bool lies_along_k() const;

  // The doubles that one copy can move, or 0 for a functor.
  int copy_width(const plan::Lowering& lowering) const;

  int tile_bytes(int rows, int depth) const;

  // `name` is "left" or "right", and `prefix` "kLeft" or "kRight".
  void add_to(codegen::KernelBuilder& kernel, const std::string& name, const std::string& prefix,
              const plan::Lowering& lowering) const;

  plan::Formula formula;
  ir::Band band;
  std::optional<plan::Access> access;  // of what lies within the band
};

}  // namespace matfuse::kernels::matmul
