// Until this pass, each buffer has one writer, and an update starts with a copy of its target.
#include <algorithm>
#include <map>
#include <span>

#include "base/check.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

using Kind = Instruction::Kind;

template <class Visit>
void for_each_formula(Task& task, const Visit& visit) {
  for (Formula& operand : task.operands) visit(operand);
  visit(task.rule);
  visit(task.store);
}

void rename(std::span<Task> tasks, BufferId from, BufferId to) {
  const auto change = [&](BufferId& buffer) {
    if (buffer == from) buffer = to;
  };
  for (Task& task : tasks) {
    for_each_formula(task, [&](Formula& formula) {
      for (Instruction& instruction : formula.code) change(instruction.access.buffer);
      for (Access& destination : formula.destinations) change(destination.buffer);
    });
    if (auto* loop = std::get_if<LoopControl>(&task.op)) {
      for (auto& [current, next, result, spare] : loop->carried) {
        for (BufferId* buffer : {&current, &next, &result, &spare}) change(*buffer);
      }
      for (LoopControl::Slice& slice : loop->slices) change(slice.source);
    }
    rename(task.body, from, to);
    rename(task.test, from, to);
  }
}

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
  if (task.as<ir::Update>()) consider(task.operands[0], task.store.destinations[0].buffer);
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

  // Backwards, so that a chain of updates takes the name of its last buffer.
  void run(std::vector<Task>& tasks, std::span<Wish> wishes) {
    for (Task& task : tasks) {
      if (auto* loop = std::get_if<LoopControl>(&task.op)) run_loop(task, *loop);
    }
    for (std::size_t at = tasks.size(); at-- > 0;) {
      for (const auto [from, to] : opening_copies(tasks[at])) {
        poll_interrupt();
        const auto wish = std::ranges::find_if(
            wishes, [&](const Wish& it) { return it.first == from && it.last == to; });
        const bool may_go =
            wish != wishes.end() || is_made_by(std::span(tasks).first(at), from, to);
        if (!may_go || keeps_reading(tasks[at], from) || !read_early(tasks, at, from, to)) continue;
        if (wish == wishes.end()) {
          rename(tasks, from, to);
        } else {
          grant(tasks, *wish);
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
    rename(tasks, wish.last, wish.first);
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
    for (const LoopControl::Carried& value : loop.carried) {
      wishes.push_back({value.current, value.next});
    }
    run(task.body, wishes);
    run(task.test, {});
    for (std::size_t i = 0; i < wishes.size(); ++i) {
      if (!wishes[i].is_granted) continue;
      const BufferId result = loop.carried[i].result;
      rename(task.body, wishes[i].first, result);
      loop.carried[i] = {result, result, result, result};
    }
  }

  // Whether `from` is a temporary of this block, which can take the name `to`.
  bool is_made_by(std::span<const Task> earlier, BufferId from, BufferId to) const {
    return buffers_[from].kind == Buffer::Kind::temporary &&
           buffers_[from].bytes == buffers_[to].bytes &&
           std::any_of(earlier.rbegin(), earlier.rend(),
                       [&](const Task& task) { return contains(task.writes(), from); });
  }

  // Makes sure that no task after `at` reads `buffer`, by making their reads before it, if those
  // are small. `at` follows the task as others are put in front of it.
  bool read_early(std::vector<Task>& tasks, std::size_t& at, BufferId buffer, BufferId to) {
    const auto reads_it = [&](const Task& task) { return contains(task.reads(), buffer); };
    if (std::none_of(tasks.begin() + at + 1, tasks.end(), reads_it)) return true;

    std::vector<Task> later(tasks.begin() + at, tasks.end()), early;
    std::vector<BufferId> unready;
    for (const Task& task : later) std::ranges::copy(task.writes(), std::back_inserter(unready));
    i64 allowance = buffers_[to].bytes / 2;
    const auto move_reads = [&](Formula& formula) {
      if (!contains(formula.reads(), buffer)) return;
      for (int position = 0; position < std::ssize(formula.code); ++position) {
        Instruction& read = formula.code[position];
        if (read.access.buffer != buffer) continue;
        const std::optional<Formula> part = isolated(formula, position);
        if (!part || share_any(part->reads(), unready)) continue;
        const i64 bytes = element_count(part->domain) * size_of(read.dtype);
        if ((allowance -= bytes) < 0) return;
        const auto place = static_cast<BufferId>(buffers_.size());
        buffers_.push_back({.bytes = bytes});
        early.push_back(Task::map(part->into({Access::dense(place, read.dtype, part->domain)})));
        read = {
            .kind = Kind::load, .dtype = read.dtype, .access = early.back().store.destinations[0]};
      }
      formula = formula.into(formula.destinations);
    };
    for (Task& task : std::span(later).subspan(1)) for_each_formula(task, move_reads);
    if (std::any_of(later.begin() + 1, later.end(), reads_it)) return false;

    tasks.resize(at);
    at += early.size();
    std::ranges::move(early, std::back_inserter(tasks));
    std::ranges::move(later, std::back_inserter(tasks));
    return true;
  }

  std::vector<Buffer>& buffers_;
};

}  // namespace

std::vector<int> work_in_place(TaskList& list, std::vector<int> overwrites) {
  // Inputs have the first buffers, and outputs the next.
  const auto first_output = std::ranges::find(list.buffers, Buffer::Kind::output, &Buffer::kind);
  std::vector<InPlace::Wish> wishes;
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
