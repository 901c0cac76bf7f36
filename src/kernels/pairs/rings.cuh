// The rings in shared memory that bring tensor.cuh its operands, and the warpgroup that fills them.
#pragma once

#include "kernels/pairs/channel.cuh"
#include "kernels/pairs/folder.cuh"
#include "kernels/pairs/halves.cuh"
#include "kernels/pairs/split.cuh"

namespace matfuse::device::pairs {

// The chunks of one matrix, from the `first` on.
template <class T, class P>
MATFUSE_INLINE const T* packed(const u8* chunks, const i64* strides, const Matrix<P>& matrix,
                               i64 first) {
  return reinterpret_cast<const T*>(chunks) + matrix.offset(strides) + first;
}

template <class P>
struct Rings {
  static constexpr int kSlab = P::kSlab > 0 ? P::kSlab : 16;
  static constexpr int kConsumers = P::kBlockRows / kLinesOfWarpgroup;
  static constexpr bool kSplitsValues = Format(P::kValueFormat) == Format::split;

  using Left = Chunk<Format(P::kScoreFormat), kLinesOfWarpgroup, P::kDepth>;
  using Right = Chunk<Format(P::kScoreFormat), P::kTileColumns, P::kDepth>;
  // Halves have a line for each column of the pairs, as they mostly do in memory.
  using Values = Chunk<Format(P::kValueFormat), kSplitsValues ? kSlab : P::kTileColumns,
                       kSplitsValues ? P::kTileColumns : kSlab>;
  using Lefts = Left[kConsumers];
  struct Columns {
    alignas(16) Column<P> all[P::kTileColumns];
  };

  // A block packs its own rows and keeps them if there is room. Otherwise they come with each tile.
  struct RightOnly {
    Right right;
  };
  struct Both {
    Right right;
    Lefts lefts;
  };
  static auto slot() {
    if constexpr (P::kKeepsRows)
      return RightOnly{};
    else
      return Both{};
  }

  static constexpr int kAlignment =
      kSplitsValues && Format(P::kScoreFormat) == Format::split ? 128 : kSwizzledTileAlignment;
  alignas(kAlignment) Channel<decltype(slot()), P::kScoreStages> scores;
  alignas(kAlignment) Channel<Values, P::kValueStages> values;
  Channel<Columns, P::kColumnStages> columns;
  alignas(kAlignment) u8 kept[P::kKeepsRows ? (P::kChunks0 + P::kChunks1) * sizeof(Lefts) : 1];

  struct Cursors {
    typename decltype(scores)::Cursor scores;
    typename decltype(values)::Cursor values;
    typename decltype(columns)::Cursor columns;
  };

  MATFUSE_INLINE void init() {
    constexpr int kConsumingWarps = P::kBlockRows / kLinesOfWarp;
    scores.init(P::kCopiesRights ? kWarpSize : 1, kConsumingWarps);
    values.init(P::kCopiesValues ? kWarpSize : 1, kConsumingWarps);
    columns.init(kWarpSize, kConsumingWarps);
    __syncthreads();
  }

  static MATFUSE_INLINE const Values* packed_values(const P& p, const Share<P>& share,
                                                    const Matrix<P>& matrix, int tile) {
    return packed<Values>(
        p.values, p.values_strides, matrix,
        kSplitsValues ? share.slab * p.tiles + tile : tile * p.slabs.size + share.slab);
  }
};

template <class P, class Fn>
MATFUSE_INLINE void each_share(const P& p, Fn fn) {
#pragma unroll 1
  for (int item = blockIdx.x; item < p.items; item += gridDim.x) {
    const Share<P> share(p, item);
    fn(share, Matrix<P>(p, share.number));
  }
}

// One lane sends chunks that have been packed. A whole warp copies halves from where they lie.
template <class P>
class Feeder {
  using Lefts = typename Rings<P>::Lefts;
  using Right = typename Rings<P>::Right;
  using Values = typename Rings<P>::Values;

 public:
  MATFUSE_INLINE explicit Feeder(const P& p) : p_(p) {}

  MATFUSE_INLINE void run() {
    const int role = __shfl_sync(kAllLanes, warp_index() % 4, 0);  // so that it is known uniform
    if (role >= 2) {
      send_columns(role - 2);
    } else if (role == 0) {
      if (P::kCopiesRights || lane_index() == 0) send_scores();
    } else {
      if (P::kCopiesValues || lane_index() == 0) send_values();
    }
  }

 private:
  static MATFUSE_INLINE Rings<P>& rings() { return dynamic_shared<Rings<P>>(); }

  template <class Fn>
  MATFUSE_INLINE void each_tile(Fn fn) const {
    each_share(p_, [&](const Share<P>& share, const Matrix<P>& matrix) {
#pragma unroll 1
      for (int tile = share.begin; tile < share.end; ++tile) fn(share, matrix, tile);
    });
  }

  // Of an operand that is not packed, the strides count halves, and the last is that of the lines.
  template <class Halves>
  MATFUSE_INLINE void copy(Halves& to, Barrier& full, const u8* source, const i64* strides,
                           const Matrix<P>& matrix, int tile, int first_k, i64 depth) const {
    const int first_line = tile * P::kTileColumns, pitch = int(strides[P::kBatchRank]);
    const i64 first = matrix.offset(strides) + i64(first_line) * pitch + first_k;
    to.copy(reinterpret_cast<const u16*>(source) + first, pitch, int(p_.columns) - first_line,
            int(depth) - first_k);
    wait_for_copies();
    fence_async_shared();
    full.arrive();
  }

  template <int kScore, int kChunks>
  MATFUSE_INLINE void send_chunks(const Lefts* left, const u8* right, const i64* strides,
                                  const Matrix<P>& matrix, int tile) {
#pragma unroll 1
    for (int n = 0; n < kChunks; ++n) {
      rings().scores.send(at_.scores, [&](auto& slot, Barrier& full) {
        if constexpr (P::kCopiesRights) {
          copy(slot.right, full, right, strides, matrix, tile, n * P::kDepth, p_.depths[kScore]);
        } else {
          full.arrive_expecting(sizeof slot);
          bulk_copy(&slot.right, packed<Right>(right, strides, matrix, i64(tile) * kChunks + n),
                    sizeof(Right), full);
          if constexpr (!P::kKeepsRows) bulk_copy(&slot.lefts, left + n, sizeof(Lefts), full);
        }
      });
    }
  }

  MATFUSE_INLINE void send_scores() {
    each_tile([&](const Share<P>& share, const Matrix<P>& matrix, int tile) {
      const i64 block = share.block;
      const Lefts* left[2] = {};
      if constexpr (P::kScores > 0 && !P::kKeepsRows) {
        left[0] = packed<Lefts>(p_.left0, p_.left0_strides, matrix, block * P::kChunks0);
      }
      if constexpr (P::kScores > 1 && !P::kKeepsRows) {
        left[1] = packed<Lefts>(p_.left1, p_.left1_strides, matrix, block * P::kChunks1);
      }
      if constexpr (P::kScores > 0) {
        send_chunks<0, P::kChunks0>(left[0], p_.right0, p_.right0_strides, matrix, tile);
      }
      if constexpr (P::kScores > 1) {
        send_chunks<1, P::kChunks1>(left[1], p_.right1, p_.right1_strides, matrix, tile);
      }
    });
  }

  MATFUSE_INLINE void send_values() {
    if constexpr (P::kSlab > 0) {
      each_tile([&](const Share<P>& share, const Matrix<P>& matrix, int tile) {
        rings().values.send(at_.values, [&](Values& slot, Barrier& full) {
          if constexpr (P::kCopiesValues) {
            copy(slot, full, p_.values, p_.values_strides, matrix, tile, share.slab * P::kSlab,
                 p_.pitch);
          } else {
            full.arrive_expecting(sizeof slot);
            bulk_copy(&slot, Rings<P>::packed_values(p_, share, matrix, tile), sizeof slot, full);
          }
        });
      });
    }
  }

  // Two warps take turns, so that each has twice as long for its loads. A stage is always the same
  // warp's, which therefore misses none of its phases.
  MATFUSE_INLINE void send_columns(int turn) {
    if constexpr (P::kColumnStages > 0) {
      static_assert(P::kColumnStages % 2 == 0);
      each_tile([&](const Share<P>&, const Matrix<P>& matrix, int tile) {
        if (at_.columns.stage % 2 != turn) return at_.columns.advance();
        rings().columns.send(at_.columns, [&](auto& slot, Barrier& full) {
#pragma unroll(sizeof(Column<P>) <= 16 ? 4 : 1)
          for (int n = 0; n < P::kTileColumns / kWarpSize; ++n) {
            const int c = n * kWarpSize + lane_index();
            slot.all[c] = Column<P>::at(p_, matrix, tile * P::kTileColumns + c);
          }
          full.arrive();
        });
      });
    }
  }

  const P& p_;
  typename Rings<P>::Cursors at_;
};

}  // namespace matfuse::device::pairs
