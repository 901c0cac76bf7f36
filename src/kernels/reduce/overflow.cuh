// A thread's share of a sum may overflow although the terms cancel in the order written. So a total
// that is not finite is made again from terms that are scaled down. That is done in functions that
// are not inlined, which leave a lone float32 sum its registers. Wider totals would need more.
#pragma once

#include "kernels/reduce/operators.cuh"

namespace matfuse::device {

template <class Op>
constexpr bool kIsMended = false;
template <>
constexpr bool kIsMended<SumOf<float>> = true;

// No array is long enough for such terms to overflow.
constexpr float kScaleDown = 0x1p-40f;

// A sum that is finite keeps its bits, whatever has become of its neighbours.
MATFUSE_INLINE float mended(float total, float scaled) {
  return scalar::is_finite(total) ? total : scaled * (1 / kScaleDown);
}

}  // namespace matfuse::device
