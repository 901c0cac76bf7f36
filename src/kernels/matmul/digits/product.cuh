// An exact integer product from int8 tensor-core products of digit planes.
//
// Digits i and j contribute at 256^(i + j), so there is a sum for each such place that the type
// has, and higher places are skipped. The sums wrap modulo 2^32, so any depth is exact.
//
// A tile is one patch of the left operand by two of the right, with a warpgroup for each of those,
// and a warp to load each patch. They meet in a ring of slots. A slot holds one digit of the three
// patches, so the fewer digits the values have, the further ahead the ring reaches.
#pragma once

#include "kernels/matmul/digits/planes.cuh"
#include "kernels/matmul/fragments.cuh"
#include "kernels/matmul/tensor_cores.cuh"

namespace matfuse::device {

template <class P>
class DigitProduct {
 public:
  MATFUSE_INLINE explicit DigitProduct(const P& p) : p_(p), shared_(dynamic_shared<Shared>()) {}

  MATFUSE_INLINE void run() {
    if (threadIdx.x < kSlots) {
      shared_.full[threadIdx.x].init(kPatches);
      shared_.empty[threadIdx.x].init(kConsumerWarps);
    }
    __syncthreads();

    const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0);
    if (warp >= kConsumerWarps) {
      for_each_tile(p_, [&](WorkTile tile) { produce(tile, warp - kConsumerWarps); });
    } else {
      for_each_tile(p_, [&](WorkTile tile) { consume(tile, warp / 4, warp % 4); });
    }
  }

 private:
  static constexpr int kGroups = 2;
  static constexpr int kConsumerWarps = kGroups * kWarpgroupSize / kWarpSize;
  static constexpr int kPatches = 1 + kGroups;  // the left one comes first
  static constexpr u32 kSlots = 8;              // enough for two k blocks of four digits
  static_assert(P::kTileM == kPatchRows && P::kTileN == kGroups * kPatchRows);
  static_assert(P::kTileK == kPatchDepth);

  using Sums = u32[P::kDigits][8][4];

  // For one k block: how many digits each patch has, and how many slots that takes.
  struct Counts {
    u32 bytes;

    MATFUSE_INLINE int digits(int patch) const { return bytes >> 8 * patch & 0xff; }
    MATFUSE_INLINE int slots() const { return bytes >> 8 * kPatches; }
  };

  struct Shared {
    DigitPlane planes[kSlots][kPatches];
    Barrier full[kSlots];
    Barrier empty[kSlots];
  };
  static_assert(sizeof(Shared) <= P::kSharedBytes);

  // The number, within its operand, of a tile's patch for k block 0.
  MATFUSE_INLINE int first_patch(WorkTile tile, int patch) const {
    const int k_blocks = ceil_div(int(p_.k), kPatchDepth);
    if (patch == 0) return tile.batch * int(p_.left_batch_patches) + tile.row * k_blocks;
    // Past the last column, a warpgroup repeats its neighbour's work and stores nothing.
    const int rows = min(tile.column * kGroups + patch - 1, int(p_.n - 1) / kPatchRows);
    return tile.batch * int(p_.right_batch_patches) + rows * k_blocks;
  }

  MATFUSE_INLINE Counts read_counts(WorkTile tile, int block) const {
    const int left = p_.left_counts[first_patch(tile, 0) + block];
    const int right = p_.right_counts[first_patch(tile, 1) + block];
    const int last = p_.right_counts[first_patch(tile, 2) + block];
    return {u32(left | right << 8 | last << 16 | max(left, max(right, last)) << 24)};
  }

  // Each lane reads the counts of one k block, so that a warp waits for memory once in 32.
  template <class Work>
  MATFUSE_INLINE void for_each_block(WorkTile tile, Work work) {
    for (int first = tile.k_begin; first < tile.k_end; first += kWarpSize) {
      const int blocks = min(kWarpSize, tile.k_end - first);
      const Counts mine = read_counts(tile, first + min(lane_index(), blocks - 1));
#pragma unroll 1
      for (int i = 0; i < blocks; ++i) {
        const Counts counts{__shfl_sync(kAllLanes, mine.bytes, i)};
        work(first + i, counts);
        position_ += counts.slots();
      }
    }
  }

  MATFUSE_INLINE void produce(WorkTile tile, int patch) {
    const DigitPlane* planes = patch == 0 ? p_.left_planes : p_.right_planes;
    planes += i64{first_patch(tile, patch)} * P::kDigits;
    for_each_block(tile, [&](int block, Counts counts) {
      if (lane_index() != 0) return;
#pragma unroll 1
      for (int digit = 0; digit < counts.slots(); ++digit) {
        Barrier& full = shared_.full[slot(digit)];
        const int bytes = digit < counts.digits(patch) ? sizeof(DigitPlane) : 0;
        shared_.empty[slot(digit)].wait(parity(digit) ^ 1);
        full.arrive_expecting(bytes);
        if (bytes == 0) continue;
        bulk_copy(&shared_.planes[slot(digit)][patch], &planes[block * P::kDigits + digit], bytes,
                  full);
      }
    });
  }

  MATFUSE_INLINE void consume(WorkTile tile, int group, int warp) {
    Sums sums = {};
    u32 released = position_;
    const auto release = [&] {
      if (lane_index() < position_ - released) {
        shared_.empty[(released + lane_index()) % kSlots].arrive();
      }
      released = position_;
    };

    pin(sums);
    for_each_block(tile, [&](int, Counts counts) {
      const int left = counts.digits(0);
      const int right = counts.digits(1 + group);
      // The block before is let go once this one's first product is queued behind it.
      wait_for(0);
      start_product(0, 0, group, sums[0]);
      wgmma_wait<1>();
      release();

#pragma unroll
      for (int digit = 1; digit < P::kDigits; ++digit) {
        if (digit == counts.slots()) break;
        wait_for(digit);
        // The pairs whose higher digit this is.
#pragma unroll
        for (int lower = 0; lower <= digit && digit + lower < P::kDigits; ++lower) {
          auto& place = sums[digit + lower];
          if (digit < left && lower < right) start_product(digit, lower, group, place);
          if (lower == digit) break;
          if (lower < left && digit < right) start_product(lower, digit, group, place);
        }
      }
    });
    wgmma_wait<0>();
    pin(sums);
    release();

#pragma unroll
    for (int place = 1; place < P::kDigits; ++place) {
#pragma unroll
      for (int i = 0; i < 32; ++i) sums[0][i / 4][i % 4] += sums[place][i / 4][i % 4] << 8 * place;
    }
    store_fragments(p_, tile.batch, tile.row * P::kTileM + 16 * warp,
                    tile.column * P::kTileN + group * kPatchRows, sums[0]);
  }

  MATFUSE_INLINE void wait_for(int digit) { shared_.full[slot(digit)].wait(parity(digit)); }

  MATFUSE_INLINE void start_product(int left_digit, int right_digit, int group, u32 (&sums)[8][4]) {
    const u64 left = swizzled_descriptor(&shared_.planes[slot(left_digit)][0]);
    const u64 right = swizzled_descriptor(&shared_.planes[slot(right_digit)][1 + group]);
    wgmma_begin();
#pragma unroll
    for (int step = 0; step < kPatchDepth / 32; ++step) {
      wgmma_int8(sums, left + 2 * step, right + 2 * step);
    }
    wgmma_commit();
  }

  // Where a digit of the current k block goes.
  MATFUSE_INLINE u32 slot(int digit) const { return (position_ + digit) % kSlots; }
  MATFUSE_INLINE u32 parity(int digit) const { return (position_ + digit) / kSlots % 2; }

  const P& p_;
  Shared& shared_;
  u32 position_ = 0;  // the slots used so far
};

template <class P>
__device__ void digit_product(const P& p) {
  DigitProduct<P>(p).run();
}

}  // namespace matfuse::device
