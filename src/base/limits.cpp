#include "base/limits.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "base/shape.hpp"

namespace matfuse {
namespace {

namespace fs = std::filesystem;

// For no limit, a file is missing, or holds -1 or "max".
void heed(const fs::path& group, GroupLimits& limits) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    if (i64 bytes = 0; std::ifstream(group / file) >> bytes && bytes > 0) {
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
    }
  }
  i64 quota = 0, period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) {
    limits.processors = std::min(limits.processors, ceil_div(quota, period));
  }
}

}  // namespace

GroupLimits GroupLimits::read(const std::string& root) {
  GroupLimits limits;
  std::ifstream memberships(fs::path(root) / "proc/self/cgroup");
  // A line is "4:cpu,cpuacct:/slurm/job", or "0::/slurm/job" in version 2.
  for (std::string id, controllers, group; std::getline(memberships, id, ':') &&
                                           std::getline(memberships, controllers, ':') &&
                                           std::getline(memberships, group);) {
    // A container may see its own group at the top, and none of the folders that lead to it.
    fs::path folder = fs::path(root) / "sys/fs/cgroup" / controllers;
    heed(folder, limits);
    for (const fs::path& child : fs::path(group).relative_path()) heed(folder /= child, limits);
  }
  return limits;
}

i64 memory_limit() {
  static constinit std::atomic<i64> limit = 0;  // no guard, which a fork could leave held
  if (limit == 0) {
    limit = std::min<i64>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                          GroupLimits::read().memory_bytes);
  }
  return limit;
}

}  // namespace matfuse
