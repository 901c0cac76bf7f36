#pragma once

#include <sched.h>

namespace matfuse::runtime::cpu {

// Where the process may run, even if OpenMP or the host has bound this thread to one place.
cpu_set_t allowed_processors();

}  // namespace matfuse::runtime::cpu
