// On Hopper a kernel may be launched while the one before it still runs, which hides most of the
// gap between them.
#pragma once

#include "device/core.cuh"

namespace matfuse::device {

// Returns once the kernel before this one has ended and its writes can be seen. The next kernel may
// be launched once every block has got this far.
MATFUSE_INLINE void follow_previous_kernel() {
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
}

}  // namespace matfuse::device
