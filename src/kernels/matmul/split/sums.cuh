// The sums of a block of two warpgroups, and their way to the product's store.
#pragma once

#include "device/hopper.cuh"
#include "device/tile.cuh"
#include "kernels/matmul/split/format.cuh"
#include "kernels/matmul/tiling.cuh"

namespace matfuse::device::split {

constexpr int kConsumers = 2 * kWarpgroupSize;

// A thread's part of kBlockM by kWidth values, and where they lie in the block.
template <int kWidth>
struct Sums : TensorTile<kWidth>, TensorLayout<kWidth> {
  template <int V>
  MATFUSE_INLINE Vec<float, V> piece(int r, int c) const {
    Vec<float, V> values;
#pragma unroll
    for (int v = 0; v < V; ++v) values[v] = (*this)(r, c + v);
    return values;
  }

  template <int V>
  MATFUSE_INLINE void set_piece(int r, int c, const Vec<float, V>& values) {
#pragma unroll
    for (int v = 0; v < V; ++v) (*this)(r, c + v) = values[v];
  }
};

// With kMirrored, the sums of a symmetric product go to their places above the diagonal.
template <bool kMirrored, class P>
MATFUSE_INLINE void store_sums(const P& p, const Sums<P::kTileN>& sums, int matrix, int row,
                               int column) {
  using Store = typename P::Store;
  constexpr int V = P::kMirrors ? 1 : Store::kWidth;
  const auto index = [&](int r, int c) {
    const int i = min(row + sums.row(r), int(p.m) - 1);
    const int j = min(column + sums.column(c), int(p.n) - V);
    return kMirrored ? matrix_index<Store>(p, matrix, j, i) : matrix_index<Store>(p, matrix, i, j);
  };
  // Each batch's loads go out before its first store.
  constexpr int kBatch = 4;
  using Batch = Tile<float, 2, kBatch>;
#pragma unroll
  for (int first = 0; first < sums.kColumns; first += kBatch) {
    typename Store::template Results<V> results[2][kBatch / V];
    Batch::each<V>([&](int r, int c) {
      results[r][c / V] =
          p.store.template compute<V>(index(r, first + c), sums.template piece<V>(r, first + c));
    });
    Batch::each<V>([&](int r, int c) {
      const int i = row + sums.row(r);
      const int j = column + sums.column(first + c);
      if (i < p.m && j < p.n && (!P::kMirrors || j + kMirrored <= i)) {
        p.store.template store<V>(index(r, first + c), results[r][c / V]);
      }
    });
  }
}

template <class P>
MATFUSE_INLINE void store_tile(const P& p, const Sums<P::kTileN>& sums, int matrix, WorkTile tile) {
  store_sums<false>(p, sums, matrix, tile.row * kBlockM, tile.column * P::kTileN);
  if constexpr (P::kMirrors) {
    store_sums<true>(p, sums, matrix, tile.row * kBlockM, tile.column * P::kTileN);
  }
}

}  // namespace matfuse::device::split
