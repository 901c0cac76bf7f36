// One GPU: its facts, its primary context, and the release of what was made in it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "plan/target.hpp"
#include "runtime/cuda/driver.hpp"

namespace matfuse::runtime::cuda {

// The facts, read without making a context.
plan::Target target_of(int ordinal);

class Gpu {
 public:
  // Made at first use, and never destroyed: the driver may be gone before static destructors run.
  static Gpu& of(Device device);
  static std::vector<Gpu*> in_use();

  const Device device;
  const plan::Target facts;
  const Context context;

  // A handle whose `destroy` is put off until `collect_garbage`. An owner may die at any moment: in
  // the middle of a capture, in a callback of the driver, in a forked child or at exit. And freeing
  // memory or code waits for the whole device, which a warm call must never do.
  template <class T>
  std::shared_ptr<T> own(T* handle, Status (*destroy)(T*)) {
    return {handle, Deferred<T>{this, destroy}};
  }

  // For the last owner of a handle from `own`, when it knows that the moment is safe.
  template <class T>
  static void destroy_now(std::shared_ptr<T> handle) {
    std::get_deleter<Deferred<T>>(handle)->gpu = nullptr;
  }

  // Only for calls that are slow anyway, and are not being captured.
  void collect_garbage();

  // Calls `release` in a ContextScope, unless a fork or the process's exit has taken CUDA away.
  void tidy_up(const std::function<void()>& release, std::optional<Stream> stream = {}) const;

  // A stream that does not wait for the legacy default one.
  std::shared_ptr<void> new_stream();

  // Null if the device has no stream-ordered allocator.
  Pool pool() const { return pool_; }

 private:
  template <class T>
  struct Deferred {
    Gpu* gpu;  // null to destroy at once
    Status (*destroy)(T*);

    void operator()(T* done) const {
      if (!gpu) return void(destroy(done));
      gpu->discard([destroy = destroy, done] { destroy(done); });
    }
  };

  explicit Gpu(int ordinal);
  void discard(std::function<void()> destroy);

  Pool pool_ = nullptr;
  std::mutex mutex_;
  std::vector<std::function<void()>> garbage_;
};

// Makes a GPU's context current, and then gives the thread its own back. Work for a caller's
// stream must name it, because what a default stream means depends on the current context.
class ContextScope {
 public:
  explicit ContextScope(const Gpu& gpu, std::optional<Stream> stream = {});
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  const Driver& api_ = driver();
  bool is_pushed_ = false;
  std::optional<Stream> awaited_;
};

// Lets this thread allocate and load code without spoiling a capture, its own or another thread's.
class BesideCapture {
 public:
  BesideCapture() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }
  ~BesideCapture() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;

 private:
  const Driver& api_ = driver();
  CaptureMode mode_ = CaptureMode::relaxed;
};

// The graph that a stream's work is going into.
struct Capture {
  Graph graph = nullptr;  // null if the stream is not being captured
  std::uint64_t id = 0;
  std::vector<Node> last_nodes;

  static Capture of(Stream stream);

  // Keeps `resource` alive for as long as the graph, or anything instantiated from it.
  void keep(std::shared_ptr<void> resource) const;
};

}  // namespace matfuse::runtime::cuda
