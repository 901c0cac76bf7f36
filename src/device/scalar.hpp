// What each element-wise function computes. The host compiler and NVRTC both read this file, so
// the two back ends cannot drift apart.
#pragma once

#ifdef __CUDACC_RTC__
#define MATFUSE_INLINE __device__ __forceinline__
#else
#include <cmath>
#define MATFUSE_INLINE [[gnu::always_inline]] inline
#endif

namespace matfuse::scalar {

#ifdef __CUDACC_RTC__
#define libm
#else
namespace libm = ::std;
#endif

template <class T>
constexpr bool kIsBool = false;
template <>
inline constexpr bool kIsBool<bool> = true;
template <class T>
constexpr bool kIsFloat = !kIsBool<T> && T(0.5) != T(0);
template <class T>
constexpr bool kIsSigned = !kIsBool<T> && T(-1) < T(0);

// Integer arithmetic is done unsigned, where overflow wraps as NumPy's does.
template <class T>
MATFUSE_INLINE auto wrapping(T x) {
  if constexpr (kIsFloat<T>) {
    return x;
  } else if constexpr (sizeof(T) == 8) {
    return static_cast<unsigned long long>(x);
  } else {
    return static_cast<unsigned>(x);
  }
}

template <class T>
MATFUSE_INLINE bool is_negative(T x) {
  if constexpr (kIsSigned<T>) return x < 0;
  return false;
}

template <class T>
MATFUSE_INLINE T magnitude(T x) {
  if constexpr (kIsFloat<T>) return libm::fabs(x);
  return is_negative(x) ? T(-wrapping(x)) : x;
}

template <class T>
constexpr T kLargestFinite = sizeof(T) == 4 ? T(0x1.fffffep127) : T(0x1.fffffffffffffp1023);

template <class T>
MATFUSE_INLINE bool is_finite(T x) {
  if constexpr (kIsFloat<T>) return magnitude(x) <= kLargestFinite<T>;
  return true;
}

template <class T>
MATFUSE_INLINE bool is_infinite(T x) {
  if constexpr (kIsFloat<T>) return magnitude(x) > kLargestFinite<T>;
  return false;
}

template <class T>
MATFUSE_INLINE T round_down(T x) {
  if constexpr (kIsFloat<T>) return libm::floor(x);
  return x;
}

template <class T>
MATFUSE_INLINE T round_up(T x) {
  if constexpr (kIsFloat<T>) return libm::ceil(x);
  return x;
}

template <class T>
MATFUSE_INLINE T round_inwards(T x) {
  if constexpr (kIsFloat<T>) return libm::trunc(x);
  return x;
}

template <class T>
MATFUSE_INLINE bool shifts_out(T count) {
  return wrapping(count) >= 8 * sizeof(T);
}

// Has the dividend's sign. Integer division by zero gives 0.
template <class T>
MATFUSE_INLINE T truncated_remainder(T x, T y) {
  if constexpr (kIsFloat<T>) {
    return libm::fmod(x, y);
  } else {
    return y == 0 || (kIsSigned<T> && y == T(-1)) ? T(0) : T(x % y);
  }
}

// Has the divisor's sign. Integer division by zero gives 0.
template <class T>
MATFUSE_INLINE T floored_remainder(T x, T y) {
  T rest;
  if constexpr (kIsFloat<T>) {
    rest = libm::fmod(x, y);
    if (rest == 0) return libm::copysign(T(0), y);
  } else {
    if (y == 0 || (kIsSigned<T> && y == T(-1))) return 0;
    rest = x % y;
  }
  return rest != 0 && is_negative(rest) != is_negative(y) ? T(rest + y) : rest;
}

template <class T>
MATFUSE_INLINE T floored_quotient(T x, T y) {
  if constexpr (kIsFloat<T>) {
    if (y == 0) return x / y;
    // Dividing what is left after the exact remainder keeps x // y and x % y consistent.
    const T rest = libm::fmod(x, y);
    const T quotient = (x - rest) / y - T(rest != 0 && (rest < 0) != (y < 0));
    if (quotient == 0) return libm::copysign(T(0), x / y);
    const T whole = libm::floor(quotient);
    return quotient - whole > T(0.5) ? whole + 1 : whole;
  } else {
    if (y == 0) return 0;
    if (kIsSigned<T> && y == T(-1)) return T(-wrapping(x));
    return T(x / y - (x % y != 0 && is_negative(x) != is_negative(y)));
  }
}

// An integer exponent has been checked not to be negative.
template <class T>
MATFUSE_INLINE T power(T x, T y) {
  if constexpr (kIsFloat<T>) {
    return libm::pow(x, y);
  } else {
    auto base = wrapping(x);
    decltype(base) result = 1;
    for (auto bits = wrapping(y); bits != 0; bits >>= 1, base *= base) {
      if (bits & 1) result *= base;
    }
    return T(result);
  }
}

// The host's is in device/normal_quantile.hpp.
template <class T>
MATFUSE_INLINE T normal_quantile(T p)
#ifdef __CUDACC_RTC__
{
  return normcdfinv(p);
}
#else
    ;
#endif

// Four rounds, and the addition of a subkey that follows them.
template <int... kRotations>
MATFUSE_INLINE void threefry_rounds(unsigned& a, unsigned& b, unsigned key_a, unsigned key_b) {
  ((a += b, b = (b << kRotations | b >> (32 - kRotations)) ^ a), ...);
  a += key_a;
  b += key_b;
}

// Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
// The first word of each pair is the low half.
MATFUSE_INLINE unsigned long long threefry_2x32(unsigned long long key,
                                                unsigned long long counter) {
  const unsigned k0 = unsigned(key), k1 = unsigned(key >> 32), k2 = k0 ^ k1 ^ 0x1BD11BDA;
  unsigned a = unsigned(counter) + k0, b = unsigned(counter >> 32) + k1;
  threefry_rounds<13, 15, 26, 6>(a, b, k1, k2 + 1);
  threefry_rounds<17, 29, 16, 24>(a, b, k2, k0 + 2);
  threefry_rounds<13, 15, 26, 6>(a, b, k0, k1 + 3);
  threefry_rounds<17, 29, 16, 24>(a, b, k1, k2 + 4);
  threefry_rounds<13, 15, 26, 6>(a, b, k2, k0 + 5);
  return static_cast<unsigned long long>(b) << 32 | a;
}

// C++ leaves a float that an integer cannot hold undefined, and processors differ. Here it goes
// through int64, saturating, with NaN as 0, and then wraps.
template <class To, class From>
MATFUSE_INLINE To cast(From x) {
  if constexpr (kIsFloat<From> && !kIsFloat<To> && !kIsBool<To>) {
    constexpr From kLimit = 0x1p63;
    if (sizeof(To) == 8 && !kIsSigned<To> && x >= kLimit) return x < 2 * kLimit ? To(x) : To(-1);
    if (magnitude(x) < kLimit) return To(static_cast<long long>(x));
    return x != x ? To(0) : To((1ULL << 63) - (x > 0));
  } else {
    return To(x);
  }
}

template <class T, bool kGivesTruth>
struct Given {
  using Type = T;
};
template <class T>
struct Given<T, true> {
  using Type = bool;
};
constexpr bool same = false, truth = true;

#define MATFUSE_FUNCTION_1(name, accepts, gives, cost, code)  \
  template <class T>                                          \
  MATFUSE_INLINE auto name(T x) {                             \
    return static_cast<typename Given<T, gives>::Type>(code); \
  }
#define MATFUSE_FUNCTION_2(name, accepts, gives, cost, code)  \
  template <class T>                                          \
  MATFUSE_INLINE auto name(T x, T y) {                        \
    return static_cast<typename Given<T, gives>::Type>(code); \
  }
#include "matfuse/elementwise.def"

#undef libm

}  // namespace matfuse::scalar
