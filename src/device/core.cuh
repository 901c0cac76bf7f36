// The types that kernels and generated functors share. Device code includes no system header.
#pragma once

#include "device/half.hpp"
#include "device/scalar.hpp"
#include "device/wide.hpp"

namespace matfuse::device {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

constexpr int kWarpSize = 32;
constexpr u32 kAllLanes = ~0U;

template <class T>
MATFUSE_INLINE constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class To, class From>
MATFUSE_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// V elements that are aligned for the widest load that fits them.
template <class T, int V>
struct alignas(sizeof(T) * V % 16 == 0 ? 16 : sizeof(T) * V & -(sizeof(T) * V)) Vec {
  T lanes[V];

  MATFUSE_INLINE T& operator[](int i) { return lanes[i]; }
  MATFUSE_INLINE const T& operator[](int i) const { return lanes[i]; }
};

// An index into a functor's domain.
template <class Offset, int Rank>
struct Coord {
  Offset axes[Rank > 0 ? Rank : 1];

  MATFUSE_INLINE Offset& operator[](int axis) { return axes[axis]; }
  MATFUSE_INLINE Offset operator[](int axis) const { return axes[axis]; }
};

template <class... Ts>
struct Tuple {
  static constexpr int kSize = 0;
};

template <class T, class... Rest>
struct Tuple<T, Rest...> {
  static constexpr int kSize = 1 + sizeof...(Rest);
  T first;
  [[no_unique_address]] Tuple<Rest...> rest;
};

template <int I, class Values>
MATFUSE_INLINE auto& get(Values&& values) {
  if constexpr (I == 0) {
    return values.first;
  } else {
    return get<I - 1>(values.rest);
  }
}

// Calls `function` with a tuple's members, and then `more`.
template <int kTaken = 0, class Function, class Values, class... More>
MATFUSE_INLINE auto spread(Function function, const Values& values, const More&... more) {
  if constexpr (kTaken == Values::kSize) {
    return function(more...);
  } else {
    return spread<kTaken + 1>(function, values, get<Values::kSize - 1 - kTaken>(values), more...);
  }
}

// The block's dynamic shared memory, aligned to 1024 bytes if the kernel has no other kind.
template <class T>
MATFUSE_INLINE T& dynamic_shared() {
  extern __shared__ __align__(1024) unsigned char shared_bytes[];
  return *reinterpret_cast<T*>(shared_bytes);
}

}  // namespace matfuse::device
