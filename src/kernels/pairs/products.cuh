// A warpgroup's two float32 products, each as three fp16 ones. The tensor core truncates as it
// adds, so each chunk starts from zero and is summed outside it.
#pragma once

#include "device/tile.cuh"
#include "kernels/pairs/chunk.cuh"

namespace matfuse::device::pairs {

// Waits for the products of the high halves and of the mixed ones, and joins them in `large`.
template <class Turns, class Sums>
MATFUSE_INLINE void join_halves(Sums& large, Sums& small) {
  wgmma_commit();
  Turns::pass();
  wgmma_wait<0>();
  pin(large.values);
  pin(small.values);
  Sums::each(
      [&](int r, int c) { large(r, c) = fmaf(small(r, c), 1 / split::kLowScale, large(r, c)); });
}

// scores += left @ right.T. A row is in doubt if one of its sums may owe too much to lost bits.
// With kSwapped, the terms come in the order that they have in right @ left.T.
template <class Turns, bool kSwapped, int kRows, int kColumns, int kDepth>
MATFUSE_INLINE void add_scores(const Chunk<kRows, kDepth>& left,
                               const Chunk<kColumns, kDepth>& right, TensorTile<kColumns>& scores,
                               bool (&is_doubtful)[2]) {
  using Layout = TensorLayout<kColumns>;
  const int first = warpgroup_index() * 64;
  TensorTile<kColumns> large, small;
  Turns::take();
  wgmma_begin();
#pragma unroll
  for (int s = 0; s < left.kSteps; ++s) {
    const u64 a[] = {left.high(first, s), left.low(first, s)};
    const u64 b[] = {right.high(0, s), right.low(0, s)};
    split::wgmma(large.values, a[0], b[0], s > 0);
    split::wgmma(small.values, a[kSwapped], b[!kSwapped], s > 0);
    split::wgmma(small.values, a[!kSwapped], b[kSwapped], true);
  }
  join_halves<Turns>(large, small);

  const float scales[] = {left.scales[Layout::row(0)], left.scales[Layout::row(1)]};
  if (left.has(left.kDoubtful) | right.has(right.kDoubtful)) {
    large.each([&](int r, int c) {
      const int column = Layout::column(c);
      const bool is_empty = (large(r, c) == 0) & ((scales[r] == 0) | (right.scales[column] == 0));
      const float least = left.doubts[Layout::row(r)] + right.doubts[column];
      is_doubtful[r] |= !((fabsf(large(r, c)) >= least) | is_empty);
    });
  }
  large.each([&](int r, int c) {
    scores(r, c) = fmaf(large(r, c) * right.scales[Layout::column(c)], scales[r], scores(r, c));
  });
}

// A tile of weights as the left operand of wgmma, which has the layout of its sums.
struct SplitWeights {
  static constexpr int kDepth = 64, kSteps = kDepth / 16;

  u32 high[kSteps][4], low[kSteps][4];
  float scales[2], doubts[2] = {};  // as in split::Line
  bool has_doubts;                  // they are counted only where the values call for a check

  MATFUSE_INLINE SplitWeights(const TensorTile<kDepth>& weights, bool needs_doubts)
      : has_doubts(needs_doubts) {
    float largest[2] = {}, up[2];
    weights.each([&](int r, int c) { largest[r] = fmaxf(largest[r], fabsf(weights(r, c))); });
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      largest[r] = fmaxf(largest[r], shuffle_xor(largest[r], 1));
      largest[r] = fmaxf(largest[r], shuffle_xor(largest[r], 2));
      // This puts the largest in [2^14, 2^15). At the floor, every weight is held to its last bit.
      const int exponent = max(__float_as_int(largest[r]) >> 23, 15);
      up[r] = __int_as_float((268 - exponent) << 23);
      scales[r] = largest[r] == 0 ? 0 : __int_as_float((exponent - 14) << 23);
    }
    if (needs_doubts) {
      weights.each([&](int r, int c) {
        const bool is_tiny = weights(r, c) != 0 && fabsf(weights(r, c) * up[r]) < split::kTiny;
        doubts[r] += is_tiny ? split::kDoubtPerTiny : 0;
      });
#pragma unroll
      for (float& doubt : doubts) doubt += shuffle_xor(doubt, 1), doubt += shuffle_xor(doubt, 2);
    }
#pragma unroll
    for (int n = 0; n < 4 * kSteps; ++n) {
      const float x = weights.values[2 * n] * up[n % 2], y = weights.values[2 * n + 1] * up[n % 2];
      float high_x, high_y;
      split::from_halves(high[n / 4][n % 4] = split::to_halves(x, y), high_x, high_y);
      low[n / 4][n % 4] =
          split::to_halves((x - high_x) * split::kLowScale, (y - high_y) * split::kLowScale);
    }
  }
};

// sums += left @ values.T, at most 64 columns at a time. A sum that is in doubt becomes NaN.
template <class Turns, int kSlab>
MATFUSE_INLINE void add_product(SplitWeights& left,
                                const Chunk<kSlab, SplitWeights::kDepth>& values,
                                TensorTile<kSlab>& sums) {
  constexpr int kWidth = kSlab > 64 ? kSlab / 2 : kSlab;
#pragma unroll
  for (int first = 0; first < kSlab; first += kWidth) {
    TensorTile<kWidth> large, small;
    pin(left.high), pin(left.low);
    Turns::take();
    wgmma_begin();
#pragma unroll
    for (int s = 0; s < left.kSteps; ++s) {
      split::wgmma(large.values, left.high[s], values.high(first, s), s > 0);
      split::wgmma(small.values, left.high[s], values.low(first, s), s > 0);
      split::wgmma(small.values, left.low[s], values.high(first, s), true);
    }
    join_halves<Turns>(large, small);

    const auto line = [&](int c) { return first + TensorLayout<kWidth>::column(c); };
    large.each([&](int r, int c) {
      float& sum = sums(r, first / 4 + c);
      sum = fmaf(large(r, c) * values.scales[line(c)], left.scales[r], sum);
    });
    if (!left.has_doubts) continue;
    large.each([&](int r, int c) {
      float& sum = sums(r, first / 4 + c);
      const float doubt = values.doubts[line(c)], least = doubt - 1 + left.doubts[r];
      const bool is_small = (fabsf(large(r, c)) < least) &
                            (fabsf(sum) < least * values.scales[line(c)] * left.scales[r]);
      if ((doubt > 0) & is_small) sum = __int_as_float(0x7fffffff);
    });
  }
}

}  // namespace matfuse::device::pairs
