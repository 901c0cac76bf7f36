// What this process may use of the machine.
#include <algorithm>
#include <atomic>

#include "base/check.hpp"
#include "base/environment.hpp"
#include "base/limits.hpp"
#include "runtime/cpu/blas.hpp"
#include "runtime/cpu/processors.hpp"
#include "runtime/cpu/simd.hpp"
#include "runtime/cpu/threads.hpp"
#include "runtime/executable.hpp"

namespace matfuse::runtime::cpu {
namespace {

int count_threads() {
  if (const auto chosen = number_setting("MATFUSE_THREADS", 1, CPU_SETSIZE)) return *chosen;
  const cpu_set_t allowed = allowed_processors();
  i64 count = std::min<i64>(CPU_COUNT(&allowed), GroupLimits::read().processors);

  // Schedulers set this to share a machine out. It may be a list, whose first item is for the
  // outermost level. The variable is not ours, so nor is it ours to refuse.
  const std::string_view levels = environment("OMP_NUM_THREADS");
  if (const i64 share = whole_number(levels.substr(0, levels.find(','))).value_or(0); share > 0) {
    count = std::min(count, share);
  }
  return static_cast<int>(count);
}

Simd detect_simd() {
  [[maybe_unused]] const auto limit = word_setting("MATFUSE_SIMD", {"baseline", "avx2", "avx512"});
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  if (avx2 && limit != "baseline") return avx512 && limit != "avx2" ? Simd::avx512 : Simd::avx2;
#endif
  return Simd::baseline;
}

}  // namespace

int thread_count() {
  static constinit std::atomic<int> count = 0;  // no guard, which a fork could leave held
  if (count == 0) count = count_threads();
  return count;
}

Simd simd_level() {
  static const Simd level = detect_simd();
  return level;
}

plan::Target target() { return plan::Target::cpu(thread_count()); }

std::string report() {
  constexpr const char* kNames[] = {"baseline", "AVX2", "AVX-512"};
  return fmt::format("CPU: {} threads, {} instructions\n{}\n", thread_count(),
                     kNames[static_cast<int>(simd_level())], Blas::report());
}

}  // namespace matfuse::runtime::cpu
