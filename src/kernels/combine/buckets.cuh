// Exact sums into a long target, with no atomics in global memory. Its positions are dealt out to
// buckets, a few at a time, so that the popular ones seldom share a bucket. One kernel orders each
// tile of the terms by bucket. In the next, a block keeps a bucket's sums in shared memory, and
// fetches its terms from every tile.
#pragma once

#include "device/warp.cuh"
#include "kernels/combine/limbs.cuh"
#include "kernels/combine/table.cuh"

namespace matfuse::device {

// Turns counts into the totals before them. The block must have synchronised since it made them.
template <int kThreads>
MATFUSE_INLINE void accumulate_counts(u32* counts, int size) {
  __shared__ u32 of_warps[kThreads / kWarpSize];
  const int each = ceil_div(size, kThreads);
  const int first = threadIdx.x * each, end = min(first + each, size);
  u32 own = 0;
  for (int i = first; i < end; ++i) own += counts[i];
  u32 total = own;
#pragma unroll
  for (int by = 1; by < kWarpSize; by *= 2) {
    const u32 earlier = shuffle_up(total, by);
    if (lane_index() >= by) total += earlier;
  }
  if (lane_index() == kWarpSize - 1) of_warps[warp_index()] = total;
  __syncthreads();
  total -= own;
  for (int warp = 0; warp < warp_index(); ++warp) total += of_warps[warp];
  for (int i = first; i < end; ++i) {
    const u32 count = counts[i];
    counts[i] = total;
    total += count;
  }
  __syncthreads();
}

template <class P>
MATFUSE_INLINE void deal_terms(const P& p) {
  using Float = typename P::Float;
  constexpr int kTile = P::kThreads * P::kEach;
  constexpr u32 kNowhere = ~0U;
  struct Shared {
    Float values[kTile];
    u16 places[kTile];  // in their buckets
    u32 next[1];        // for each bucket, where its next term goes
  };
  Shared& shared = dynamic_shared<Shared>();
  u32* const next = shared.next;
  const int buckets = p.buckets.size;
  for (int i = threadIdx.x; i <= buckets; i += P::kThreads) next[i] = 0;

  constexpr int kBatch = P::kEach < 8 ? P::kEach : 8;
  const u32 first = blockIdx.x * kTile, last = p.count - 1;
  Float values[P::kEach];
  u32 homes[P::kEach];  // a bucket, and a place in it
#pragma unroll
  for (int done = 0; done < P::kEach; done += kBatch) {
    const auto element = [&](int i) { return first + (done + i) * P::kThreads + threadIdx.x; };
    const auto note = [&](int i, Float value, u32 position) {
      position -= u32(p.first_position);
      int turn = position / P::kDealt;
      const u32 bucket = p.buckets.split(turn), place = turn * P::kDealt + position % P::kDealt;
      const bool counts = element(i) <= last && position < u32(p.positions) && value != 0;
      values[done + i] = value;
      homes[done + i] = counts ? bucket << 16 | place : kNowhere;
    };
    with_terms<kBatch>(p, [&](int i) { return min(element(i), last); }, note);
  }
  __syncthreads();
#pragma unroll
  for (const u32 home : homes) {
    if (home != kNowhere) atomicAdd(next + (home >> 16), 1);
  }
  __syncthreads();
  accumulate_counts<P::kThreads>(next, buckets + 1);
  u16* const starts = p.starts + i64(blockIdx.x) * (buckets + 1);
  for (int i = threadIdx.x; i <= buckets; i += P::kThreads) starts[i] = next[i];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < P::kEach; ++i) {
    if (homes[i] == kNowhere) continue;
    const u32 slot = atomicAdd(next + (homes[i] >> 16), 1);
    shared.values[slot] = values[i];
    shared.places[slot] = homes[i];
  }
  __syncthreads();
  const auto write = [&]<class T>(const T* from, T* to) {
    using Piece = Vec<u32, 4>;
    for (int i = threadIdx.x; i * sizeof(Piece) < next[buckets] * sizeof(T); i += P::kThreads) {
      reinterpret_cast<Piece*>(to + first)[i] = reinterpret_cast<const Piece*>(from)[i];
    }
  };
  write(shared.values, p.values);
  write(shared.places, p.places);
}

// Calls `use(value, place)` for this thread's terms of a bucket. P::kTeam threads share a tile.
template <class P, class Use>
MATFUSE_INLINE void for_each_in_bucket(const P& p, int bucket, Use use) {
  constexpr int kTeams = P::kThreads / P::kTeam, kBatch = P::kBatch;
  const int tiles = p.tiles;
  for (int first = threadIdx.x / P::kTeam; first < tiles; first += kTeams * kBatch) {
    u32 next[kBatch];
    int left[kBatch], most = 0;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int tile = first + i * kTeams;
      const u16* starts = p.starts + (min(tile, tiles - 1) * u32(p.buckets + 1) + bucket);
      const int start = starts[0] + threadIdx.x % P::kTeam, end = starts[1];
      next[i] = u32(tile) * P::kTile + start;
      left[i] = tile < tiles ? end - start : 0;
      most = max(most, left[i]);
    }
    for (int done = 0; done < most; done += P::kTeam) {
      typename P::Float values[kBatch];
      int places[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        values[i] = done < left[i] ? p.values[next[i] + done] : 0;
        places[i] = done < left[i] ? p.places[next[i] + done] : 0;
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (done < left[i]) use(values[i], places[i]);
      }
    }
  }
}

template <class P>
MATFUSE_INLINE void sum_buckets(const P& p) {
  using Float = typename P::Float;
  const i64 tile = threadIdx.x * p.tiles / P::kThreads;
  const bool has_sample = threadIdx.x < p.starts[tile * (p.buckets + 1) + p.buckets];
  const Float sample = has_sample ? p.values[tile * P::kTile + threadIdx.x] : 0;
  const auto limbs = Limbs<P>::up_to(Limbs<P>::exponent_among(sample));
  const int places = p.places_each;
  const SharedSums sums{(P::kLimbs + 1) * places};
  __shared__ LimbsInUse in_use;
  LimbsInUse own = limbs.at_first();
  if (threadIdx.x == 0) in_use = own;
  for (int i = threadIdx.x; i < sums.size; i += P::kThreads) sums.clear(i);

  for (int bucket = blockIdx.x; bucket < p.buckets; bucket += gridDim.x) {
    // Calls `use(i, place, position)` for the sums that this thread rounds.
    const auto for_each_own = [&](auto use) {
#pragma unroll
      for (int i = 0; i < P::kOwn; ++i) {
        const int place = i * P::kThreads + threadIdx.x;
        const i64 position =
            (place / P::kDealt * p.buckets + bucket) * P::kDealt + place % P::kDealt;
        if (place < places && position < p.positions) use(i, place, position);
      }
    };
    Float before[P::kOwn];
    for_each_own([&](int i, int, i64 position) { before[i] = p.target[position]; });
    __syncthreads();
    for_each_in_bucket(p, bucket, [&](Float x, int place) {
      limbs.split(x, own, [&](int limb, u64 word) { sums.add(limb * places + place, word); });
    });
    in_use.include(own);
    __syncthreads();
    const LimbsInUse all = in_use;
    for_each_own([&](int i, int place, i64 position) {
      const auto word = [&](int limb) { return sums[limb * places + place]; };
      p.target[position] = limbs.added(before[i], all, word);
      for (int limb = all.lowest; limb <= all.highest; ++limb) sums.clear(limb * places + place);
      if (all.has_infinities) sums.clear(limbs.kInfinities * places + place);
    });
  }
}

}  // namespace matfuse::device
