// The float64 and int8 tensor-core instructions.
//
// Both leave their sums in fragments of 16x8: lane l holds columns 2 * (l % 4) and the next, first
// of row l / 4 and then of the row 8 below.
#pragma once

#include "device/hopper.cuh"

namespace matfuse::device {

// sums += a @ b, for 16x16 by 16x8. With g = l / 4 and t = l % 4, lane l holds
// a[i] = A(g + 8 * (i % 2), t + 4 * (i / 2)) and b[i] = B(t + 4 * i, g).
MATFUSE_INLINE void mma_float64(double (&sums)[4], const double (&a)[8], const double (&b)[4]) {
  asm("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7,%8,%9,%10,%11}, {%12,%13,%14,%15}, {%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]),
        "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
}

// sums += a @ b.T modulo 2^32, for two 64x32 tiles of int8. Each warp gets 16 rows.
MATFUSE_INLINE void wgmma_int8(u32 (&sums)[8][4], u64 a, u64 b) {
#define MATFUSE_FRAGMENT(i) "+r"(sums[i][0]), "+r"(sums[i][1]), "+r"(sums[i][2]), "+r"(sums[i][3])
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k32.s32.s8.s8 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
      "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %33, 1;"
      : MATFUSE_FRAGMENT(0), MATFUSE_FRAGMENT(1), MATFUSE_FRAGMENT(2), MATFUSE_FRAGMENT(3),
        MATFUSE_FRAGMENT(4), MATFUSE_FRAGMENT(5), MATFUSE_FRAGMENT(6), MATFUSE_FRAGMENT(7)
      : "l"(a), "l"(b));
#undef MATFUSE_FRAGMENT
}

}  // namespace matfuse::device
