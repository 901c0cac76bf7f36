// Until this pass, each buffer has one writer, and an update starts with a copy of its target.
#include <algorithm>
#include <map>
#include <span>

#include "base/check.hpp"
#include "plan/passes.hpp"
#include "plan/uses.hpp"

namespace matfuse::plan {
namespace {

using Kind = Instruction::Kind;

// A list of tasks, with what each reads and writes at hand: an unrolled loop makes thousands.
class Block {
 public:
  explicit Block(std::vector<Task>& tasks) : tasks_(tasks) { refresh(); }

  void refresh() {
    uses_.clear();
    for (const Task& task : tasks_) uses_.emplace_back(task);
  }

  const Task& operator[](std::size_t at) const { return tasks_[at]; }
  std::size_t size() const { return tasks_.size(); }
  bool reads(std::size_t at, BufferId buffer) const { return contains(uses_[at].reads, buffer); }

  bool writes(std::size_t first, std::size_t end, BufferId buffer) const {
    while (end-- > first) {
      if (contains(uses_[end].writes, buffer)) return true;
    }
    return false;
  }

  void rename(BufferId from, BufferId to) {
    for (std::size_t at = 0; at < size(); ++at) {
      if (!reads(at, from) && !writes(at, at + 1, from) && !tasks_[at].as<LoopControl>()) continue;
      rename_in({&tasks_[at], 1}, from, to);
      uses_[at] = Use(tasks_[at]);
    }
  }

  void replace(std::size_t at, Task task) {
    uses_[at] = Use(task);
    tasks_[at] = std::move(task);
  }

  void insert(std::size_t at, Task task) {
    uses_.emplace(uses_.begin() + at, task);
    tasks_.insert(tasks_.begin() + at, std::move(task));
  }

 private:
  struct Use {
    explicit Use(const Task& task) : reads(task.reads()), writes(task.writes()) {}
    std::vector<BufferId> reads, writes;
  };

  std::vector<Task>& tasks_;
  std::vector<Use> uses_;
};

// A task's first act: to fill `to` with what the row-major `from` holds.
struct Copy {
  BufferId from, to;
};

std::vector<Copy> opening_copies(const Task& task) {
  std::vector<Copy> copies;
  const auto consider = [&](const Formula& initial, BufferId to) {
    const std::optional<Access> source = initial.as_plain_load();
    if (source && source->element.constant == 0 &&
        is_dense(initial.domain, source->element.coefficients)) {
      copies.push_back({source->buffer, to});
    }
  };
  if (task.starts_with_copy()) consider(task.operands[0], task.store.destinations[0].buffer);
  if (const auto* loop = task.as<LoopControl>()) {
    for (std::size_t i = 0; i < loop->carried.size(); ++i) {
      const LoopControl::Carried& value = loop->carried[i];
      if (value.result == value.spare) consider(task.operands[i], value.result);
    }
  }
  return copies;
}

// Whether a loop needs a buffer for more than to start one state. An update's own reads are put
// aside when it is lowered.
bool keeps_reading(const Task& task, BufferId buffer) {
  if (!task.as<LoopControl>()) return false;
  Task rest = task;
  rest.operands.erase(std::ranges::find_if(rest.operands, [&](const Formula& initial) {
    return initial.as_plain_load() && contains(initial.reads(), buffer);
  }));
  return contains(rest.reads(), buffer);
}

// One instruction with all that it needs, over only the axes that it depends on.
std::optional<Formula> isolated(const Formula& formula, int position) {
  Formula whole = formula;
  whole.results = {position};
  FormulaBuilder builder(formula.domain);
  const Formula part = builder.finish(builder.inline_code(whole));
  if (std::ranges::any_of(part.code, [](auto& i) { return i.kind == Kind::argument; })) return {};
  Shape domain = part.domain;
  for (int axis = 0; axis < part.rank(); ++axis) {
    const auto moves = [&](const ir::Affine* affine) { return affine->coefficients[axis] != 0; };
    if (std::ranges::none_of(part.affines(), moves)) domain[axis] = 1;
  }
  return reindex(part, domain, ir::IndexMap::identity(part.rank()));
}

// Whether each index of a map is done with the old contents of `buffer` before it writes `place`.
bool may_overwrite(const Formula& map, BufferId buffer, std::size_t place) {
  const int written = map.results[place];
  const auto is_old = [&](int position) { return map.code[position].access.buffer == buffer; };
  std::map<BufferId, int> loads;
  for (int position = 0; position < std::ssize(map.code); ++position) {
    const Instruction& instruction = map.code[position];
    // A stencil gains more from its own kernel.
    if (instruction.reads_memory() && ++loads[instruction.access.buffer] > 2) return false;
    if (position > written && std::ranges::any_of(instruction.operands, is_old)) return false;
    if (!is_old(position)) continue;
    if (instruction.kind != Kind::load || std::ranges::count(map.results, position) > 0 ||
        instruction.access.element != map.destinations[place].element) {
      return false;
    }
  }
  return true;
}

class InPlace {
 public:
  explicit InPlace(TaskList& list) : buffers_(list.buffers) {}

  // `last` ends up in the place of `first`, if the block's work allows it.
  struct Wish {
    BufferId first, last;
    bool is_granted = false;
  };

  // Backwards, so that a chain of updates takes the name of its last buffer. Those that are
  // `read_later`, outside the block, keep theirs.
  void run(std::vector<Task>& tasks, std::span<Wish> wishes,
           const std::vector<BufferId>& read_later = {}) {
    for (Task& task : tasks) {
      if (auto* loop = std::get_if<LoopControl>(&task.op)) run_loop(task, *loop);
    }
    Block block(tasks);
    for (std::size_t at = tasks.size(); at-- > 0;) {
      for (const auto [from, to] : opening_copies(tasks[at])) {
        poll_interrupt();
        const auto wish = std::ranges::find_if(
            wishes, [&](const Wish& it) { return it.first == from && it.last == to; });
        const bool may_go =
            wish != wishes.end() ||
            (may_take_name(from, to) && block.writes(0, at, from) && !contains(read_later, from));
        if (!may_go || keeps_reading(tasks[at], from) || !read_early(block, at, from, to)) continue;
        if (wish == wishes.end()) {
          block.rename(from, to);
        } else {
          grant(tasks, *wish);
          block.refresh();
        }
      }
    }
  }

  // The same for a value that is made by a map.
  static void try_map(std::vector<Task>& tasks, Wish& wish) {
    const auto writer = std::ranges::find_if(
        tasks, [&](const Task& task) { return contains(task.writes(), wish.last); });
    const auto reads_old = [&](const Task& task) { return contains(task.reads(), wish.first); };
    if (writer == tasks.end() || std::any_of(writer + 1, tasks.end(), reads_old)) return;
    if (contains(writer->writes(), wish.first)) return;  // it is its own copy back
    if (reads_old(*writer)) {
      const std::vector<Access>& places = writer->store.destinations;
      const auto place = std::ranges::find(places, wish.last, &Access::buffer);
      if (!writer->as<Map>() || !may_overwrite(writer->store, wish.first, place - places.begin())) {
        return;
      }
    }
    grant(tasks, wish);
  }

 private:
  static void grant(std::vector<Task>& tasks, Wish& wish) {
    rename_in(tasks, wish.last, wish.first);
    wish.is_granted = true;
    // A conditional loop has nothing left to copy back.
    for (Task& task : tasks) {
      const Formula map = task.store;
      if (!task.as<Map>() || map.results.size() < 2) continue;
      task.store = keep_results(map, [&](BufferId buffer) {
        const auto place = std::ranges::find(map.destinations, buffer, &Access::buffer);
        const Instruction& value = map.code[map.results[place - map.destinations.begin()]];
        return buffer != wish.first || value.kind != Kind::load || value.access != *place;
      });
    }
  }

  void run_loop(Task& task, LoopControl& loop) {
    std::vector<Wish> wishes;
    wishes.reserve(loop.carried.size());
    for (const LoopControl::Carried& value : loop.carried) {
      wishes.push_back({value.current, value.next});
    }
    run(task.body, wishes);
    // A step uses what its test has computed.
    if (!task.test.empty()) run(task.test, {}, Task{.body = task.body}.reads());
    for (std::size_t i = 0; i < wishes.size(); ++i) {
      // Otherwise the state would be copied back at each step.
      if (loop.is_conditional() && !wishes[i].is_granted) try_map(task.body, wishes[i]);
      if (!wishes[i].is_granted) continue;
      const BufferId result = loop.carried[i].result;
      rename_in(task.body, wishes[i].first, result);
      loop.carried[i] = {result, result, result, result};
    }
  }

  bool may_take_name(BufferId from, BufferId to) const {
    return buffers_[from].kind == Buffer::Kind::temporary &&
           buffers_[from].bytes == buffers_[to].bytes;
  }

  // Makes sure that no task after `at` reads `buffer`, by making their reads before it, if those
  // are small. `at` follows the task as others are put in front of it.
  bool read_early(Block& block, std::size_t& at, BufferId buffer, BufferId to) {
    std::vector<Task> early;
    const auto is_unready = [&](BufferId read) { return block.writes(at, block.size(), read); };
    i64 allowance = buffers_[to].bytes / 2;
    const auto move_reads = [&](Formula& formula) {
      if (!contains(formula.reads(), buffer)) return;
      for (int position = 0; position < std::ssize(formula.code); ++position) {
        Instruction& read = formula.code[position];
        if (read.access.buffer != buffer) continue;
        const std::optional<Formula> part = isolated(formula, position);
        if (!part || std::ranges::any_of(part->reads(), is_unready)) continue;
        const i64 bytes = element_count(part->domain) * size_of(read.dtype);
        allowance -= bytes;
        if (allowance < 0) return;
        const auto place = static_cast<BufferId>(buffers_.size());
        buffers_.push_back({.bytes = bytes});
        early.push_back(Task::map(part->into({Access::dense(place, read.dtype, part->domain)})));
        read = {
            .kind = Kind::load, .dtype = read.dtype, .access = early.back().store.destinations[0]};
      }
      formula = formula.into(formula.destinations);
    };
    std::map<std::size_t, Task> changed;
    for (std::size_t later = at + 1; later < block.size(); ++later) {
      if (!block.reads(later, buffer)) continue;
      Task& task = changed.emplace(later, block[later]).first->second;
      for_each_formula(task, move_reads);
      if (contains(task.reads(), buffer)) return false;
    }
    for (auto& [later, task] : changed) block.replace(later, std::move(task));
    for (Task& task : early) block.insert(at++, std::move(task));
    return true;
  }

  std::vector<Buffer>& buffers_;
};

}  // namespace

std::vector<int> work_in_place(TaskList& list, std::vector<int> overwrites) {
  // Inputs have the first buffers, and outputs the next.
  const auto first_output = std::ranges::find(list.buffers, Buffer::Kind::output, &Buffer::kind);
  std::vector<InPlace::Wish> wishes;
  wishes.reserve(overwrites.size());
  for (int i = 0; i < std::ssize(overwrites); ++i) {
    wishes.push_back({overwrites[i], static_cast<int>(first_output - list.buffers.begin()) + i});
  }
  InPlace(list).run(list.tasks, wishes);
  for (std::size_t i = 0; i < wishes.size(); ++i) {
    if (overwrites[i] >= 0 && !wishes[i].is_granted) InPlace::try_map(list.tasks, wishes[i]);
    if (!wishes[i].is_granted) overwrites[i] = -1;
  }
  return overwrites;
}

}  // namespace matfuse::plan
