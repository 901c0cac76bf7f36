// A thread's share of a sum may overflow although the terms cancel in the order written. The total
// of the terms when they are scaled down then stands in for it.
//
// A kernel that has its terms at hand makes both totals at once, with `WideSumOf`. One that streams
// them reads them again if it must, with the help of `Sums`.
#pragma once

#include "kernels/reduce/operators.cuh"

namespace matfuse::device {

template <class T>
struct WideSumOf {
  struct Value {
    T plain, scaled;

    Value() = default;
    MATFUSE_INLINE explicit Value(T term) : plain(term), scaled(term * scalar::kScaleDown) {}
    MATFUSE_INLINE Value(T plain, T scaled) : plain(plain), scaled(scaled) {}
    MATFUSE_INLINE T rounded() const { return scalar::mended(plain, scaled); }
  };

  static MATFUSE_INLINE Value identity() { return {0, 0}; }
  static MATFUSE_INLINE Value combine(Value a, Value b) {
    return {a.plain + b.plain, a.scaled + b.scaled};
  }
};

template <class T>
struct RunningTotal<WideSumOf<T>> {
  using Value = typename WideSumOf<T>::Value;
  RunningTotal<SumOf<T>> plain;
  T scaled = 0;

  MATFUSE_INLINE void add(Value value) { plain.add(value.plain), scaled += value.scaled; }
  MATFUSE_INLINE Value total() const { return {plain.total(), scaled}; }
};

// The float sums among an operator's values. Its other values are not made again.
template <class Op>
struct Sums {
  using Value = typename Op::Value;
  static MATFUSE_INLINE bool overflow(Value) { return false; }
  static MATFUSE_INLINE Value scaled_down(Value) { return Op::identity(); }
  static MATFUSE_INLINE Value mended(Value total, Value) { return total; }
};

template <class T>
  requires scalar::kIsFloat<T>
struct Sums<SumOf<T>> {
  static MATFUSE_INLINE bool overflow(T total) { return !scalar::is_finite(total); }
  static MATFUSE_INLINE T scaled_down(T term) { return term * scalar::kScaleDown; }
  static MATFUSE_INLINE T mended(T total, T scaled) { return scalar::mended(total, scaled); }
};

template <class Head, class Tail>
struct Sums<Both<Head, Tail>> {
  using Value = typename Both<Head, Tail>::Value;
  static MATFUSE_INLINE bool overflow(Value total) {
    return Sums<Head>::overflow(total.head) | Sums<Tail>::overflow(total.tail);
  }
  static MATFUSE_INLINE Value scaled_down(Value value) {
    return {Sums<Head>::scaled_down(value.head), Sums<Tail>::scaled_down(value.tail)};
  }
  static MATFUSE_INLINE Value mended(Value total, Value scaled) {
    return {Sums<Head>::mended(total.head, scaled.head),
            Sums<Tail>::mended(total.tail, scaled.tail)};
  }
};

}  // namespace matfuse::device
