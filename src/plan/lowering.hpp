// The one interface between the planner and the kernel families.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "matfuse/program.hpp"
#include "plan/grouping.hpp"
#include "plan/schedule.hpp"
#include "plan/task.hpp"

namespace matfuse::plan {

// Emits the steps for a task and returns true, or emits nothing and returns false.
using Method = bool (*)(const Task&, Lowering&);

struct Methods {
  Skeletons groups;
  std::span<const Method> single;
};

// What a step that runs a whole loop writes, besides what its body does.
std::vector<BufferId> controlled_buffers(const LoopControl& control);

// Turns tasks into steps. A task that joins no group goes to the first method that takes it. A loop
// that none takes repeats its body, less the steps that read nothing it changes, which move in
// front of it.
class Lowering {
 public:
  Lowering(Target target, Precision precision, Methods methods, const TaskList& list,
           double runs = 1);

  const Target& target() const { return schedule_.target; }
  Precision precision() const { return precision_; }
  double runs() const { return runs_; }  // in one call, of the tasks that are being lowered
  const Buffer& buffer(BufferId id) const { return schedule_.buffers[id]; }

  // The largest power of two, up to 16, that divides the address of the element at index 0, 0, ...
  int alignment(const Access& access) const;

  // Whether a buffer's contents or address change from step to step of the innermost loop that is
  // being lowered. Outside a loop, every buffer counts as changing.
  bool varies(BufferId id) const;

  // Whether anything but these tasks of the list needs the contents of a buffer that they write.
  bool is_needed_beyond(std::span<const Task> tasks, BufferId id) const;

  BufferId temporary(i64 bytes);
  BufferId persistent(i64 bytes);
  BufferId alias_like(BufferId alias);  // another, of the same size and alignment

  void emit(Step step);
  void note(std::string text);  // a line for explain
  void lower(const Task& task);
  void lower(std::span<const Task> tasks);

  // Puts each state of a loop where its first step will find it.
  void start_states(const Task& loop);

  // Evaluates a formula with one result into a new row-major temporary.
  Access materialize(const Formula& formula);

  Schedule finish() &&;

 private:
  void lower_alone(const Task& task);
  void lower_loop(const Task& task, const LoopControl& control);
  BufferId add_buffer(Buffer::Kind kind, i64 bytes);

  Schedule schedule_;
  Precision precision_;
  Methods methods_;
  std::vector<int> readers_;
  std::vector<BufferId> varying_;
  double runs_;
  bool in_loop_ = false;
};

}  // namespace matfuse::plan
