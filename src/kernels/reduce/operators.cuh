// What each reduction computes, and the ways of combining values that its kernels share.
//
// An operator has a `Value`, its `identity`, and a commutative `combine`. Every kernel combines in
// an order that the plan alone fixes, so floats give the same bits on every run. One that
// combines many values at once for less than in pairs also has a `combine_many`.
#pragma once

#include "device/moments.hpp"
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

template <class T>
struct MomentsOf {
  using Value = scalar::Moments<T>;
  static MATFUSE_INLINE Value identity() { return {}; }
  static MATFUSE_INLINE Value combine(Value a, Value b) {
    return combine_many<2>([&](int i) { return i == 0 ? a : b; });
  }
  template <int Count, class ValueAt>
  static MATFUSE_INLINE Value combine_many(ValueAt value_at) {
    return Value::template joining<Count>(value_at);
  }
};

// Combines value_at(first) to value_at(first + Count - 1) as a balanced tree.
template <class Op, int Count, class ValueAt>
MATFUSE_INLINE typename Op::Value combine_pairwise(const ValueAt& value_at, int first = 0) {
  if constexpr (Count == 1) {
    return value_at(first);
  } else if constexpr (requires { Op::template combine_many<Count>(value_at); }) {
    return Op::template combine_many<Count>([&](int i) { return value_at(first + i); });
  } else {
    return Op::combine(combine_pairwise<Op, Count / 2>(value_at, first),
                       combine_pairwise<Op, Count - Count / 2>(value_at, first + Count / 2));
  }
}

// A lambda for each level of a `Both` would take the compiler a time that doubles with the depth.
template <class Value, int Count>
struct Listed {
  Value values[Count];

  MATFUSE_INLINE const Value& operator()(int i) const { return values[i]; }
};

// Two operators side by side, of which the second may be two more.
template <class HeadOp, class TailOp>
struct Both {
  using Head = HeadOp;
  using Tail = TailOp;
  struct Value {
    typename Head::Value head;
    typename Tail::Value tail;
  };

  static MATFUSE_INLINE Value identity() { return {Head::identity(), Tail::identity()}; }
  static MATFUSE_INLINE Value combine(Value a, Value b) {
    return {Head::combine(a.head, b.head), Tail::combine(a.tail, b.tail)};
  }
  template <int Count, class ValueAt>
  static MATFUSE_INLINE Value combine_many(ValueAt value_at) {
    Listed<typename Head::Value, Count> heads;
    Listed<typename Tail::Value, Count> tails;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const Value value = value_at(i);
      heads.values[i] = value.head;
      tails.values[i] = value.tail;
    }
    return {combine_pairwise<Head, Count>(heads), combine_pairwise<Tail, Count>(tails)};
  }
};

// Element `i` of what the load gave: a result for each operator, and last any position.
template <class Op, int kResult = 0, class Results>
MATFUSE_INLINE typename Op::Value operand_at(const Results& results, int i) {
  using Value = typename Op::Value;
  if constexpr (requires { &Value::head; }) {
    return {operand_at<typename Op::Head, kResult>(results, i),
            operand_at<typename Op::Tail, kResult + 1>(results, i)};
  } else if constexpr (requires { &Value::position; }) {
    return {get<kResult>(results)[i], get<Results::kSize - 1>(results)[i]};
  } else if constexpr (requires { &Value::centre; }) {
    return Value::of(get<kResult>(results)[i]);
  } else {
    return Value(get<kResult>(results)[i]);
  }
}

// What the store takes, from an operator that has one answer.
template <class Value>
MATFUSE_INLINE auto answer_in(const Value& total) {
  if constexpr (requires { total.position; }) {
    return total.position;
  } else if constexpr (requires { total.rounded(); }) {
    return total.rounded();
  } else {
    return total;
  }
}

template <int V, class Value, class Pick>
MATFUSE_INLINE auto picked(const Vec<Value, V>& totals, Pick pick) {
  Vec<decltype(pick(totals[0])), V> parts;
#pragma unroll
  for (int i = 0; i < V; ++i) parts[i] = pick(totals[i]);
  return parts;
}

struct NoMore {};

// Calls `function` with `earlier`, and then a vector for each answer in `totals` and in `later`.
template <class Function, class Totals, class Later, class... Earlier>
MATFUSE_INLINE auto with_answers_of(const Function& function, const Totals& totals,
                                    const Later& later, const Earlier&... earlier) {
  if constexpr (!requires { totals[0]; }) {
    return function(earlier...);
  } else if constexpr (requires { totals[0].head; }) {
    return with_answers_of(function, picked(totals, [](const auto& total) { return total.head; }),
                           picked(totals, [](const auto& total) { return total.tail; }),
                           earlier...);
  } else if constexpr (requires { totals[0].centre; }) {
    return with_answers_of(function, later, NoMore{}, earlier...,
                           picked(totals, [](auto total) { return total.centre; }),
                           picked(totals, [](auto total) { return total.first; }),
                           picked(totals, [](auto total) { return total.second; }));
  } else {
    return with_answers_of(function, later, NoMore{}, earlier...,
                           picked(totals, [](auto total) { return answer_in(total); }));
  }
}

// The same for total_at(0) to total_at(V - 1).
template <int V, class Function, class TotalAt>
MATFUSE_INLINE auto with_answers(Function function, TotalAt total_at) {
  const auto one = [&] { return total_at(0); };  // by value, whatever `total_at` returns
  Vec<decltype(one()), V> totals;
#pragma unroll
  for (int i = 0; i < V; ++i) totals[i] = total_at(i);
  return with_answers_of(function, totals, NoMore{});
}

// Runs a store on the totals of V neighbouring segments.
template <int V, class Store, class TotalAt>
MATFUSE_INLINE void store_totals(const Store& store, typename Store::Index at, TotalAt total_at) {
  const auto compute = [&](const auto&... answers) {
    return store.template compute<V>(at, answers...);
  };
  store.template store<V>(at, with_answers<V>(compute, total_at));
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

// Moving to a new centre only adds to the squares, so they are such a sum too.
template <class T>
struct RunningTotal<MomentsOf<T>> {
  using Value = scalar::Moments<T>;
  Value so_far = {};
  RunningTotal<SumOf<T>> second;

  MATFUSE_INLINE void add(Value value) {
    so_far = MomentsOf<T>::combine(so_far, value);
    second.add(so_far.second);
    so_far.second = 0;
  }
  MATFUSE_INLINE Value total() const {
    return {so_far.count, so_far.centre, so_far.first, second.total()};
  }
};

template <class Head, class Tail>
struct RunningTotal<Both<Head, Tail>> {
  using Value = typename Both<Head, Tail>::Value;
  RunningTotal<Head> head;
  RunningTotal<Tail> tail;

  MATFUSE_INLINE void add(Value value) { head.add(value.head), tail.add(value.tail); }
  MATFUSE_INLINE Value total() const { return {head.total(), tail.total()}; }
};

}  // namespace matfuse::device
