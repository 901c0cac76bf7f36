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
                                      const std::string& wheel) {
  SharedLibrary::Search search = {.title = title};
  const int newest = newest_usable_major();
  for (int major = newest; major >= kOldestMajor; --major) {
    search.files.push_back(fmt::format("lib{}.so.{}", name, major));
  }
  search.wheel_folders = {"nvidia/cu13/lib", fmt::format("nvidia/{}/lib", wheel)};

  std::string package = "nvidia-" + wheel + (newest == 12 ? "-cu12~=12.4" : "~=13.0");
  std::replace(package.begin(), package.end(), '_', '-');
  search.remedy = fmt::format("Run `pip install {}`, or set CUDA_HOME to such a toolkit.", package);
  return search;
}

}  // namespace matfuse::runtime::cuda
