// The heart of the split product: k blocks flow through shared memory into two warpgroups, each of
// which sums 64 rows by P::kTileN columns.
#pragma once

#include "kernels/matmul/split/guard.cuh"

namespace matfuse::device::split {

// Runs `produce` on the last warpgroup, which gives its registers to the two that run `consume`.
template <class Produce, class Consume>
MATFUSE_INLINE void specialize(Produce produce, Consume consume) {
  if (warpgroup_index() == 2) {
    give_up_registers<56>();
    produce();
  } else {
    claim_registers<kConsumerRegisters>();
    consume();
  }
}

template <class P>
class Pipeline {
 public:
  static constexpr int kLineBytes = P::kTileK * kValueBytes;
  using Position = Ring<P::kStages>;
  using Totals = ScaledSums<P::kTileN>;

  // Called by every thread.
  MATFUSE_INLINE void init() {
    if (threadIdx.x < P::kStages) {
      full_[threadIdx.x].init(2);
      empty_[threadIdx.x].init(kConsumers);
    }
    __syncthreads();
  }

  // A stage is full once it has been given each operand. `rows` may be null.
  MATFUSE_INLINE void load_left(Position at, const u8* tile, const Line* rows) {
    Stage& stage = stages_[at.stage];
    Barrier& full = claim(at, sizeof stage.left + (rows ? sizeof stage.rows : 0));
    bulk_copy(stage.left, tile, sizeof stage.left, full);
    if (rows) bulk_copy(stage.rows, rows, sizeof stage.rows, full);
  }

  // The consumers may write a stage's left operand themselves, each warp its own rows.
  MATFUSE_INLINE u8* left_of(Position at) { return stages_[at.stage].left; }
  MATFUSE_INLINE Line* rows_of(Position at) { return stages_[at.stage].rows; }
  MATFUSE_INLINE void accept_left(Position at) { claim(at, 0); }

  MATFUSE_INLINE void load_right(Position at, const u8* tile) {
    Stage& stage = stages_[at.stage];
    bulk_copy(stage.right, tile, sizeof stage.right, claim(at, sizeof stage.right));
  }

  // The tensor core truncates as it adds, so both of these sum each k block outside it.

  // Sums the next `count` stages, in which each row has one scale, given by `rows`. The terms with
  // a low half are so small that they can stay in the tensor core, and they cover the summing.
  MATFUSE_INLINE void sum_stages(Position& at, int count, const Line* rows, Totals& sums) {
    float scale[2];
    sums.expose_to(rows, scale);
    Block small = {};
#pragma unroll 1
    for (; count > 0; --count) {
      const Stage& stage = stages_[at.stage];
      const u64 left =
          squares_descriptor(stage.left + warpgroup_index() * 64 * kLineBytes, kGroupBytes);
      const u64 right = squares_descriptor(stage.right, kGroupBytes);
      Block large;
      full_[at.stage].wait(at.parity);
      wgmma_begin();
#pragma unroll
      for (int s = 0; s < kSteps; ++s)
        wgmma(large.values, left + s * kStep, right + s * kStep, s > 0);
      wgmma_commit();
#pragma unroll
      for (int s = 0; s < kSteps; ++s) {
        wgmma(small.values, left + s * kStep, right + s * kStep + kLow, true);
        wgmma(small.values, left + s * kStep + kLow, right + s * kStep, true);
      }
      wgmma_commit();
      wgmma_wait<1>();
      pin(large.values);
      sums.each([&](int r, int c) { sums(r, c) += large(r, c); });
      pin(sums.values);
      wgmma_wait<0>();
      pin(small.values);
      empty_[at.stage].arrive();
      at.advance();
    }
    sums.each([&](int r, int c) {
      sums(r, c) = fmaf(small(r, c), 1 / kLowScale, sums(r, c)) * scale[r];
    });
  }

  // Sums the next `count` stages, each of which came with scales of its own. The warpgroups take
  // turns, so that one sums while the other multiplies.
  MATFUSE_INLINE void sum_scaled_stages(Position& at, int count, Totals& sums) {
    Fragments first, second;
    full_[at.stage].wait(at.parity);
    fetch(stages_[at.stage], first);
    u64 right = squares_descriptor(stages_[at.stage].right, kGroupBytes);
    const auto sum_stage = [&](const Fragments& left, Fragments& next_left) {
      Block large, small;
      Turns<2>::take();
      wgmma_begin();
#pragma unroll
      for (int s = 0; s < kSteps; ++s) {
        wgmma(large.values, left.high[s], right + s * kStep, s > 0);
        wgmma(small.values, left.high[s], right + s * kStep + kLow, s > 0);
        wgmma(small.values, left.low[s], right + s * kStep, true);
      }
      Turns<2>::pass();
      wgmma_commit();

      // All that can be is done while the tensor cores work. The last stage fetches its own
      // fragments again, which spares a branch.
      const int done = at.stage;
      float scale[2];
      sums.expose_to(stages_[done].rows, scale);
      at.advance();
      if (count > 1) full_[at.stage].wait(at.parity);
      const Stage& next = stages_[count > 1 ? at.stage : done];
      right = squares_descriptor(next.right, kGroupBytes);
      if constexpr (P::kFetchesAhead) fetch(next, next_left);
      wgmma_wait<0>();
      pin(large.values);
      pin(small.values);
      if constexpr (!P::kFetchesAhead) fetch(next, next_left);
      empty_[done].arrive();
      sums.each([&](int r, int c) {
        sums(r, c) = fmaf(fmaf(small(r, c), 1 / kLowScale, large(r, c)), scale[r], sums(r, c));
      });
      return --count > 0;
    };
    if constexpr (P::kFetchesAhead) {
#pragma unroll 1
      while (sum_stage(first, second) && sum_stage(second, first)) {
      }
    } else {
#pragma unroll 1
      while (sum_stage(first, first)) {
      }
    }
  }

 private:
  using Block = TensorTile<P::kTileN>;
  static constexpr int kGroupBytes = 8 * kLineBytes;
  static constexpr int kSteps = P::kTileK / 16;
  static constexpr int kStepBytes = 2 * kSquareBytes;

  // What to add to a descriptor for the next step along k, and for the low halves.
  static constexpr int kStep = kStepBytes / 16;
  static constexpr int kLow = kGroupBytes / 2 / 16;

  struct Stage {
    u8 left[kBlockM * kLineBytes];
    u8 right[P::kTileN * kLineBytes];
    Line rows[kBlockM];
  };

  // A warp's 16 rows of a k block.
  struct Fragments {
    u32 high[kSteps][4];
    u32 low[kSteps][4];
  };

  static MATFUSE_INLINE void fetch(const Stage& stage, Fragments& left) {
    const int lane = lane_index();
    const u8* mine = stage.left + (warp_index() * 2 + lane / 8 % 2) * kGroupBytes +
                     lane / 16 * kSquareBytes + lane % 8 * 16;
#pragma unroll
    for (int s = 0; s < kSteps; ++s) {
      load_squares(left.high[s], mine + s * kStepBytes);
      load_squares(left.low[s], mine + s * kStepBytes + kGroupBytes / 2);
    }
  }

  MATFUSE_INLINE Barrier& claim(Position at, int bytes) {
    empty_[at.stage].wait(at.parity ^ 1);
    full_[at.stage].arrive_expecting(bytes);
    return full_[at.stage];
  }

  Stage stages_[P::kStages];
  Barrier full_[P::kStages];
  Barrier empty_[P::kStages];
};

}  // namespace matfuse::device::split
