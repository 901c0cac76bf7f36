// Division in the form that suits the tensor kernel.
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

}  // namespace matfuse::scalar
