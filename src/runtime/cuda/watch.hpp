// The host's attention to a call that it has queued: waiting for it, in a way that notices a failed
// check or Ctrl-C, and halting it.
#pragma once

#include <memory>
#include <vector>

#include "runtime/cuda/intercom.hpp"

namespace matfuse::runtime::cuda {

class Watch {
 public:
  using Mark = std::unique_ptr<OpaqueEvent, Status (*)(Event)>;

  // `intercom` may be null. If the last call that used it was halted, this waits for that to end.
  Watch(Stream stream, Intercom* intercom);

  // The end of what has been queued so far.
  Mark mark() const;
  void wait_for(const Mark& mark) const;

  // What has been queued cannot be called back, so the host must stay only a little ahead of the
  // GPU. Call this with the length of each part that is queued.
  void keep_pace(double seconds);

  // Tells the loops on the device to end, and gives them a moment to do so.
  void halt() const noexcept;

 private:
  Stream stream_;
  Intercom* intercom_ = nullptr;
  double seconds_since_mark_ = 0;
  std::vector<Mark> marks_;
};

}  // namespace matfuse::runtime::cuda
