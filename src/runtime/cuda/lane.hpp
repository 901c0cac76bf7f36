// The memory that plans use on a stream.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/cuda/graph_cache.hpp"

namespace matfuse::runtime::cuda {

// A sequence of calls that run one after another: those on a stream, or those that one capture
// takes from it. They can all use the same workspace.
struct Lane {
  // A stream's id, which unlike its handle is never used again, and 0. In a capture, the handle
  // and a number for the capture.
  using Key = std::pair<std::uint64_t, std::uint64_t>;

  struct Workspace {
    std::shared_ptr<void> memory;
    i64 bytes = 0;
  };

  // Held while a call is queued, so that two threads' launches are not interleaved.
  std::recursive_mutex mutex;
  bool is_busy = false;

  // It belongs to the plan that last made it grow, so a large one goes when that plan does.
  std::weak_ptr<Workspace> workspace;
};

// What one plan keeps in one lane. The lane's mutex guards it.
struct Seat {
  std::shared_ptr<Lane> lane;
  std::shared_ptr<Lane::Workspace> workspace;
  std::shared_ptr<void> persistent;
  std::shared_ptr<Intercom> intercom;
  GraphCache graphs;
  bool is_new = true;

  // At least `bytes` of the lane's workspace.
  std::shared_ptr<void> claim_workspace(Gpu& gpu, i64 bytes, bool is_captured);
};

// A plan's seats. It keeps those on the streams that it used last; a capture keeps its own.
class Seats {
 public:
  explicit Seats(size_t capacity) : capacity_(capacity) {}

  std::shared_ptr<Seat> find(const Gpu& gpu, Stream stream, const Capture& capture);
  size_t size() const { return recent_.size(); }  // only while no other thread has them
  void keep_only(const std::shared_ptr<Seat>& seat);

 private:
  const size_t capacity_;
  std::mutex mutex_;
  std::map<Lane::Key, std::weak_ptr<Seat>> all_;
  std::list<std::shared_ptr<Seat>> recent_;  // the latest first
};

}  // namespace matfuse::runtime::cuda
