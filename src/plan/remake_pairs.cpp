// A loop that reads a value for each pair of points, as Sinkhorn's iterations read the costs, gets
// its own copies of the tasks that make that value. A GPU can then keep it out of memory. If it
// does not, lowering moves those tasks out of the loop again.
#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "plan/closure.hpp"
#include "plan/passes.hpp"
#include "plan/uses.hpp"

namespace matfuse::plan {
namespace {

// A large array is made about as soon as it is read if that takes few instructions. An enormous one
// may not fit in memory.
constexpr double kLargeBytes = 0x1p28, kEnormousBytes = 0x1p32, kFewInstructions = 40;

std::vector<BufferId> reads_of(std::span<const Task> tasks) {
  std::vector<BufferId> all;
  for (const Task& task : tasks) std::ranges::copy(task.reads(), std::back_inserter(all));
  return all;
}

// For each result of a sum or a product that has been copied, and for each copy: the first of them.
using Originals = std::map<BufferId, BufferId>;

class Remaker {
 public:
  Remaker(std::vector<Buffer>& buffers, Originals& originals)
      : buffers_(buffers), originals_(originals) {}

  void run(std::vector<Task>& tasks) && {
    for (Task& task : tasks) {
      if (task.as<LoopControl>()) {
        copy_makers(task.body);
        Remaker(buffers_, originals_).run(task.body);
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
        if (!maker->as<Map>()) originals_[names[id]] = originals_.emplace(id, id).first->second;
      }
      body.insert(body.begin(), *maker);
    }
    for (const auto& [old, copy] : names) rename_in(body, old, copy);
  }

  std::vector<Buffer>& buffers_;
  Originals& originals_;
  std::vector<Task> makers_;
  std::map<BufferId, double> work_;  // for what those make
  std::vector<BufferId> copied_;
};

// Copies of a sum may be given different kernels, and so differ in their last bits. Then no score
// of one would equal a row's maximum from another, and the root of their difference could be NaN.
class Agreement {
 public:
  explicit Agreement(const Originals& originals) : originals_(originals) {}

  // Whether any code for each pair relies on two copies having the same bits.
  bool is_needed_by(const std::vector<Task>& tasks) {
    for (const Task& task : tasks) {
      task.as<LoopControl>() ? follow_loop(task) : follow(task);
    }
    return is_needed_;
  }

 private:
  using Sources = std::set<BufferId>;  // the copies that a value comes from

  static void add(Sources& to, const Sources& more) { to.insert(more.begin(), more.end()); }

  static bool is_smooth(const Instruction& it) {
    using enum ir::Function;
    constexpr ir::Function kSmooth[] = {
        ir::Function::add, subtract, multiply, divide, negative, abs,  square,
        maximum,           minimum,  exp,      exp2,   tanh,     where};
    if (it.function == cast) return is_float(it.dtype);
    return std::ranges::count(kSmooth, it.function) > 0;
  }

  bool has_two_copies(const Sources& sources) const {
    Sources firsts;
    for (const BufferId id : sources) firsts.insert(originals_.at(id));
    return firsts.size() < sources.size();
  }

  std::vector<Sources> follow(const Formula& formula, const Sources& arguments) {
    std::vector<Sources> values, results;
    for (const Instruction& it : formula.code) {
      Sources all = it.kind == Instruction::Kind::argument ? arguments : Sources{};
      if (it.reads_memory()) all = sources_[it.access.buffer];
      for (const int operand : it.operands) add(all, values[operand]);
      if (it.kind == Instruction::Kind::apply && !is_smooth(it) && has_two_copies(all)) {
        // As in x == max(x), both sides of a comparison may have been mixed alike.
        const bool is_even =
            it.dtype == DType::boolean && values[it.operands.front()] == values[it.operands.back()];
        is_needed_ |= !is_even && element_count(formula.domain) >= fewest_pairs_;
      }
      values.push_back(std::move(all));
    }
    results.reserve(formula.results.size());
    for (const int result : formula.results) results.push_back(values[result]);
    return results;
  }

  void follow(const Task& task) {
    Sources made;
    for (const Formula& operand : task.operands) {
      for (const Sources& result : follow(operand, {})) add(made, result);
    }
    for (const BufferId id : task.store.writes()) {
      if (!originals_.contains(id)) continue;
      made.insert(id);
      fewest_pairs_ = std::min(fewest_pairs_, element_count(task.store.domain));
      break;  // all its results come from one sum
    }
    for (const Sources& result : follow(task.store, made)) add(made, result);
    for (const BufferId id : task.writes()) add(sources_[id], made);
  }

  // The second step sees what the first has carried.
  void follow_loop(const Task& task) {
    const LoopControl& loop = *task.as<LoopControl>();
    for (std::size_t n = 0; n < loop.carried.size(); ++n) {
      add(sources_[loop.carried[n].current], follow(task.operands[n], {})[0]);
    }
    for (const auto& slice : loop.slices) add(sources_[slice.alias], sources_[slice.source]);
    for (int step = 0; step < 2; ++step) {
      is_needed_by(task.body);
      for (const auto& value : loop.carried) {
        add(sources_[value.current], Sources(sources_[value.next]));
        sources_[value.result] = sources_[value.current];
      }
      is_needed_by(task.test);
    }
    for (const auto& slice : loop.slices) add(sources_[slice.source], sources_[slice.alias]);
  }

  const Originals& originals_;
  std::map<BufferId, Sources> sources_;
  i64 fewest_pairs_ = INT64_MAX;
  bool is_needed_ = false;
};

}  // namespace

void remake_pairs_in_loops(TaskList& list) {
  const auto is_large = [](const Buffer& it) {
    return static_cast<double>(it.bytes) > kLargeBytes;
  };
  if (std::ranges::none_of(list.buffers, is_large)) return;
  TaskList remade = list;
  Originals originals;
  Remaker(remade.buffers, originals).run(remade.tasks);
  if (originals.empty() || !Agreement(originals).is_needed_by(remade.tasks)) {
    list = std::move(remade);
  }
}

}  // namespace matfuse::plan
