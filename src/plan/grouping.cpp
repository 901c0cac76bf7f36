#include "plan/grouping.hpp"

#include <algorithm>
#include <limits>

#include "base/check.hpp"
#include "base/log.hpp"
#include "plan/lowering.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

// The share of the usual time that a generated kernel may take. Estimates are rough, so it must be
// clearly quicker, unless it spares much memory. A tuned one may take this or more.
double bearable_share(double spared_bytes) {
  if (spared_bytes > 0x1p32) return std::numeric_limits<double>::infinity();
  return spared_bytes > 0x1p28 ? 2 : spared_bytes > 0x1p26 ? 1 : 0.8;
}

// A tuned loop guesses its time generously, and the tasks of a short step take longer than theirs.
constexpr double kLoopLeeway = 2;

// Finite, so that two tuned bids which both spare much memory can still be compared.
constexpr double kMostLeeway = 1000;

bool is_loop(const Task& task) { return task.as<LoopControl>() != nullptr; }

void log_bid(const Bid& bid, double otherwise) {
  if (!logging(LogLevel::kernels)) return;
  log_line(fmt::format("a bid of {:.1f} us for {} tasks that would take {:.1f} us",
                       1e6 * bid.seconds, bid.tasks, 1e6 * otherwise));
}

}  // namespace

std::optional<Bid> Grouping::at_front(Tasks tasks) {
  std::optional<Bid> best = best_tuned(tasks);
  double best_gain = 0;
  for (const Skeleton skeleton : skeletons_.generated) {
    for (Bid& bid : skeleton(tasks, lowering_)) {
      const double gain = gain_of(bid, tasks.first(bid.tasks));
      if (gain <= best_gain) continue;
      best_gain = gain;
      best = std::move(bid);
    }
  }
  return best;
}

std::optional<Bid> Grouping::best_tuned(Tasks tasks) {
  std::optional<Bid> best;
  double best_gain = 0;
  std::vector<double> alone = {0};  // the seconds of the first few tasks, by their count
  for (const Skeleton skeleton : skeletons_.tuned) {
    for (Bid& bid : skeleton(tasks, lowering_)) {
      while (alone.size() <= bid.tasks)
        alone.push_back(alone.back() + usual().seconds_alone(tasks[alone.size() - 1]));
      if (logs_) log_bid(bid, alone[bid.tasks]);
      const double leeway = std::clamp(bearable_share(bid.spared_bytes),
                                       is_loop(tasks[0]) ? kLoopLeeway : 1, kMostLeeway);
      const double gain = leeway * alone[bid.tasks] - bid.seconds;
      if (gain <= best_gain) continue;
      best_gain = gain;
      best = std::move(bid);
    }
  }
  return best;
}

// It must clearly beat the usual plan, and then only match the bids that could take a loop's body,
// or a loop among its tasks.
double Grouping::gain_of(const Bid& generated, Tasks tasks) {
  const double seconds = generated.seconds, usual_seconds = usual().seconds_of(tasks);
  log_bid(generated, usual_seconds);
  const double share = bearable_share(generated.spared_bytes);
  if (share > 1) return share * usual_seconds - seconds;
  const double least = generated.least_launches * launch_seconds();
  if (seconds >= share * usual_seconds || (usual_seconds - seconds) * runs_ <= least) return 0;
  const bool is_beaten = std::ranges::any_of(tasks, is_loop) && seconds_apart(tasks) < seconds;
  return is_beaten ? 0 : usual_seconds - seconds;
}

double Grouping::seconds_apart(Tasks tasks) {
  if (tasks.size() == 1) return seconds_alone(tasks[0]);
  double seconds = 0;
  for (auto first = tasks.begin(); first != tasks.end();) {
    const auto loop = std::find_if(first, tasks.end(), is_loop);
    seconds += usual().seconds_of({first, loop});
    if (loop == tasks.end()) break;
    if (!loop_seconds_.contains(&*loop)) loop_seconds_[&*loop] = seconds_of({loop, 1});
    seconds += loop_seconds_.at(&*loop);
    first = loop + 1;
  }
  return seconds;
}

double Grouping::seconds_of(Tasks tasks) {
  double seconds = 0;
  while (!tasks.empty()) {
    poll_interrupt();
    const std::optional<Bid> bid = at_front(tasks);
    seconds += bid ? bid->seconds : seconds_alone(tasks[0]);
    tasks = tasks.subspan(bid ? bid->tasks : 1);
  }
  return seconds;
}

double Grouping::seconds_alone(const Task& task) {
  const auto* control = task.as<LoopControl>();
  if (!control) return skeletons_.seconds_alone(task, lowering_);
  const auto count = static_cast<double>(control->count);
  const Task loop = rotate_states(task);
  Grouping inner(skeletons_, lowering_, runs_ * count, logs_);
  return count * (inner.seconds_of(loop.body) + inner.seconds_of(loop.test) +
                  (control->is_conditional() ? launch_seconds() : 0));
}

double Grouping::launch_seconds() const { return lowering_.target().rates().step_seconds; }

}  // namespace matfuse::plan
