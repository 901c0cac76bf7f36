// Atomics for functions that are exact, and so give the same bits in any order. Each has
// ir::Function's name.
#pragma once

#include "device/core.cuh"

namespace matfuse::device::exactly {

template <int kBytes>
struct Words {
  using Signed = i64;
  using Unsigned = u64;
};

template <>
struct Words<4> {
  using Signed = i32;
  using Unsigned = u32;
};

template <class T>
MATFUSE_INLINE auto bits_of(T value) {
  return bit_cast<typename Words<sizeof(T)>::Unsigned>(value);
}

#define MATFUSE_ON_BITS(name, neutral, symbol, atomic)                            \
  template <class T>                                                              \
  struct name {                                                                   \
    static MATFUSE_INLINE T identity() { return T(neutral); }                     \
    static MATFUSE_INLINE T of(T a, T b) { return bits_of(a) symbol bits_of(b); } \
    static MATFUSE_INLINE void into(T* place, T value) {                          \
      atomic(reinterpret_cast<decltype(bits_of(value))*>(place), bits_of(value)); \
    }                                                                             \
  };
MATFUSE_ON_BITS(add, 0, +, atomicAdd)
MATFUSE_ON_BITS(bitwise_and, -1, &, atomicAnd)
MATFUSE_ON_BITS(bitwise_or, 0, |, atomicOr)
MATFUSE_ON_BITS(bitwise_xor, 0, ^, atomicXor)
#undef MATFUSE_ON_BITS

// NaN always wins, and 0 is above -0.
template <class T, bool kIsMaximum>
struct Extreme {
  using Signed = typename Words<sizeof(T)>::Signed;
  using Unsigned = typename Words<sizeof(T)>::Unsigned;
  static constexpr Unsigned kAllButSign = ~Unsigned(0) >> 1;

  static MATFUSE_INLINE T identity() {
    if constexpr (scalar::kIsFloat<T>) {
      const T infinity = bit_cast<float>(0x7F800000);
      return kIsMaximum ? -infinity : infinity;
    } else {
      const T greatest = T(-1) < T(1) ? T(kAllButSign) : T(-1);
      return kIsMaximum ? ~greatest : greatest;
    }
  }

  static MATFUSE_INLINE T of(T held, T value) {
    if (held == value) return (bits_of(held) < bits_of(value)) == kIsMaximum ? held : value;
    return held != held || (kIsMaximum ? held > value : held < value) ? held : value;
  }

  // Most values lose to what is there, and a stale look only costs an atomic.
  static MATFUSE_INLINE void into(T* place, T value) {
    const T held = *place;
    if (bits_of(of(held, value)) == bits_of(held)) return;
    if constexpr (scalar::kIsFloat<T>) {
      // Negative floats are in the opposite order to their bits.
      const Signed bits = value == value ? bits_of(value) : kIsMaximum ? kAllButSign : ~Unsigned(0);
      if (bits >= 0) return keep<kIsMaximum>(reinterpret_cast<Signed*>(place), bits);
      keep<!kIsMaximum>(reinterpret_cast<Unsigned*>(place), Unsigned(bits));
    } else {
      keep<kIsMaximum>(place, value);
    }
  }

 private:
  template <bool kGreater, class Word>
  static MATFUSE_INLINE void keep(Word* place, Word value) {
    kGreater ? atomicMax(place, value) : atomicMin(place, value);
  }
};

template <class T>
using maximum = Extreme<T, true>;
template <class T>
using minimum = Extreme<T, false>;

}  // namespace matfuse::device::exactly
