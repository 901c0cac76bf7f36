#include "runtime/cuda/memory.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "runtime/cuda/staging.hpp"
#include "runtime/executable.hpp"

namespace matfuse::runtime::cuda {
namespace {

void give_back_unused(Gpu& gpu) {
  gpu.collect_garbage();
  if (gpu.pool()) gpu.tidy_up([&] { driver().cuMemPoolTrimTo(gpu.pool(), 0); });
}

// `take(&address, bytes)` is tried again after giving back what matfuse no longer uses.
template <class Take>
void* take_memory(Gpu& gpu, i64 bytes, Take take) {
  const size_t size = std::max<i64>(bytes, 1);
  void* address = nullptr;
  Status status = take(&address, size);
  if (status == kOutOfMemory) {
    give_back_unused(gpu);
    status = take(&address, size);
  }
  if (status == kOutOfMemory) {
    size_t free = 0, total = 0;
    driver().cuMemGetInfo_v2(&free, &total);
    fail(ErrorKind::memory,
         "{} is out of memory: {} is needed, and {} of {} is free. Use smaller arrays, or release "
         "what CuPy or PyTorch has cached (free_all_blocks, empty_cache).",
         device_text(gpu.device), bytes_text(bytes), bytes_text(free), bytes_text(total));
  }
  check(status, "allocating GPU memory");
  return address;
}

// An array's memory goes back at once, unlike the runtime's own.
template <class Free>
std::shared_ptr<void> freed_by(const Gpu& gpu, void* address, Free free,
                               std::optional<Stream> stream = {}) {
  return {address, [&gpu, free, stream](void* done) { gpu.tidy_up([&] { free(done); }, stream); }};
}

bool is_pinned(const void* address) {
  constexpr auto kMemoryType = PointerAttribute::memory_type;
  unsigned type = 0;
  void* answer = &type;
  check(driver().cuPointerGetAttributes(1, &kMemoryType, &answer, address), "examining memory");
  return type == kHostMemory;
}

}  // namespace

std::shared_ptr<void> reserve(Gpu& gpu, i64 bytes) {
  const ContextScope scope(gpu);
  const BesideCapture beside_capture;
  return gpu.own(take_memory(gpu, bytes, driver().cuMemAlloc_v2), driver().cuMemFree_v2);
}

std::shared_ptr<void> allocate(i64 bytes, Device device) {
  Gpu& gpu = Gpu::of(device);
  const ContextScope scope(gpu);
  const BesideCapture beside_capture;
  return freed_by(gpu, take_memory(gpu, bytes, driver().cuMemAlloc_v2), driver().cuMemFree_v2);
}

std::shared_ptr<void> allocate_on_stream(i64 bytes, Device device, void* stream) {
  Gpu& gpu = Gpu::of(device);
  const ContextScope scope(gpu, stream);
  // Allocation nodes would slow the caller's graph, and limit what can be done with it.
  if (const Capture capture = Capture::of(stream); capture.graph) {
    std::shared_ptr<void> memory = reserve(gpu, bytes);
    capture.keep(memory);
    return memory;
  }
  if (!gpu.pool()) return allocate(bytes, device);
  const BesideCapture beside_capture;
  void* address = take_memory(gpu, bytes, [&](void** taken, size_t size) {
    return driver().cuMemAllocFromPoolAsync(taken, size, gpu.pool(), stream);
  });
  return freed_by(
      gpu, address, [stream](void* done) { driver().cuMemFreeAsync(done, stream); }, stream);
}

void release_memory() {
  if (is_forked()) return;
  Staging::drop_idle();
  for (Gpu* gpu : Gpu::in_use()) give_back_unused(*gpu);
}

void copy(void* to, const void* from, i64 bytes, Device device, void* stream) {
  if (bytes == 0) return;
  const ContextScope scope(Gpu::of(device), stream);
  check(driver().cuMemcpyAsync(to, from, bytes, stream), "copying memory");
  // The driver takes its own copy of ordinary host memory, but reads pinned memory later.
  if (is_pinned(from)) synchronize(device, stream);
}

void synchronize(Device device, void* stream) {
  const ContextScope scope(Gpu::of(device), stream);
  const BesideCapture beside_capture;
  check(driver().cuStreamSynchronize(stream), "waiting for the GPU");
}

}  // namespace matfuse::runtime::cuda
