// Two halves in one register. Hopper's arithmetic on them rounds once, and so gives what float32
// arithmetic does when it is rounded to the half.
#pragma once

#include "device/vector.cuh"

namespace matfuse::device {

#define MATFUSE_TWIN_OPERATOR(Name, symbol, instruction)            \
  MATFUSE_INLINE Name operator symbol(Name other) const {           \
    asm(instruction " %0, %1, %0;" : "+r"(other.bits) : "r"(bits)); \
    return other;                                                   \
  }

// They are made from one lane or two: of floats, which are rounded, or of halves' bits.
#define MATFUSE_TWINS(Name, type)                                                                 \
  struct Name {                                                                                   \
    u32 bits;                                                                                     \
                                                                                                  \
    template <int V>                                                                              \
    MATFUSE_INLINE explicit Name(Vec<float, V> x) {                                               \
      asm("cvt.rn." type "x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(x[0]), "f"(x[V - 1]));           \
    }                                                                                             \
    template <int V>                                                                              \
    MATFUSE_INLINE explicit Name(Vec<u16, V> x) : bits(x[0] | u32(x[V - 1]) << 16) {}             \
                                                                                                  \
    MATFUSE_INLINE float operator[](int lane) const {                                             \
      float x[2];                                                                                 \
      asm("{.reg .b16 a, b; mov.b32 {a, b}, %2; cvt.f32." type " %0, a; cvt.f32." type " %1, b;}" \
          : "=f"(x[0]), "=f"(x[1])                                                                \
          : "r"(bits));                                                                           \
      return x[lane];                                                                             \
    }                                                                                             \
    MATFUSE_TWIN_OPERATOR(Name, +, "add.rn." type "x2")                                           \
    MATFUSE_TWIN_OPERATOR(Name, -, "sub.rn." type "x2")                                           \
    MATFUSE_TWIN_OPERATOR(Name, *, "mul.rn." type "x2")                                           \
  };

MATFUSE_TWINS(Float16Twins, "f16")
MATFUSE_TWINS(Bfloat16Twins, "bf16")

#undef MATFUSE_TWINS
#undef MATFUSE_TWIN_OPERATOR

}  // namespace matfuse::device
