#include "plan/lowering.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "base/check.hpp"
#include "plan/passes.hpp"
#include "plan/uses.hpp"

namespace matfuse::plan {
namespace {

// A copy onto itself is what is left where a value is updated in place.
bool changes_nothing(const Formula& map) {
  return element_count(map.domain) == 0 || map.as_plain_load() == map.destinations[0];
}

// Takes out of a loop's body the steps that would do the same thing each time.
std::vector<Step> take_invariant_steps(std::vector<Step>& body, const LoopControl& control) {
  std::map<BufferId, int> writers;
  for (const BufferId buffer : controlled_buffers(control)) writers[buffer] = 1;
  for (const Step& step : body) {
    for (const BufferId buffer : std::set(step.writes.begin(), step.writes.end()))
      ++writers[buffer];
  }

  std::vector<Step> invariant;
  std::vector<Step> repeated;
  for (Step& step : body) {
    const auto settled = [&](BufferId buffer) {
      return writers[buffer] == (std::count(step.writes.begin(), step.writes.end(), buffer) > 0);
    };
    if (std::all_of(step.reads.begin(), step.reads.end(), settled) &&
        std::all_of(step.writes.begin(), step.writes.end(), settled)) {
      for (const BufferId buffer : step.writes) writers[buffer] = 0;
      step.tests = false;
      invariant.push_back(std::move(step));
    } else {
      repeated.push_back(std::move(step));
    }
  }
  body = std::move(repeated);
  return invariant;
}

// A loop that a method has made, as a part of one in the list, hands its states on to the other
// parts. Their reads were never counted.
void count_states_as_needed(const Task& task, std::vector<int>& readers) {
  const auto* loop = task.as<LoopControl>();
  if (!loop) return;
  for (const LoopControl::Carried& value : loop->carried) {
    if (value.result < std::ssize(readers)) readers[value.result] = std::numeric_limits<int>::max();
  }
  for (const Task& inner : task.body) count_states_as_needed(inner, readers);
}

Step repeat_step(const LoopControl& control, std::vector<Step> body) {
  Step loop{.kind = "loop", .writes = controlled_buffers(control)};
  for (const LoopControl::Slice& slice : control.slices) loop.reads.push_back(slice.source);
  for (const Step& step : body) {
    loop.reads.insert(loop.reads.end(), step.reads.begin(), step.reads.end());
    loop.writes.insert(loop.writes.end(), step.writes.begin(), step.writes.end());
  }
  loop.action = Repeat{control, std::move(body)};
  return loop;
}

}  // namespace

std::vector<BufferId> controlled_buffers(const LoopControl& control) {
  std::vector<BufferId> buffers;
  for (const LoopControl::Carried& value : control.carried) {
    buffers.insert(buffers.end(), {value.current, value.next, value.result, value.spare});
  }
  for (const LoopControl::Slice& slice : control.slices) buffers.push_back(slice.alias);
  if (control.is_conditional()) buffers.push_back(control.stop);
  return buffers;
}

Lowering::Lowering(Target target, Precision precision, Methods methods, const TaskList& list,
                   double runs)
    : schedule_{.target = target, .buffers = list.buffers},
      precision_(precision),
      methods_(methods),
      readers_(list.count_readers()),
      runs_(runs) {}

int Lowering::alignment(const Access& access) const {
  return std::min(buffer(access.buffer).alignment,
                  alignment_of(access.element.constant * size_of(access.dtype)));
}

bool Lowering::varies(BufferId id) const { return !in_loop_ || contains(varying_, id); }

bool Lowering::is_needed_beyond(std::span<const Task> tasks, BufferId id) const {
  if (buffer(id).kind != Buffer::Kind::temporary || id >= std::ssize(readers_)) return true;
  int among_them = 0;
  for_each_read(tasks, [&](BufferId read) { among_them += read == id; });
  return readers_[id] > among_them;
}

BufferId Lowering::add_buffer(Buffer::Kind kind, i64 bytes) {
  schedule_.buffers.push_back({.kind = kind, .bytes = bytes});
  return static_cast<BufferId>(schedule_.buffers.size()) - 1;
}

BufferId Lowering::temporary(i64 bytes) { return add_buffer(Buffer::Kind::temporary, bytes); }
BufferId Lowering::persistent(i64 bytes) { return add_buffer(Buffer::Kind::persistent, bytes); }

BufferId Lowering::alias_like(BufferId alias) {
  const Buffer& like = buffer(alias);
  schedule_.buffers.push_back(
      {.kind = Buffer::Kind::alias, .bytes = like.bytes, .alignment = like.alignment});
  return static_cast<BufferId>(schedule_.buffers.size()) - 1;
}

void Lowering::emit(Step step) {
  const auto varying = [&](BufferId id) { return varies(id); };
  if (in_loop_ && std::any_of(step.reads.begin(), step.reads.end(), varying)) {
    varying_.insert(varying_.end(), step.writes.begin(), step.writes.end());
  }
  schedule_.steps.push_back(std::move(step));
}

void Lowering::note(std::string text) { schedule_.notes.push_back(std::move(text)); }

void Lowering::lower(const Task& task) {
  count_states_as_needed(task, readers_);
  task.as<LoopControl>() ? lower({&task, 1}) : lower_alone(task);
}

void Lowering::lower(std::span<const Task> tasks) {
  Grouping grouping(methods_.groups, *this, runs_);
  while (!tasks.empty()) {
    const std::optional<Bid> group = grouping.at_front(tasks);
    group ? group->emit(*this) : lower_alone(tasks[0]);
    tasks = tasks.subspan(group ? group->tasks : 1);
  }
}

void Lowering::lower_alone(const Task& task) {
  poll_interrupt();
  if (task.as<Map>() && changes_nothing(task.store)) return;
  const auto takes = [&](Method method) { return method(task, *this); };
  if (std::ranges::any_of(methods_.single, takes)) return;
  invariant(task.as<LoopControl>() != nullptr, "no kernel takes a task");
  const Task loop = rotate_states(task);
  lower_loop(loop, *loop.as<LoopControl>());
}

void Lowering::start_states(const Task& loop) {
  const LoopControl& control = *loop.as<LoopControl>();
  for (std::size_t i = 0; i < control.carried.size(); ++i) {
    const Formula& initial = loop.operands[i];
    const Access start = Access::dense(control.holder(control.carried[i], 0),
                                       initial.result_dtype(), initial.domain);
    if (initial != Formula::loading(initial.domain, start)) lower(Task::map(initial.into({start})));
  }
}

void Lowering::lower_loop(const Task& task, const LoopControl& control) {
  start_states(task);
  lower(task.test);

  std::vector<Step> outer_steps = std::exchange(schedule_.steps, {});
  std::vector<BufferId> outer_varying = std::exchange(varying_, controlled_buffers(control));
  const bool was_in_loop = std::exchange(in_loop_, true);
  const double outer_runs = std::exchange(runs_, runs_ * static_cast<double>(control.count));
  for (const Task& part : task.test) {
    for (const BufferId written : part.store.writes()) varying_.push_back(written);
  }
  lower(task.body);
  const std::size_t first_test = schedule_.steps.size();
  lower(task.test);
  std::vector<Step> body = std::exchange(schedule_.steps, std::move(outer_steps));
  for (std::size_t i = first_test; i < body.size(); ++i) body[i].tests = true;
  varying_ = std::move(outer_varying);
  in_loop_ = was_in_loop;
  runs_ = outer_runs;

  for (Step& step : take_invariant_steps(body, control)) emit(std::move(step));
  if (!body.empty()) emit(repeat_step(control, std::move(body)));
}

Access Lowering::materialize(const Formula& formula) {
  const DType dtype = formula.result_dtype();
  const BufferId buffer = temporary(element_count(formula.domain) * size_of(dtype));
  Access place = Access::dense(buffer, dtype, formula.domain);
  lower(Task::map(formula.into({place})));
  return place;
}

Schedule Lowering::finish() && {
  place_buffers(schedule_);
  return std::move(schedule_);
}

}  // namespace matfuse::plan
