// What each reduction computes, and the ways of combining values that its kernels share.
//
// An operator has a `Value`, its `identity`, and a commutative `combine`. Every kernel combines in
// an order that the plan alone fixes, so floats give the same bits on every run.
#pragma once

#include "device/warp.cuh"

namespace matfuse::device {

template <class T>
MATFUSE_INLINE T greatest_value() {
  if constexpr (scalar::kIsFloat<T>) {
    return bit_cast<float>(0x7f800000U);
  } else {
    return T(~0ULL >> (64 - 8 * sizeof(T) + scalar::kIsSigned<T>));
  }
}

template <class T>
MATFUSE_INLINE T least_value() {
  if constexpr (scalar::kIsSigned<T>) return -greatest_value<T>() - !scalar::kIsFloat<T>;
  return 0;
}

template <class T>
struct SumOf {
  using Value = T;
  static MATFUSE_INLINE T identity() { return 0; }
  static MATFUSE_INLINE T combine(T a, T b) { return scalar::add(a, b); }
};

template <class T>
struct ProductOf {
  using Value = T;
  static MATFUSE_INLINE T identity() { return 1; }
  static MATFUSE_INLINE T combine(T a, T b) { return scalar::multiply(a, b); }
};

// A thread's share of the floats may be far out of range while their running product never is.
template <class T, class Exponent>
struct WideProductOf {
  using Value = scalar::Wide<T, Exponent>;
  static MATFUSE_INLINE Value identity() { return {1, 0}; }
  static MATFUSE_INLINE Value combine(Value a, Value b) { return a * b; }
};

template <class T>
struct MaximumOf {
  using Value = T;
  static MATFUSE_INLINE T identity() { return least_value<T>(); }
  static MATFUSE_INLINE T combine(T a, T b) { return scalar::maximum(a, b); }
  static MATFUSE_INLINE bool beats(T a, T b) { return a > b; }
};

template <class T>
struct MinimumOf {
  using Value = T;
  static MATFUSE_INLINE T identity() { return greatest_value<T>(); }
  static MATFUSE_INLINE T combine(T a, T b) { return scalar::minimum(a, b); }
  static MATFUSE_INLINE bool beats(T a, T b) { return a < b; }
};

template <class T>
struct AllOf {
  using Value = T;
  static MATFUSE_INLINE T identity() { return true; }
  static MATFUSE_INLINE T combine(T a, T b) { return a & b; }
};

template <class T>
struct AnyOf {
  using Value = T;
  static MATFUSE_INLINE T identity() { return false; }
  static MATFUSE_INLINE T combine(T a, T b) { return a | b; }
};

// The first NaN, or else the first extreme value. The load gives each value's position with it.
template <class Extreme, class Position>
struct PositionOf {
  struct Value {
    typename Extreme::Value value;
    Position position;
  };

  static MATFUSE_INLINE Value identity() {
    return {Extreme::identity(), greatest_value<Position>()};
  }
  static MATFUSE_INLINE Value combine(Value a, Value b) {
    const bool a_is_nan = a.value != a.value;
    const bool b_is_nan = b.value != b.value;
    const bool tie = (a.value == b.value) | (a_is_nan & b_is_nan);
    const bool a_wins = tie ? a.position < b.position : a_is_nan | Extreme::beats(a.value, b.value);
    return {a_wins ? a.value : b.value, a_wins ? a.position : b.position};
  }
};

// Element `i` of what the load gave.
template <class Op, class Results>
MATFUSE_INLINE typename Op::Value operand_at(const Results& results, int i) {
  if constexpr (Results::kSize == 2) {
    return {get<0>(results)[i], get<1>(results)[i]};
  } else {
    return typename Op::Value(get<0>(results)[i]);
  }
}

// What the store takes.
template <class Value>
MATFUSE_INLINE auto answer_in(const Value& total) {
  if constexpr (requires { total.position; }) {
    return total.position;
  } else if constexpr (requires { total.exponent; }) {
    return total.rounded();
  } else {
    return total;
  }
}

// Combines value_at(first) to value_at(first + Count - 1) as a balanced tree.
template <class Op, int Count, class ValueAt>
MATFUSE_INLINE typename Op::Value combine_pairwise(ValueAt value_at, int first = 0) {
  if constexpr (Count == 1) {
    return value_at(first);
  } else {
    return Op::combine(combine_pairwise<Op, Count / 2>(value_at, first),
                       combine_pairwise<Op, Count - Count / 2>(value_at, first + Count / 2));
  }
}

// Combines the lanes whose numbers differ only in the bits from `Step` up to `End`.
template <class Op, int Step, int End>
MATFUSE_INLINE typename Op::Value combine_lanes(typename Op::Value value) {
#pragma unroll
  for (int mask = Step; mask < End && mask < kWarpSize; mask *= 2) {
    value = Op::combine(value, shuffle_xor(value, mask));
  }
  return value;
}

// Takes any number of values, one after another.
template <class Op>
struct RunningTotal {
  using Value = typename Op::Value;
  Value so_far = Op::identity();

  MATFUSE_INLINE void add(Value value) { so_far = Op::combine(so_far, value); }
  MATFUSE_INLINE Value total() const { return so_far; }
};

// A float sum keeps what each addition rounds away, so its error does not grow with its length.
template <class T>
  requires scalar::kIsFloat<T>
struct RunningTotal<SumOf<T>> {
  T sum = 0;
  T lost = 0;

  MATFUSE_INLINE void add(T value) {
    const T next = sum + value;
    const T taken = next - sum;
    lost += (sum - (next - taken)) + (value - taken);
    sum = next;
  }
  // After an Inf, `lost` is NaN.
  MATFUSE_INLINE T total() const { return scalar::is_finite(lost) ? sum + lost : sum; }
};

}  // namespace matfuse::device
