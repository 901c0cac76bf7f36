// Combining values into a table by atomics.
#pragma once

#include "device/index.cuh"
#include "kernels/combine/atomics.cuh"

namespace matfuse::device {

// Shared memory cannot add 64 bits at once, so such words lie as low halves and then high ones.
struct SharedSums {
  int size;

  MATFUSE_INLINE u32& low(int i) const { return (&dynamic_shared<u32>())[i]; }
  MATFUSE_INLINE u32& high(int i) const { return low(size + i); }
  MATFUSE_INLINE u64 operator[](int i) const { return u64(high(i)) << 32 | low(i); }
  MATFUSE_INLINE void clear(int i) const { low(i) = high(i) = 0; }

  MATFUSE_INLINE void add(int i, u64 value) const {
    const u32 before = atomicAdd(&low(i), u32(value)), rest = (value + before) >> 32;
    if (rest != 0) atomicAdd(&high(i), rest);
  }
};

// A block keeps the first `p.cached` words in shared memory until it ends. If they are few, it has
// several copies of each, so that a warp's lanes seldom meet.
template <class P>
class Table {
  using Word = typename P::Word;
  using Combine = typename P::Combine;

 public:
  MATFUSE_INLINE explicit Table(const P& p)
      : p_(p), cached_(p.cached), copies_(p.copies), size_(cached_ * copies_) {
    for (int i = threadIdx.x; i < size_; i += P::kThreads) words()[i] = Combine::identity();
    __syncthreads();
  }

  MATFUSE_INLINE void combine(i64 slot, Word value) const {
    if (slot >= cached_) return Combine::into(p_.table + slot, value);
    const int i = int(slot) * copies_ + (threadIdx.x & (copies_ - 1));
    if constexpr (P::kAddsWide) {
      SharedSums{size_}.add(i, value);
    } else {
      Combine::into(words() + i, value);
    }
  }

  MATFUSE_INLINE void flush() const {
    __syncthreads();
    for (int slot = threadIdx.x; slot < cached_; slot += P::kThreads) {
      Word total = Combine::identity();
      for (int copy = 0; copy < copies_; ++copy) {
        const int i = slot * copies_ + ((slot + copy) & (copies_ - 1));  // in a bank of its own
        total = Combine::of(total, P::kAddsWide ? Word(SharedSums{size_}[i]) : words()[i]);
      }
      if (total != Combine::identity()) Combine::into(p_.table + slot, total);
    }
  }

 private:
  static MATFUSE_INLINE Word* words() { return &dynamic_shared<Word>(); }

  const P& p_;
  const int cached_, copies_, size_;
};

// Calls `use(i, value, position)` for kCount terms. All are loaded before any is checked, since no
// load could be moved across a check.
template <int kCount, class P, class Element, class Use>
MATFUSE_INLINE void with_terms(const P& p, Element element, Use use) {
  using Terms = typename P::Terms;
  const auto at = [&](int i) { return unravel<Terms>(element(i), p.shape); };
  typename Terms::template Loaded<1> loaded[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) loaded[i] = p.terms.template fetch<1>(at(i));
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const auto term = p.terms.template finish<1>(at(i), loaded[i]);
    use(i, get<0>(term)[0], get<1>(term)[0]);
  }
}

// Calls `use(value, position)` for this thread's share of the elements.
template <class P, class Use>
MATFUSE_INLINE void for_each_term(const P& p, Use use) {
  constexpr int kTile = P::kThreads * P::kEach;
  i64 first = i64(blockIdx.x) * kTile + threadIdx.x;
  const auto element = [&](int i) { return first + i * P::kThreads; };
  const auto take = [&](int, auto value, i64 position) { use(value, position); };
  for (; element(P::kEach - 1) < p.count; first += i64(gridDim.x) * kTile) {
    with_terms<P::kEach>(p, element, take);
  }
#pragma unroll 1
  for (; first < p.count; first += P::kThreads) with_terms<1>(p, element, take);
}

template <class P>
MATFUSE_INLINE void combine_by_atomics(const P& p) {
  const Table<P> table(p);
  for_each_term(p, [&](typename P::Word value, i64 position) {
    if (value != P::Combine::identity()) table.combine(position, value);
  });
  table.flush();
}

}  // namespace matfuse::device
