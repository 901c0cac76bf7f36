// Floats with an exponent of their own, for products that may leave their type's range on the way
// to a result inside it. The host compiler and NVRTC both read this file.
#pragma once

#include "device/scalar.hpp"

#ifndef __CUDACC_RTC__
#include <cstring>
#endif

namespace matfuse::scalar {

template <class T>
struct Format;

template <>
struct Format<float> {
  using Bits = unsigned;
  static constexpr int kFractionBits = 23, kBias = 127;
};

template <>
struct Format<double> {
  using Bits = unsigned long long;
  static constexpr int kFractionBits = 52, kBias = 1023;
};

template <class T>
constexpr T kLeastNormal = sizeof(T) == 4 ? T(0x1p-126) : T(0x1p-1022);

// Far beyond any float's, and two of them add up within an int.
constexpr int kFurthestExponent = 1 << 29;

// NaN gives the lower limit.
template <class T>
MATFUSE_INLINE T held_within(T x, T limit) {
  return x > -limit ? (x < limit ? x : limit) : -limit;
}

// For the exponent of a normal number.
template <class T>
MATFUSE_INLINE T power_of_two(int exponent) {
  const auto bits = typename Format<T>::Bits(exponent + Format<T>::kBias)
                    << Format<T>::kFractionBits;
  T power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

// significand * 2^exponent. The significand's size is in [1, 2), unless it is 0, Inf or NaN.
// Nothing here branches, so that the CPU's loops vectorise.
template <class T, class Exponent = int>
struct Wide {
  T significand;
  Exponent exponent;

  Wide() = default;
  MATFUSE_INLINE Wide(T significand, Exponent exponent)
      : significand(significand), exponent(exponent) {}

  MATFUSE_INLINE explicit Wide(T x) {
    using F = Format<T>;
    constexpr int kLift = 64;
    const bool is_subnormal = magnitude(x) < kLeastNormal<T>;
    const T lifted = x * (is_subnormal ? power_of_two<T>(kLift) : T(1));
    typename F::Bits bits;
    memcpy(&bits, &lifted, sizeof bits);
    const int field = static_cast<int>(bits >> F::kFractionBits) & (2 * F::kBias + 1);
    const int shift = (field == 0) | (field > 2 * F::kBias) ? 0 : field - F::kBias;
    bits -= static_cast<typename F::Bits>(shift) << F::kFractionBits;
    memcpy(&significand, &bits, sizeof bits);
    exponent = shift - (is_subnormal & (field != 0) ? kLift : 0);
  }

  // Only the second multiplication can round.
  MATFUSE_INLINE T rounded() const {
    const int near = static_cast<int>(held_within<Exponent>(exponent, 2 * Format<T>::kBias - 2));
    return significand * power_of_two<T>(near / 2) * power_of_two<T>(near - near / 2);
  }

  MATFUSE_INLINE Wide operator*(const Wide& other) const {
    const T product = significand * other.significand;
    const bool carries = magnitude(product) >= 2;
    return {product * (carries ? T(0.5) : T(1)), exponent + other.exponent + carries};
  }
};

// No array is long enough for a sum of terms to overflow once they are scaled by this.
constexpr float kScaleDown = 0x1p-40F;

// A sum that is finite keeps its bits. Any other gives way to the sum of the scaled terms.
template <class T>
MATFUSE_INLINE T mended(T sum, T scaled) {
  return is_finite(sum) ? sum : scaled * (1 / kScaleDown);
}

// C's frexp and ldexp, as formulas use them: exponents are whole numbers held in T.

template <class T>
MATFUSE_INLINE T significand(T x) {
  return Wide<T>(x).significand;
}

template <class T>
MATFUSE_INLINE T exponent(T x) {
  return static_cast<T>(Wide<T>(x).exponent);
}

template <class T>
MATFUSE_INLINE T scale(T x, T exponent) {
  Wide<T> wide(x);
  wide.exponent += static_cast<int>(held_within<T>(exponent, kFurthestExponent));
  return wide.rounded();
}

}  // namespace matfuse::scalar
