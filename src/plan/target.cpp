#include "plan/target.hpp"

#include "base/check.hpp"
#include "base/environment.hpp"

namespace matfuse::plan {

std::string Target::name() const {
  if (is_cpu()) return "cpu";
  return fmt::format("sm_{}{}", architecture, portable && architecture == 90 ? " (portable)" : "");
}

Target Target::gpu(std::string_view name) {
  constexpr int kKiB = 1024;
  constexpr i64 kMiB = 1 << 20;
  constexpr Target kTypical[] = {
      {75, 40, 64 * kKiB, 4 * kMiB},       // T4
      {80, 108, 163 * kKiB, 40 * kMiB},    // A100
      {86, 84, 99 * kKiB, 6 * kMiB},       // A40
      {89, 142, 99 * kKiB, 96 * kMiB},     // L40
      {90, 132, 227 * kKiB, 50 * kMiB},    // H100
      {100, 148, 227 * kKiB, 126 * kMiB},  // B200
      {120, 170, 99 * kKiB, 96 * kMiB},    // RTX 5090
  };
  for (Target target : kTypical) {
    if (name != target.name()) continue;
    target.portable = flag_setting("MATFUSE_PORTABLE");
    target.cooperative = true;
    return target;
  }
  fail(
      ErrorKind::value,
      "explain: unknown target '{}'. Use cpu, sm_75, sm_80, sm_86, sm_89, sm_90, sm_100 or sm_120.",
      name);
}

}  // namespace matfuse::plan
