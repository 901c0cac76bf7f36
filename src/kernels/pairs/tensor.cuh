// Pairs on Hopper's tensor cores, after FlashAttention-3. One warpgroup feeds rings in shared
// memory, and two or three take 64 rows each through the scores, the element-wise code and the
// second product, whose weights never leave their registers.
#pragma once

#include "device/twins.cuh"
#include "kernels/pairs/rings.cuh"

namespace matfuse::device {
namespace pairs {

// Stands in for sums that the tensor cores are still adding to.
struct LateScaling {
  float factors[2] = {1, 1};
  bool is_due = false;

  MATFUSE_INLINE void scale_row(int r, float factor) { factors[r] = factor, is_due = true; }

  template <class Sums>
  MATFUSE_INLINE void apply(Sums& sums) const {
    if (is_due) sums.scale_row(0, factors[0]), sums.scale_row(1, factors[1]);
  }
};

template <class P>
class Consumer {
  static constexpr int kConsumers = Rings<P>::kConsumers;
  using Left = typename Rings<P>::Left;
  using Values = typename Rings<P>::Values;
  using SumsLayout = TensorLayout<Rings<P>::kSlab>;
  using Sums = TensorTile<Rings<P>::kSlab>;
  using Pairs = TensorTile<P::kTileColumns>;
  using Weights = pairs::Weights<Format(P::kValueFormat), P::kTileColumns>;
  using Folder = pairs::Folder<P, TensorLayout<P::kTileColumns>>;
  using Inputs = typename Folder::Inputs;

  using ProductTurns = Turns<P::kMultipliesByTurns ? kConsumers : 1>;
  using FoldTurns = Turns<P::kFoldsByTurns ? kConsumers : 1>;

 public:
  MATFUSE_INLINE explicit Consumer(const P& p) : p_(p) {}

  MATFUSE_INLINE void run() {
    ProductTurns::open(), FoldTurns::open();
    each_share(p_, [&](const Share<P>& share, const Matrix<P>& matrix) { consume(share, matrix); });
    ProductTurns::close(), FoldTurns::close();
  }

 private:
  static MATFUSE_INLINE Rings<P>& rings() { return dynamic_shared<Rings<P>>(); }
  static MATFUSE_INLINE Left& kept(int score, int chunk) {
    return reinterpret_cast<Left*>(
        rings().kept)[(score * P::kChunks0 + chunk) * kConsumers + warpgroup_index()];
  }

  template <class Slot>
  static MATFUSE_INLINE const Left& left_of(const Slot& slot, int score, int chunk) {
    if constexpr (P::kKeepsRows) {
      return kept(score, chunk);
    } else {
      return slot.lefts[warpgroup_index()];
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
    Folder folder(p_, matrix, share.first_row());
    Sums sums = {};
    if (share.begin < share.end) {
      Inputs in = {.first = share.begin * P::kTileColumns};
      folder.fetch(in);
      if constexpr (P::kOverlaps) {
        take_overlapped(share.end - share.begin, folder, in, sums);
      } else {
        take_in_order(share.end - share.begin, folder, in, sums);
      }
    }
    if constexpr (P::kSkips && P::kSlab > 0) {
      if (has_skipped_flaw(share, matrix)) sums(0, 0) = sums(1, 0) = __int_as_float(0x7fffffff);
    }
    folder.template leave<SumsLayout>(share, sums);
  }

  MATFUSE_INLINE void take_in_order(int tiles, Folder& folder, Inputs& in, Sums& sums) {
    bool is_doubtful[2] = {};
#pragma unroll 1
    for (; tiles > 0; --tiles) {
      if constexpr (P::kScores > 0) add_chunks<0, P::kChunks0>(in.scores[0], is_doubtful);
      if constexpr (P::kScores > 1) add_chunks<1, P::kChunks1>(in.scores[1], is_doubtful);
      Pairs weights;
      fold(folder, in, weights, sums, /*is_last=*/tiles == 1);
      if constexpr (P::kSlab > 0) {
        const Values& values = rings().values.receive(at_.values);
        Weights left(weights, [&](int r) { return folder.largest(weights, r); }, values);
        FoldTurns::pass();
        add_product<ProductTurns>(left, values, sums);
        rings().values.release(at_.values);
      }
    }
    folder.totals[0].is_doubtful |= is_doubtful[0], folder.totals[1].is_doubtful |= is_doubtful[1];
  }

  // The tensor cores sum halves unaided. So a tile's scores start together with the second product
  // of the tile before, which then runs under the element-wise code.
  MATFUSE_INLINE void take_overlapped(int tiles, Folder& folder, Inputs& in, Sums& sums) {
    static_assert(P::kScores == 1 && P::kChunks0 <= P::kScoreStages);
    bool never_doubtful[2];
    add_chunks<0, P::kChunks0>(in.scores[0], never_doubtful);
    Pairs weights;
    fold(folder, in, weights, sums, /*is_last=*/tiles == 1);
    Weights left(weights);
#pragma unroll 1
    while (--tiles > 0) {
      const Left* rows[P::kChunks0];
      const typename Rings<P>::Right* columns[P::kChunks0];
      auto at = at_.scores;
#pragma unroll
      for (int n = 0; n < P::kChunks0; ++n, at.advance()) {
        const auto& slot = rings().scores.receive(at);
        rows[n] = &left_of(slot, 0, n), columns[n] = &slot.right;
      }
      const Values& values = rings().values.receive(at_.values);

      pin(left.halves), pin(sums.values);
      ProductTurns::take();
      wgmma_begin();
#pragma unroll
      for (int n = 0; n < P::kChunks0; ++n)
        start_scores(*rows[n], *columns[n], n == 0, in.scores[0]);
      wgmma_commit();
      start_product(left, values, sums);
      wgmma_commit();
      ProductTurns::pass();

      wgmma_wait<1>();
      pin(in.scores[0].values);
#pragma unroll
      for (int n = 0; n < P::kChunks0; ++n) rings().scores.release(at_.scores);
      LateScaling scaling;
      fold(folder, in, weights, scaling, /*is_last=*/tiles == 1);

      pin(weights.values);
      wgmma_wait<0>();
      pin(left.halves), pin(sums.values);
      rings().values.release(at_.values);
      scaling.apply(sums);
      left = Weights(weights);
    }
    add_product<ProductTurns>(left, rings().values.receive(at_.values), sums);
    rings().values.release(at_.values);
  }

  // Takes the scores through the element-wise code, and moves `in` on to the next tile.
  MATFUSE_INLINE void fold(Folder& folder, Inputs& in, Pairs& weights, auto& sums, bool is_last) {
    if constexpr (P::kColumnStages > 0) in.columns = rings().columns.receive(at_.columns).all;
    FoldTurns::take();
    folder.take(in, weights, sums);
    if constexpr (P::kColumnStages > 0) rings().columns.release(at_.columns);
    in.first += P::kTileColumns;
    if (!is_last) folder.fetch(in);
  }

  template <int kScore, int kChunks>
  MATFUSE_INLINE void add_chunks(Pairs& scores, bool (&is_doubtful)[2]) {
    constexpr bool kSwapped = P::kSwapped >> kScore & 1;
    if constexpr (kChunks > 2) scores = {};
#pragma unroll(kChunks > 2 ? 1 : 2)
    for (int n = 0; n < kChunks; ++n) {
      const auto& slot = rings().scores.receive(at_.scores);
      add_scores<ProductTurns, kSwapped>(left_of(slot, kScore, n), slot.right,
                                         kChunks <= 2 && n == 0, scores, is_doubtful);
      rings().scores.release(at_.scores);
    }
  }

  // A weight of 0 makes NaN of Inf, so tiles can be skipped only if their values are finite.
  MATFUSE_INLINE bool has_skipped_flaw(const Share<P>& share, const Matrix<P>& matrix) const {
    static_assert(!P::kCopiesValues);
    bool found = false;
    for (int tile = lane_index(); tile < p_.tiles && share.part == 0; tile += kWarpSize) {
      if (tile >= share.band_begin && tile < share.band_end) continue;
      found |= Rings<P>::packed_values(p_, share, matrix, tile)->marks.has(kFlawed);
    }
    return __any_sync(kAllLanes, found);
  }

  const P& p_;
  typename Rings<P>::Cursors at_;
};

}  // namespace pairs

template <class P>
__device__ void tensor_pairs(const P& p) {
  using Rings = pairs::Rings<P>;
  static_assert(sizeof(Rings) <= P::kSharedBytes);
  dynamic_shared<Rings>().init();
  if (warpgroup_index() == Rings::kConsumers) {
    give_up_registers<Rings::kConsumers == 2 ? 40 : 32>();
    pairs::Feeder<P>(p).run();
  } else {
    claim_registers<Rings::kConsumers == 2 ? 232 : 160>();
    pairs::Consumer<P>(p).run();
  }
}

}  // namespace matfuse::device
