// A float32 product of packed operands, in persistent blocks, with a fused store.
#pragma once

#include "kernels/matmul/split/guard.cuh"
#include "kernels/matmul/tiling.cuh"

namespace matfuse::device {
namespace split {

// Calls fn(tile, first row, first column) for each tile of this block.
template <class P, class Fn>
MATFUSE_INLINE void for_each_tile(const P& p, Fn fn) {
  const TileOrder order = TileOrder::of(p);
  for (int round = 0, item; (item = order.item(round, blockIdx.x, gridDim.x)) >= 0; ++round) {
    const WorkTile tile = order.tile(item);
    fn(tile, tile.row * kBlockM, tile.column * P::kTileN);
  }
}

// One sum of a banded product, from the terms inside the bands alone.
template <class Source>
MATFUSE_INLINE float sum_in_bands(const Source& source, const TileOrder& order, int i, int j) {
  auto row = source.row(i);
  auto column = source.column(j);
  constexpr int kRank = sizeof row / sizeof row[0];
  const i64 first =
      max(row[kRank - 2] + order.left_lowest, column[kRank - 2] - order.right_highest);
  const i64 last = min(row[kRank - 2] + order.left_highest, column[kRank - 2] - order.right_lowest);
  double sum = 0;
#pragma unroll 1
  for (i64 k = max(first, 0LL); k <= min(last, order.k - 1) && sum == sum; ++k) {
    column[kRank - 1] = row[kRank - 1] = int(k);
    sum = fma(double(get<0>(source.left.template compute<1>(row))[0]),
              double(get<0>(source.right.template compute<1>(column))[0]), sum);
  }
  return float(sum);
}

// With kMirrored, the sums of a symmetric product go to their places above the diagonal.
template <bool kMirrored, class P>
MATFUSE_INLINE void store_tile(const P& p, const Sums<P::kBlockN>& sums, int batch, int row,
                               int column) {
  using Store = typename P::Store;
  constexpr int V = Store::kWidth;
  const auto index = [&](int v) {
    const int i = min(row + sums.row(v), int(p.m) - 1);
    const int j = min(column + sums.column(v), int(p.n) - V);
    return kMirrored ? matrix_index<Store>(p, batch, j, i) : matrix_index<Store>(p, batch, i, j);
  };
  // Each batch's loads go out before its first store.
  constexpr int kBatch = 8;
#pragma unroll
  for (int first = 0; first < sums.kCount; first += kBatch) {
    typename Store::template Results<V> results[kBatch / V];
#pragma unroll
    for (int v = first; v < first + kBatch; v += V) {
      results[(v - first) / V] = p.store.template compute<V>(index(v), sums.template piece<V>(v));
    }
#pragma unroll
    for (int v = first; v < first + kBatch; v += V) {
      const int i = row + sums.row(v);
      const int j = column + sums.column(v);
      if (i < p.m && j < p.n && (!P::kMirrors || j + kMirrored <= i)) {
        p.store.template store<V>(index(v), results[(v - first) / V]);
      }
    }
  }
}

template <class P>
MATFUSE_INLINE void feed_tiles(const P& p, Pipeline<P>& pipeline) {
  typename Pipeline<P>::Position at;
  const i64 k_blocks = ceil_div<i64>(p.k, P::kTileK);
  for_each_tile(p, [&](const WorkTile& tile, int row, int column) {
    for (int block = tile.k_begin; block < tile.k_end; ++block, at.advance()) {
      const i64 left = tile.batch * p.left_batch_lines * k_blocks + block * p.left_count + row;
      const i64 right =
          tile.batch * p.right_batch_lines * k_blocks + block * p.right_count + column;
      pipeline.load_left(at, p.left_packed + left * pipeline.kLineBytes, nullptr);
      pipeline.load_right(at, p.right_packed + right * pipeline.kLineBytes);
    }
  });
}

template <class P>
MATFUSE_INLINE void sum_tiles(const P& p, Pipeline<P>& pipeline) {
  using Left = typename P::Left;
  using Right = typename P::Right;
  typename Pipeline<P>::Position at;
  for_each_tile(p, [&](const WorkTile& tile, int row, int column) {
    Sums<P::kBlockN> sums;
    pipeline.sum_stages(at, tile.k_blocks(), p.left_lines + tile.batch * p.left_batch_lines + row,
                        sums);

    const Operands<Left, Right> source{p.left,
                                       p.right,
                                       matrix_index<Left>(p, tile.batch, row, 0),
                                       matrix_index<Right>(p, tile.batch, column, 0),
                                       int(p.m),
                                       int(p.n),
                                       tile.k_begin * P::kTileK,
                                       min(tile.k_end * P::kTileK, int(p.k))};
    // A NaN may come from Inf or NaN times one of the zeros outside a band, which add no term.
    const auto amend = [&](float sum, int i, int j) {
      return P::kBanded && sum != sum ? sum_in_bands(source, TileOrder::of(p), i, j) : sum;
    };
    const Line* columns = p.right_lines + tile.batch * p.right_batch_lines + column;
    repair<P>(sums, unscale<P>(sums, columns), source, amend);

    store_tile<false>(p, sums, tile.batch, row, column);
    if constexpr (P::kMirrors) store_tile<true>(p, sums, tile.batch, row, column);
  });
}

}  // namespace split

template <class P>
__device__ void split_product(const P& p) {
  auto& pipeline = dynamic_shared<split::Pipeline<P>>();
  pipeline.init();
  split::specialize(
      [&] {
        if (threadIdx.x == split::kConsumers) split::feed_tiles(p, pipeline);
      },
      [&] { split::sum_tiles(p, pipeline); });
}

}  // namespace matfuse::device
