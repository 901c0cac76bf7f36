// float16 and bfloat16, which are 16 bits in memory and float32 everywhere else. Nothing here
// branches, so that the CPU's loops vectorise. The host compiler and NVRTC both read this file.
#pragma once

#include "device/wide.hpp"

namespace matfuse::scalar {

template <class To, class From>
MATFUSE_INLINE To same_bits(From x) {
  To result;
  memcpy(&result, &x, sizeof result);
  return result;
}

// The nearest value of a narrower format, with ties to even.
template <int kFractionBits, int kBias, class T>
MATFUSE_INLINE T rounded_to(T x) {
  using Bits = typename Format<T>::Bits;
  constexpr int kDropped = Format<T>::kFractionBits - kFractionBits;
  constexpr Bits kUnit = Bits(1) << Format<T>::kFractionBits, kStep = Bits(1) << kDropped;
  constexpr Bits kLeast = (Format<T>::kBias + 1 - kBias) * kUnit;
  constexpr Bits kBeyond = (Format<T>::kBias + 1 + kBias) * kUnit;
  constexpr Bits kInfinity = (2 * Format<T>::kBias + 1) * kUnit;

  const Bits size = same_bits<Bits>(x) << 1 >> 1;
  const Bits normal = (size + (kStep / 2 - 1) + (size >> kDropped & 1)) & ~(kStep - 1);
  // Floats of this size are as far apart as the format's subnormal values.
  const T lift = same_bits<T>(kLeast + kDropped * kUnit);
  const Bits subnormal = same_bits<Bits>(magnitude(x) + lift - lift);
  const Bits small = Bits(0) - Bits(size < kLeast);
  const Bits finite = (subnormal & small) | (normal & ~small);
  const Bits result = size > kInfinity ? size : finite >= kBeyond ? kInfinity : finite;
  return same_bits<T>(result | (same_bits<Bits>(x) ^ size));
}

template <class T>
MATFUSE_INLINE T round_float16(T x) {
  return rounded_to<10, 15>(x);
}

template <class T>
MATFUSE_INLINE T round_bfloat16(T x) {
  return rounded_to<7, 127>(x);
}

// The two that pack take values that have been rounded.
#if __CUDA_ARCH__ >= 800

// The instructions forget the sign of NaN, which a sort or a copy must keep.

MATFUSE_INLINE float with_sign_bit(float x, unsigned of) {
  return same_bits<float>(same_bits<unsigned>(x) | (of & 0x80000000));
}

MATFUSE_INLINE float nearest_float16(float x) {
  asm("{.reg .f16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h;}" : "+f"(x));
  return x;
}

MATFUSE_INLINE float nearest_bfloat16(float x) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(x), "f"(0.0F));
  return same_bits<float>(pair);
}

template <>
MATFUSE_INLINE float round_float16(float x) {
  return with_sign_bit(nearest_float16(x), same_bits<unsigned>(x));
}

template <>
MATFUSE_INLINE float round_bfloat16(float x) {
  return with_sign_bit(nearest_bfloat16(x), same_bits<unsigned>(x));
}

MATFUSE_INLINE unsigned short pack_float16(float x) {
  unsigned short half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return x == x ? half : 0x7E00 | same_bits<unsigned>(x) >> 31 << 15;
}

MATFUSE_INLINE float unpack_float16(unsigned short half) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return with_sign_bit(x, unsigned(half) << 16);
}

#else

constexpr unsigned kFloat16Rebias = (127 - 15) << 23;

MATFUSE_INLINE unsigned short pack_float16(float x) {
  const unsigned bits = same_bits<unsigned>(x), size = bits << 1 >> 1;
  const unsigned subnormal = same_bits<unsigned>(magnitude(x) + 0.5F) & 0x3FF;
  const unsigned normal = size > 0x7F800000    ? 0x7E00
                          : size == 0x7F800000 ? 0x7C00
                                               : (size - kFloat16Rebias) >> 13;
  const unsigned small = 0U - unsigned(size <= (kFloat16Rebias | 0x7FFFFF));
  return static_cast<unsigned short>((subnormal & small) | (normal & ~small) | bits >> 31 << 15);
}

MATFUSE_INLINE float unpack_float16(unsigned short half) {
  const unsigned size = half & 0x7FFFU;
  const unsigned subnormal = same_bits<unsigned>(float(int(size)) * 0x1p-24F);
  const unsigned normal = (size << 13) + (size < 0x7C00 ? kFloat16Rebias : 2 * kFloat16Rebias);
  const unsigned small = 0U - unsigned(size < 0x400);
  return same_bits<float>((subnormal & small) | (normal & ~small) | (half ^ size) << 16);
}

#endif

MATFUSE_INLINE unsigned short pack_bfloat16(float x) {
  return static_cast<unsigned short>(same_bits<unsigned>(x) >> 16 | (x != x ? 0x40 : 0));
}

MATFUSE_INLINE float unpack_bfloat16(unsigned short half) {
  return same_bits<float>(unsigned(half) << 16);
}

}  // namespace matfuse::scalar
