// A stable merge sort of rows that fit a block. A team of kTeam threads owns a row, and each of
// them kEach neighbours in it. kEach is odd, so that the threads of a warp start in different
// banks.
#pragma once

#include "kernels/sort/keys.cuh"

namespace matfuse::device {

template <class P>
struct MergedRows {
  using Key = typename P::Key;
  static constexpr int kEach = P::kEach, kSlots = P::kThreads * kEach;

  struct Shared {
    Key keys[kSlots];
    u16 origins[kSlots];  // there is room for these only if kOrigins
  };

  Shared& shared = dynamic_shared<Shared>();
  const int first = threadIdx.x * kEach;  // of this thread's slots
  Key keys[kEach];
  u16 origins[kEach];

  // Odd-even transposition, which swaps only neighbours and so is stable.
  MATFUSE_INLINE void sort_own() {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      keys[i] = shared.keys[first + i];
      origins[i] = threadIdx.x % P::kTeam * kEach + i;
    }
#pragma unroll
    for (int round = 0; round < kEach; ++round) {
#pragma unroll
      for (int i = round % 2; i + 1 < kEach; i += 2) {
        const bool swaps = precedes(keys[i + 1], keys[i]);
        swap_if(swaps, keys[i], keys[i + 1]);
        swap_if(swaps, origins[i], origins[i + 1]);
      }
    }
  }

  // Takes this thread's part of the merge of two runs, each of which `threads` threads have made.
  MATFUSE_INLINE void merge(int threads) {
    const int run = threads * kEach, start = (threadIdx.x & -(2 * threads)) * kEach;
    const int middle = start + run, end = middle + run;

    // The parts before this one end at `left` in one run, and at `both - left` in the other.
    const int both = first + middle;
    int left = max(start, first - run);
    for (int limit = min(first, middle); left < limit;) {
      const int probe = (left + limit) / 2;
      if (precedes(shared.keys[both - probe - 1], shared.keys[probe])) {
        limit = probe;
      } else {
        left = probe + 1;
      }
    }

    int right = both - left;
    const auto key_at = [&](int slot) { return shared.keys[min(slot, end - 1)]; };
    Key left_key = key_at(left), right_key = key_at(right);
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const bool takes_right = left >= middle || (right < end && precedes(right_key, left_key));
      const int slot = takes_right ? right : left;
      keys[i] = takes_right ? right_key : left_key;
      if constexpr (P::kOrigins) origins[i] = shared.origins[slot];
      const Key next = key_at(slot + 1);
      left += !takes_right, right += takes_right;
      left_key = takes_right ? left_key : next;
      right_key = takes_right ? next : right_key;
    }
  }

  MATFUSE_INLINE void share() {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      shared.keys[first + i] = keys[i];
      if constexpr (P::kOrigins) shared.origins[first + i] = origins[i];
    }
    __syncthreads();
  }

  template <class T>
  static MATFUSE_INLINE void swap_if(bool swaps, T& a, T& b) {
    const T old = a;
    a = swaps ? b : a;
    b = swaps ? old : b;
  }
};

// Calls `use(i, slot, row, column)` for the slots that hold elements, a warp on neighbouring ones.
template <class P, class Use>
MATFUSE_INLINE void for_each_slot(const P& p, Use use) {
  constexpr u32 kRowSlots = P::kTeam * P::kEach, kRows = P::kThreads / P::kTeam;
  const i64 first_row = i64(blockIdx.x) * kRows;
  const u32 rows = min(p.rows - first_row, i64(kRows));
#pragma unroll
  for (int i = 0; i < P::kEach; ++i) {
    const u32 slot = i * P::kThreads + threadIdx.x, row = slot / kRowSlots;
    const u32 column = slot % kRowSlots;
    if (row < rows && column < u32(p.length)) use(i, slot, first_row + row, column);
  }
}

// A block reads all of its rows before it writes any, so it may sort them in place.
template <class P>
MATFUSE_INLINE void merge_sort(const P& p) {
  MergedRows<P> rows;
  auto& shared = rows.shared;

  // What pads a row starts after all its keys, and so stays there.
#pragma unroll
  for (auto& key : rows.keys) key = last_key<typename P::Key>();
  for_each_slot(
      p, [&](int i, u32, i64 row, u32 column) { rows.keys[i] = element_of(p.keys, row, column); });
#pragma unroll
  for (int i = 0; i < P::kEach; ++i) shared.keys[i * P::kThreads + threadIdx.x] = rows.keys[i];
  __syncthreads();

  rows.sort_own();
  rows.share();
#pragma unroll 1
  for (int threads = 1; threads < P::kTeam; threads *= 2) {
    rows.merge(threads);
    rows.share();
  }

  for_each_slot(p, [&](int, u32 slot, i64 row, u32 column) {
    store_key(p, row, column, shared.keys[slot], P::kOrigins ? shared.origins[slot] : 0);
  });
}

}  // namespace matfuse::device
