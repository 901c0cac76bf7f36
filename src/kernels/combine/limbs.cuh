// Exact sums of floats. Each is a fixed-point number that spans the whole range of its type, in
// limbs of P::kBits bits. A limb lies in 64, so no carry is ever passed on, and integer atomics can
// add to it. One more word counts infinities.
#pragma once

#include "kernels/combine/atomics.cuh"

namespace matfuse::device {

// The limbs that have been added to.
struct LimbsInUse {
  int lowest, highest;
  int has_infinities;

  MATFUSE_INLINE void include(const LimbsInUse& more) {
    exactly::minimum<int>::into(&lowest, more.lowest);
    exactly::maximum<int>::into(&highest, more.highest);
    if (more.has_infinities) has_infinities = 1;
  }
};

template <class P>
struct Limbs {
  using Float = typename P::Float;
  static constexpr int kFraction = scalar::Format<Float>::kFractionBits;
  static constexpr int kBias = scalar::Format<Float>::kBias, kNotFinite = 2 * kBias + 1;
  static constexpr int kInfinities = P::kLimbs;
  static constexpr u64 kPositive = 1, kNegative = u64(1) << 32;  // NaN counts as both

  static constexpr int kUsualSpan =
      P::kBits > kFraction ? P::kBits - kFraction : 0;  // of exponents

  int offset;  // of a float's last bit from its biased exponent
  int usual;   // the limb that most terms should fit

  static MATFUSE_INLINE int exponent_of(Float x) {
    return exactly::bits_of(x) >> kFraction & kNotFinite;
  }

  // For terms that are seldom much over this exponent.
  static MATFUSE_INLINE Limbs up_to(int exponent) {
    constexpr int kMargin = 2;
    const int top = exponent + kFraction + kMargin;
    return {P::kBits - 1 - top % P::kBits, top / P::kBits};
  }

  // The greatest of the block's finite samples, or that of 1. All its threads must take part.
  static MATFUSE_INLINE int exponent_among(Float sample) {
    __shared__ int greatest;
    if (threadIdx.x == 0) greatest = 0;
    __syncthreads();
    if (isfinite(sample)) exactly::maximum<int>::into(&greatest, exponent_of(sample));
    __syncthreads();
    return greatest > 0 ? min(max(greatest, kUsualSpan), kNotFinite - 3) : kBias;
  }

  MATFUSE_INLINE LimbsInUse at_first() const { return {usual, usual, 0}; }

  // Calls `add(limb, word)` for each part of `x`.
  template <class Add>
  MATFUSE_INLINE void split(Float x, LimbsInUse& in_use, Add add) const {
    constexpr int kParts = (kFraction + P::kBits - 1) / P::kBits + 1;
    constexpr u64 kMask = (u64(1) << P::kBits) - 1, kLeadingBit = u64(1) << kFraction;
    const int exponent = exponent_of(x);
    if constexpr (kUsualSpan > 0) {
      const u32 shift = exponent + offset - usual * P::kBits;
      const int digits = (exactly::bits_of(x) & (kLeadingBit - 1)) | kLeadingBit;
      if (shift < kUsualSpan) return add(usual, u64(i64(x < 0 ? -digits : digits)) << shift);
    }
    if (x == 0) return;
    if (exponent == kNotFinite) {
      in_use.has_infinities = 1;
      return add(kInfinities, (x < 0 ? 0 : kPositive) | (x > 0 ? 0 : kNegative));
    }
    const u64 digits = (exactly::bits_of(x) & (kLeadingBit - 1)) | (exponent > 0 ? kLeadingBit : 0);
    const u32 last_bit = max(exponent, 1) + offset, shift = last_bit % P::kBits;
#pragma unroll
    for (int i = 0; i < kParts; ++i) {
      const u32 below = i * P::kBits - shift;
      const u64 part = (i == 0 ? digits << shift : digits >> min(below, 63U)) & kMask;
      if (part == 0) continue;
      const int limb = last_bit / P::kBits + i;
      in_use.lowest = min(in_use.lowest, limb);
      in_use.highest = max(in_use.highest, limb);
      add(limb, x < 0 ? -part : part);
    }
  }

  // `before` plus the sum whose words `word(limb)` gives.
  template <class Word>
  MATFUSE_INLINE Float added(double before, const LimbsInUse& in_use, Word word) const {
    if (const u64 counts = in_use.has_infinities ? word(kInfinities) : 0) {
      const double infinity = exactly::minimum<double>::identity();
      return before + (counts % kNegative ? infinity : 0) - (counts / kNegative ? infinity : 0);
    }
    const auto scaled = [&](int scale) {
      double total = -0.0, lost = -0.0;
      const auto add = [&](i64 digits, int exponent) {  // by Knuth's two-sum
        const double term = sizeof(Float) == 4
                                ? digits * bit_cast<double>(i64(exponent + 1023) << 52)
                                : ldexp(double(digits), exponent);
        const double sum = total + term, kept = sum - total;
        lost += (total - (sum - kept)) + (term - kept);
        total = sum;
      };
      for (int limb = in_use.lowest; limb <= in_use.highest; ++limb) {
        const i64 digits = word(limb), low = digits % (1 << 16);
        const int last_bit = limb * P::kBits - offset - kBias - kFraction + scale;
        if (digits == 0) continue;
        add(low, last_bit);
        add(digits - low, last_bit);
      }
      return (scale == 0 ? before : ldexp(before, scale)) + (total + lost);
    };
    const double after = scaled(0);
    return sizeof(Float) == 4 || isfinite(after) ? after : ldexp(scaled(-64), 64);
  }
};

}  // namespace matfuse::device
