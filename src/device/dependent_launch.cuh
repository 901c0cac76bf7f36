// On Hopper a kernel may be launched while the one before it still runs, which hides most of the
// gap between them.
#pragma once

#include "device/core.cuh"

namespace matfuse::device {

// Returns once the kernel before this one has ended and its writes can be seen.
MATFUSE_INLINE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The next kernel may be launched once every block has got this far.
MATFUSE_INLINE void let_next_kernel_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// In this order, no more than one kernel is launched and waiting.
MATFUSE_INLINE void follow_previous_kernel() {
  wait_for_previous_kernel();
  let_next_kernel_launch();
}

}  // namespace matfuse::device
