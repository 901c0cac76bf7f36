#include "runtime/cuda/staging.hpp"

#include <algorithm>
#include <list>

#include "base/check.hpp"
#include "runtime/cuda/memory.hpp"
#include "runtime/executable.hpp"

namespace matfuse::runtime::cuda {
namespace {

// Sizes are rounded up, so that what is kept suits most calls.
constexpr i64 kGranule = 8 << 20;
constexpr i64 kLargestKept = 32 << 20;
constexpr size_t kMostKept = 3;

std::mutex idle_mutex;

std::list<std::unique_ptr<Staging>>& idle() {
  static auto& list = *new std::list<std::unique_ptr<Staging>>;
  return list;
}

}  // namespace

Staging::Staging(Gpu& gpu, i64 bytes) : gpu_(gpu), bytes_(bytes) {
  const ContextScope scope(gpu);
  const BesideCapture beside_capture;
  gpu.collect_garbage();
  void* pinned = nullptr;
  const Status status = driver().cuMemHostAlloc(&pinned, bytes, 0);
  if (status == kOutOfMemory) {
    fail(ErrorKind::memory,
         "the host cannot pin {} for copies to the GPU. Free some memory, or use device=\"cpu\".",
         bytes_text(bytes));
  }
  check(status, "pinning host memory");
  host_ = gpu.own(pinned, driver().cuMemFreeHost);
  device_ = reserve(gpu, bytes);
  stream_ = gpu.new_stream();
}

std::shared_ptr<Staging> Staging::borrow(i64 bytes, Device device) {
  Gpu& gpu = Gpu::of(device);
  std::unique_ptr<Staging> staging;
  {
    const std::lock_guard lock(idle_mutex);
    const auto found = std::find_if(idle().begin(), idle().end(), [&](const auto& kept) {
      return &kept->gpu_ == &gpu && kept->bytes_ >= bytes;
    });
    if (found != idle().end()) {
      staging = std::move(*found);
      idle().erase(found);
    }
  }
  return {staging ? staging.release() : new Staging(gpu, round_up(bytes, kGranule)), give_back};
}

void Staging::drop_idle() {
  const std::lock_guard lock(idle_mutex);
  idle().clear();
}

void Staging::give_back(Staging* staging) {
  std::unique_ptr<Staging> owned(staging);
  try {
    staging->wait();
  } catch (const Error&) {
    return;  // the call that was using it has failed already
  }
  if (staging->bytes_ > kLargestKept) return;
  const std::lock_guard lock(idle_mutex);
  idle().push_front(std::move(owned));
  if (idle().size() > kMostKept) idle().pop_back();
}

void Staging::upload(i64 offset, i64 bytes) const {
  const ContextScope scope(gpu_);
  check(driver().cuMemcpyAsync(device() + offset, host() + offset, bytes, stream()),
        "copying to the GPU");
}

void Staging::download(i64 offset, i64 bytes) const {
  const ContextScope scope(gpu_);
  check(driver().cuMemcpyAsync(host() + offset, device() + offset, bytes, stream()),
        "copying from the GPU");
}

void Staging::wait() const { synchronize(gpu_.device, stream()); }

}  // namespace matfuse::runtime::cuda
