// The grouping pass: which of the tasks at the front of a list run together, and in which skeleton.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "plan/task.hpp"

namespace matfuse::plan {

class Lowering;

// A way to run the first tasks of a list as a group. A loop is one task.
struct Bid {
  std::size_t tasks = 1;
  double seconds = 0;  // for one run. A rule for the CPU, where nothing is weighed, leaves it 0.
  std::function<void(Lowering&)> emit;

  int least_launches = 0;   // whose time it must save in a call, if it is slow to compile
  double spared_bytes = 0;  // of workspace, which the tasks would need apart
};

using Bids = std::vector<Bid>;

struct Skeletons {
  // Those that know by a rule of shape where they are best. The first that applies is used.
  std::span<std::optional<Bid> (*const)(std::span<const Task>, const Lowering&)> by_rule;
  // Those that must be clearly quicker than the rules and the tasks alone. They may reserve
  // temporaries, since one that no step uses takes no room.
  std::span<Bids (*const)(std::span<const Task>, Lowering&)> by_estimate;

  double (*seconds_alone)(const Task&, const Lowering&) = nullptr;  // of any task but a loop
};

// Nothing if the first task is best run by itself.
std::optional<Bid> group_at_front(std::span<const Task> tasks, const Skeletons& skeletons,
                                  Lowering& lowering);

}  // namespace matfuse::plan
