#include "runtime/cuda/driver.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "base/check.hpp"
#include "base/fork.hpp"
#include "runtime/executable.hpp"

namespace matfuse::runtime::cuda {
namespace {

constexpr const char* kForkRemedy =
    "CUDA cannot be used in a process that was forked after it started. Start workers with "
    "multiprocessing's \"spawn\" or \"forkserver\" method, or use device=\"cpu\".";

std::atomic<bool> forked = false;

std::string describe(const Driver& api, Status status) {
  const char* name = nullptr;
  const char* text = nullptr;
  api.cuGetErrorName(status, &name);
  api.cuGetErrorString(status, &text);
  return name && text ? fmt::format("{} ({})", text, name) : fmt::format("error {}", status);
}

const Driver* start_driver() {
  const SharedLibrary library = load_driver_library();
  const int version = driver_version(library);
  if (version < kOldestVersion) {
    fail(ErrorKind::device,
         "starting CUDA: matfuse needs a driver for CUDA 12.4 or later, but {} is for {}.{}. "
         "Update it, or run on the CPU with device=\"cpu\".",
         library.path(), version / 1000, version % 1000 / 10);
  }
  const Driver api = {library, version};
  if (const Status status = api.cuInit(0); status != kSuccess) {
    fail(ErrorKind::device, "starting CUDA: {}. {}", describe(api, status),
         status == kNotInitialized
             ? kForkRemedy
             : "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or run on the CPU with device=\"cpu\".");
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return new Driver(api);
}

}  // namespace

const Driver& driver() {
  static constinit LoadedOnce<Driver> started;
  return unless_forked(forked ? nullptr : started.get(start_driver));
}

void raise_forked() { fail(ErrorKind::device, "{}", kForkRemedy); }

bool is_forked() { return forked; }

void raise_status(Status status, const char* doing) {
  if (status == kOutOfMemory) {
    fail(ErrorKind::memory, "{}: the GPU is out of memory. Free some, and try again.", doing);
  }
  fail(ErrorKind::device, "{}: CUDA reports: {}.", doing, describe(driver(), status));
}

bool is_started() {
  const auto library = forked ? std::nullopt : SharedLibrary::if_loaded("libcuda.so.1");
  if (!library) return false;
  const DriverProbe probe = {*library};
  // Before the driver has been started, counting fails without starting it.
  int count = 0;
  if (probe.cuDeviceGetCount(&count) != kSuccess) return false;
  unsigned flags = 0;
  int is_active = 0;
  for (int device = 0; device < count && !is_active; ++device) {
    probe.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
  }
  return is_active != 0;
}

bool seems_present() {
  if (forked) return false;
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible && (visible[0] == '\0' || visible[0] == '-')) return false;
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 || is_started();
}

}  // namespace matfuse::runtime::cuda
