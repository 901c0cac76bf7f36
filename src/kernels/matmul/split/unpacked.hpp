// Float32 products that split their operands into bfloat16 thirds as they read them.
#pragma once

#include "kernels/matmul/fragments.hpp"
#include "kernels/matmul/split/common.hpp"

namespace matfuse::kernels::matmul::split {

struct Unpacked {
  static std::optional<Unpacked> of(const Problem& problem, const plan::Target& target);

  double microseconds(const plan::Target& target) const;
  void emit(plan::Lowering& lowering) const;

  Problem problem;  // perhaps transposed
  BlockShape shape;
  int residents;  // blocks on each multiprocessor
  TileGrid grid;
};

}  // namespace matfuse::kernels::matmul::split
