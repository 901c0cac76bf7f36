#include "plan/uses.hpp"

#include <algorithm>

namespace matfuse::plan {

void for_each_read(std::span<const Task> tasks, const std::function<void(BufferId)>& visit) {
  for (const Task& task : tasks) {
    const auto* loop = task.as<LoopControl>();
    if (!loop) {
      std::ranges::for_each(task.reads(), visit);
      continue;
    }
    for (const Formula& initial : task.operands) std::ranges::for_each(initial.reads(), visit);
    for (const LoopControl::Carried& value : loop->carried) {
      visit(value.result);
      visit(value.spare);
    }
    if (loop->is_conditional()) visit(loop->stop);
    for (const LoopControl::Slice& slice : loop->slices) visit(slice.source);
    for_each_read(task.body, visit);
    for_each_read(task.test, visit);
  }
}

void for_each_formula(Task& task, const std::function<void(Formula&)>& visit) {
  for (Formula& operand : task.operands) visit(operand);
  visit(task.rule);
  visit(task.store);
}

void rename_in(std::span<Task> tasks, BufferId from, BufferId to) {
  const auto change = [&](BufferId& buffer) {
    if (buffer == from) buffer = to;
  };
  for (Task& task : tasks) {
    for_each_formula(task, [&](Formula& formula) {
      for (Instruction& instruction : formula.code) change(instruction.access.buffer);
      for (Access& destination : formula.destinations) change(destination.buffer);
    });
    if (auto* loop = std::get_if<LoopControl>(&task.op)) {
      for (LoopControl::Carried& value : loop->carried) {
        for (BufferId* buffer : {&value.current, &value.next, &value.result, &value.spare})
          change(*buffer);
      }
      for (LoopControl::Slice& slice : loop->slices) change(slice.source);
    }
    rename_in(task.body, from, to);
    rename_in(task.test, from, to);
  }
}

}  // namespace matfuse::plan
