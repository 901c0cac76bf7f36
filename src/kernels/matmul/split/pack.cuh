// Evaluates one or both operands of a product into the packed format, eight lines to a block.
#pragma once

#include "device/warp.cuh"
#include "kernels/matmul/split/halves.cuh"
#include "kernels/matmul/tiling.cuh"

namespace matfuse::device {
namespace split {

struct PackShared {
  int largest[8];  // magnitudes order as their bits do
  int tiny[8];
};

// Eight neighbours along k, which make one row of a square.
struct Run {
  Vec<float, 4> first, second;

  template <bool kRagged, class Functor>
  static MATFUSE_INLINE Run at(const Functor& operand, typename Functor::Index line, int k,
                               int size) {
    return {four_along_k<kRagged>(operand, line, k, size),
            four_along_k<kRagged>(operand, line, k + 4, size)};
  }

  // Multiplies each value by 2 to the power of `sign` times its byte of `shifts`. It rounds away
  // from zero, so that a value which underflows is still counted as tiny.
  MATFUSE_INLINE void shift(u64 shifts, int sign) {
    if (shifts == 0) return;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      float& x = i < 4 ? first[i] : second[i - 4];
      const float factor = __int_as_float((127 + sign * i8(shifts >> 8 * i)) << 23);
      x = copysignf(__fmul_ru(fabsf(x), factor), x);
    }
  }
};

// One thread's runs of a line, which are walked twice. It holds the first P::kHeld in registers,
// and reads any others again.
template <class P, int kSign, class Functor>
class Runs {
 public:
  MATFUSE_INLINE Runs(const P& p, const Functor& operand, typename Functor::Index line)
      : p_(p), operand_(operand), line_(line), size_(int(p.k)) {
    u64 shifts[P::kHeld];
#pragma unroll
    for (int i = 0; i < P::kHeld; ++i) {
      const int k = min(start(i), size_ / 8 * 8 - 8);
      held_[i] = Run::at<false>(operand, line, k, size_);
      shifts[i] = shifts_at(k);
    }
#pragma unroll
    for (int i = 0; i < P::kHeld; ++i) held_[i].shift(shifts[i], kSign);
  }

  template <class Fn>
  MATFUSE_INLINE void for_each(Fn fn) const {
    int next = 0;
#pragma unroll
    for (int i = 0; i < P::kHeld; ++i) {
      if (start(i) + 8 <= size_) fn(start(i), held_[i]), next = i + 1;
    }
#pragma unroll 1
    for (int k = start(next); k < ceil_div(size_, P::kTileK) * P::kTileK; k += P::kThreads) {
      Run run = k + 8 <= size_ ? Run::at<false>(operand_, line_, k, size_)
                               : Run::at<true>(operand_, line_, k, size_);
      run.shift(shifts_at(k), kSign);
      fn(k, run);
    }
  }

 private:
  static MATFUSE_INLINE int start(int run) { return threadIdx.x / 8 * 8 + run * P::kThreads; }

  // As balance.cuh finds them.
  MATFUSE_INLINE u64 shifts_at(int k) const {
    if constexpr (P::kBalances) return p_.shifts[k / 8];
    return 0;
  }

  const P& p_;
  const Functor& operand_;
  typename Functor::Index line_;
  int size_;
  Run held_[P::kHeld];
};

// `sizes` holds the count of lines, and that count padded to whole tiles. Lines of padding repeat
// the last one, so they raise no doubt of their own.
template <int kSign, class P, class Functor>
MATFUSE_INLINE void pack_group(const P& p, const Functor& operand, const i64 (&sizes)[2],
                               u8* packed, Line* lines, int group) {
  PackShared& shared = dynamic_shared<PackShared>();
  const int member = threadIdx.x % 8;
  const int batch = group / int(sizes[1] / 8);
  const i64 first = group % int(sizes[1] / 8) * 8;
  const auto line = matrix_index<Functor>(p, batch, min(first + member, sizes[0] - 1), 0);
  const Runs<P, kSign, Functor> runs(p, operand, line);
  if (threadIdx.x < 8) shared.largest[member] = shared.tiny[member] = 0;
  __syncthreads();

  float largest = 0;
  runs.for_each([&](int, const Run& run) {
    const auto& [a, b] = run;
#pragma unroll
    for (int i = 0; i < 4; ++i) largest = fmaxf(largest, fmaxf(fabsf(a[i]), fabsf(b[i])));
  });
  largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 8));
  largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 16));
  if (lane_index() < 8) atomicMax(&shared.largest[member], __float_as_int(largest));
  __syncthreads();

  constexpr int kLineBytes = P::kTileK * kValueBytes;
  const i64 block_bytes = sizes[1] * kLineBytes;
  packed += batch * ceil_div<i64>(p.k, P::kTileK) * block_bytes + first * kLineBytes + member * 16;
  Splitter splitter(__int_as_float(shared.largest[member]));
  runs.for_each([&](int k, const Run& run) {
    const auto& [a, b] = run;
    const Halves h[] = {splitter.split(a[0], a[1]), splitter.split(a[2], a[3]),
                        splitter.split(b[0], b[1]), splitter.split(b[2], b[3])};
    auto* high = reinterpret_cast<Vec<u32, 4>*>(packed + k / P::kTileK * block_bytes +
                                                k % P::kTileK / 8 * kSquareBytes);
    high[0] = {h[0].high, h[1].high, h[2].high, h[3].high};
    high[P::kTileK] = {h[0].low, h[1].low, h[2].low, h[3].low};
  });
  if (splitter.tiny() > 0) atomicAdd(&shared.tiny[member], splitter.tiny());
  __syncthreads();
  if (threadIdx.x < 8) lines[8LL * group + member] = splitter.line(shared.tiny[member]);
}

}  // namespace split

template <class P>
__device__ void split_pack(const P& p) {
  if (blockIdx.x < p.first_groups) {
    split::pack_group<1>(p, p.first, p.first_sizes, p.first_packed, p.first_lines, blockIdx.x);
  } else if constexpr (P::kBoth) {
    split::pack_group<-1>(p, p.second, p.second_sizes, p.second_packed, p.second_lines,
                          int(blockIdx.x - p.first_groups));
  }
}

}  // namespace matfuse::device
