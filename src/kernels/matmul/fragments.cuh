// What the tensor-core kernels share: a block's part of a product, and the storing of sums.
#pragma once

#include "device/dependent_launch.cuh"
#include "device/warp.cuh"
#include "kernels/matmul/tiling.cuh"

namespace matfuse::device {

// Calls `work` on each of this block's tiles. The grid's second axis shares out their k blocks.
// All that comes before the first overlaps the end of the previous kernel, which saves 1.3 us.
template <class P, class Work>
MATFUSE_INLINE void for_each_tile(const P& p, Work work) {
  const TileOrder order = TileOrder::of(p);
  for (int round = 0, item; (item = order.item(round, blockIdx.x, gridDim.x)) >= 0; ++round) {
    WorkTile tile = order.tile(item);
    if constexpr (P::kSharesDepth) {
      const int share = ceil_div<int>(tile.k_blocks(), gridDim.y);
      tile.k_begin = min(tile.k_end, tile.k_begin + share * int(blockIdx.y));
      tile.k_end = min(tile.k_end, tile.k_begin + share);
    }
    follow_previous_kernel();
    work(tile);
  }
}

// Where the store is to put this block's sums for one product of the batch.
template <class P>
MATFUSE_INLINE int matrix_of_share(int batch) {
  return P::kSharesDepth ? batch * gridDim.y + blockIdx.y : batch;
}

// Runs the store on N groups of V neighbours in a row, or if kMirrored in a column. A group is left
// out unless all of it lies before `end`. Every load is issued before the first store.
template <int V, bool kMirrored, int N, class P, class Column, class Sum>
MATFUSE_INLINE void store_line(const P& p, int matrix, int row, int end, Column column_of,
                               Sum sum_of) {
  using Store = typename P::Store;
  const auto index = [&](int column) {
    return kMirrored ? matrix_index<Store>(p, matrix, column, row)
                     : matrix_index<Store>(p, matrix, row, column);
  };
  if (row >= p.m || end < V) return;
  typename Store::template Results<V> results[N];
#pragma unroll
  for (int i = 0; i < N; ++i) {
    Vec<typename P::Sum, V> sums;
#pragma unroll
    for (int v = 0; v < V; ++v) sums[v] = typename P::Sum(sum_of(i * V + v));
    const int column = column_of(i * V);
    results[i] = p.store.template compute<V>(index(column + V <= end ? column : 0), sums);
  }
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const int column = column_of(i * V);
    if (column + V <= end) p.store.template store<V>(index(column), results[i]);
  }
}

// Stores a warp's N fragments, which lie side by side from (top, left).
template <class P, class T, int N>
MATFUSE_INLINE void store_fragments(const P& p, int batch, int top, int left,
                                    const T (&sums)[N][4]) {
  constexpr int V = P::kStoreWidth;
  const int lane = lane_index();
  const int matrix = matrix_of_share<P>(batch);
  const auto column_of = [&](int i) { return left + i / 2 * 8 + lane % 4 * 2 + i % 2; };
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = top + half * 8 + lane / 4;
    const auto sum_of = [&](int i) { return sums[i / 2][half * 2 + i % 2]; };
    const int end = P::kSymmetric ? row + 1 : int(p.n);
    store_line<V, false, 2 * N / V>(p, matrix, row, end, column_of, sum_of);
    // This also stores the diagonal element of a pair that the diagonal cuts.
    if constexpr (P::kSymmetric) store_line<1, true, 2 * N>(p, matrix, row, end, column_of, sum_of);
  }
}

}  // namespace matfuse::device
