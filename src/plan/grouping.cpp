#include "plan/grouping.hpp"

#include <algorithm>
#include <limits>

#include "base/check.hpp"
#include "base/log.hpp"
#include "plan/lowering.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

using Tasks = std::span<const Task>;

// The share of the usual time that a bid may take. Estimates are rough, so it must be clearly
// quicker, unless it spares much memory.
double bearable_share(double spared_bytes) {
  if (spared_bytes > 0x1p32) return std::numeric_limits<double>::infinity();
  return spared_bytes > 0x1p28 ? 2 : spared_bytes > 0x1p26 ? 1 : 0.8;
}

class Grouping {
 public:
  Grouping(Skeletons skeletons, Lowering& lowering, double runs)
      : skeletons_(skeletons), lowering_(lowering), runs_(runs) {}

  std::optional<Bid> at_front(Tasks tasks) const {
    std::optional<Bid> best = by_rule(tasks);
    if (best && tasks[0].as<LoopControl>()) return best;
    double best_gain = 0;
    for (const auto skeleton : skeletons_.by_estimate) {
      for (Bid& bid : skeleton(tasks, lowering_)) {
        const double gain = gain_of(bid, tasks.first(bid.tasks));
        if (gain <= best_gain) continue;
        best_gain = gain;
        best = std::move(bid);
      }
    }
    return best;
  }

 private:
  std::optional<Bid> by_rule(Tasks tasks) const {
    for (const auto skeleton : skeletons_.by_rule) {
      if (std::optional<Bid> bid = skeleton(tasks, lowering_)) return bid;
    }
    return {};
  }

  // A bid must clearly beat the plan that has no bids, and then only match those that could take
  // a loop's body, or a loop among its tasks.
  double gain_of(const Bid& bid, Tasks tasks) const {
    const Grouping rules({skeletons_.by_rule, {}, skeletons_.seconds_alone}, lowering_, runs_);
    const double usual = rules.seconds_apart(tasks);
    if (logging(LogLevel::kernels)) {
      log_line(fmt::format("a bid of {:.1f} us for {} tasks that would take {:.1f} us",
                           1e6 * bid.seconds, bid.tasks, 1e6 * usual));
    }
    const double share = bearable_share(bid.spared_bytes);
    if (share > 1) return share * usual - bid.seconds;
    const double least = bid.least_launches * launch_seconds();
    if (bid.seconds >= share * usual || (usual - bid.seconds) * runs_ <= least) return 0;
    const auto is_loop = [](const Task& task) { return task.as<LoopControl>() != nullptr; };
    const bool is_beaten =
        std::ranges::any_of(tasks, is_loop) && seconds_apart(tasks) < bid.seconds;
    return is_beaten ? 0 : usual - bid.seconds;
  }

  double seconds_apart(Tasks tasks) const {
    if (tasks.size() == 1) return seconds_alone(tasks[0]);
    return seconds_of(tasks, [&](Tasks rest) {
      return rest[0].as<LoopControl>() ? at_front(rest.first(1)) : by_rule(rest);
    });
  }

  double seconds_of(Tasks tasks, const std::function<std::optional<Bid>(Tasks)>& group) const {
    double seconds = 0;
    while (!tasks.empty()) {
      poll_interrupt();
      const std::optional<Bid> bid = group(tasks);
      seconds += bid ? bid->seconds : seconds_alone(tasks[0]);
      tasks = tasks.subspan(bid ? bid->tasks : 1);
    }
    return seconds;
  }

  double seconds_alone(const Task& task) const {
    const auto* control = task.as<LoopControl>();
    if (!control) return skeletons_.seconds_alone(task, lowering_);
    const auto count = static_cast<double>(control->count);
    const Grouping inner(skeletons_, lowering_, runs_ * count);
    const auto group = [&](Tasks rest) { return inner.at_front(rest); };
    const Task loop = rotate_states(task);
    return count * (inner.seconds_of(loop.body, group) + inner.seconds_of(loop.test, group) +
                    (control->is_conditional() ? launch_seconds() : 0));
  }

  double launch_seconds() const { return lowering_.target().rates().step_seconds; }

  const Skeletons skeletons_;
  Lowering& lowering_;
  const double runs_;
};

}  // namespace

std::optional<Bid> group_at_front(Tasks tasks, const Skeletons& skeletons, Lowering& lowering) {
  return Grouping(skeletons, lowering, lowering.runs()).at_front(tasks);
}

}  // namespace matfuse::plan
