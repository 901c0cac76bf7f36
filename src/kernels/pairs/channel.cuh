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

}  // namespace matfuse::device::pairs
