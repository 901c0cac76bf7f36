#pragma once

#include "kernels/matmul/fragments.hpp"

namespace matfuse::kernels::matmul {

// The best grid on Hopper's float64 tensor cores, of tiles whose sides are powers of two.
std::optional<TileGrid> float64_grid_in_powers_of_two(const Problem& problem,
                                                      const plan::Target& target);

}  // namespace matfuse::kernels::matmul
