// Runs a call on a stream that is not being captured, choosing between graphs and direct launches.
#pragma once

#include "runtime/cuda/graph_cache.hpp"
#include "runtime/cuda/watch.hpp"

namespace matfuse::runtime::cuda {

// Whether launching one by one is as quick as a graph would be.
bool is_best_launched_directly(const Load& load);

class Player {
 public:
  Player(Call& call, Stream stream, GraphCache& graphs);

  // It returns once the call is queued, unless that may fail, or is long and may be interrupted.
  void run();

 private:
  void play(std::span<const Work> steps);
  void play_timed(std::span<const Work> steps);  // waits for each step, and logs its time
  void play_long_loop(const Work& loop);
  void play_conditional_loop(const Work& loop);
  void play_part(const Part& part, bool may_recur = true);

  Call& call_;
  Stream stream_;
  GraphCache& graphs_;
  Watch watch_;
  const bool waits_;
};

}  // namespace matfuse::runtime::cuda
