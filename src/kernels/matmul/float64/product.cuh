// A float64 product on the tensor cores. One warpgroup fills a ring of stages with tiles of the
// operands, and the other warps each multiply their own part of the result's tile.
//
// Where a band's edge cuts a tile, the tensor cores multiply its zeros too, and make NaN of
// 0 * Inf. So a block that has met a NaN does its tiles again, with the edges in plain arithmetic.
#pragma once

#include "kernels/matmul/float64/operand.cuh"
#include "kernels/matmul/fragments.cuh"

namespace matfuse::device {

template <class P>
class Float64Product {
 public:
  MATFUSE_INLINE explicit Float64Product(const P& p) : p_(p), shared_(dynamic_shared<Shared>()) {}

  MATFUSE_INLINE void run() {
    if (threadIdx.x < P::kStages) {
      shared_.full[threadIdx.x].init(kWarpgroupSize * (kComputes ? 2 : 1));
      shared_.empty[threadIdx.x].init(kWarps * kWarpSize);
    }
    if (threadIdx.x == 0) {
      shared_.attempted.init(kThreads);
      shared_.met_nan = 0;
    }
    __syncthreads();

    const int warp = __shfl_sync(kAllLanes, warp_index(), 0);
    if (warp >= kWarps) {
      give_up_registers<kProducerRegisters>();
      for_each_attempt([&](WorkTile tile, bool) { produce(tile); });
      wait_for_copies();
    } else {
      claim_registers<kConsumerRegisters>();
      const Corner in_tile = corner_of(warp);
      for_each_attempt([&](WorkTile tile, bool careful) { consume(tile, in_tile, careful); });
    }
  }

 private:
  static constexpr int kWarps = P::kWarpRows * P::kWarpColumns;
  static constexpr int kThreads = kWarps * kWarpSize + kWarpgroupSize;
  static constexpr int kWarpM = P::kTileM / P::kWarpRows, kWarpN = P::kTileN / P::kWarpColumns;
  static constexpr int kFragmentRows = kWarpM / 16, kFragmentColumns = kWarpN / 8;
  static constexpr bool kComputes = P::kLeftWidth == 0 || P::kRightWidth == 0;

  // The consumers share out what the producer can spare of the registers that each thread starts
  // with.
  static constexpr int kFirstRegisters = 65536 / kThreads / 8 * 8;
  static constexpr int kProducerRegisters = kComputes ? 72 : 56;
  static constexpr int kConsumerRegisters =
      kFirstRegisters + (kFirstRegisters - kProducerRegisters) / (kWarps / 4) / 8 * 8;

  using Sums = double[kFragmentRows][kFragmentColumns][4];

  // Where a warp's part starts.
  struct Corner {
    int row, column;
  };

  struct Stage {
    OperandTile<P::kTileM, P::kTileK, P::kLeftAlongK, P::kLeftWidth> left;
    OperandTile<P::kTileN, P::kTileK, P::kRightAlongK, P::kRightWidth> right;
  };

  struct Shared {
    Stage stages[P::kStages];
    Barrier full[P::kStages];
    Barrier empty[P::kStages];
    Barrier attempted;
    u32 met_nan;
  };
  static_assert(sizeof(Shared) <= P::kSharedBytes);

  // Warps 4 apart share a tensor core. They get opposite rows and columns, so that the cores stay
  // evenly busy while a band or the diagonal leaves some warps idle.
  MATFUSE_INLINE static Corner corner_of(int warp) {
    static_assert(kWarps % 4 == 0 && (P::kWarpRows % 2 == 1 || 4 % P::kWarpRows == 0));
    const int row = (warp + (P::kWarpRows % 2 == 0 ? warp / 4 : 0)) % P::kWarpRows;
    const int column = warp / P::kWarpRows;
    return {row * kWarpM, (column ^ column / 2) * kWarpN};
  }

  template <class Work>
  MATFUSE_INLINE void for_each_attempt(Work work) {
#pragma unroll 1
    for (bool careful = false;; careful = true) {
      for_each_tile(p_, [&](WorkTile tile) { work(tile, careful); });
      if (!P::kBanded || careful) return;
      shared_.attempted.arrive();
      shared_.attempted.wait(0);
      if (shared_.met_nan == 0) return;
    }
  }

  // Calls `work(k)` for each of a tile's k blocks, with the ring at that block's stage.
  template <class Work>
  MATFUSE_INLINE void for_each_block(WorkTile tile, Work work) {
    for (int i = 0; i < tile.k_blocks(); ++i, ring_.advance()) {
      work((P::kDescends ? tile.k_end - 1 - i : tile.k_begin + i) * P::kTileK);
    }
  }

  MATFUSE_INLINE void produce(WorkTile tile) {
    const int row = tile.row * P::kTileM;
    const int column = tile.column * P::kTileN;
    for_each_block(tile, [&](int k) {
      const OperandPart left{tile.batch, row, k, int(p_.m) - row, int(p_.k) - k};
      const OperandPart right{tile.batch, column, k, int(p_.n) - column, int(p_.k) - k};
      Stage& stage = shared_.stages[ring_.stage];
      Barrier& full = shared_.full[ring_.stage];

      shared_.empty[ring_.stage].wait(ring_.parity ^ 1);
      if constexpr (P::kLeftWidth > 0) {
        copy_tile(p_, p_.left, p_.left_strides, left_band(), left, stage.left);
      }
      if constexpr (P::kRightWidth > 0) {
        copy_tile(p_, p_.right, p_.right_strides, right_band(), right, stage.right);
      }
      arrive_after_copies(full);
      if constexpr (P::kLeftWidth == 0) compute_tile(p_, p_.left, left, stage.left);
      if constexpr (P::kRightWidth == 0) compute_tile(p_, p_.right, right, stage.right);
      if constexpr (kComputes) full.arrive();
    });
  }

  MATFUSE_INLINE void consume(WorkTile tile, Corner in_tile, bool careful) {
    const Corner at{tile.row * P::kTileM + in_tile.row, tile.column * P::kTileN + in_tile.column};
    const bool wanted = at.row < p_.m && at.column < (P::kSymmetric ? at.row + kWarpM : p_.n);
    const Depths some_terms = left_band().partly_holds(at.row, kWarpM, P::kTileK) &
                              right_band().partly_holds(at.column, kWarpN, P::kTileK);

    Sums sums = {};
    const auto accumulate = [&](auto add_block) {
      for_each_block(tile, [&](int k) {
        shared_.full[ring_.stage].wait(ring_.parity);
        if (wanted && (!P::kBanded || some_terms.contains(k))) {
          add_block(shared_.stages[ring_.stage], k);
        }
        shared_.empty[ring_.stage].arrive();
      });
    };
    if (careful) {
      const Depths all_terms = left_band().wholly_holds(at.row, kWarpM, P::kTileK) &
                               right_band().wholly_holds(at.column, kWarpN, P::kTileK);
      accumulate([&](const Stage& stage, int k) {
        if (all_terms.contains(k)) return multiply(stage, in_tile, sums);
        multiply_within_bands(stage, in_tile, at, k, sums);
      });
    } else {
      accumulate([&](const Stage& stage, int) { multiply(stage, in_tile, sums); });
      if (P::kBanded && has_nan(sums)) atomicOr(&shared_.met_nan, 1U);
    }

    if (!wanted) return;
#pragma unroll
    for (int i = 0; i < kFragmentRows; ++i) {
      store_fragments(p_, tile.batch, at.row + 16 * i, at.column, sums[i]);
    }
  }

  MATFUSE_INLINE static void multiply(const Stage& stage, Corner in_tile, Sums& sums) {
    const int row = in_tile.row + lane_index() / 4;
    const int column = in_tile.column + lane_index() / 4;
#pragma unroll
    for (int first_k = 0; first_k < P::kTileK; first_k += 16) {
      const int k = first_k + lane_index() % 4;
      double b[kFragmentColumns][4];
#pragma unroll
      for (int j = 0; j < kFragmentColumns; ++j) {
#pragma unroll
        for (int v = 0; v < 4; ++v) b[j][v] = stage.right.at(column + 8 * j, k + 4 * v);
      }
#pragma unroll
      for (int i = 0; i < kFragmentRows; ++i) {
        double a[8];
#pragma unroll
        for (int v = 0; v < 8; ++v) a[v] = stage.left.at(row + 16 * i + v % 2 * 8, k + v / 2 * 4);
#pragma unroll
        for (int j = 0; j < kFragmentColumns; ++j) mma_float64(sums[i][j], a, b[j]);
      }
    }
  }

  // The same sums, a term at a time. The stage starts at `first_k`.
  MATFUSE_INLINE void multiply_within_bands(const Stage& stage, Corner in_tile, Corner at,
                                            int first_k, Sums& sums) const {
    const int lane = fresh_thread_index() % kWarpSize;
#pragma unroll 1
    for (int k = 0; k < P::kTileK; ++k) {
#pragma unroll
      for (int i = 0; i < 2 * kFragmentRows; ++i) {
        const int down = 8 * i + lane / 4;
        if (!left_band().holds(at.row + down, first_k + k)) continue;
        const double a = stage.left.at(in_tile.row + down, k);
#pragma unroll
        for (int j = 0; j < 2 * kFragmentColumns; ++j) {
          const int across = j / 2 * 8 + lane % 4 * 2 + j % 2;
          if (!right_band().holds(at.column + across, first_k + k)) continue;
          double& sum = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
          sum = fma(a, stage.right.at(in_tile.column + across, k), sum);
        }
      }
    }
  }

  // Works on the bits, because a comparison in float64 would interrupt the tensor cores.
  MATFUSE_INLINE static bool has_nan(const Sums& sums) {
    constexpr u32 kInfinity = 0x7ff00000;
    u32 largest = 0;
#pragma unroll
    for (int i = 0; i < kFragmentRows * kFragmentColumns * 4; ++i) {
      const double sum = sums[i / 4 / kFragmentColumns][i / 4 % kFragmentColumns][i % 4];
      largest = max(largest, u32(bit_cast<u64>(sum) >> 32) & 0x7fffffffU);
    }
    return largest > kInfinity;
  }

  MATFUSE_INLINE OperandBand left_band() const { return OperandBand::of(p_.left_band); }
  MATFUSE_INLINE OperandBand right_band() const { return OperandBand::of(p_.right_band); }

  const P& p_;
  Shared& shared_;
  Ring<P::kStages> ring_;
};

template <class P>
__device__ void float64_product(const P& p) {
  Float64Product<P>(p).run();
}

}  // namespace matfuse::device
