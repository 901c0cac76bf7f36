#include "matfuse/system.hpp"

#include "base/check.hpp"
#include "runtime/cuda/compiler.hpp"
#include "runtime/executable.hpp"

namespace matfuse {

std::string_view version() { return MATFUSE_VERSION; }

int gpu_count() { return runtime::cuda::device_count(); }

std::string system_report() {
  std::string report = fmt::format("matfuse {}\n{}", version(), runtime::cpu::report());
  if (!report.ends_with('\n')) report += '\n';
  return report + runtime::cuda::report();
}

void release_memory() {
  runtime::cpu::release_memory();
  runtime::cuda::release_memory();
}

std::string compile_report(const std::string& source, std::string_view target) {
  return runtime::cuda::compile({&source}, plan::Target::gpu(target).architecture).front().log;
}

}  // namespace matfuse
