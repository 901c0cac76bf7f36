// A schedule's steps, with what the GPU needs to run them and with estimates of their size.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/schedule.hpp"
#include "runtime/cuda/kernel.hpp"

namespace matfuse::runtime::cuda {

struct Load {
  double launches = 0;      // with loops unrolled, but for those that the device repeats
  double seconds = 0;       // a rough guess, to be told a millisecond from a minute
  double most_seconds = 0;  // the same, if every conditional loop runs to its limit
  bool needs_graph = false;
  bool calls_library = false;
  bool can_fail = false;
  bool is_direct = false;  // it stays out of our graphs, and the host takes the steps of its loops

  // Whether a user may want to interrupt it.
  bool is_long() const { return seconds > 0.4 || most_seconds > 1; }

  Load& operator+=(const Load& more);
  Load times(double count) const;
};

struct Work {
  const plan::Step* step = nullptr;
  Load load;

  // For a kernel.
  Kernel kernel;
  Geometry geometry;
  bool may_start_early = false;
  std::vector<std::uint64_t> checks;  // their numbers

  plan::LibraryCall::Ready library_call;

  // For a loop.
  std::vector<Work> body;
  Load body_load;
  int counter = 0;  // which word of the call's counters is its own

  const plan::LoopControl* loop() const {
    const auto* repeat = std::get_if<plan::Repeat>(&step->action);
    return repeat ? &repeat->control : nullptr;
  }

  // Whether every other step has the same addresses, so that one graph can stand for many steps.
  bool is_periodic() const { return loop()->slices.empty(); }

  // An even number of steps that is worth a graph, and that keeps it small.
  i64 chunk_steps() const;
};

// No graph is given many more launches than this, however long its loops.
constexpr double kLargestGraph = 1024;

// A long call is queued in parts of up to this length, between which it can be interrupted.
constexpr double kPartSeconds = 0.1;

struct Workload {
  std::vector<Work> steps;
  Load load;
  int counters = 0;
  i64 stored_words = 0;   // in the longest parameter that a launch cannot carry
  Work loop_test;         // loaded if a graph may have to loop
  Work store_words;       // loaded if there are such parameters
  i64 library_bytes = 0;  // the most workspace that a library's call needs
  bool can_be_captured = true;

  // Nothing, if a cooperative launch is not possible. The result points into `schedule`.
  static std::optional<Workload> prepare(const plan::Schedule& schedule, Gpu& gpu);
};

}  // namespace matfuse::runtime::cuda
