// Operands as the tensor cores take them: fp16 pairs in the squares of matmul/split/format.cuh, in
// chunks at most 64 deep. Each line of a chunk has its own scale, so a warp can pack sixteen lines
// by itself, and a chunk with its scales is one bulk copy.
#pragma once

#include "device/warp.cuh"
#include "kernels/matmul/split/halves.cuh"
#include "kernels/pairs/share.cuh"

namespace matfuse::device {
namespace pairs {

constexpr int kLinesOfWarp = 16;

// No score of values up to this can overflow. A line that has a larger one, or NaN, is flawed.
constexpr float kLargestPacked = 0x1p50F;

// Weights may lose 2^-35 each, which 64 values under 2^15 make 2^-14. The largest weight is at
// least 2^14, so if no value of a line is under this, that is at most four units of 2^-24.
constexpr float kSparse = 0x1p-6F;

template <int kLines, int kDepth>
struct alignas(128) Chunk {
  static constexpr int kSteps = kDepth / 16, kGroupBytes = 8 * kDepth * split::kValueBytes;
  static constexpr u8 kDoubtful = 1, kFlawed = 2;

  u8 halves[kLines / 8 * kGroupBytes];
  float scales[kLines];
  float doubts[kLines];  // as in split::Line. It is infinite for a flawed line.
  union {
    u8 marks[8];  // for each warp's lines
    u64 all_marks;
  };

  MATFUSE_INLINE bool has(u8 mark) const {
    return all_marks & (0x0101010101010101ULL >> (64 - kLines / kLinesOfWarp * 8)) * mark;
  }

  MATFUSE_INLINE u64 high(int first_line, int step) const {
    return split::squares_descriptor(halves + first_line / 8 * kGroupBytes, kGroupBytes) +
           step * (2 * split::kSquareBytes / 16);
  }
  MATFUSE_INLINE u64 low(int first_line, int step) const {
    return high(first_line, step) + kGroupBytes / 2 / 16;
  }

  // Fills lines 16 * `unit` and on from a functor over [..., line, k], with zeros past its ends.
  // If it `kMeetsWeights`, a sparse line has 1 added to its doubt. Any with a tiny value is sparse.
  template <bool kMeetsWeights, class P, class Operand>
  MATFUSE_INLINE void pack(int unit, const Operand& operand, const Matrix<P>& matrix,
                           int first_line, int lines, int first_k, int depth) {
    const int line = unit * kLinesOfWarp + lane_index() % kLinesOfWarp;
    const int side = lane_index() / kLinesOfWarp;
    const auto k_of = [&](int run) { return first_k + run / 2 * 16 + side * 8 + run % 2 * 4; };
    const auto at = matrix.index(operand, first_line + line, 0);
    Vec<float, 4> runs[2 * kSteps] = {};
    if (first_line + line < lines && first_k + kDepth <= depth) {
#pragma unroll
      for (int n = 0; n < 2 * kSteps; ++n) {
        runs[n] = split::four_along_k<false>(operand, at, k_of(n), depth);
      }
    } else if (first_line + line < lines) {
#pragma unroll
      for (int n = 0; n < 2 * kSteps; ++n) {
        runs[n] = split::four_along_k<true>(operand, at, k_of(n), depth);
      }
    }

    int largest = 0;  // magnitudes order as their bits do, with NaN last
    float least = kLargestPacked;
#pragma unroll
    for (int n = 0; n < 8 * kSteps; ++n) {
      const float size = fabsf(runs[n / 4][n % 4]);
      largest = max(largest, __float_as_int(size) & 0x7fffffff);
      if (k_of(n / 4) + n % 4 < depth) least = fminf(least, size);
    }
    largest = max(largest, shuffle_xor(largest, kLinesOfWarp));
    least = fminf(least, shuffle_xor(least, kLinesOfWarp));

    split::Splitter splitter(__int_as_float(largest));
    u8* first = halves + line / 8 * kGroupBytes + side * split::kSquareBytes + line % 8 * 16;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const Vec<float, 4>&a = runs[2 * step], &b = runs[2 * step + 1];
      const split::Halves h[] = {splitter.split(a[0], a[1]), splitter.split(a[2], a[3]),
                                 splitter.split(b[0], b[1]), splitter.split(b[2], b[3])};
      auto* row = reinterpret_cast<Vec<u32, 4>*>(first + step * 2 * split::kSquareBytes);
      row[0] = {h[0].high, h[1].high, h[2].high, h[3].high};
      row[kGroupBytes / 2 / 16] = {h[0].low, h[1].low, h[2].low, h[3].low};
    }

    auto [scale, doubt] =
        splitter.line(splitter.tiny() + shuffle_xor(splitter.tiny(), kLinesOfWarp));
    if (kMeetsWeights && least < kSparse * scale) doubt += 1;
    const bool is_flawed = largest > __float_as_int(kLargestPacked);
    if (side == 0)
      scales[line] = scale, doubts[line] = is_flawed ? __int_as_float(0x7f800000) : doubt;
    const u32 mark = __reduce_or_sync(kAllLanes, is_flawed   ? kFlawed | kDoubtful
                                                 : doubt > 0 ? kDoubtful
                                                             : 0);
    if (lane_index() == 0) marks[unit] = mark;
  }
};

}  // namespace pairs

// packed[matrix][block of lines][chunk along k]
template <class P>
__device__ void pack_pairs(const P& p) {
  using Chunk = pairs::Chunk<P::kLines, P::kDepth>;
  static_assert(sizeof(Chunk) == P::kChunkBytes);
  int rest = blockIdx.x;
  const int chunk = p.chunks.split(rest), block = p.blocks.split(rest);
  reinterpret_cast<Chunk*>(p.packed)[blockIdx.x].template pack<P::kMeetsWeights>(
      warp_index(), p.operand, pairs::Matrix<P>(p, rest), block * P::kLines, int(p.lines),
      chunk * P::kDepth, int(p.depth));
}

}  // namespace matfuse::device
