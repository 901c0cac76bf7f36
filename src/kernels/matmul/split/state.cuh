// A loop's left operand, which is packed by the blocks that make it. Each row of each k block has a
// scale of its own, since no block sees a whole row.
#pragma once

#include "device/extremes.cuh"
#include "device/tile.cuh"
#include "kernels/matmul/split/halves.cuh"

namespace matfuse::device::split {

// One band of kBlockM rows, at one step. The packed values are accurate enough for a repair too,
// except in the rare lines with doubt, and only those are also written as float32.
template <int kDepth>
struct PackedState {
  static constexpr int kRank = 2;
  using Index = Coord<int, kRank>;
  static constexpr int kLineBytes = kDepth * kValueBytes;
  static constexpr int kHighWords = kDepth / 8 * kWarpSize;  // of eight lines

  u8* packed;
  float* exact;
  Line* lines;

  MATFUSE_INLINE const u8* tile(int block) const { return packed + block * kBlockM * kLineBytes; }
  MATFUSE_INLINE const Line* rows(int block) const { return lines + block * kBlockM; }

  // Writes row `r` of a thread's two. Four lanes hold the row, and a warp's pairs of sums fall
  // just where a square's words do. The block keeps a copy of its tile and its lines.
  MATFUSE_INLINE void write_row(int block, int row, int r, const TensorTile<kDepth>& values,
                                u8* kept_tile, Line* kept_lines) const {
    float largest = 0;
#pragma unroll
    for (int c = 0; c < kDepth / 4; c += 2) {
      largest = max_or_nan(largest, max_or_nan(fabsf(values(r, c)), fabsf(values(r, c + 1))));
    }
    largest = max_or_nan(largest, shuffle_xor(largest, 1));
    largest = max_or_nan(largest, shuffle_xor(largest, 2));

    const int line = block * kBlockM + row;
    const auto words_of = [&](u8* tile, int line) {
      return reinterpret_cast<u32*>(tile + line / 8 * 8 * kLineBytes) + lane_index();
    };
    u32 *words = words_of(packed, line), *kept = words_of(kept_tile, row);
    Splitter splitter(largest);
#pragma unroll
    for (int c = 0; c < kDepth / 4; c += 2) {
      const Halves halves = splitter.split(values(r, c), values(r, c + 1));
      const int high = c / 2 * kWarpSize, low = high + kHighWords;
      kept[high] = words[high] = halves.high;
      kept[low] = words[low] = halves.low;
    }

    // Inf has no halves, and a value near it may round up to it.
    int lossy = splitter.tiny() + int(!(largest < 0x1p127F));
    lossy += shuffle_xor(lossy, 1);
    lossy += shuffle_xor(lossy, 2);
    Line about = splitter.line(lossy);
    if (!scalar::is_finite(largest)) about.scale = largest;
    if (lane_index() % 4 == 0) kept_lines[row] = lines[line] = about;
    if (lossy == 0) return;
    auto* pairs = reinterpret_cast<Vec<float, 2>*>(exact + line * kDepth) + lane_index() % 4;
#pragma unroll
    for (int c = 0; c < kDepth / 4; c += 2) pairs[2 * c] = {values(r, c), values(r, c + 1)};
    if (!scalar::is_infinite(largest)) return;

    // As a high half, Inf would meet low ones, whose signs are chance. As a low half it meets only
    // high ones, and gives each sum the right infinity or else NaN.
#pragma unroll 1
    for (int high = 0; high < kHighWords; high += kWarpSize) {
      kept[high + kHighWords] = words[high + kHighWords] = kept[high];
      kept[high] = words[high] = 0;
    }
  }

  // Either form is two loads of eight bytes, so lanes that need different forms do not diverge.
  MATFUSE_INLINE Vec<float, 4> read_four(int row, int k) const {
    using Words = Vec<u32, 2>;
    const int line = k / kDepth * kBlockM + row;
    k %= kDepth;
    const Line about = lines[line];
    const bool is_exact = about.doubt > 0;
    const u8* high =
        packed + line / 8 * 8 * kLineBytes + k / 8 * kSquareBytes + line % 8 * 16 + k % 8 * 2;
    const auto* at = is_exact ? reinterpret_cast<const Words*>(exact + line * kDepth + k)
                              : reinterpret_cast<const Words*>(high);
    const Words words[] = {at[0], at[is_exact ? 1 : 4 * kLineBytes / sizeof(Words)]};

    Vec<float, 4> values;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      float highs[2], lows[2];
      from_halves(words[0][i], highs[0], highs[1]);
      from_halves(words[1][i], lows[0], lows[1]);
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        values[2 * i + j] = is_exact ? __uint_as_float(words[i][j])
                                     : fmaf(lows[j], 1 / kLowScale, highs[j]) * about.scale;
      }
    }
    return values;
  }
};

// It is padded with zeros, so it has no ragged end.
template <int V, int kDepth>
MATFUSE_INLINE Vec<float, 4> four_terms(const PackedState<kDepth>& state, Coord<int, 2> at, int k,
                                        int end) {
  const Vec<float, 4> values = state.read_four(at[0], k < end ? k : 0);
  return k < end ? values : Vec<float, 4>{};
}

}  // namespace matfuse::device::split
