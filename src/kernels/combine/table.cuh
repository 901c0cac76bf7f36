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

// Calls `use(value, position)` for this thread's share of the elements.
template <class P, class Use>
MATFUSE_INLINE void for_each_term(const P& p, Use use) {
  using Terms = typename P::Terms;
  constexpr int kTile = P::kThreads * P::kEach;
  const auto term = [&](i64 element) {
    return p.terms.template compute<1>(unravel<Terms>(element, p.shape));
  };
  i64 first = i64(blockIdx.x) * kTile + threadIdx.x;
  for (; first + (kTile - P::kThreads) < p.count; first += i64(gridDim.x) * kTile) {
    typename Terms::template Results<1> terms[P::kEach];
#pragma unroll
    for (int i = 0; i < P::kEach; ++i) terms[i] = term(first + i * P::kThreads);
#pragma unroll
    for (int i = 0; i < P::kEach; ++i) use(get<0>(terms[i])[0], get<1>(terms[i])[0]);
  }
#pragma unroll 1
  for (; first < p.count; first += P::kThreads) {
    const auto last = term(first);
    use(get<0>(last)[0], get<1>(last)[0]);
  }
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
