// The grouping pass: which of the tasks at the front of a list run together, and in which skeleton.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "plan/task.hpp"

namespace matfuse::plan {

class Lowering;

// A way to run the first tasks of a list as a group. A loop is one task.
struct Bid {
  std::size_t tasks = 1;
  double seconds = 0;  // for one run
  std::function<void(Lowering&)> emit;

  int least_launches = 0;   // whose time it must save in a call, if it is slow to compile
  double spared_bytes = 0;  // of workspace, which the tasks would need apart
};

using Bids = std::vector<Bid>;

// It may reserve temporaries, since one that no step uses takes no room.
using Skeleton = Bids (*)(std::span<const Task>, Lowering&);

struct Skeletons {
  // Kernels that are written by hand need only match the tasks alone. What they make of a list is
  // its usual plan, which one that is generated, and so is harder to foresee, must clearly beat.
  std::span<const Skeleton> tuned, generated;

  // Of any task but a loop.
  double (*seconds_alone)(const Task&, const Lowering&) = nullptr;
};

// For the tasks of one list, which must outlive it.
class Grouping {
 public:
  using Tasks = std::span<const Task>;

  Grouping(Skeletons skeletons, Lowering& lowering, double runs, bool logs = true)
      : skeletons_(skeletons), lowering_(lowering), runs_(runs), logs_(logs) {}

  // Nothing if the first task is best run by itself.
  std::optional<Bid> at_front(Tasks tasks);

 private:
  std::optional<Bid> best_tuned(Tasks tasks);
  double gain_of(const Bid& generated, Tasks tasks);
  double seconds_apart(Tasks tasks);
  double seconds_of(Tasks tasks);
  double seconds_alone(const Task& task);
  double launch_seconds() const;
  Grouping usual() const {
    return {{skeletons_.tuned, {}, skeletons_.seconds_alone}, lowering_, runs_, false};
  }

  const Skeletons skeletons_;
  Lowering& lowering_;
  const double runs_;
  const bool logs_;
  std::map<const Task*, double> loop_seconds_;  // at best, for loops that are parts of longer bids
};

}  // namespace matfuse::plan
