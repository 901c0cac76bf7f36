// Counters in global memory, by which blocks hand data to each other.
#pragma once

#include "device/core.cuh"

namespace matfuse::device {

MATFUSE_INLINE void release_increment(u32* counter) {
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

// Returns what it held before.
MATFUSE_INLINE u32 release_add(u32* counter, u32 more) {
  u32 value;
  asm volatile("atom.release.gpu.global.add.u32 %0, [%1], %2;"
               : "=r"(value)
               : "l"(counter), "r"(more)
               : "memory");
  return value;
}

MATFUSE_INLINE u32 acquire_load(const u32* counter) {
  u32 value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

}  // namespace matfuse::device
