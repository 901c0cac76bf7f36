// A way to and from a GPU for host data that is worked on a piece at a time.
#pragma once

#include <cstddef>
#include <memory>

#include "base/shape.hpp"

namespace matfuse::runtime::cuda {

class Gpu;

// Pinned host memory, its twin on the device, and a stream. Pinning is slow, so a few are kept for
// the next call.
class Staging {
 public:
  // It waits for its stream when it is let go.
  static std::shared_ptr<Staging> borrow(i64 bytes, Device device);
  static void drop_idle();

  std::byte* host() const { return static_cast<std::byte*>(host_.get()); }
  std::byte* device() const { return static_cast<std::byte*>(device_.get()); }
  void* stream() const { return stream_.get(); }

  // These only queue their copy.
  void upload(i64 offset, i64 bytes) const;
  void download(i64 offset, i64 bytes) const;

  void wait() const;

 private:
  Staging(Gpu& gpu, i64 bytes);
  static void give_back(Staging* staging);

  Gpu& gpu_;
  i64 bytes_;
  std::shared_ptr<void> host_, device_, stream_;
};

}  // namespace matfuse::runtime::cuda
