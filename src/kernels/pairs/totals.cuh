// What a row carries along its columns.
//
// Each kind of total takes terms as two factors and a column, from left to right, and can merge
// with another. A sum of exp(x - max(x)) is kept as one of exp(x - base), where the base follows
// the running maximum only once that is well ahead. What was summed then shrinks at each move, so
// the roundings of many moves cannot pile up.
#pragma once

#include "device/extremes.cuh"
#include "kernels/pairs/functions.cuh"
#include "kernels/pairs/lists.cuh"
#include "kernels/reduce/operators.cuh"

namespace matfuse::device::pairs {

template <class T>
MATFUSE_INLINE T multiply_add(T a, T b, T c) {
  if constexpr (scalar::kIsFloat<T>) {
    return fma(a, b, c);
  } else {
    return scalar::add(scalar::multiply(a, b), c);
  }
}

template <class Op, class T>
MATFUSE_INLINE T combined(T a, T b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (scalar::kIsFloat<T> && sizeof(T) == 4 && requires { Op::beats(a, b); }) {
    return Op::beats(1, 0) ? max_or_nan(a, b) : min_or_nan(a, b);
  }
#endif
  return Op::combine(a, b);
}

// As `Total::Kind` in stream.hpp.
enum class Kind { plain, peak, decaying, ties, rest };

// A few terms are added plainly, and then moved to the whole. What that rounds away stays behind.
template <class T, Kind kind = Kind::plain>
struct Sum {
  static constexpr Kind kKind = kind;
  T whole = 0, recent = 0;

  MATFUSE_INLINE void add(T a, T b, int = 0) { recent = multiply_add(a, b, recent); }
  MATFUSE_INLINE void settle() {
    if constexpr (scalar::kIsFloat<T>) {
      const T next = whole + recent;
      recent = scalar::is_finite(next) ? whole - next + recent : 0;
      whole = next;
    }
  }
  MATFUSE_INLINE void merge(const Sum& other) { add(other.answer(), 1), settle(); }
  MATFUSE_INLINE T answer() const { return scalar::add(whole, recent); }
};

template <class Op, Kind kind = Kind::plain>
struct Extreme {
  using T = typename Op::Value;
  static constexpr Kind kKind = kind;
  T value = Op::identity();

  MATFUSE_INLINE void add(T a, T, int) { value = combined<Op>(value, a); }
  MATFUSE_INLINE void settle() {}
  MATFUSE_INLINE void merge(const Extreme& other) { add(other.value, {}, 0); }
  MATFUSE_INLINE T answer() const { return value; }
};

// If nothing beats the identity, the first column is the answer.
template <class Op>
struct ExtremeAt {
  using T = typename Op::Value;
  static constexpr Kind kKind = Kind::plain;
  typename PositionOf<Op, int>::Value best = {Op::identity(), 0};

  MATFUSE_INLINE void add(T a, T, int column) {
    const bool holds = Op::beats(1, 0) ? a <= best.value : a >= best.value;
    if (!holds & (best.value == best.value)) best = {a, column};
  }
  MATFUSE_INLINE void settle() {}
  MATFUSE_INLINE void merge(const ExtremeAt& other) {
    best = PositionOf<Op, int>::combine(best, other.best);
  }
  MATFUSE_INLINE i64 answer() const { return best.position; }
};

template <class P>
struct Totals {
  using X = typename P::Lead;
  using Peak = typename P::Peak;
  static constexpr int kCount = P::Totals::kSize;

  typename P::Totals all;
  X base = Peak::beats(1, 0) ? -scalar::kLargestFinite<X> : scalar::kLargestFinite<X>;
  bool is_doubtful = false;

  template <class Fn>
  MATFUSE_INLINE void each(const Fn& fn) {
    for_each_of<kCount>([&](auto n) { fn(get<n.kValue>(all), n); });
  }

  MATFUSE_INLINE X top() const { return get<P::kPeak>(all).value; }

  // Terms that were counted apart as ties for the top join the rest once it is passed.
  template <class Decay>
  MATFUSE_INLINE void raise_top(X top, const Decay& decay) {
    if constexpr (P::kTies >= 0) {
      if (top != this->top()) {
        auto& ties = get<P::kTies>(all);
        each([&]<class Total>(Total& total, auto) {
          if constexpr (Total::kKind == Kind::rest)
            total.add(ties.answer(), decay(this->top(), base));
        });
        ties = {};
      }
    }
    get<P::kPeak>(all).value = top;
  }

  // Returns what the decaying totals were multiplied by.
  template <class Decay>
  MATFUSE_INLINE X move_base(X to, const Decay& decay) {
    const X factor = to == base ? X(1) : decay(base, to);
    base = to;
    each([&]<class Total>(Total& total, auto) {
      if constexpr (Total::kKind == Kind::decaying || Total::kKind == Kind::rest) {
        // Where all terms tie at an infinite top, the rest is an empty sum and not NaN.
        if (Total::kKind == Kind::rest && total.answer() == 0) return;
        total.whole *= factor, total.recent *= factor;
      }
    });
    return factor;
  }

  // Both have the same base.
  MATFUSE_INLINE void merge(const Totals& other) {
    each([&](auto& total, auto n) { total.merge(get<n.kValue>(other.all)); });
    is_doubtful |= other.is_doubtful;
  }
};

// exp(x - base), with any scale that the program gives the difference in this row.
template <class P>
struct Decay {
  using X = typename P::Lead;
  const typename P::Decay& functor;
  typename P::Decay::Index at;

  MATFUSE_INLINE X operator()(X x, X base) const {
    return get<0>(functor.template compute<1>(at, {x}, {base}))[0];
  }
};

}  // namespace matfuse::device::pairs
