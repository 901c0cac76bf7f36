#include "plan/agreement.hpp"

#include <algorithm>
#include <set>

namespace matfuse::plan {
namespace {

class Agreement {
 public:
  explicit Agreement(const Originals& originals) : originals_(originals) {}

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
        ir::Function::add, subtract,   multiply, divide, negative, abs,   square,
        maximum,           minimum,    exp,      exp2,   tanh,     where, logical_and,
        logical_or,        logical_not};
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

bool needs_agreement(const std::vector<Task>& tasks, const Originals& originals) {
  return !originals.empty() && Agreement(originals).is_needed_by(tasks);
}

}  // namespace matfuse::plan
