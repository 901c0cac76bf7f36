// A tile of a float32 product, straight from its operands' functors. Each value is the sum of three
// bfloat16 numbers, and six of the nine cross products matter. That is twice the work of fp16
// halves, but thirds have float32's exponents, so they need no scale from a pass over their line,
// and lose nothing however widely its values range.
#pragma once

#include "kernels/matmul/split/guard.cuh"

namespace matfuse::device::split {

// It makes the last bit of a subnormal float32 a normal bfloat16, and leaves what underflows in the
// tensor core far below the least float32. What overflows instead is repaired.
constexpr float kThirdsScale = 0x1p23F;

// Some lines of a k block, in shared memory. The largest third comes first.
template <int kLines>
struct Thirds {
  alignas(1024) u8 planes[3][kLines * kSwizzledRowBytes];

  MATFUSE_INLINE void put(int line, int k, Vec<float, 4> values) {
#pragma unroll
    for (auto& plane : planes) {
      Vec<u32, 2> words;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        words[i] = to_bfloats(values[2 * i], values[2 * i + 1]);
        values[2 * i] -= __uint_as_float(words[i] << 16);
        values[2 * i + 1] -= __uint_as_float(words[i] & 0xffff0000);
      }
      *reinterpret_cast<Vec<u32, 2>*>(plane + swizzled_offset(line, 2 * k)) = words;
    }
  }

  MATFUSE_INLINE u64 descriptor(int third, int first_line, int step) const {
    return swizzled_descriptor(planes[0] + first_line * kSwizzledRowBytes) +
           third * sizeof planes[0] / 16 + 2 * step;
  }
};

// Brings one operand's part of each k block to shared memory. A thread takes the same four values
// of k from several lines, and its neighbours lie the way that the operand does in memory.
template <class P, class Functor, int kLines, bool kAlongK, int kLoading>
class ThirdsFeed {
 public:
  MATFUSE_INLINE ThirdsFeed(const Lines<Functor>& lines, int k_end)
      : lines_(lines), k_end_(k_end) {}

  template <Loading kNow>
  MATFUSE_INLINE void fetch(int first_k) {
#pragma unroll
    for (int i = 0; kLoading == kNow && i < kPasses; ++i) {
#pragma unroll
      for (int v = 0; v < 4; v += V) {
        loaded_[i][v / V] = lines_.functor.template fetch<V>(index(i, first_k + v));
      }
    }
  }

  MATFUSE_INLINE void deliver(int first_k, Thirds<kLines>& to) const {
#pragma unroll(kHolds ? kPasses : 2)
    for (int i = 0; i < kPasses; ++i) {
      Vec<float, 4> values;
#pragma unroll
      for (int v = 0; v < 4; v += V) {
        const auto at = index(i, first_k + v);
        const auto made = lines_.functor.template finish<V>(
            at, kHolds ? loaded_[i][v / V] : lines_.functor.template fetch<V>(at));
        // Past the end the last values come again. If one is not finite, its sums are not anyway.
        const float scale = first_k + depth() + v < k_end_ ? kThirdsScale : 0;
#pragma unroll
        for (int lane = 0; lane < V; ++lane) values[v + lane] = get<0>(made)[lane] * scale;
      }
      to.put(line(i), depth(), values);
    }
  }

 private:
  static constexpr bool kHolds = kLoading != kAsNeeded;
  static constexpr int V = P::kRunWidth;
  static constexpr int kThreadsOfLine = P::kTileK / 4;
  static constexpr int kLinesOfPass = kConsumers / kThreadsOfLine;
  static constexpr int kPasses = kLines / kLinesOfPass;
  static_assert(kLines % kLinesOfPass == 0);

  // Across the lines, a warp takes 16 of them by 8 values of k, which keeps the banks apart.
  static MATFUSE_INLINE int line(int pass) {
    const int across = threadIdx.x / (16 * kThreadsOfLine) * 16 + lane_index() / 2;
    return pass * kLinesOfPass + (kAlongK ? threadIdx.x / kThreadsOfLine : across) % kLinesOfPass;
  }
  static MATFUSE_INLINE int depth() {
    return (kAlongK ? threadIdx.x : warp_index() * 2 + threadIdx.x % 2) % kThreadsOfLine * 4;
  }

  MATFUSE_INLINE typename Functor::Index index(int pass, int first_k) const {
    return lines_.at(line(pass), min(first_k + depth(), max(k_end_ - V, 0)));
  }

  const Lines<Functor>& lines_;
  int k_end_;
  typename Functor::template Loaded<V> loaded_[kPasses][4 / V];
};

template <class P>
struct ThirdsBlock {
  Thirds<kBlockM> left;
  Thirds<P::kTileN> right;

  // The tensor core truncates as it adds, so the small products go first, while the sum is small.
  MATFUSE_INLINE void add_to(Sums<P::kTileN>& sums) const {
    const int first_row = warpgroup_index() * 64;
    Sums<P::kTileN> block;
    wgmma_begin();
#pragma unroll
    for (int order = 2; order >= 0; --order) {
#pragma unroll
      for (int third = 0; third <= order; ++third) {
#pragma unroll
        for (int s = 0; s < P::kTileK / 16; ++s) {
          wgmma</*kIsBfloat16=*/true>(block.values, left.descriptor(third, first_row, s),
                                      right.descriptor(order - third, 0, s),
                                      order < 2 || third + s > 0);
        }
      }
    }
    wgmma_commit();
    wgmma_wait<0>();
    pin(block.values);
    sums.each([&](int r, int c) { sums(r, c) += block(r, c); });
  }
};

// One sum of a banded product, from the terms inside the bands alone.
template <class Source>
MATFUSE_INLINE double sum_in_bands(const Source& source, const TileOrder& order, int i, int j) {
  const i64 row = source.left.line(i), column = source.right.line(j);
  const i64 first = max(row + order.left_lowest, column - order.right_highest);
  const i64 last = min(row + order.left_highest, column - order.right_lowest);
  const auto value = [](const auto& lines, int line, int k) -> double {
    return get<0>(lines.functor.template compute<1>(lines.at(line, k)))[0];
  };
  double sum = 0;
#pragma unroll 1
  for (int k = int(max(first, i64{source.k_begin}));
       k <= min(last, source.k_end - 1LL) && sum == sum; ++k) {
    sum = fma(value(source.left, i, k), value(source.right, j, k), sum);
  }
  return sum;
}

// Every consumer of the block calls it. It takes the start of dynamic shared memory.
template <class P>
MATFUSE_INLINE Sums<P::kTileN> sum_by_thirds(const P& p, WorkTile tile) {
  using Left = typename P::Left;
  using Right = typename P::Right;
  const Operands<Left, Right> source{
      {p.left, matrix_index<Left>(p, tile.batch, tile.row * kBlockM, 0), int(p.m)},
      {p.right, matrix_index<Right>(p, tile.batch, tile.column * P::kTileN, 0), int(p.n)},
      tile.k_begin * P::kTileK,
      min(tile.k_end * P::kTileK, int(p.k))};

  auto& block = dynamic_shared<ThirdsBlock<P>>();
  ThirdsFeed<P, Left, kBlockM, P::kLeftAlongK, P::kLeftLoading> left(source.left, source.k_end);
  ThirdsFeed<P, Right, P::kTileN, P::kRightAlongK, P::kRightLoading> right(source.right,
                                                                           source.k_end);
  const auto fetch_ahead = [&](int k) {
    left.template fetch<kAhead>(k), right.template fetch<kAhead>(k);
  };
  Sums<P::kTileN> sums = {};
  fetch_ahead(source.k_begin);
#pragma unroll 1
  for (int k = source.k_begin; k < source.k_end; k += P::kTileK) {
    left.template fetch<kTogether>(k), right.template fetch<kTogether>(k);
    sync_threads(1, kConsumers);
    left.deliver(k, block.left), right.deliver(k, block.right);
    fence_async_shared();
    if (k + P::kTileK < source.k_end) fetch_ahead(k + P::kTileK);
    sync_threads(1, kConsumers);
    block.add_to(sums);
  }

  constexpr float kFactor = P::kSharesDepth ? 1 / kShareRoom : 1;
  const u32 doubtful = doubtful_parts<P::kPartColumns>(sums, [&](int r, int c) {
    const bool is_in_range = fabsf(sums(r, c)) < 0x1p127F;
    sums(r, c) *= kFactor / (kThirdsScale * kThirdsScale);
    return is_in_range;
  });
  // A NaN may come from Inf or NaN times one of the zeros outside a band, which add no term.
  repair<P>(sums, doubtful, source, [&](double sum, int i, int j) {
    return kFactor *
           (P::kBanded && sum != sum ? sum_in_bands(source, TileOrder::of(p), i, j) : sum);
  });
  return sums;
}

}  // namespace matfuse::device::split
