// Element-wise functions in the forms that suit pairs.
#pragma once

#include "device/core.cuh"

namespace matfuse::scalar {

// See division.hpp. These are the steps of the compiler's own fast path, with selections for 0, Inf
// and NaN.
MATFUSE_INLINE float quick_divide(float x, float y) {
  float rough;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(y));
  const float refined = fmaf(rough, fmaf(-y, rough, 1), rough);
  const float inverse = refined == refined ? refined : rough;
  const float quotient = x * inverse, remainder = fmaf(-y, quotient, x);
  return fabsf(remainder) > 0 ? fmaf(inverse, remainder, quotient) : quotient;
}

// Whether it is beyond 2^±60, and yet finite and not 0. Between those, no quotient or remainder
// leaves the normal range.
MATFUSE_INLINE bool is_extreme(float x) {
  constexpr unsigned kLeast = (127 - 60) << 24, kMost = (127U + 60) << 24, kInfinity = 255U << 24;
  const unsigned size = __float_as_uint(x) << 1;
  return (size - 1 < kLeast) | (size - kMost < kInfinity - kMost);
}

// Results under the normal range are 0.
MATFUSE_INLINE float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Halves are rounded after every operation on a pair, and no total keeps the sign of NaN.
#if __CUDA_ARCH__ >= 800
MATFUSE_INLINE float round_float16(float x) { return nearest_float16(x); }
MATFUSE_INLINE float round_bfloat16(float x) { return nearest_bfloat16(x); }
#endif

}  // namespace matfuse::scalar
