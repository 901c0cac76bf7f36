#include "runtime/executable.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "runtime/cuda/lane.hpp"
#include "runtime/cuda/memory.hpp"
#include "runtime/cuda/player.hpp"
#include "runtime/cuda/profiler.hpp"

namespace matfuse::runtime::cuda {
namespace {

constexpr i64 kAlignment = 256;
constexpr i64 kLargeWorkspace = 64 << 20;

// The schedule's temporaries come first, then the loops' counters, then the libraries' workspace.
struct WorkspaceLayout {
  i64 counters, library, bytes;

  WorkspaceLayout(const plan::Schedule& schedule, const Workload& workload)
      : counters(round_up(schedule.workspace_bytes, kAlignment)),
        library(counters + round_up(workload.counters * i64{sizeof(i64)}, kAlignment)),
        bytes(library + workload.library_bytes) {}
};

// The schedule's persistent buffers come first, then the latch of its checks, then room for a long
// parameter. Graphs hold these addresses, which unlike the workspace's never change.
struct PersistentLayout {
  i64 latch, stored_words, bytes;

  PersistentLayout(const plan::Schedule& schedule, const Workload& workload)
      : latch(schedule.persistent_bytes),
        stored_words(latch + (workload.load.can_fail ? kAlignment : 0)),
        bytes(stored_words + workload.stored_words * i64{sizeof(i64)}) {}
};

// Enough for a framework's pool of streams, unless that would tie up much memory.
size_t streams_to_remember(i64 workspace_bytes) {
  return std::clamp<i64>((i64{1} << 30) / std::max<i64>(workspace_bytes, 1), 8, 64);
}

std::string range_name(const plan::Schedule& schedule) {
  constexpr size_t kMostSteps = 6;
  std::string name = "matfuse:";
  for (size_t i = 0; i < std::min(schedule.steps.size(), kMostSteps); ++i) {
    name += " " + schedule.steps[i].kind;
  }
  return schedule.steps.size() > kMostSteps ? name + " ..." : name;
}

// A lane, for the length of one call.
class Turn {
 public:
  explicit Turn(Lane& lane) : lane_(lane), lock_(lane.mutex) {
    if (lane.is_busy) {
      fail(ErrorKind::device,
           "a signal handler called matfuse on a stream where it had interrupted another call. "
           "Use another stream there.");
    }
    lane.is_busy = true;
  }
  ~Turn() { lane_.is_busy = false; }

 private:
  Lane& lane_;
  std::lock_guard<std::recursive_mutex> lock_;
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(Gpu& gpu, std::unique_ptr<plan::Schedule> schedule, Workload workload)
      : gpu_(gpu),
        schedule_(std::move(schedule)),
        workload_(std::make_shared<Workload>(std::move(workload))),
        layout_(*schedule_, *workload_),
        kept_(*schedule_, *workload_),
        name_(range_name(*schedule_)),
        seats_(streams_to_remember(layout_.bytes)) {}

  // A large workspace may be missed by the rest of the process, so it is worth a wait to free.
  ~GpuExecutable() override {
    if (layout_.bytes * static_cast<i64>(seats_.size()) < kLargeWorkspace) return;
    seats_.keep_only(nullptr);
    gpu_.collect_garbage();
  }

  void run(std::span<void* const> inputs, std::span<void* const> outputs,
           std::span<const double> scalars, void* stream) override {
    const ContextScope scope(gpu_, stream);
    raise_failure_of_replays();
    const ProfilerRange range(name_);
    const Capture capture = Capture::of(stream);
    const std::shared_ptr<Seat> seat = seats_.find(gpu_, stream, capture);
    const Turn turn(*seat->lane);

    const std::shared_ptr<void> workspace = settle(seat, stream, capture);
    auto* const base = static_cast<std::byte*>(workspace.get());
    auto* const kept = static_cast<std::byte*>(seat->persistent.get());
    Call call = {.gpu = gpu_,
                 .workload = *workload_,
                 .bindings = schedule_->bind(inputs, outputs, scalars, base, kept),
                 .counters = reinterpret_cast<i64*>(base + layout_.counters),
                 .library_workspace = base + layout_.library,
                 .intercom = intercom_for(*seat, capture),
                 .latch = kept + kept_.latch,
                 .stored_words = reinterpret_cast<std::uint64_t*>(kept + kept_.stored_words)};

    // A call that is cut short may leave persistent memory in a state that no kernel expects.
    seat->is_new = true;
    if (capture.graph) {
      capture.keep(std::make_shared<std::array<std::shared_ptr<void>, 3>>(
          std::array<std::shared_ptr<void>, 3>{workload_, seat, workspace}));
      if (workload_->load.can_fail) {  // each replay may fail anew
        check(driver().cuMemsetD8Async(call.latch, 0, sizeof(int), stream), "clearing memory");
      }
      StreamQueue(call, stream).add({workload_->steps});
    } else {
      Player(call, stream, seat->graphs).run();
    }
    seat->is_new = false;
  }

  bool suits(void* stream) const override {
    if (workload_->can_be_captured) return true;
    const ContextScope scope(gpu_, stream);
    return Capture::of(stream).graph == nullptr;
  }

 private:
  Intercom* intercom_for(Seat& seat, const Capture& capture) {
    const Load& load = workload_->load;
    if (capture.graph) return load.can_fail ? &intercom_of_replays() : nullptr;
    if (!seat.intercom && (load.can_fail || load.is_long())) seat.intercom = Intercom::make(gpu_);
    return seat.intercom.get();
  }

  // Gives the seat its memory, and returns the workspace.
  std::shared_ptr<void> settle(const std::shared_ptr<Seat>& seat, Stream stream,
                               const Capture& capture) {
    const bool is_captured = capture.graph != nullptr;
    if (seat->is_new && !is_captured) gpu_.collect_garbage();
    try {
      return take_memory(*seat, stream, is_captured);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::memory) throw;
      seats_.keep_only(seat);
      return take_memory(*seat, stream, is_captured);
    }
  }

  // All or nothing: the plan stays cached, so a part that it kept could tie up most of the GPU.
  std::shared_ptr<void> take_memory(Seat& seat, Stream stream, bool is_captured) {
    try {
      std::shared_ptr<void> workspace = seat.claim_workspace(gpu_, layout_.bytes, is_captured);
      if (seat.is_new && kept_.bytes > 0) {
        clear_persistent(seat, stream, is_captured);
      }
      return workspace;
    } catch (const Error&) {
      seat.workspace = nullptr;
      if (!is_captured) gpu_.collect_garbage();
      throw;
    }
  }

  // In a capture this is done now and on another stream, so that replays need not do it.
  void clear_persistent(Seat& seat, Stream stream, bool is_captured) {
    const i64 bytes = kept_.bytes;
    if (!seat.persistent) seat.persistent = reserve(gpu_, bytes);
    const BesideCapture beside_capture;
    const std::shared_ptr<void> aside = is_captured ? gpu_.new_stream() : nullptr;
    check(driver().cuMemsetD8Async(seat.persistent.get(), 0, bytes, aside ? aside.get() : stream),
          "clearing memory");
    if (aside) check(driver().cuStreamSynchronize(aside.get()), "clearing memory");
  }

  Gpu& gpu_;
  const std::unique_ptr<plan::Schedule> schedule_;
  const std::shared_ptr<Workload> workload_;  // a caller's graph holds it, for its kernels
  const WorkspaceLayout layout_;
  const PersistentLayout kept_;
  const std::string name_;
  Seats seats_;
};

}  // namespace

bool has_whole_device(Device device, void* stream) {
  const ContextScope scope(Gpu::of(device), stream);
  GreenContext green = nullptr;
  return driver().cuStreamGetGreenCtx(stream, &green) != kSuccess || !green;
}

std::unique_ptr<Executable> prepare(plan::Schedule schedule, Device device) {
  Gpu& gpu = Gpu::of(device);
  const ContextScope scope(gpu);
  auto kept = std::make_unique<plan::Schedule>(std::move(schedule));
  std::optional<Workload> workload = Workload::prepare(*kept, gpu);
  if (!workload) return nullptr;
  return std::make_unique<GpuExecutable>(gpu, std::move(kept), std::move(*workload));
}

}  // namespace matfuse::runtime::cuda
