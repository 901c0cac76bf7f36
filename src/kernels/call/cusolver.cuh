// What lies between a plan and the libraries' factorisations.
#pragma once

#include "device/index.cuh"

namespace matfuse::device {

// The batched functions take the address of each matrix.
template <class P>
MATFUSE_INLINE void list_addresses(const P& p) {
  const i64 item = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (item < p.count) p.addresses[item] = u64(p.first + item * p.item_bytes);
}

// Step k of LU swaps row k with row swaps[k] - 1, which is no earlier. A thread follows one row
// back through the steps, to where it came from.
template <class P>
MATFUSE_INLINE void trace_swaps(const P& p) {
  const i64 element = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (element >= p.count) return;
  i64 item = element;
  const int row = p.side.split(item);
  const auto* swaps = p.swaps + (element - row);
  int origin = swaps[row] - 1;
  p.is_swapped[element] = origin != row;
#pragma unroll 16
  for (int k = row - 1; k >= 0; --k) origin = int(swaps[k]) - 1 == origin ? k : origin;
  p.origins[element] = origin;
}

}  // namespace matfuse::device
