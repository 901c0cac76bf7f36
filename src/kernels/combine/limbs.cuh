// Exact sums of floats, by integer atomics. Each sum is a fixed-point number that spans the whole
// range of its type, in limbs of P::kBits bits. A limb lies in 64, so no carry is ever passed on.
//
// The table has a plane for each limb, and a last one that counts infinities. A sample decides
// where the limbs begin, so that most terms fall in the fewest, and their planes come first.
#pragma once

#include "kernels/combine/table.cuh"

namespace matfuse::device {

struct LimbState {
  int offset;           // of a float's last bit from its biased exponent
  int first;            // the limb in plane 0. The lower ones follow, and then the highest.
  int lowest, highest;  // of the limbs in use
  int has_infinities;
};

template <class P>
struct Limbs {
  using Float = typename P::Float;
  static constexpr int kFraction = scalar::Format<Float>::kFractionBits;
  static constexpr int kBias = scalar::Format<Float>::kBias, kNotFinite = 2 * kBias + 1;
  static constexpr u64 kPositive = 1, kNegative = u64(1) << 32;  // NaN counts as both

  static MATFUSE_INLINE int exponent_of(Float x) {
    return exactly::bits_of(x) >> kFraction & kNotFinite;
  }
  static MATFUSE_INLINE i64 plane_of(int limb, int first) {
    return first - limb + (limb > first ? P::kLimbs : 0);
  }
};

// The first planes are cleared last, to leave them in the cache.
template <class P>
MATFUSE_INLINE void clear_limbs(const P& p) {
  using L = Limbs<P>;
  const i64 start = (gridDim.x - 1 - blockIdx.x) * i64(P::kThreads * P::kEach) + threadIdx.x;
#pragma unroll
  for (int i = 0; i < P::kEach; ++i) {
    if (start + i * P::kThreads < p.words) p.table[start + i * P::kThreads] = 0;
  }
  if (blockIdx.x > 0) return;

  __shared__ int largest;
  if (threadIdx.x == 0) largest = 0;
  __syncthreads();
  const auto at = unravel<typename P::Terms>(threadIdx.x * p.spacing % p.count, p.shape);
  const int exponent = L::exponent_of(get<0>(p.terms.template compute<1>(at))[0]);
  if (exponent != L::kNotFinite) atomicMax(&largest, exponent);
  __syncthreads();
  if (threadIdx.x > 0) return;
  constexpr int kMargin = 2;  // for the terms that the sample has missed
  const int top = (largest > 0 ? largest : L::kBias) + L::kFraction + kMargin;
  const int first = top / P::kBits;
  *p.state = {P::kBits - 1 - top % P::kBits, first, first, first, 0};
}

template <class P>
MATFUSE_INLINE void add_to_limbs(const P& p) {
  using L = Limbs<P>;
  constexpr int kParts = (L::kFraction + P::kBits - 1) / P::kBits + 1;
  constexpr u64 kMask = (u64(1) << P::kBits) - 1, kLeadingBit = u64(1) << L::kFraction;
  const int offset = p.state->offset, first = p.state->first;
  int lowest = first, highest = first;
  const Table<P> table(p);
  for_each_term(p, [&](typename P::Float x, i64 position) {
    const int exponent = L::exponent_of(x);
    if (exponent == L::kNotFinite) {
      p.state->has_infinities = 1;
      const u64 count = (x < 0 ? 0 : L::kPositive) | (x > 0 ? 0 : L::kNegative);
      return table.combine(P::kLimbs * p.elements + position, count);
    }
    const u64 digits = (exactly::bits_of(x) & (kLeadingBit - 1)) | (exponent > 0 ? kLeadingBit : 0);
    const u32 last_bit = max(exponent, 1) + offset, shift = last_bit % P::kBits;
#pragma unroll
    for (int i = 0; i < kParts; ++i) {
      const u32 below = i * P::kBits - shift;
      const u64 part = (i == 0 ? digits << shift : digits >> min(below, 63U)) & kMask;
      if (part == 0) continue;
      const int limb = last_bit / P::kBits + i;
      lowest = min(lowest, limb);
      highest = max(highest, limb);
      table.combine(L::plane_of(limb, first) * p.elements + position, x < 0 ? -part : part);
    }
  });
  table.flush();
  exactly::minimum<int>::into(&p.state->lowest, lowest);
  exactly::maximum<int>::into(&p.state->highest, highest);
}

template <class P>
MATFUSE_INLINE void round_limbs(const P& p) {
  using L = Limbs<P>;
  const i64 element = i64(blockIdx.x) * P::kThreads + threadIdx.x;
  if (element >= p.elements) return;
  const LimbState state = *p.state;
  const auto word = [&](i64 plane) { return p.table[plane * p.elements + element]; };
  const double before = p.target[element];
  const auto scaled_total = [&](int scale) {
    double total = -0.0, lost = -0.0;
    const auto add = [&](i64 digits, int exponent) {  // by Knuth's two-sum
      const double term = ldexp(double(digits), exponent), sum = total + term, kept = sum - total;
      lost += (total - (sum - kept)) + (term - kept);
      total = sum;
    };
    for (int limb = state.lowest; limb <= state.highest; ++limb) {
      const i64 digits = word(L::plane_of(limb, state.first)), low = digits % (i64(1) << 32);
      const int last_bit = limb * P::kBits - state.offset - L::kBias - L::kFraction + scale;
      if (digits == 0) continue;
      add(low, last_bit);
      add(digits - low, last_bit);
    }
    return ldexp(before, scale) + (total + lost);
  };
  double after = scaled_total(0);
  if (sizeof(typename P::Float) == 8 && !isfinite(after)) after = ldexp(scaled_total(-64), 64);
  if (const u64 counts = state.has_infinities ? word(P::kLimbs) : 0) {
    const double infinity = exactly::minimum<double>::identity();
    after =
        before + (counts % L::kNegative ? infinity : 0) - (counts / L::kNegative ? infinity : 0);
  }
  p.target[element] = after;
}

}  // namespace matfuse::device
