// A team of threads takes one independent item through every stage and every step. The stages are
// generated, as P::run; these are the pieces that they are made of.
#pragma once

#include "device/intercom.cuh"
#include "kernels/reduce/overflow.cuh"

namespace matfuse::device {

// Every thread of a block takes the same path, so teams past the last item repeat it in silence.
template <int kLanes, int kThreads>
struct Team {
  u32 lane = threadIdx.x % kLanes;
  u32 place = threadIdx.x / kLanes;  // in the block
  i64 item;
  bool is_real;

  MATFUSE_INLINE explicit Team(i64 items) {
    const i64 number = i64(blockIdx.x) * (kThreads / kLanes) + place;
    is_real = kLanes == 1 || number < items;
    item = is_real ? number : items - 1;
  }

  static MATFUSE_INLINE void meet() {
    if constexpr (kLanes > kWarpSize) {
      __syncthreads();
    } else if constexpr (kLanes > 1) {
      __syncwarp();
    }
  }

  static MATFUSE_INLINE bool halts(const Intercom* intercom) {
    if constexpr (kLanes > kWarpSize) {
      return __syncthreads_or(threadIdx.x == 0 && must_halt(intercom));
    } else if constexpr (kLanes > 1) {
      return __any_sync(kAllLanes, must_halt(intercom));
    } else {
      return must_halt(intercom);
    }
  }

  // Element `position` of a value in registers, counted from the first that lane `from` has.
  template <class T, int kChunk>
  static MATFUSE_INLINE T element(const T (&value)[kChunk], int from, int position) {
    const int slot = (position % kChunk + kChunk) % kChunk;
    return shuffle(value[slot], from + (position - slot) / kChunk, kLanes);
  }

  template <class T, int kChunk>
  MATFUSE_INLINE T neighbour(const T (&value)[kChunk], int position) const {
    return position >= 0 && position < kChunk ? value[position] : element(value, lane, position);
  }
};

// Keeps the compiler from moving the work for a value down to its first use.
MATFUSE_INLINE void make_here(u64 value) { asm volatile("" ::"l"(value)); }

// A total of so few values that it needs no compensation.
template <class Op>
struct ShortTotal {
  typename Op::Value so_far = Op::identity();

  MATFUSE_INLINE void add(typename Op::Value value) { so_far = Op::combine(so_far, value); }
  MATFUSE_INLINE auto total() const { return so_far; }

  template <class T>
  MATFUSE_INLINE void add(T a, T b) {
    if constexpr (scalar::kIsFloat<T>) {
      so_far = fma(a, b, so_far);
    } else {
      add(scalar::multiply(a, b));
    }
  }
};

template <class Op>
struct LongTotal : RunningTotal<Op> {
  using RunningTotal<Op>::add;

  template <class T>
  MATFUSE_INLINE void add(T a, T b) {
    add(scalar::multiply(a, b));
  }
};

template <class T>
MATFUSE_INLINE const T* moved_by_bytes(const T* address, i64 bytes) {
  return reinterpret_cast<const T*>(reinterpret_cast<const char*>(address) + bytes);
}

MATFUSE_INLINE int in_extent(i64 index, int extent) {
  return int(min(u64(index), u64(extent - 1)));
}

MATFUSE_INLINE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <class P>
MATFUSE_INLINE void items(const P& p) {
  const Team<P::kLanes, P::kThreads> team(p.item_count);
  if (P::kLanes > 1 || team.item < p.item_count) p.run(team);
}

}  // namespace matfuse::device
