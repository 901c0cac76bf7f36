// A product on the CPU. Each thread multiplies tiles of its own with a single-threaded BLAS, and
// runs the fused code on a tile while it is still in that core's cache.
#pragma once

#include <array>

#include "kernels/matmul/cpu/multiply.hpp"
#include "kernels/matmul/cpu/panels.hpp"
#include "kernels/matmul/cpu/partition.hpp"

namespace matfuse::kernels::matmul::cpu {

struct Product {
  Problem problem;
  Partition cut;
  bool wants_blas;
  Source left;
  Source right;
  blocks::Routine store;
  std::optional<plan::Access> destination;  // if sums can be formed right where they belong
  plan::BufferId partial_sums;              // [slices, batch..., m, n], if there are several slices

  // If it is a strip of a banded product: where its first row, column and term are in the whole.
  std::array<std::optional<plan::Access>, 3> corner;

  void operator()(const plan::Bindings& bindings) const;
};

}  // namespace matfuse::kernels::matmul::cpu
