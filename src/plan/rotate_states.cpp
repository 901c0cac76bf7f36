#include <algorithm>
#include <map>
#include <numeric>

#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

using Carried = LoopControl::Carried;

// A graph holds a whole number of periods.
constexpr i64 kLongestPeriod = 64;

bool has_two_buffers(const Carried& value) { return value.result != value.spare; }

// For each state that a step only copies to another, the position of that heir.
std::map<int, int> find_heirs(const std::vector<Task>& body, const std::vector<Carried>& states,
                              const std::vector<Formula>& initial) {
  std::map<int, int> heirs;
  for (const Task& task : body) {
    const Formula& map = task.store;
    for (std::size_t i = 0; task.as<Map>() && i < map.results.size(); ++i) {
      const Instruction& value = map.code[map.results[i]];
      const Access& place = map.destinations[i];
      if (value.kind != Instruction::Kind::load || !value.guards.empty() ||
          value.access.element != place.element) {
        continue;
      }
      const auto from = std::ranges::find(states, value.access.buffer, &Carried::current);
      const auto to = std::ranges::find(states, place.buffer, &Carried::next);
      if (from == states.end() || to == states.end()) continue;
      // An update may go on to work in the copy.
      const auto writes_it = [&](const Task& it) { return contains(it.writes(), place.buffer); };
      if (std::ranges::count_if(body, writes_it) > 1) continue;
      const int giver = static_cast<int>(from - states.begin());
      const int heir = static_cast<int>(to - states.begin());
      if (has_two_buffers(*from) && has_two_buffers(*to) &&
          element_count(initial[giver].domain) == element_count(initial[heir].domain)) {
        heirs.try_emplace(giver, heir);
      }
    }
  }
  return heirs;
}

}  // namespace

Task rotate_states(Task loop) {
  auto& control = std::get<LoopControl>(loop.op);
  if (control.is_conditional()) return loop;
  std::vector<Carried>& states = control.carried;
  const std::map<int, int> heirs = find_heirs(loop.body, states, loop.operands);
  std::vector<bool> is_heir(states.size());
  for (const auto& [giver, heir] : heirs) is_heir[heir] = true;

  // A line of heirs starts with a state that the body computes, and shares its spare buffer.
  std::vector<BufferId> inherited;
  for (const auto& [first, second] : heirs) {
    if (is_heir[first]) continue;
    std::vector<int> line = {first};
    while (heirs.contains(line.back())) line.push_back(heirs.at(line.back()));
    if (std::lcm(control.period(), std::ssize(line) + 1) > kLongestPeriod) continue;

    std::vector<BufferId> ring;
    ring.reserve(line.size() + 1);
    for (const int state : line) ring.push_back(states[state].result);
    ring.push_back(states[first].spare);
    for (const int state : line) {
      states[state].spare = states[first].spare;
      states[state].ring = ring;
      std::ranges::rotate(ring, ring.begin() + 1);
      if (state != first) inherited.push_back(states[state].next);
    }
  }

  for (Task& task : loop.body) {
    if (!task.as<Map>() || !share_any(task.store.writes(), inherited)) continue;
    task.store = keep_results(task.store, [&](BufferId id) { return !contains(inherited, id); });
  }
  std::erase_if(loop.body, [](const Task& it) { return it.as<Map>() && it.store.results.empty(); });
  return loop;
}

}  // namespace matfuse::plan
