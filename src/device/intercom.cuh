// How kernels tell the host of a failed check, and how it tells them to halt.
#pragma once

#include "device/core.cuh"

namespace matfuse::device {

// It lies in the host's memory, where an access takes a microsecond. runtime/cuda/intercom.hpp has
// its twin.
struct Intercom {
  volatile u64 failure;  // the number of a check, or 0
  volatile u64 shown;    // the bits of the value for its message
  volatile u64 halt;
};

MATFUSE_INLINE bool must_halt(const Intercom* intercom) { return intercom && intercom->halt; }

// The first failure among a functor's lanes. It is reported after them all, since no load could be
// moved across a report.
class Verdict {
 public:
  template <class T>
  MATFUSE_INLINE void note(bool fails, u64 check, T shown) {
    if (!fails || failure_ != 0) return;
    failure_ = check;
    memcpy(&shown_, &shown, sizeof shown);
  }

  // The latch lets only the call's first failure through: later ones may be its effects.
  MATFUSE_INLINE void report(u32* latch, Intercom* intercom) const {
    if (failure_ == 0 || *static_cast<volatile u32*>(latch) || atomicExch(latch, 1)) return;
    intercom->shown = shown_;
    __threadfence_system();
    intercom->failure = failure_;
  }

 private:
  u64 failure_ = 0;
  u64 shown_ = 0;
};

}  // namespace matfuse::device
