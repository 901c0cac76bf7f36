// Many short segments that lie end to end, such as a stack of 3x3 matrices.
//
// A block reads a tile of whole segments as one flat run, with wide loads that ignore where the
// segments end, and leaves the values in shared memory. Then a small team combines each segment.
// Runs of kPiece elements never straddle two segments, so they are combined on the way in.
#pragma once

#include "kernels/axis_groups.cuh"
#include "kernels/reduce/overflow.cuh"

namespace matfuse::device {

template <class P>
struct SegmentTile {
  using Op = typename P::Op;
  using Value = typename Op::Value;
  using Position = typename P::Position;

  static constexpr int kPiecesPerLoad = P::kWidth / P::kPiece;
  Vec<Value, kPiecesPerLoad> loads[P::kThreads * P::kUnroll];

  MATFUSE_INLINE Value& piece(int i) { return reinterpret_cast<Value*>(loads)[i]; }

  MATFUSE_INLINE void fill(const P& p, Position first, int elements) {
    const auto index_of = [&](int element) { return load_index(p, 0, first + element); };
    const int whole_loads = elements / P::kWidth;

    typename P::Load::template Loaded<P::kWidth> loaded[P::kUnroll] = {};
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) {
      const int load = threadIdx.x + u * P::kThreads;
      if (load >= whole_loads) continue;
      loaded[u] = p.load.template fetch<P::kWidth>(index_of(load * P::kWidth));
    }
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) {
      const int load = threadIdx.x + u * P::kThreads;
      if (load >= whole_loads) continue;
      const auto results = p.load.template finish<P::kWidth>(index_of(load * P::kWidth), loaded[u]);
      Vec<Value, kPiecesPerLoad> pieces;
#pragma unroll
      for (int i = 0; i < kPiecesPerLoad; ++i) pieces[i] = combine_piece(results, i);
      loads[load] = pieces;
    }

    // Only the last tile can end inside a load.
    if constexpr (kPiecesPerLoad > 1) {
      const int rest = whole_loads * kPiecesPerLoad + threadIdx.x;
      if (rest * P::kPiece < elements) {
        piece(rest) =
            combine_piece(p.load.template compute<P::kPiece>(index_of(rest * P::kPiece)), 0);
      }
    }
  }

  template <class Results>
  static MATFUSE_INLINE Value combine_piece(const Results& results, int i) {
    return combine_pairwise<Op, P::kPiece>([&](int j) { return operand_at<Op>(results, j); },
                                           i * P::kPiece);
  }
};

// Of one segment, for its team.
template <class P, class Position>
__device__ __noinline__ auto scaled_total(const P& p, Position first, int length) {
  using Op = typename P::Op;
  auto total = Op::identity();
#pragma unroll 1
  for (int i = threadIdx.x % P::kTeam; i < length; i += P::kTeam) {
    const auto results = p.load.template compute<1>(load_index(p, 0, first + i));
    total = Op::combine(total, Sums<Op>::scaled_down(operand_at<Op>(results, 0)));
  }
  return combine_lanes<Op, 1, P::kTeam>(total);
}

template <class P>
__device__ void reduce_tiles(const P& p) {
  using Op = typename P::Op;
  using Position = typename P::Position;
  __shared__ SegmentTile<P> tile;

  const int length = p.length;
  const Position per_tile = p.segments_per_tile;
  const Position first = blockIdx.x * per_tile;
  const int segments = scalar::minimum<Position>(per_tile, p.segments - first);
  tile.fill(p, first * length, segments * length);
  __syncthreads();

  const int pieces = length / P::kPiece;
  const int member = threadIdx.x % P::kTeam;
#pragma unroll 1
  for (int round = 0; round < segments; round += P::kThreads / P::kTeam) {
    const int segment = round + threadIdx.x / P::kTeam;
    auto total = Op::identity();
    if (segment < segments) {
#pragma unroll
      for (int turn = 0; turn < P::kTurns; ++turn) {
        const int i = member + turn * P::kTeam;
        if (i < pieces) total = Op::combine(total, tile.piece(segment * pieces + i));
      }
    }
    total = combine_lanes<Op, 1, P::kTeam>(total);
    if constexpr (P::kMends) {
      if (__any_sync(kAllLanes, Sums<Op>::overflow(total))) {
        total = Sums<Op>::mended(
            total, scaled_total(p, (first + segment) * length, segment < segments ? length : 0));
      }
    }
    if (member == 0 && segment < segments) {
      store_totals<1>(p.store, store_index(p, first + segment, 0), [&](int) { return total; });
    }
  }
}

}  // namespace matfuse::device
