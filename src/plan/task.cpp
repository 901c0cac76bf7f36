#include "plan/task.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "ir/routine.hpp"
#include "plan/uses.hpp"

namespace matfuse::plan {

i64 LoopControl::period() const {
  i64 steps = 2;
  for (const Carried& value : carried) {
    if (!value.ring.empty()) steps = std::lcm(steps, std::ssize(value.ring));
  }
  return steps;
}

bool Task::starts_with_copy() const {
  return as<ir::Update>() || (as<ir::Call>() && as<ir::Call>()->routine->works_in_place);
}

std::vector<BufferId> Task::reads() const {
  std::vector<BufferId> buffers;
  const auto add = [&](const std::vector<BufferId>& more) {
    buffers.insert(buffers.end(), more.begin(), more.end());
  };
  for (const Formula& operand : operands) add(operand.reads());
  add(rule.reads());
  add(store.reads());
  for (const Task& task : body) add(task.reads());
  for (const Task& task : test) add(task.reads());
  if (const auto* loop = as<LoopControl>()) {
    for (const LoopControl::Slice& slice : loop->slices) buffers.push_back(slice.source);
  }
  std::sort(buffers.begin(), buffers.end());
  buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
  return buffers;
}

std::vector<BufferId> Task::writes() const {
  std::vector<BufferId> buffers = store.writes();
  if (const auto* loop = as<LoopControl>()) {
    for (const LoopControl::Carried& value : loop->carried) buffers.push_back(value.result);
  }
  for (const auto* tasks : {&body, &test}) {
    for (const Task& task : *tasks) std::ranges::copy(task.writes(), std::back_inserter(buffers));
  }
  return buffers;
}

std::vector<int> TaskList::count_readers() const {
  std::vector<int> readers(buffers.size());
  for_each_read(tasks, [&](BufferId id) { ++readers[id]; });
  return readers;
}

}  // namespace matfuse::plan
