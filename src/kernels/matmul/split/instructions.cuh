// The PTX that the split product needs.
#pragma once

#include "device/counters.cuh"
#include "device/hopper.cuh"
#include "kernels/matmul/split/format.cuh"

namespace matfuse::device::split {

// Two values rounded to fp16, the first in the low bits, and back.
MATFUSE_INLINE u32 to_halves(float first, float second) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
}

MATFUSE_INLINE void from_halves(u32 pair, float& first, float& second) {
  asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
      : "=f"(first), "=f"(second)
      : "r"(pair));
}

MATFUSE_INLINE u32 to_bfloats(float first, float second) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
}

// Four 8x8 squares of fp16 from shared memory. Lane l points at row l % 8 of square l / 8.
MATFUSE_INLINE void load_squares(u32 (&squares)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(squares[0]), "=r"(squares[1]), "=r"(squares[2]), "=r"(squares[3])
               : "r"(shared_address(row))
               : "memory");
}

// Describes squares that lie next to each other along k, and `group_bytes` apart along the lines.
// Adding 1 to it moves it on by 16 bytes.
MATFUSE_INLINE u64 squares_descriptor(const void* first, int group_bytes) {
  return (shared_address(first) & 0x3ffff) >> 4 | u64(kSquareBytes >> 4) << 16 |
         u64(group_bytes >> 4) << 32;
}

// d = a * b, plus d if `accumulate`, for 64x16 by 16xN halves. `b` describes shared memory, and `a`
// is either a warpgroup's registers or another such descriptor. With kIsTurned, b's neighbours
// lie along N.
// clang-format off
#define MATFUSE_8(i) \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), \
  "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define MATFUSE_16(i) MATFUSE_8(i), MATFUSE_8(i + 8)
#define MATFUSE_32(i) MATFUSE_16(i), MATFUSE_16(i + 16)
#define MATFUSE_D16 "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define MATFUSE_D24 MATFUSE_D16 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define MATFUSE_D32 MATFUSE_D24 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define MATFUSE_D40 MATFUSE_D32 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define MATFUSE_D48 MATFUSE_D40 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define MATFUSE_D56 MATFUSE_D48 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define MATFUSE_D64 MATFUSE_D56 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define MATFUSE_WGMMA(N, type, operands, flag, turned, ...)                                     \
  asm volatile("{.reg .pred p; setp.ne.b32 p, " flag ", 0;"                                     \
               "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." type "." type " " operands ", " \
               turned ";}" : __VA_ARGS__, "l"(b), "r"(int(accumulate)), "n"(int(kIsTurned)))
#define MATFUSE_EITHER(N, A, ...)                                           \
  template <bool kIsBfloat16 = false, bool kIsTurned = false>               \
  MATFUSE_INLINE void wgmma(float (&d)[N / 2], A, u64 b, bool accumulate) { \
    if constexpr (kIsBfloat16) MATFUSE_WGMMA(N, "bf16", __VA_ARGS__);       \
    else MATFUSE_WGMMA(N, "f16", __VA_ARGS__);                              \
  }
#define MATFUSE_FROM_REGISTERS(N, operands, ...)                          \
  MATFUSE_EITHER(N, const u32 (&a)[4], operands ", p, 1, 1", __VA_ARGS__  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))
#define MATFUSE_FROM_SHARED(N, operands, ...) \
  MATFUSE_EITHER(N, u64 a, operands ", p, 1, 1, 0", __VA_ARGS__ : "l"(a))
MATFUSE_FROM_REGISTERS(32, MATFUSE_D16 "}, {%16,%17,%18,%19}, %20", "%21", "%22", MATFUSE_16(0))
MATFUSE_FROM_REGISTERS(48, MATFUSE_D24 "}, {%24,%25,%26,%27}, %28", "%29", "%30", MATFUSE_16(0), MATFUSE_8(16))
MATFUSE_FROM_REGISTERS(64, MATFUSE_D32 "}, {%32,%33,%34,%35}, %36", "%37", "%38", MATFUSE_32(0))
MATFUSE_FROM_REGISTERS(80, MATFUSE_D40 "}, {%40,%41,%42,%43}, %44", "%45", "%46", MATFUSE_32(0), MATFUSE_8(32))
MATFUSE_FROM_REGISTERS(96, MATFUSE_D48 "}, {%48,%49,%50,%51}, %52", "%53", "%54", MATFUSE_32(0), MATFUSE_16(32))
MATFUSE_FROM_REGISTERS(128, MATFUSE_D64 "}, {%64,%65,%66,%67}, %68", "%69", "%70", MATFUSE_32(0), MATFUSE_32(32))
MATFUSE_FROM_SHARED(32, MATFUSE_D16 "}, %16, %17", "%18", "%19", MATFUSE_16(0))
MATFUSE_FROM_SHARED(48, MATFUSE_D24 "}, %24, %25", "%26", "%27", MATFUSE_16(0), MATFUSE_8(16))
MATFUSE_FROM_SHARED(64, MATFUSE_D32 "}, %32, %33", "%34", "%35", MATFUSE_32(0))
MATFUSE_FROM_SHARED(80, MATFUSE_D40 "}, %40, %41", "%42", "%43", MATFUSE_32(0), MATFUSE_8(32))
MATFUSE_FROM_SHARED(96, MATFUSE_D48 "}, %48, %49", "%50", "%51", MATFUSE_32(0), MATFUSE_16(32))
MATFUSE_FROM_SHARED(112, MATFUSE_D56 "}, %56, %57", "%58", "%59", MATFUSE_32(0), MATFUSE_16(32), MATFUSE_8(48))
MATFUSE_FROM_SHARED(128, MATFUSE_D64 "}, %64, %65", "%66", "%67", MATFUSE_32(0), MATFUSE_32(32))
// clang-format on

}  // namespace matfuse::device::split
