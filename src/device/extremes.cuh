// The greater or lesser of two floats, or NaN if either is, in one instruction of sm_80 and later.
#pragma once

#include "device/core.cuh"

namespace matfuse::device {

MATFUSE_INLINE float max_or_nan(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

MATFUSE_INLINE float min_or_nan(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

}  // namespace matfuse::device
