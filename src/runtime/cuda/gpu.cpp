#include "runtime/cuda/gpu.hpp"

#include <map>
#include <utility>

#include "base/check.hpp"
#include "base/environment.hpp"
#include "runtime/executable.hpp"

namespace matfuse::runtime::cuda {
namespace {

constexpr int kOldestArchitecture = 75;

// What the pool keeps across a synchronisation, so that small temporaries stay cheap.
constexpr std::uint64_t kPoolReserve = 256 << 20;

int handle_of(int ordinal) {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "counting GPUs");
  if (ordinal < 0 || ordinal >= count) {
    fail(ErrorKind::device,
         "there is no GPU cuda:{}: this process sees {}. Check CUDA_VISIBLE_DEVICES.", ordinal,
         count);
  }
  int handle = 0;
  check(driver().cuDeviceGet(&handle, ordinal), "finding a GPU");
  return handle;
}

int attribute_of(int ordinal, DeviceAttribute attribute) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, handle_of(ordinal)), "querying a GPU");
  return value;
}

Context primary_context(int ordinal) {
  Context context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, handle_of(ordinal)), "starting a GPU");
  return context;
}

// Whether `stream` stands for one that belongs to the current context, and that is on `gpu`.
bool is_relative_to_context(Stream stream, const Gpu& gpu) {
  int handle = 0;
  return reinterpret_cast<std::uintptr_t>(stream) <= kLastDefaultStream &&
         driver().cuCtxGetDevice(&handle) == kSuccess && handle == handle_of(gpu.device.ordinal);
}

std::mutex gpus_mutex;

std::map<int, Gpu*>& gpus() {
  static auto& all = *new std::map<int, Gpu*>;
  return all;
}

}  // namespace

plan::Target target_of(int ordinal) {
  const auto read = [&](DeviceAttribute attribute) { return attribute_of(ordinal, attribute); };
  return {.architecture = 10 * read(DeviceAttribute::major) + read(DeviceAttribute::minor),
          .processors = read(DeviceAttribute::processors),
          .shared_bytes = read(DeviceAttribute::shared_bytes),
          .l2_bytes = read(DeviceAttribute::l2_bytes),
          .portable = flag_setting("MATFUSE_PORTABLE"),
          .cooperative = read(DeviceAttribute::cooperative_launch) != 0};
}

plan::Target target(Device device) {
  const plan::Target facts = target_of(device.ordinal);
  if (facts.architecture < kOldestArchitecture) {
    fail(ErrorKind::device,
         "{} is an sm_{} GPU, and matfuse needs sm_{} or later. Run on the CPU instead.",
         device_text(device), facts.architecture, kOldestArchitecture);
  }
  return facts;
}

int device_count() {
  try {
    int count = 0;
    return driver().cuDeviceGetCount(&count) == kSuccess ? count : 0;
  } catch (const Error&) {
    return 0;
  }
}

Gpu::Gpu(int ordinal)
    : device(Device::cuda(ordinal)), facts(target_of(ordinal)), context(primary_context(ordinal)) {
  if (!attribute_of(ordinal, DeviceAttribute::memory_pools)) return;
  const ContextScope scope(*this);
  const BesideCapture beside_capture;
  const PoolProperties properties = {.device = ordinal};
  std::uint64_t reserve = kPoolReserve;
  check(driver().cuMemPoolCreate(&pool_, &properties), "making a memory pool");
  check(driver().cuMemPoolSetAttribute(pool_, PoolAttribute::release_threshold, &reserve),
        "making a memory pool");
}

Gpu& Gpu::of(Device device) {
  driver();  // in a forked child, fails before taking a lock that no thread may be left to release
  const std::lock_guard lock(gpus_mutex);
  Gpu*& gpu = gpus()[device.ordinal];
  if (!gpu) gpu = new Gpu(device.ordinal);
  return *gpu;
}

std::vector<Gpu*> Gpu::in_use() {
  const std::lock_guard lock(gpus_mutex);
  std::vector<Gpu*> made;
  for (const auto& [ordinal, gpu] : gpus()) {
    if (gpu) made.push_back(gpu);
  }
  return made;
}

void Gpu::discard(std::function<void()> destroy) {
  if (is_forked()) return;
  const std::lock_guard lock(mutex_);
  garbage_.push_back(std::move(destroy));
}

void Gpu::collect_garbage() {
  tidy_up([&] {
    std::unique_lock lock(mutex_);
    const std::vector<std::function<void()>> garbage = std::exchange(garbage_, {});
    lock.unlock();
    for (const auto& destroy : garbage) destroy();
  });
}

void Gpu::tidy_up(const std::function<void()>& release, std::optional<Stream> stream) const {
  try {
    const ContextScope scope(*this, stream);
    const BesideCapture beside_capture;
    release();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what it held has gone with CUDA
  }
}

std::shared_ptr<void> Gpu::new_stream() {
  const ContextScope scope(*this);
  Stream stream = nullptr;
  check(driver().cuStreamCreate(&stream, kNonBlocking), "making a stream");
  return own(stream, driver().cuStreamDestroy_v2);
}

ContextScope::ContextScope(const Gpu& gpu, std::optional<Stream> stream) {
  Context current = nullptr;
  api_.cuCtxGetCurrent(&current);
  if (current == gpu.context) return;
  if (current && stream && is_relative_to_context(*stream, gpu)) {
    // A green context is a part of the primary one, and can use its code and memory.
    GreenContext green = nullptr;
    if (api_.cuStreamGetGreenCtx(*stream, &green) == kSuccess && green) return;
    // Any other cannot, so the work goes on our own default stream, between two waits.
    check(api_.cuStreamSynchronize(*stream), "waiting for the GPU");
    awaited_ = stream;
  }
  check(api_.cuCtxPushCurrent_v2(gpu.context), "selecting a GPU");
  is_pushed_ = true;
}

ContextScope::~ContextScope() {
  if (awaited_) api_.cuStreamSynchronize(*awaited_);
  Context ours = nullptr;
  if (is_pushed_) api_.cuCtxPopCurrent_v2(&ours);
}

Capture Capture::of(Stream stream) {
  Capture capture;
  CaptureStatus status = CaptureStatus::none;
  const Node* nodes = nullptr;
  const Edge* edges = nullptr;
  size_t count = 0;
  check(driver().cuStreamGetCaptureInfo_v3(stream, &status, &capture.id, &capture.graph, &nodes,
                                           &edges, &count),
        "examining the stream");
  if (status == CaptureStatus::none) return {};
  if (status == CaptureStatus::invalidated) {
    fail(ErrorKind::device,
         "the stream is in a graph capture that an earlier call spoiled. End the capture first.");
  }
  capture.last_nodes.assign(nodes, nodes + count);
  return capture;
}

void Capture::keep(std::shared_ptr<void> resource) const {
  using Holder = std::shared_ptr<void>;
  auto holder = std::make_unique<Holder>(std::move(resource));
  UserObject object = nullptr;
  check(driver().cuUserObjectCreate(
            &object, holder.get(), [](void* done) { delete static_cast<Holder*>(done); }, 1,
            kNoDestructorSync),
        "joining a capture");
  std::ignore = holder.release();
  check(driver().cuGraphRetainUserObject(graph, object, 1, kMoveReference), "joining a capture");
}

}  // namespace matfuse::runtime::cuda
