// Every multiprocessor has one block, which keeps its share of the fixed matrices through every
// step. The passes are generated, as P::run; these are the pieces that they are made of.
#pragma once

#include "device/counters.cuh"
#include "kernels/items/items.cuh"

namespace matfuse::device {

// The blocks of a cooperative launch, and the memory through which each team's talk.
//
// What a block puts in its outbox is in every inbox of its team after the next meeting. The two
// swap places at each meeting, so one is written again only after a meeting that all its readers
// have come to.
class Grid {
 public:
  MATFUSE_INLINE Grid(u32* arrivals, char* boxes, i64 box_bytes)
      : arrivals_(arrivals),
        outbox_(boxes + 2 * blockIdx.y * box_bytes),
        inbox_(outbox_ + box_bytes) {}

  template <class T>
  MATFUSE_INLINE void send(i64 offset, int position, T value) const {
    reinterpret_cast<T*>(outbox_ + offset)[position] = value;
  }

  template <class T>
  MATFUSE_INLINE T receive(i64 offset, int position) const {
    if constexpr (sizeof(T) == 1) {  // which may be a bool
      return T(__ldcg(reinterpret_cast<const u8*>(inbox_ + offset) + position));
    } else {
      return __ldcg(reinterpret_cast<const T*>(inbox_ + offset) + position);
    }
  }

  // The barrier of cooperative_groups. All arrivals together add 2^31, so the top bit turns over
  // with the last of them, and the other bits are zeros again for the next meeting or launch.
  MATFUSE_INLINE void meet() {
    constexpr u32 kTopBit = 1U << 31;
    __syncthreads();
    if (threadIdx.x == 0) {
      const bool is_first = blockIdx.x == 0 && blockIdx.y == 0;
      const u32 before =
          release_add(arrivals_, is_first ? kTopBit - (gridDim.x * gridDim.y - 1) : 1);
      while (((acquire_load(arrivals_) ^ before) & kTopBit) == 0) {
      }
    }
    __syncthreads();
    char* const written = outbox_;
    outbox_ = inbox_;
    inbox_ = written;
  }

  // One thread looks and tells every team, so that no block waits for one that has left.
  MATFUSE_INLINE bool halts(const Intercom* intercom, i64 box_bytes) {
    if (threadIdx.x == 0 && blockIdx.x == 0 && blockIdx.y == 0) {
      const u32 verdict = must_halt(intercom);
#pragma unroll 1
      for (u32 team = 0; team < gridDim.y; ++team) send(2 * team * box_bytes, 0, verdict);
    }
    meet();
    return receive<u32>(0, 0) != 0;
  }

 private:
  u32* arrivals_;
  char* outbox_;
  char* inbox_;
};

template <class T>
MATFUSE_INLINE T* in_shared(int offset) {
  return reinterpret_cast<T*>(&dynamic_shared<char>() + offset);
}

// A thread's elements of an operand. Indices must be constants, once loops are unrolled.
template <class T, int kRows, int kColumns, int kHeldRows, int kThreads, int kOffset>
struct OwnTile {
  T held[kHeldRows > 0 ? kHeldRows : 1][kColumns];

  MATFUSE_INLINE T& at(int row, int column) {
    if (row < kHeldRows) return held[row][column];
    return in_shared<T>(kOffset)[((row - kHeldRows) * kColumns + column) * kThreads + threadIdx.x];
  }
};

// With a branch instead, the compiler would move the loads of each term inside it.
template <class Total, class... Term>
MATFUSE_INLINE void add_if(bool is_real, Total& total, Term... term) {
  Total more = total;
  more.add(term...);
  total = is_real ? more : total;
}

// Joins each of N totals over the lanes whose numbers differ in the bits from kMask up to kEnd, and
// gives it to `take` in one of them. At each bit a lane keeps half of its totals and hands over the
// others, so that N totals take about N shuffles in all.
template <class Op, int kMask, int kEnd, int N, class Take>
MATFUSE_INLINE void deal_out(const typename Op::Value (&totals)[N], int first, int end, Take take) {
  if constexpr (kMask >= kEnd || kMask >= kWarpSize) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (first + i < end) take(first + i, totals[i]);
    }
  } else {
    constexpr int kHalf = (N + 1) / 2;
    const bool is_upper = threadIdx.x & kMask;
    typename Op::Value kept[kHalf];
#pragma unroll
    for (int i = 0; i < kHalf; ++i) {
      const auto low = totals[i], high = totals[i + kHalf < N ? i + kHalf : i];
      kept[i] = Op::combine(is_upper ? high : low, shuffle_xor(is_upper ? low : high, kMask));
    }
    deal_out<Op, 2 * kMask, kEnd>(kept, is_upper ? first + kHalf : first,
                                  is_upper ? end : min(end, first + kHalf), take);
  }
}

template <class Op, int kMask, int kEnd, class Total, int N, class Take>
MATFUSE_INLINE void deal_out(const Total (&totals)[N], Take take) {
  typename Op::Value values[N];
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = totals[i].total();
  deal_out<Op, kMask, kEnd>(values, 0, N, take);
}

// An element of which each of several warps has left a part.
template <class Op, int kParts, class T>
MATFUSE_INLINE T joined(const T* first, int stride) {
  return combine_pairwise<Op, kParts>([&](int part) { return first[part * stride]; });
}

template <class P>
MATFUSE_INLINE void resident(const P& p) {
  p.run(Grid(p.arrivals, p.boxes, P::kBoxBytes));
}

}  // namespace matfuse::device
