// Working through lists whose members differ in type, such as a functor's arguments.
#pragma once

#include "device/core.cuh"

namespace matfuse::device::pairs {

template <int I>
struct Position {
  static constexpr int kValue = I;
};

// Calls fn(Position<0>) to fn(Position<N - 1>).
template <int N, class Fn>
MATFUSE_INLINE void for_each_of(const Fn& fn) {
  if constexpr (N > 0) {
    for_each_of<N - 1>(fn);
    fn(Position<N - 1>{});
  }
}

// Gives fn(argument(Position<0>), ..., argument(Position<N - 1>)).
template <int N, class Fn, class Argument, class... Made>
MATFUSE_INLINE auto call_with(const Fn& fn, const Argument& argument, const Made&... made) {
  if constexpr (sizeof...(Made) == N) {
    return fn(made...);
  } else {
    return call_with<N>(fn, argument, made..., argument(Position<sizeof...(Made)>{}));
  }
}

template <int V, class ValueAt>
MATFUSE_INLINE auto vector_of(const ValueAt& value_at) {
  Vec<decltype(value_at(0)), V> values;
#pragma unroll
  for (int lane = 0; lane < V; ++lane) values[lane] = value_at(lane);
  return values;
}

// A tuple that can be an element of an array. NVRTC 13.0 may step through an array of Tuples by
// more than their size, because of the empty one at their end.
template <class... Ts>
struct Together {
  static constexpr int kSize = 0;
};

template <class T>
struct Together<T> {
  static constexpr int kSize = 1;
  T first;
};

template <class T, class Next, class... Rest>
struct Together<T, Next, Rest...> {
  static constexpr int kSize = 2 + sizeof...(Rest);
  T first;
  Together<Next, Rest...> rest;
};

// The results of a functor at one index.
template <class... Ts>
MATFUSE_INLINE Together<Ts...> together(const Tuple<Vec<Ts, 1>...>& results) {
  Together<Ts...> all;
  for_each_of<sizeof...(Ts)>([&](auto n) { get<n.kValue>(all) = get<n.kValue>(results)[0]; });
  return all;
}

template <class Functor>
using ResultsOf = decltype(together(typename Functor::template Results<1>{}));

}  // namespace matfuse::device::pairs
