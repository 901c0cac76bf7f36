// A warpgroup's two products where their operands fit a half, and their sums are rounded to one.
// The tensor core then does all the adding, as it does for any product of halves.
#pragma once

#include "kernels/pairs/chunk.cuh"

namespace matfuse::device::pairs {

template <Format kFormat>
MATFUSE_INLINE u32 to_halves(float first, float second) {
  return kFormat == Format::float16 ? split::to_halves(first, second)
                                    : split::to_bfloats(first, second);
}

template <Format kFormat, int kLines, int kDepth>
struct alignas(128) Chunk {
  static constexpr int kSteps = kDepth / 16, kGroupBytes = 8 * kDepth * 2;

  u8 halves[kLines / 8 * kGroupBytes];
  Marks<kLines> marks;

  MATFUSE_INLINE u64 at(int step) const { return describe(halves, kGroupBytes, 0, step); }

  template <Role kRole>
  MATFUSE_INLINE void pack(const Strand<kDepth>& strand) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      *strand.place(halves, kGroupBytes, step) = vector_of<4>([&](int n) {
        return to_halves<kFormat>(strand[8 * step + 2 * n], strand[8 * step + 2 * n + 1]);
      });
    }
    if constexpr (kRole == Role::values) {
      marks.set(strand.warp, strand.largest_bits() >= 0x7f800000 ? kFlawed : 0);
    }
  }
};

template <class Turns, class Sums>
MATFUSE_INLINE void await(Sums& sums) {
  wgmma_commit();
  Turns::pass();
  wgmma_wait<0>();
  pin(sums.values);
}

// scores = left @ right.T, plus what they were unless this `is_first`.
template <class Turns, bool kSwapped, Format kFormat, int kColumns, int kDepth>
MATFUSE_INLINE void add_scores(const Chunk<kFormat, kLinesOfWarpgroup, kDepth>& left,
                               const Chunk<kFormat, kColumns, kDepth>& right, bool is_first,
                               TensorTile<kColumns>& scores, bool (&)[2]) {
  Turns::take();
  wgmma_begin();
#pragma unroll
  for (int s = 0; s < left.kSteps; ++s) {
    split::wgmma<kFormat == Format::bfloat16>(scores.values, left.at(s), right.at(s),
                                              s > 0 || !is_first);
  }
  await<Turns>(scores);
}

template <Format kFormat, int kDepth>
struct Weights {
  static constexpr int kSteps = kDepth / 16;

  u32 halves[kSteps][4];

  template <class Largest, class Values>
  MATFUSE_INLINE Weights(const TensorTile<kDepth>& weights, Largest, const Values&) {
#pragma unroll
    for (int n = 0; n < 4 * kSteps; ++n) {
      halves[n / 4][n % 4] = to_halves<kFormat>(weights.values[2 * n], weights.values[2 * n + 1]);
    }
  }
};

// sums += left @ values.T
template <class Turns, Format kFormat, int kSlab, int kDepth>
MATFUSE_INLINE void add_product(Weights<kFormat, kDepth>& left,
                                const Chunk<kFormat, kSlab, kDepth>& values,
                                TensorTile<kSlab>& sums) {
  pin(left.halves), pin(sums.values);
  Turns::take();
  wgmma_begin();
#pragma unroll
  for (int s = 0; s < left.kSteps; ++s) {
    split::wgmma<kFormat == Format::bfloat16>(sums.values, left.halves[s], values.at(s), true);
  }
  await<Turns>(sums);
}

}  // namespace matfuse::device::pairs
