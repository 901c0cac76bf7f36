// Finds a power of two for each k, which multiplies that column of the left operand and divides
// that row of the right one. No term changes, but where one operand is large just as the other is
// small, as with features in different units, their lines then fit fp16 halves. A few lines are
// enough to go by, since the guard judges what comes of it.
#pragma once

#include "device/warp.cuh"

namespace matfuse::device {
namespace split {

constexpr int kSampledLines = 8;
constexpr int kChanceExponents = 3;  // a sample of ordinary data may stray by this much
constexpr int kMostShift = 60;

// The biased exponent of the largest value that the sampled lines have at k.
template <class Functor>
MATFUSE_INLINE int level_at(const Functor& operand, i64 lines, i64 k) {
  using Offset = typename Functor::Offset;
  float largest = 0;
#pragma unroll
  for (int i = 0; i < kSampledLines; ++i) {
    const i64 line = lines * (2 * i + 1) / (2 * kSampledLines);
    const float value = get<0>(operand.template compute<1>({Offset(line), Offset(k)}))[0];
    largest = fmaxf(largest, fabsf(value));
  }
  return __float_as_int(largest) >> 23;
}

// The mean of a warp's levels, leaving out those of zeros.
MATFUSE_INLINE int usual_level(int level) {
  return __reduce_add_sync(kAllLanes, level) / max(1, __popc(__ballot_sync(kAllLanes, level > 0)));
}

}  // namespace split

template <class P>
__device__ void split_balance(const P& p) {
  using namespace split;
  const i64 k = i64{blockIdx.x} * blockDim.x + threadIdx.x, spread = p.k * lane_index() / kWarpSize;
  const int levels[] = {level_at(p.left, p.m, min(k, p.k - 1)), level_at(p.left, p.m, spread),
                        level_at(p.right, p.n, min(k, p.k - 1)), level_at(p.right, p.n, spread)};
  const int left = levels[0] - usual_level(levels[1]), right = levels[2] - usual_level(levels[3]);

  // Only what the one lacks and the other has to spare changes sides.
  const auto moved = [](int lacked, int spare) {
    return min(max(min(lacked, spare) - kChanceExponents, 0), kMostShift);
  };
  p.shifts[k] = levels[0] > 0 && levels[2] > 0 ? moved(-left, right) - moved(left, -right) : 0;
}

}  // namespace matfuse::device
