// What the machine and this process's control groups allow it, as a container or a job sets them.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace matfuse {

struct GroupLimits {
  static constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::max();

  std::int64_t processors = kNone;  // their worth of time, rounded up
  std::int64_t memory_bytes = kNone;

  // The tightest of the process's groups and all their ancestors, in version 1 or 2. /proc and /sys
  // are looked for in `root`.
  static GroupLimits read(const std::string& root = "/");
};

// The machine's memory, or less if a group says so.
std::int64_t memory_limit();

}  // namespace matfuse
