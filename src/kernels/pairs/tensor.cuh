// Pairs on Hopper's tensor cores, after FlashAttention-3. One warpgroup feeds rings in shared
// memory, and two or three take 64 rows each through the scores, the element-wise code and the
// second product, whose weights never leave their registers.
#pragma once

#include "kernels/pairs/channel.cuh"
#include "kernels/pairs/folder.cuh"
#include "kernels/pairs/halves.cuh"
#include "kernels/pairs/split.cuh"

namespace matfuse::device {
namespace pairs {

template <class P>
class TensorStream {
  using Layout = TensorLayout<P::kTileColumns>;
  using Pairs = TensorTile<P::kTileColumns>;
  static constexpr int kSlab = P::kSlab > 0 ? P::kSlab : 16;
  static constexpr int kConsumers = P::kBlockRows / kLinesOfWarpgroup;
  static constexpr int kConsumingWarps = P::kBlockRows / kLinesOfWarp;

  using ProductTurns = Turns<P::kMultipliesByTurns>;
  using FoldTurns = Turns<P::kFoldsByTurns>;

  using Left = Chunk<Format(P::kScoreFormat), kLinesOfWarpgroup, P::kDepth>;
  using Right = Chunk<Format(P::kScoreFormat), P::kTileColumns, P::kDepth>;
  using Values = Chunk<Format(P::kValueFormat), kSlab, P::kTileColumns>;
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
  using ScoreChannel = Channel<decltype(slot()), P::kScoreStages>;
  using ValueChannel = Channel<Values, P::kValueStages>;
  using ColumnChannel = Channel<Columns, P::kColumnStages>;

  struct Shared {
    ScoreChannel scores;
    ValueChannel values;
    ColumnChannel columns;
    alignas(Left) u8 kept[P::kKeepsRows ? (P::kChunks0 + P::kChunks1) * sizeof(Lefts) : 1];
  };
  static_assert(sizeof(Shared) <= P::kSharedBytes);

 public:
  MATFUSE_INLINE explicit TensorStream(const P& p) : p_(p) {}

  MATFUSE_INLINE void run() {
    shared().scores.init(1, kConsumingWarps);
    shared().values.init(1, kConsumingWarps);
    shared().columns.init(kWarpSize, kConsumingWarps);
    __syncthreads();
    if (warpgroup_index() == kConsumers) {
      give_up_registers<kConsumers == 2 ? 40 : 32>();
      const int role = warp_index() % 4;
      if (role >= 2) {
        send_columns(role - 2);
      } else if (lane_index() == 0) {
        role == 0 ? send_scores() : send_values();
      }
    } else {
      claim_registers<kConsumers == 2 ? 232 : 160>();
      ProductTurns::open(), FoldTurns::open();
      each_share([&](const Share<P>& share, const Matrix<P>& matrix) { consume(share, matrix); });
      ProductTurns::close(), FoldTurns::close();
    }
  }

 private:
  static MATFUSE_INLINE Shared& shared() { return dynamic_shared<Shared>(); }
  static MATFUSE_INLINE Left& kept(int score, int chunk) {
    return reinterpret_cast<Lefts*>(shared().kept)[score * P::kChunks0 + chunk][warpgroup_index()];
  }

  template <class Fn>
  MATFUSE_INLINE void each_share(Fn fn) const {
#pragma unroll 1
    for (int item = blockIdx.x; item < p_.items; item += gridDim.x) {
      const Share<P> share(p_, item);
      fn(share, Matrix<P>(p_, share.number));
    }
  }

  template <class Fn>
  MATFUSE_INLINE void each_tile(Fn fn) const {
    each_share([&](const Share<P>& share, const Matrix<P>& matrix) {
#pragma unroll 1
      for (int tile = share.begin; tile < share.end; ++tile) fn(share, matrix, tile);
    });
  }

  // The chunks of one block of lines.
  template <class T>
  static MATFUSE_INLINE const T* chunks_of(const u8* packed, const i64* strides,
                                           const Matrix<P>& matrix, i64 block, i64 count) {
    return reinterpret_cast<const T*>(packed) + matrix.offset(strides) + block * count;
  }

  MATFUSE_INLINE void send_chunks(const Lefts* left, const Right* right, int count) {
#pragma unroll 1
    for (int n = 0; n < count; ++n) {
      shared().scores.send(score_at_, [&](auto& slot, Barrier& full) {
        full.arrive_expecting(sizeof slot);
        bulk_copy(&slot.right, right + n, sizeof(Right), full);
        if constexpr (!P::kKeepsRows) bulk_copy(&slot.lefts, left + n, sizeof(Lefts), full);
      });
    }
  }

  MATFUSE_INLINE void send_scores() {
    each_tile([&](const Share<P>& share, const Matrix<P>& matrix, int tile) {
      const Lefts* left[2] = {};
      if constexpr (P::kScores > 0 && !P::kKeepsRows) {
        left[0] =
            chunks_of<Lefts>(p_.left0_packed, p_.left0_strides, matrix, share.block, P::kChunks0);
      }
      if constexpr (P::kScores > 1 && !P::kKeepsRows) {
        left[1] =
            chunks_of<Lefts>(p_.left1_packed, p_.left1_strides, matrix, share.block, P::kChunks1);
      }
      if constexpr (P::kScores > 0) {
        send_chunks(
            left[0],
            chunks_of<Right>(p_.right0_packed, p_.right0_strides, matrix, tile, P::kChunks0),
            P::kChunks0);
      }
      if constexpr (P::kScores > 1) {
        send_chunks(
            left[1],
            chunks_of<Right>(p_.right1_packed, p_.right1_strides, matrix, tile, P::kChunks1),
            P::kChunks1);
      }
    });
  }

  MATFUSE_INLINE const Values* values_of(const Share<P>& share, const Matrix<P>& matrix) const {
    return chunks_of<Values>(p_.values_packed, p_.values_strides, matrix, share.slab, p_.tiles);
  }

  MATFUSE_INLINE void send_values() {
    if constexpr (P::kSlab > 0) {
      each_tile([&](const Share<P>& share, const Matrix<P>& matrix, int tile) {
        shared().values.send(value_at_, [&](Values& slot, Barrier& full) {
          full.arrive_expecting(sizeof slot);
          bulk_copy(&slot, values_of(share, matrix) + tile, sizeof slot, full);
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
        if (column_at_.stage % 2 != turn) return column_at_.advance();
        shared().columns.send(column_at_, [&](Columns& slot, Barrier& full) {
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

  // Each warpgroup packs its own.
  MATFUSE_INLINE void keep_rows(const Share<P>& share, const Matrix<P>& matrix) const {
    const int first = share.first_row() + warpgroup_index() * kLinesOfWarpgroup;
    const auto pack = [&](int score, int chunks, const auto& left) {
#pragma unroll(P::kChunks0 <= 2 ? 2 : 1)
      for (int n = 0; n < chunks; ++n) {
        const Strand<P::kDepth> strand(warp_index() % 4, left, matrix, first, int(p_.rows.size),
                                       n * P::kDepth, int(p_.depths[score]));
        kept(score, n).template pack<Role::rows>(strand);
      }
    };
    const int barrier = kFirstFreeBarrier + warpgroup_index();
    sync_threads(barrier, kWarpgroupSize);
    pack(0, P::kChunks0, p_.left0);
    if constexpr (P::kScores > 1) pack(1, P::kChunks1, p_.left1);
    fence_async_shared();
    sync_threads(barrier, kWarpgroupSize);
  }

  MATFUSE_INLINE void consume(const Share<P>& share, const Matrix<P>& matrix) {
    if constexpr (P::kKeepsRows) keep_rows(share, matrix);
    Folder<P, Layout> folder(p_, matrix, share.first_row());
    TensorTile<kSlab> sums = {};
    bool is_doubtful[2] = {};
    typename Folder<P, Layout>::Inputs in = {.first = share.begin * P::kTileColumns};
    if (share.begin < share.end) folder.fetch(in);
#pragma unroll 1
    for (int tile = share.begin; tile < share.end; ++tile) {
      if constexpr (P::kScores > 0) add_chunks<0, P::kChunks0>(in.scores[0], is_doubtful);
      if constexpr (P::kScores > 1) add_chunks<1, P::kChunks1>(in.scores[1], is_doubtful);

      Pairs weights;
      if constexpr (P::kColumnStages > 0) in.columns = shared().columns.receive(column_at_).all;
      FoldTurns::take();
      folder.take(in, weights, sums);
      if constexpr (P::kColumnStages > 0) shared().columns.release(column_at_);
      in.first += P::kTileColumns;
      if (tile + 1 < share.end) folder.fetch(in);

      if constexpr (P::kSlab > 0) {
        const Values& values = shared().values.receive(value_at_);
        Weights<Format(P::kValueFormat), P::kTileColumns> left(
            weights, [&](int r) { return folder.largest(weights, r); }, values);
        FoldTurns::pass();
        add_product<ProductTurns>(left, values, sums);
        shared().values.release(value_at_);
      }
    }
    if constexpr (P::kSkips && P::kSlab > 0) {
      if (has_skipped_flaw(share, matrix)) sums(0, 0) = sums(1, 0) = __int_as_float(0x7fffffff);
    }
    folder.totals[0].is_doubtful |= is_doubtful[0], folder.totals[1].is_doubtful |= is_doubtful[1];
    if constexpr (P::kFinishes) {
      folder.template finish<TensorLayout<kSlab>>(share, sums);
    } else {
      folder.template hand_over<TensorLayout<kSlab>>(share, sums);
    }
  }

  template <int kScore, int kChunks>
  MATFUSE_INLINE void add_chunks(Pairs& scores, bool (&is_doubtful)[2]) {
    constexpr bool kSwapped = P::kSwapped >> kScore & 1;
    if constexpr (kChunks > 2) scores = {};
#pragma unroll(kChunks > 2 ? 1 : 2)
    for (int n = 0; n < kChunks; ++n) {
      const auto& slot = shared().scores.receive(score_at_);
      const auto add = [&](const Left& left) {
        add_scores<ProductTurns, kSwapped>(left, slot.right, kChunks <= 2 && n == 0, scores,
                                           is_doubtful);
      };
      if constexpr (P::kKeepsRows) {
        add(kept(kScore, n));
      } else {
        add(slot.lefts[warpgroup_index()]);
      }
      shared().scores.release(score_at_);
    }
  }

  // A weight of 0 makes NaN of Inf, so tiles can be skipped only if their values are finite.
  MATFUSE_INLINE bool has_skipped_flaw(const Share<P>& share, const Matrix<P>& matrix) const {
    bool found = false;
    for (int tile = lane_index(); tile < p_.tiles && share.part == 0; tile += kWarpSize) {
      if (tile >= share.band_begin && tile < share.band_end) continue;
      found |= values_of(share, matrix)[tile].marks.has(kFlawed);
    }
    return __any_sync(kAllLanes, found);
  }

  const P& p_;
  typename ScoreChannel::Cursor score_at_;
  typename ValueChannel::Cursor value_at_;
  typename ColumnChannel::Cursor column_at_;
};

}  // namespace pairs

template <class P>
__device__ void tensor_pairs(const P& p) {
  pairs::TensorStream<P>(p).run();
}

}  // namespace matfuse::device
