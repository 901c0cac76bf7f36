// How generated functors reach memory. Each layout tells where V neighbouring indices find their
// elements, given the address of the first.
//
// The loads are ordinary coherent ones, because a kernel may read what it or an overlapping launch
// has just written.
#pragma once

#include "device/intercom.cuh"
#include "device/power.cuh"
#include "device/vector.cuh"

namespace matfuse::device {

template <class Offset>
struct Strided {
  static constexpr int kAlignment = 0;
  Offset stride;

  template <int V, class T>
  MATFUSE_INLINE Vec<T, V> load(const T* first) const {
    Vec<T, V> values;
#pragma unroll
    for (int lane = 0; lane < V; ++lane) values[lane] = first[lane * stride];
    return values;
  }

  template <class T, int V>
  MATFUSE_INLINE void store(T* first, const Vec<T, V>& values) const {
#pragma unroll
    for (int lane = 0; lane < V; ++lane) first[lane * stride] = values[lane];
  }
};

struct Repeated {
  static constexpr int kAlignment = 0;
  static constexpr int stride = 0;

  template <int V, class T>
  MATFUSE_INLINE Vec<T, V> load(const T* first) const {
    return splat<V>(*first);
  }
};

// Next to each other, forwards (1) or backwards (-1). kBytes is the alignment of the lowest.
template <int kDirection, int kBytes>
struct Adjacent {
  static constexpr int kAlignment = kBytes;
  static constexpr int stride = kDirection;

  template <int V, class T>
  MATFUSE_INLINE Vec<T, V> load(const T* first) const {
    if constexpr (kDirection > 0) {
      return load_vector<V, kAlignment>(first);
    } else {
      return reversed(load_vector<V, kAlignment>(first - (V - 1)));
    }
  }

  template <class T, int V>
  MATFUSE_INLINE void store(T* first, const Vec<T, V>& values) const {
    if constexpr (kDirection > 0) {
      store_vector<kAlignment>(first, values);
    } else {
      store_vector<kAlignment>(first - (V - 1), reversed(values));
    }
  }
};

// Zeros, with memory untouched, unless the guard holds.
template <int V, class Layout, class T>
MATFUSE_INLINE Vec<T, V> load_if(bool holds, Layout layout, const T* first) {
  Vec<T, V> values = splat<V>(T(0));
  if (holds) values = layout.template load<V>(first);
  return values;
}

// The same with a guard for each lane. Guards are affine, so they hold between any two lanes where
// they hold, and only a vector that straddles a boundary need be taken apart.
template <int V, class Layout, class T, class Guard>
MATFUSE_INLINE Vec<T, V> load_where(Guard holds, Layout layout, const T* first) {
  constexpr bool kIsWide = V > 1 && Layout::kAlignment > sizeof(T);
  if (kIsWide && holds(0) && holds(V - 1)) return layout.template load<V>(first);
  Vec<T, V> values;
#pragma unroll
  for (int lane = 0; lane < V; ++lane) {
    values[lane] = holds(lane) ? first[lane * layout.stride] : T(0);
  }
  return values;
}

// Element `index` of `extent`. Only a lane that its kernel will discard can ask for any other, and
// it must still stay inside the array.
template <class T>
MATFUSE_INLINE T gather(const T* first, i64 index, i64 stride, i64 extent) {
  return first[i64(min(u64(index), u64(extent - 1))) * stride];
}

// The index `lane` places further along an axis.
template <int kAxis, class Offset, int kRank>
MATFUSE_INLINE Coord<Offset, kRank> moved(Coord<Offset, kRank> at, int lane) {
  at[kAxis] += lane;
  return at;
}

}  // namespace matfuse::device
