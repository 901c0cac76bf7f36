// What the tensor-core products share: sharing out a deep product, and storing its sums.
#pragma once

#include <string>

#include "codegen/kernel_builder.hpp"
#include "kernels/matmul/gpu.hpp"
#include "kernels/matmul/tiling.hpp"

namespace matfuse::kernels::matmul {

// These kernels count rows, columns and depth in an int, with room to add a few of them.
constexpr i64 kLargestIntSize = 1 << 29;
bool has_int_sizes(const Problem& problem);

// In cycles of one multiprocessor.
struct TileCosts {
  double k_block;
  double tile;          // starting it and storing it
  int least_share = 4;  // the k blocks that repay filling a pipeline
};

// A grid of persistent blocks. Where there are too few tiles to fill the device, several blocks
// each take a share of a tile's depth, and a second step adds up their sums in a fixed order.
struct TileGrid {
  struct Traits {
    int residents;         // blocks on each multiprocessor
    bool takes_any_store;  // otherwise a long one becomes a map
  };

  static std::optional<TileGrid> of(const Problem& problem, TileShape shape, TileCosts costs,
                                    const plan::Target& target, int residents = 1);

  // Of the kernel and of adding up the shares, if the operands and the result are `bytes` in all.
  double seconds(double bytes, const plan::Target& target) const;

  // Gives `kernel` what fragments.cuh reads, and emits it and whatever must follow.
  void emit(const Problem& problem, codegen::KernelBuilder kernel, const std::string& method,
            plan::LaunchShape shape, plan::Lowering& lowering, Traits traits = {1, false}) const;

  Tiling tiling;
  int shares;
  double cycles;
};

}  // namespace matfuse::kernels::matmul
