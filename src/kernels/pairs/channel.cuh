// A ring of slots in shared memory, which a producer fills and every consuming warp reads.
#pragma once

#include "device/hopper.cuh"
#include "device/warp.cuh"

namespace matfuse::device::pairs {

template <class Slot, int kStages>
class Channel {
 public:
  using Cursor = Ring<kStages>;

  // Every thread calls this before a barrier.
  MATFUSE_INLINE void init(int producing_threads, int consuming_warps) {
    if (threadIdx.x >= kStages) return;
    full_[threadIdx.x].init(producing_threads);
    empty_[threadIdx.x].init(consuming_warps);
  }

  // `fill` gets the slot, and the barrier at which each producing thread must arrive.
  template <class Fill>
  MATFUSE_INLINE void send(Cursor& at, Fill fill) {
    empty_[at.stage].wait(at.parity ^ 1);
    fill(slots_[at.stage], full_[at.stage]);
    at.advance();
  }

  MATFUSE_INLINE const Slot& receive(Cursor at) {
    full_[at.stage].wait(at.parity);
    return slots_[at.stage];
  }

  MATFUSE_INLINE void release(Cursor& at) {
    __syncwarp();
    if (lane_index() == 0) empty_[at.stage].arrive();
    at.advance();
  }

 private:
  Slot slots_[kStages];
  Barrier full_[kStages];
  Barrier empty_[kStages];
};

template <class Slot>
class Channel<Slot, 0> {
 public:
  using Cursor = Ring<1>;
  MATFUSE_INLINE void init(int, int) {}
};

constexpr int kFirstFreeBarrier = 3;  // after those of __syncthreads and of turns

// Two warpgroups go through some stretch of code strictly by turns, the first one first.
template <bool kIsOn>
struct Turns {
  static MATFUSE_INLINE void open() {
    if (kIsOn && warpgroup_index() == 1) pass();
  }
  static MATFUSE_INLINE void close() {
    if (kIsOn && warpgroup_index() == 0) take();
  }
  static MATFUSE_INLINE void take() {
    if constexpr (kIsOn) sync_threads(kFirstBarrier + threadIdx.x / kWarpgroupSize, kThreads);
  }
  static MATFUSE_INLINE void pass() {
    if constexpr (kIsOn) {
      const int other = kFirstBarrier + 1 - threadIdx.x / kWarpgroupSize;
      asm volatile("bar.arrive %0, %1;" ::"r"(other), "n"(kThreads) : "memory");
    }
  }

 private:
  static constexpr int kFirstBarrier = 1, kThreads = 2 * kWarpgroupSize;
};

}  // namespace matfuse::device::pairs
