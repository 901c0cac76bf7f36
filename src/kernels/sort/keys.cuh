// The order of keys, which are unsigned integers or floats. NaN of either sign is last, and zeros
// tie. Floats travel as they are, so that those keep their bits.
#pragma once

#include "device/core.cuh"

namespace matfuse::device {

template <class Key>
MATFUSE_INLINE bool precedes(Key a, Key b) {
  return !(a >= b) && a == a;
}

// No key comes after it.
template <class Key>
MATFUSE_INLINE Key last_key() {
  Key key;
  memset(&key, 0xFF, sizeof key);
  return key;
}

// An unsigned integer that has the key's place in the order. A float's last zero bits stay zero.
template <class Key>
MATFUSE_INLINE auto ordinal(Key key) {
  if constexpr (scalar::kIsFloat<Key>) {
    using Bits = typename scalar::Format<Key>::Bits;
    constexpr Bits kMiddle = Bits(1) << (8 * sizeof(Bits) - 1);
    const Bits bits = bit_cast<Bits>(key);
    return key != key ? ~Bits(0) : bits < kMiddle ? bits + kMiddle : Bits(0) - bits;
  } else {
    return key;
  }
}

template <class Functor>
MATFUSE_INLINE auto element_of(const Functor& functor, i64 row, u32 column) {
  using Offset = typename Functor::Offset;
  return get<0>(functor.template compute<1>({Offset(row), Offset(column)}))[0];
}

// `origin` is where the key was in its row before the sort.
template <class P>
MATFUSE_INLINE void store_key(const P& p, i64 row, u32 column, typename P::Key key, u32 origin) {
  using Offset = typename P::Store::Offset;
  const typename P::Store::Index at = {Offset(row), Offset(column)};
  p.store.template store<1>(at, p.store.template compute<1>(at, {key}, {origin}));
}

}  // namespace matfuse::device
