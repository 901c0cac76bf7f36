// One digit of a stable radix sort of long rows, in three kernels, so that no block waits for
// another. A row is cut into parts, each of some whole tiles, and a block owns a part.
//
// A row's table has a line of kDigits numbers for each part, and one more for their totals.
#pragma once

#include "device/index.cuh"
#include "device/warp.cuh"
#include "kernels/sort/keys.cuh"

namespace matfuse::device {

constexpr int kDigits = 256;  // and the threads of a block that owns a part

template <class P>
struct Part {
  static constexpr u32 kTile = kDigits * P::kEach, kLastDigit = (1 << P::kBits) - 1;

  i64 row;
  u32 begin, end;
  i64 line, totals;  // where this thread's digit is in the table
  int shift;

  MATFUSE_INLINE explicit Part(const P& p) : shift(p.shift) {
    int quotient = blockIdx.x;
    const int part = p.parts.split(quotient);
    row = quotient;
    begin = part * p.part_length;
    end = min(begin + p.part_length, p.length);
    line = (row * (p.parts.size + 1) + part) * kDigits + threadIdx.x;
    totals = line + (p.parts.size - part) * kDigits;
  }

  MATFUSE_INLINE u32 digit_of(typename P::Key key) const {
    return u32(ordinal(key) >> shift) & kLastDigit;
  }

  // A warp takes a run of the tile, 32 neighbours at a time.
  static MATFUSE_INLINE u32 column(u32 tile, int i) {
    return tile + (warp_index() * P::kEach + i) * kWarpSize + lane_index();
  }

  template <class Functor, class T>
  MATFUSE_INLINE void load(const Functor& functor, u32 tile, T (&values)[P::kEach]) const {
#pragma unroll
    for (int i = 0; i < P::kEach; ++i) {
      values[i] = last_key<T>();
      if (column(tile, i) < end) values[i] = element_of(functor, row, column(tile, i));
    }
  }
};

// Writes how many keys of each part have each digit.
template <class P>
MATFUSE_INLINE void count_digits(const P& p) {
  __shared__ u32 counts[kDigits];
  const Part<P> part(p);
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (u32 tile = part.begin; tile < part.end; tile += part.kTile) {
    typename P::Key keys[P::kEach];
    part.load(p.keys, tile, keys);
#pragma unroll
    for (int i = 0; i < P::kEach; ++i) {
      if (part.column(tile, i) < part.end) atomicAdd(&counts[part.digit_of(keys[i])], 1);
    }
  }
  __syncthreads();
  p.table[part.line] = counts[threadIdx.x];
}

// Replaces each count by the sum of those of earlier parts. A block takes 32 digits of a row, and
// its warps share out the parts.
template <class P>
MATFUSE_INLINE void scan_digits(const P& p) {
  constexpr int kBlocks = kDigits / kWarpSize;
  __shared__ u32 sums[P::kWarps][kWarpSize];
  const int parts = p.parts, each = ceil_div(parts, P::kWarps);
  const int begin = min(warp_index() * each, parts), end = min(begin + each, parts);
  u32* const counts = p.table + i64(blockIdx.x / kBlocks) * (parts + 1) * kDigits +
                      blockIdx.x % kBlocks * kWarpSize + lane_index();
  u32 sum = 0;
#pragma unroll 8
  for (int part = begin; part < end; ++part) sum += counts[part * kDigits];
  sums[warp_index()][lane_index()] = sum;
  __syncthreads();

  sum = 0;
  for (int warp = 0; warp < warp_index(); ++warp) sum += sums[warp][lane_index()];
#pragma unroll 8
  for (int part = begin; part < end; ++part) {
    const u32 count = counts[part * kDigits];
    counts[part * kDigits] = sum;
    sum += count;
  }
  if (warp_index() == P::kWarps - 1) counts[parts * kDigits] = sum;
}

// Of the block's threads. A barrier must lie between two calls.
MATFUSE_INLINE u32 sum_before(u32 own) {
  __shared__ u32 sums[kDigits / kWarpSize];
  u32 sum = own;
#pragma unroll
  for (int by = 1; by < kWarpSize; by *= 2) {
    const u32 earlier = shuffle_up(sum, by);
    if (lane_index() >= by) sum += earlier;
  }
  if (lane_index() == kWarpSize - 1) sums[warp_index()] = sum;
  __syncthreads();
  for (int warp = 0; warp < warp_index(); ++warp) sum += sums[warp];
  return sum - own;
}

// On one bit. From C++, the compiler would test the bit twice, in twice the instructions.
MATFUSE_INLINE u32 lanes_that_agree(u32 digit, u32 bit) {
  u32 lanes;
  asm volatile(
      "{ .reg .pred is_set;"
      "  and.b32 %0, %1, %2;"
      "  setp.ne.u32 is_set, %0, 0;"
      "  vote.sync.ballot.b32 %0, is_set, 0xffffffff;"
      "  @!is_set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(digit), "r"(bit));
  return lanes;
}

// Adds each lane's digit to its warp's counts, and returns how many equal ones came before it.
template <int kBits>
MATFUSE_INLINE u32 rank_in_warp(u32 digit, u32* counts) {
  u32 peers = kAllLanes;
#pragma unroll
  for (int bit = 0; bit < kBits; ++bit) peers &= lanes_that_agree(digit, 1U << bit);
  const u32 rank = counts[digit] + __popc(peers & ((1U << lane_index()) - 1));
  __syncwarp();
  if (peers >> lane_index() == 1) counts[digit] = rank + 1;
  __syncwarp();
  return rank;
}

// Moves each key to its place by this digit. A tile is first put in order in shared memory, so that
// neighbouring threads write neighbouring elements.
template <class P>
MATFUSE_INLINE void deal_digits(const P& p) {
  using Key = typename P::Key;
  constexpr int kEach = P::kEach, kWarps = kDigits / kWarpSize, kTile = Part<P>::kTile;
  __shared__ Key ordered[kTile];
  __shared__ u32 origins[P::kOrigins ? kTile : 1];
  __shared__ u32 counts[kWarps][kDigits];
  __shared__ u32 moves[kDigits];  // from a digit's slots in `ordered` to its columns

  const Part<P> part(p);
  u32* const own_counts = counts[warp_index()];

  // What pads the row's last tile has the last digit that any key has, and so stays at its end.
  Key keys[kEach];
  part.load(p.keys, part.begin, keys);
  u32 next_column = p.table[part.line] + sum_before(p.table[part.totals]);

  for (u32 tile = part.begin; tile < part.end; tile += kTile) {
    u32 slots[kEach];
#pragma unroll
    for (int i = 0; i < kDigits; i += kWarpSize) own_counts[i + lane_index()] = 0;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      slots[i] = rank_in_warp<P::kBits>(part.digit_of(keys[i]), own_counts);
    }
    __syncthreads();

    // A thread for each digit turns its counts into each warp's first slot.
    u32 total = 0;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) total += counts[warp][threadIdx.x];
    u32 slot = sum_before(total);
    moves[threadIdx.x] = next_column - slot;
    next_column += total;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      const u32 count = counts[warp][threadIdx.x];
      counts[warp][threadIdx.x] = slot;
      slot += count;
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      slots[i] += own_counts[part.digit_of(keys[i])];
      ordered[slots[i]] = keys[i];
    }
    if constexpr (P::kOrigins) {
      u32 own[kEach];
      part.load(p.origins, tile, own);
#pragma unroll
      for (int i = 0; i < kEach; ++i) origins[slots[i]] = own[i];
    }
    // The next keys arrive while this tile is written, unless origins need the registers.
    if constexpr (!P::kOrigins) part.load(p.keys, tile + kTile, keys);
    __syncthreads();

    const auto write = [&](bool is_whole) {
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        const u32 at = i * kDigits + threadIdx.x;
        if (!is_whole && at >= part.end - tile) break;
        const Key key = ordered[at];
        store_key(p, part.row, moves[part.digit_of(key)] + at, key, P::kOrigins ? origins[at] : 0);
      }
    };
    part.end - tile >= kTile ? write(true) : write(false);  // with no branches, the reads overlap
    if constexpr (P::kOrigins) part.load(p.keys, tile + kTile, keys);
  }
}

}  // namespace matfuse::device
