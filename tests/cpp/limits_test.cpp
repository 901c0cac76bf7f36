#include "base/limits.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace matfuse {
namespace {

namespace fs = std::filesystem;

// The files are those under /sys/fs/cgroup.
GroupLimits limits_with(const std::string& memberships,
                        const std::map<std::string, std::string>& files) {
  const fs::path root = fs::path(testing::TempDir()) / ("groups-" + std::to_string(getpid()));
  const auto write = [&](const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  write(root / "proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const GroupLimits limits = GroupLimits::read(root);
  fs::remove_all(root);
  return limits;
}

TEST(Limits, Version2TakesTheTightestAncestor) {
  const GroupLimits limits =
      limits_with("0::/slurm/job/step", {{"slurm/cpu.max", "250000 100000"},
                                         {"slurm/memory.max", "9000"},
                                         {"slurm/job/cpu.max", "800000 100000"},
                                         {"slurm/job/memory.max", "4000"},
                                         {"slurm/job/step/cpu.max", "max 100000"},
                                         {"slurm/job/step/memory.max", "max"},
                                         {"slurm/other/memory.max", "1"}});
  EXPECT_EQ(limits.processors, 3);
  EXPECT_EQ(limits.memory_bytes, 4000);
}

TEST(Limits, Version1HasATreeForEachController) {
  const GroupLimits limits =
      limits_with("9:name=systemd:/user\n4:memory:/slurm/a:b/step\n2:cpu,cpuacct:/slurm/job\n0::/",
                  {{"cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                   {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                   {"cpu,cpuacct/slurm/job/cpu.cfs_quota_us", "50000"},
                   {"cpu,cpuacct/slurm/job/cpu.cfs_period_us", "25000"},
                   {"memory/slurm/a:b/memory.limit_in_bytes", "5000"},
                   {"memory/slurm/a:b/step/memory.limit_in_bytes", "9223372036854771712"}});
  EXPECT_EQ(limits.processors, 2);
  EXPECT_EQ(limits.memory_bytes, 5000);
}

TEST(Limits, AContainerSeesItsOwnGroupAtTheTop) {
  EXPECT_EQ(
      limits_with("4:memory:/docker/1f", {{"memory/memory.limit_in_bytes", "700"}}).memory_bytes,
      700);
  EXPECT_EQ(limits_with("0::/", {{"cpu.max", "100000 100000"}}).processors, 1);
}

TEST(Limits, ThereMayBeNone) {
  EXPECT_EQ(limits_with("", {}).processors, GroupLimits::kNone);
  EXPECT_EQ(limits_with("0::/", {{"memory.max", "max"}}).memory_bytes, GroupLimits::kNone);
}

}  // namespace
}  // namespace matfuse
