// A float32 product of packed operands, in persistent blocks, with a fused store. A warp keeps back
// its part of a tile if a sum is in doubt, and the block ends by doing those tiles again by thirds.
#pragma once

#include "kernels/matmul/fragments.cuh"
#include "kernels/matmul/split/pipeline.cuh"
#include "kernels/matmul/split/thirds.cuh"

namespace matfuse::device {
namespace split {

// Whether each warp of a tile is in doubt.
template <class P>
MATFUSE_INLINE Doubts& doubts_of(const P& p, WorkTile tile) {
  const TileOrder order = TileOrder::of(p);
  return p.doubts[(tile.batch * order.rows + tile.row) * order.columns + tile.column];
}

template <class P>
MATFUSE_INLINE void feed_tiles(const P& p, Pipeline<P>& pipeline) {
  typename Pipeline<P>::Position at;
  const i64 k_blocks = ceil_div<i64>(p.k, P::kTileK);
  for_each_tile(p, [&](WorkTile tile) {
    const i64 row = tile.batch * p.left_batch_lines * k_blocks + tile.row * kBlockM;
    const i64 column = tile.batch * p.right_batch_lines * k_blocks + tile.column * P::kTileN;
    for (int block = tile.k_begin; block < tile.k_end; ++block, at.advance()) {
      const i64 left = row + block * p.left_count, right = column + block * p.right_count;
      pipeline.load_left(at, p.left_packed + left * pipeline.kLineBytes, nullptr);
      pipeline.load_right(at, p.right_packed + right * pipeline.kLineBytes);
    }
  });
}

// Returns whether this warp has kept anything back.
template <class P>
MATFUSE_INLINE bool sum_tiles(const P& p, Pipeline<P>& pipeline) {
  typename Pipeline<P>::Position at;
  bool has_doubts = false;
  for_each_tile(p, [&](WorkTile tile) {
    const Line* rows = p.left_lines + tile.batch * p.left_batch_lines + tile.row * kBlockM;
    const Line* columns =
        p.right_lines + tile.batch * p.right_batch_lines + tile.column * P::kTileN;
    ScaledSums<P::kTileN> sums = {};
    pipeline.sum_stages(at, tile.k_blocks(), rows, sums);
    const bool is_doubtful = sums.template unscale<P::kTileN>(columns) != 0;
    if (!is_doubtful) store_tile(p, sums, tile.batch, tile);
    if (lane_index() == 0) doubts_of(p, tile).of_warp[warp_index()] = is_doubtful;
    has_doubts |= is_doubtful;
  });
  return has_doubts;
}

// By now the pipeline is empty, and its memory is free.
template <class P>
MATFUSE_INLINE void redo_doubtful_tiles(const P& p) {
  static_assert(sizeof(ThirdsBlock<P>) <= sizeof(Pipeline<P>) - 2 * P::kStages * sizeof(Barrier));
  for_each_tile(p, [&](WorkTile tile) {
    const u64 doubts = bit_cast<u64>(doubts_of(p, tile));
    if (!__any_sync(kAllLanes, doubts != 0)) return;
    const Sums<P::kTileN> sums = sum_by_thirds(p, tile);
    if (doubts_of(p, tile).of_warp[warp_index()]) store_tile(p, sums, tile.batch, tile);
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
      [&] {
        const bool has_doubts = split::sum_tiles(p, pipeline);
        if (any_of_threads(1, split::kConsumers, has_doubts)) split::redo_doubtful_tiles(p);
      });
}

}  // namespace matfuse::device
