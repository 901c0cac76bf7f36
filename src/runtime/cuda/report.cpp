#include <functional>

#include "base/check.hpp"
#include "runtime/cuda/compiler.hpp"
#include "runtime/cuda/cublas.hpp"
#include "runtime/cuda/cufft.hpp"
#include "runtime/cuda/cusolver.hpp"
#include "runtime/cuda/gpu.hpp"
#include "runtime/executable.hpp"

namespace matfuse::runtime::cuda {
namespace {

// What `describe` says, or why it cannot.
std::string line(std::string_view title, const std::function<std::string()>& describe) {
  try {
    return fmt::format("{}: {}\n", title, describe());
  } catch (const Error& error) {
    return fmt::format("{}: none. {}\n", title, error.what());
  }
}

std::string describe_driver() {
  const Driver& api = driver();
  return fmt::format("CUDA {}.{} ({})", api.version / 1000, api.version % 1000 / 10,
                     api.library.path());
}

std::string describe_gpu(int ordinal) {
  const plan::Target facts = target(Device::cuda(ordinal));
  int handle = 0;
  char name[256] = {};
  size_t bytes = 0;
  check(driver().cuDeviceGet(&handle, ordinal), "finding a GPU");
  check(driver().cuDeviceGetName(name, sizeof name - 1, handle), "querying a GPU");
  check(driver().cuDeviceTotalMem_v2(&bytes, handle), "querying a GPU");
  return fmt::format("{}, {}, {} multiprocessors, {}", name, facts.name(), facts.processors,
                     bytes_text(bytes));
}

}  // namespace

std::string report() {
  std::string text = line("driver", describe_driver);
  for (int ordinal = 0; ordinal < device_count(); ++ordinal) {
    text += line(device_text(Device::cuda(ordinal)), [=] { return describe_gpu(ordinal); });
  }
  text += line("NVRTC", compiler_version);
  text += line("cuBLAS", [] { return cublas().library.path(); });
  text += line("cuSOLVER", [] { return cusolver().library.path(); });
  text += line("cuFFT", [] { return cufft().library.path(); });
  return text + line("kernel cache", cache_report);
}

}  // namespace matfuse::runtime::cuda
