// A warpgroup's two float32 products, each as three fp16 ones. The tensor core truncates as it
// adds, so each chunk starts from zero and is summed outside it, at the scales of its own lines.
#pragma once

#include "kernels/pairs/chunk.cuh"

namespace matfuse::device::pairs {

// No score of values up to this can overflow. A line that has a larger one, or NaN, is flawed.
constexpr float kLargestPacked = 0x1p50F;

// Weights may lose 2^-35 each, which 64 values under 2^15 make 2^-14. The largest weight is at
// least 2^14, so if no value of a line is under this, that is at most four units of 2^-24.
constexpr float kSparse = 0x1p-6F;

// Both halves of a value this large are normal or 0, so a score has the same bits at any scale.
constexpr float kWhollyNormal = 0x1p-2F;

template <int kLines, int kDepth>
struct alignas(128) Chunk<Format::split, kLines, kDepth> {
  static constexpr int kSteps = kDepth / 16, kGroupBytes = 8 * kDepth * split::kValueBytes;

  u8 halves[kLines / 8 * kGroupBytes];
  float scales[kLines];
  float doubts[kLines];  // as in split::Line. It is infinite for a flawed line.
  Marks<kLines> marks;
  float shared_scale;  // of all the lines, which spares a multiplication for each sum; or else 0

  MATFUSE_INLINE u64 high(int first_line, int step) const {
    return describe(halves, kGroupBytes, first_line, step);
  }
  MATFUSE_INLINE u64 low(int first_line, int step) const {
    return high(first_line, step) + kGroupBytes / 2 / 16;
  }

  // A sparse line of values has 1 added to its doubt. Any with a tiny value is sparse.
  template <Role kRole>
  MATFUSE_INLINE void pack(const Strand<kDepth>& strand) {
    const int largest = strand.largest_bits();
    const int shared = kRole == Role::rows ? 0 : share_scale<kRole>(strand, largest);
    split::Splitter splitter(__int_as_float(max(largest, shared)));
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      Vec<u32, 4> high, low;
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        const auto two = splitter.split(strand[8 * step + 2 * n], strand[8 * step + 2 * n + 1]);
        high[n] = two.high, low[n] = two.low;
      }
      Vec<u32, 4>* row = strand.place(halves, kGroupBytes, step);
      row[0] = high, row[kGroupBytes / 2 / 16] = low;
    }

    auto [scale, doubt] =
        splitter.line(splitter.tiny() + shuffle_xor(splitter.tiny(), kLinesOfWarp));
    if (largest == 0) scale = 0;
    if constexpr (kRole == Role::values) {
      bool is_sparse = false;
#pragma unroll
      for (int n = 0; n < strand.kSize; ++n) {
        is_sparse |= !strand.is_padding(n) & (fabsf(strand[n]) < kSparse * scale);
      }
      doubt += is_sparse | shuffle_xor(is_sparse, kLinesOfWarp);
    }
    const bool is_flawed = largest > __float_as_int(kLargestPacked);
    if (lane_index() < kLinesOfWarp) {
      scales[strand.line] = scale;
      doubts[strand.line] = is_flawed ? __int_as_float(0x7f800000) : doubt;
    }
    marks.set(strand.warp, is_flawed ? kFlawed | kDoubtful : doubt > 0 ? kDoubtful : 0);
  }

 private:
  // The bits of the chunk's largest magnitude if its scale suits every line, and otherwise 0. The
  // whole block takes part.
  template <Role kRole>
  MATFUSE_INLINE int share_scale(const Strand<kDepth>& strand, int largest) {
    __shared__ int of_warps[kLines / kLinesOfWarp];
    largest = __reduce_max_sync(kAllLanes, largest);
    if (lane_index() == 0) of_warps[strand.warp] = largest;
    __syncthreads();
#pragma unroll
    for (const int other : of_warps) largest = max(largest, other);

    // Its product with the least scale of a row, or of weights, must be exact.
    constexpr float kLeastScale = kRole == Role::values ? 0x1p-23F : 0x1p-59F;
    const float scale = split::Splitter(__int_as_float(largest)).line(0).scale;
    const float least = (kRole == Role::values ? kSparse : kWhollyNormal) * scale;
    bool suits = largest <= __float_as_int(kLargestPacked) && scale >= kLeastScale;
#pragma unroll
    for (int n = 0; n < strand.kSize; ++n) suits &= (strand[n] == 0) | (fabsf(strand[n]) >= least);
    suits = __syncthreads_and(suits);
    if (threadIdx.x == 0) shared_scale = suits ? scale : 0;
    return suits ? largest : 0;
  }
};

template <int kLines, int kDepth>
using SplitChunk = Chunk<Format::split, kLines, kDepth>;

// Waits for the products of the high halves and of the mixed ones, and joins them in `large`.
template <class Sums>
MATFUSE_INLINE void join_halves(Sums& large, Sums& small) {
  wgmma_wait<0>();
  pin(large.values);
  pin(small.values);
  Sums::each(
      [&](int r, int c) { large(r, c) = fmaf(small(r, c), 1 / split::kLowScale, large(r, c)); });
}

// scores = left @ right.T, plus what they were unless this `is_first`. A row is in doubt if one of
// its sums may owe too much to lost bits. With kSwapped, the terms come in the order that they have
// in right @ left.T.
template <class Turns, bool kSwapped, int kColumns, int kDepth>
MATFUSE_INLINE void add_scores(const SplitChunk<kLinesOfWarpgroup, kDepth>& left,
                               const SplitChunk<kColumns, kDepth>& right, bool is_first,
                               TensorTile<kColumns>& scores, bool (&is_doubtful)[2]) {
  using Layout = TensorLayout<kColumns>;
  TensorTile<kColumns> large, small;
  Turns::take();
  wgmma_begin();
#pragma unroll
  for (int s = 0; s < left.kSteps; ++s) {
    const u64 a[] = {left.high(0, s), left.low(0, s)};
    const u64 b[] = {right.high(0, s), right.low(0, s)};
    split::wgmma(large.values, a[0], b[0], s > 0);
    split::wgmma(small.values, a[kSwapped], b[!kSwapped], s > 0);
    split::wgmma(small.values, a[!kSwapped], b[kSwapped], true);
  }
  wgmma_commit();
  Turns::pass();
  const auto line = [](int r) { return Layout::row(r) % kLinesOfWarpgroup; };
  const float scales[] = {left.scales[line(0)], left.scales[line(1)]};
  const bool has_doubts = left.marks.has(kDoubtful) | right.marks.has(kDoubtful);
  float shared = right.shared_scale;
  join_halves(large, small);

  // One branch for both, which is too long for the compiler to predicate.
  if (has_doubts | (shared == 0)) {
    if (has_doubts) {
      large.each([&](int r, int c) {
        const int column = Layout::column(c);
        const bool is_empty = (large(r, c) == 0) & ((scales[r] == 0) | (right.scales[column] == 0));
        const float least = left.doubts[line(r)] + right.doubts[column];
        is_doubtful[r] |= !((fabsf(large(r, c)) >= least) | is_empty);
      });
    }
    large.each([&](int r, int c) { large(r, c) *= right.scales[Layout::column(c)]; });
    shared = 1;
  }
  large.each([&](int r, int c) {
    scores(r, c) = fmaf(large(r, c), shared * scales[r], is_first ? 0 : scores(r, c));
  });
}

template <int kDepth>
struct Weights<Format::split, kDepth> {
  static_assert(kDepth <= 64);
  static constexpr int kSteps = kDepth / 16;

  u32 high[kSteps][4], low[kSteps][4];
  float scales[2], doubts[2] = {};  // as in split::Line
  bool has_doubts;                  // they are counted only where the values call for a check

  // `largest(r)` is about the largest magnitude in a row.
  template <class Largest, class Values>
  MATFUSE_INLINE Weights(const TensorTile<kDepth>& weights, Largest largest, const Values& values)
      : has_doubts(__any_sync(kAllLanes, values.marks.has(kDoubtful))) {
    float up[2];
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      // This puts the largest in [2^14, 2^15). At the floor, every weight is held to its last bit.
      const float size = largest(r);
      const int exponent = max(__float_as_int(size) >> 23, 15);
      up[r] = __int_as_float((268 - exponent) << 23);
      scales[r] = size == 0 ? 0 : __int_as_float((exponent - 14) << 23);
    }
    if (has_doubts) {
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
template <class Turns, int kSlab, int kDepth>
MATFUSE_INLINE void add_product(Weights<Format::split, kDepth>& left,
                                const SplitChunk<kSlab, kDepth>& values, TensorTile<kSlab>& sums) {
  constexpr int kWidth = kSlab > 64 ? kSlab / 2 : kSlab;
  using Layout = TensorLayout<kWidth>;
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
    wgmma_commit();
    Turns::pass();
    float shared = values.shared_scale;
    join_halves(large, small);

    if (left.has_doubts | (shared == 0)) {
      const auto line = [&](int c) { return first + Layout::column(c); };
      large.each([&](int r, int c) { large(r, c) *= values.scales[line(c)]; });
      shared = 1;
      if (left.has_doubts) {
        large.each([&](int r, int c) {
          const float doubt = values.doubts[line(c)], part = large(r, c) * left.scales[r];
          const float least =
              (doubt - 1 + left.doubts[r]) * values.scales[line(c)] * left.scales[r];
          const bool is_small =
              (fabsf(part) < least) & (fabsf(sums(r, first / 4 + c) + part) < least);
          if ((doubt > 0) & is_small) large(r, c) = __int_as_float(0x7fffffff);
        });
      }
    }
    large.each([&](int r, int c) {
      float& sum = sums(r, first / 4 + c);
      sum = fmaf(large(r, c), shared * left.scales[r], sum);
    });
  }
}

}  // namespace matfuse::device::pairs
