#include "runtime/cuda/libraries.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "runtime/cuda/driver.hpp"

namespace matfuse::runtime::cuda {
namespace {

constexpr int kNewestMajor = 13;
constexpr int kOldestMajor = kOldestVersion / 1000;

// With no driver, any version will do: kernels are only being compiled, not run.
int newest_usable_major() {
  try {
    return std::clamp(driver_version(load_driver_library()) / 1000, kOldestMajor, kNewestMajor);
  } catch (const Error&) {
    return kNewestMajor;
  }
}

}  // namespace

SharedLibrary load_driver_library() {
  return SharedLibrary({.title = "The NVIDIA driver",
                        .files = {"libcuda.so.1"},
                        .remedy = "Install it, or run on the CPU with device=\"cpu\"."});
}

int driver_version(const SharedLibrary& driver) {
  int version = 0;
  DriverProbe{driver}.cuDriverGetVersion(&version);
  return version;
}

SharedLibrary::Search toolkit_library(const std::string& title, const std::string& name,
                                      const std::string& wheel, int lag) {
  SharedLibrary::Search search = {.title = title};
  const int newest = newest_usable_major();
  for (int major = newest; major >= kOldestMajor; --major) {
    search.files.push_back(fmt::format("lib{}.so.{}", name, major - lag));
  }
  search.wheel_folders = {"nvidia/cu13/lib", fmt::format("nvidia/{}/lib", wheel)};

  const char* suffix = newest == 12 ? "-cu12" : "";
  std::string package =
      fmt::format("nvidia-{}{}~={}.{}", wheel, suffix, newest - lag, newest == 12 && !lag ? 4 : 0);
  std::replace(package.begin(), package.end(), '_', '-');
  search.remedy = fmt::format("Run `pip install {}`, or set CUDA_HOME to such a toolkit.", package);
  return search;
}

void check_status(const SharedLibrary& library, int status, int out_of_memory, const char* doing) {
  if (status == out_of_memory) raise_status(kOutOfMemory, doing);
  if (status == 0) return;
  fail(
      ErrorKind::device,
      "{}: {} reports status {}. Check that it suits the driver, and that the GPU has memory free.",
      doing, library.path(), status);
}

}  // namespace matfuse::runtime::cuda
