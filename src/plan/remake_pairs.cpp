// A loop that reads a value for each pair of points, as Sinkhorn's iterations read the costs, gets
// its own copies of the tasks that make that value. A GPU can then keep it out of memory. If it
// does not, lowering moves those tasks out of the loop again.
#include <algorithm>
#include <iterator>
#include <map>

#include "plan/closure.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

// A large array is made about as soon as it is read if that takes few instructions. An enormous one
// may not fit in memory.
constexpr double kLargeBytes = 0x1p28, kEnormousBytes = 0x1p32, kFewInstructions = 40;

void rename_in(Task& task, const std::map<BufferId, BufferId>& names) {
  const auto change = [&](Access& access) {
    if (names.contains(access.buffer)) access.buffer = names.at(access.buffer);
  };
  const auto change_all = [&](Formula& formula) {
    for (Instruction& instruction : formula.code) change(instruction.access);
    std::ranges::for_each(formula.destinations, change);
  };
  std::ranges::for_each(task.operands, change_all);
  change_all(task.rule);
  change_all(task.store);
  for (Task& inner : task.body) rename_in(inner, names);
  for (Task& inner : task.test) rename_in(inner, names);
}

std::vector<BufferId> reads_of(std::span<const Task> tasks) {
  std::vector<BufferId> all;
  for (const Task& task : tasks) std::ranges::copy(task.reads(), std::back_inserter(all));
  return all;
}

class Remaker {
 public:
  explicit Remaker(std::vector<Buffer>& buffers) : buffers_(buffers) {}

  void run(std::vector<Task>& tasks) && {
    for (Task& task : tasks) {
      if (task.as<LoopControl>()) {
        copy_makers(task.body);
        Remaker(buffers_).run(task.body);
      } else if (const std::optional<double> work = work_to_make(task)) {
        for (const BufferId id : task.writes()) work_[id] = *work;
        makers_.push_back(task);
      }
    }
    for (auto at = tasks.size(); at-- > 0 && !copied_.empty();) {
      const std::vector<BufferId> made = tasks[at].store.writes();
      if (!share_any(made, copied_) ||
          share_any(made, reads_of(std::span(tasks).subspan(at + 1)))) {
        continue;
      }
      tasks.erase(tasks.begin() + static_cast<std::ptrdiff_t>(at));
    }
  }

 private:
  // For each element, if the task makes large temporaries from small arrays and from other such.
  std::optional<double> work_to_make(const Task& task) const {
    if (!task.as<Map>() && !task.as<ir::Product>() && !task.as<ir::Reduce>()) return {};
    if (task.store.can_fail() || std::ranges::any_of(task.operands, &Formula::can_fail)) return {};
    for (const BufferId id : task.writes()) {
      if (buffers_[id].kind != Buffer::Kind::temporary) return {};
    }
    const auto bytes = static_cast<double>(buffers_[task.writes().front()].bytes);
    if (bytes <= kLargeBytes) return {};

    double work = 0;
    for (const BufferId id : task.reads()) work += work_.contains(id) ? work_.at(id) : 0;
    std::vector<Formula> formulas = task.operands;
    formulas.push_back(task.store.into({}));
    for (Formula& formula : formulas) {
      std::erase_if(formula.code, [&](const Instruction& it) {
        return it.reads_memory() && work_.contains(it.access.buffer);
      });
      if (kFarLarger * formula.bytes() > bytes) return {};
    }
    work += task.store.cost();
    if (task.as<ir::Product>()) work += static_cast<double>(task.operands[0].domain.back());
    if (task.as<ir::Reduce>()) {
      work +=
          static_cast<double>(task.operands[0].cost() * element_count(task.operands[0].domain)) /
          static_cast<double>(element_count(task.store.domain));
    }
    if (work > kFewInstructions && bytes <= kEnormousBytes) return {};
    return work;
  }

  void copy_makers(std::vector<Task>& body) {
    std::vector<BufferId> needed = makers_.empty() ? std::vector<BufferId>{} : reads_of(body);
    std::map<BufferId, BufferId> names;
    for (auto maker = makers_.rbegin(); maker != makers_.rend(); ++maker) {
      if (!share_any(maker->writes(), needed)) continue;
      std::ranges::copy(maker->reads(), std::back_inserter(needed));
      for (const BufferId id : maker->writes()) {
        names[id] = static_cast<BufferId>(buffers_.size());
        buffers_.push_back(buffers_[id]);
        copied_.push_back(id);
      }
      body.insert(body.begin(), *maker);
    }
    if (names.empty()) return;
    for (Task& task : body) rename_in(task, names);
  }

  std::vector<Buffer>& buffers_;
  std::vector<Task> makers_;
  std::map<BufferId, double> work_;  // for what those make
  std::vector<BufferId> copied_;
};

}  // namespace

void remake_pairs_in_loops(TaskList& list) { Remaker(list.buffers).run(list.tasks); }

}  // namespace matfuse::plan
