// Hopper's asynchronous machinery, behind names: barriers, bulk copies and warpgroups.
#pragma once

#include "device/core.cuh"

namespace matfuse::device {

constexpr int kWarpgroupSize = 128;

MATFUSE_INLINE u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

// Taken from one lane, so that the compiler knows that a whole warp branches alike.
MATFUSE_INLINE int warpgroup_index() {
  return __shfl_sync(kAllLanes, threadIdx.x / kWarpgroupSize, 0);
}

template <int kRegisters>
MATFUSE_INLINE void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
MATFUSE_INLINE void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// A barrier among some of a block's threads. Barrier 0 belongs to __syncthreads.
MATFUSE_INLINE void sync_threads(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// The same, and whether `holds` for any of them.
MATFUSE_INLINE bool any_of_threads(int barrier, int threads, bool holds) {
  u32 any;
  asm volatile(
      "{.reg .pred p, q; setp.ne.b32 p, %3, 0; bar.red.or.pred q, %1, %2, p;"
      "selp.b32 %0, 1, 0, q;}"
      : "=r"(any)
      : "r"(barrier), "r"(threads), "r"(int(holds))
      : "memory");
  return any;
}

constexpr int kFirstFreeBarrier = 4;  // after those of __syncthreads and of turns

// The first kCount warpgroups go through some stretch of code strictly by turns, in their order.
// With a count of 1, nothing waits.
template <int kCount>
struct Turns {
  static MATFUSE_INLINE void open() {
    if (kCount > 1 && warpgroup_index() == kCount - 1) pass();
  }
  static MATFUSE_INLINE void close() {
    if (kCount > 1 && warpgroup_index() == 0) take();
  }
  static MATFUSE_INLINE void take() {
    if constexpr (kCount > 1) sync_threads(kFirstBarrier + threadIdx.x / kWarpgroupSize, kThreads);
  }
  static MATFUSE_INLINE void pass() {
    if constexpr (kCount > 1) {
      const int own = threadIdx.x / kWarpgroupSize;
      const int next = kCount == 2 ? 1 - own : (own + 1) % kCount;
      asm volatile("bar.arrive %0, %1;" ::"r"(kFirstBarrier + next), "n"(kThreads) : "memory");
    }
  }

 private:
  static constexpr int kFirstBarrier = 1, kThreads = 2 * kWarpgroupSize;
  static_assert(kFirstBarrier + kCount <= kFirstFreeBarrier);
};

// Orders this thread's ordinary accesses before those of the copy engine and the tensor cores.
MATFUSE_INLINE void fence_async_global() { asm volatile("fence.proxy.async.global;" ::: "memory"); }
MATFUSE_INLINE void fence_async_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A barrier in shared memory that counts arrivals and bytes, and whose phases alternate in parity.
struct Barrier {
  u64 state;

  MATFUSE_INLINE void init(int arrivals) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;" ::"r"(
            shared_address(this)),
        "r"(arrivals)
        : "memory");
  }

  MATFUSE_INLINE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  MATFUSE_INLINE void arrive_expecting(int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  // Returns once the phase of this parity is over. On a new barrier, parity 1 is.
  MATFUSE_INLINE void wait(int parity) {
    asm volatile(
        "{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
        "@!p bra again;}" ::"r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }
};

// Global to shared memory. Addresses and size are multiples of 16; `done` counts the bytes.
MATFUSE_INLINE void bulk_copy(void* to, const void* from, int bytes, Barrier& done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&done))
      : "memory");
}

// Starts a thread's own copy of kBytes, of which all past the first `count` are zeros and not read.
template <int kBytes>
MATFUSE_INLINE void copy_async(void* to, const void* from, int count) {
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(count)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(count), "n"(kBytes)
                 : "memory");
  }
}

// Arrives at `barrier` once the copies that this thread has started are done.
MATFUSE_INLINE void arrive_after_copies(Barrier& barrier) {
  asm volatile(
      "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(shared_address(&barrier))
      : "memory");
}

MATFUSE_INLINE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// A position in a ring of pipeline stages.
template <int kStages>
struct Ring {
  int stage = 0;
  int parity = 0;

  MATFUSE_INLINE void advance(int by = 1) {
    stage += by;
    if (stage >= kStages) stage -= kStages, parity ^= 1;
  }
};

// wgmma reads tiles whose rows are 128 bytes of k, with each row's 16-byte chunks permuted so that
// a column of them spans all banks.
constexpr int kSwizzledRowBytes = 128, kSwizzledTileAlignment = 1024;

MATFUSE_INLINE constexpr int swizzled_offset(int row, int byte) {
  return row * kSwizzledRowBytes + (byte ^ (row % 8 * 16));
}

// Adding 2 to a descriptor moves it along k by 32 bytes, the depth of one wgmma. Where the rows are
// the terms, longer rows go on in tiles that are `tile_bytes` apart.
MATFUSE_INLINE u64 swizzled_descriptor(const void* tile, int tile_bytes = 16) {
  const u64 layout = u64(tile_bytes >> 4) << 16 | 64ULL << 32 | 1ULL << 62;
  return (shared_address(tile) & 0x3ffff) >> 4 | layout;
}

MATFUSE_INLINE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
MATFUSE_INLINE void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kPending>
MATFUSE_INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving uses of these registers past the wgmma that owns them.
MATFUSE_INLINE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
MATFUSE_INLINE void pin(u32& value) { asm volatile("" : "+r"(value)::"memory"); }

template <class T, int N>
MATFUSE_INLINE void pin(T (&values)[N]) {
#pragma unroll
  for (T& value : values) pin(value);
}

}  // namespace matfuse::device
