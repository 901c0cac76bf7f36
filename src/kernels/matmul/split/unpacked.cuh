// A float32 product that splits its operands as it reads them, with a fused store. It suits a thin
// product, whose large operand is read once, so that packing it would cost more than the product.
#pragma once

#include "kernels/matmul/fragments.cuh"
#include "kernels/matmul/split/thirds.cuh"

namespace matfuse::device {

template <class P>
__device__ void unpacked_product(const P& p) {
  static_assert(sizeof(split::ThirdsBlock<P>) == P::kSharedBytes);
  for_each_tile(p, [&](WorkTile tile) {
    split::store_tile(p, split::sum_by_thirds(p, tile), matrix_of_share<P>(tile.batch), tile);
  });
}

}  // namespace matfuse::device
