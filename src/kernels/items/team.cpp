#include "kernels/items/team.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "kernels/estimate.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::Formula;
using plan::Instruction;
using Home = Team::Home;

constexpr int kWarp = 32, kThreads = 128;
constexpr int kMostSlots = 128, kMostSlotsInShared = 32, kMostTerms = 1 << 16;
constexpr double kLongestCode =
    20'000;  // in the units of Formula::cost, to bound the compiler's time

bool is_slice(const std::vector<Stage>& stages, plan::BufferId buffer) {
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    return stage.loop &&
           (std::ranges::count(stage.loop->slices, buffer, &plan::LoopControl::Slice::alias) > 0 ||
            is_slice(stage.loop->test, buffer) || is_slice(stage.loop->body, buffer));
  });
}

// Whether all that a stage takes from the chip is its lane's own or a fixed shuffle away.
bool needs_only_shuffles(const Group& group, const Stage& stage) {
  const Shape& domain = stage.store.domain;
  const auto is_near = [&](const Instruction& load) {
    return !is_on_chip(load.access) ||
           (load.kind == Instruction::Kind::load && !walks(load) &&
            (load.access.element.is_fixed() || shift_of(group, load.access, domain)));
  };
  const auto is_own = [&](const Access& to) {
    return !is_on_chip(to) || (!stage.scatters() && shift_of(group, to, domain) == 0 &&
                               group.elements(stage) == group.values[value_in(to)].elements);
  };
  return !stage.fold && std::ranges::all_of(stage.store.code, is_near) &&
         std::ranges::all_of(stage.store.destinations, is_own);
}

// Counts what one lane of a team does. Work is in the slots of a processor's four schedulers, in
// which an access to shared memory or the cache takes four.
class Estimate {
 public:
  Estimate(const Group& group, Team team, const plan::Target& target)
      : group_(group), team_(team), target_(target) {}

  std::optional<Team> finish() && {
    if (!(team_.has_registers() ? fits_registers() : fits_shared())) return {};
    for_each_pass(group_.stages, [&](const Stage& stage, double runs) { count(stage, runs); });
    if (is_too_wide_ || code_ > kLongestCode) return {};

    constexpr double kRegisters = 65536, kResident = 2048, kIssued = 128, kHertz = 1.6e9;
    constexpr double kCyclesAlone = 2;
    double resident = std::min(kResident, kRegisters / (registers_ + kSpareRegisters));
    if (team_.item_bytes > 0) {
      resident = std::min(resident, 1.0 * target_.shared_bytes / team_.item_bytes * team_.lanes);
    }
    const auto items = static_cast<double>(element_count(group_.items));
    const double threads = std::ceil(items / target_.processors) * team_.lanes;
    team_.waves = std::ceil(threads / resident);
    const double alone = team_.waves * (work_ * kCyclesAlone + waits_);
    team_.seconds = std::max(std::max(alone, work_ * threads / kIssued) / kHertz,
                             target_.rates().seconds_to_move(bytes_ * items));
    return team_;
  }

 private:
  static constexpr int kSpareRegisters = 32, kMostRegisters = 176;

  bool fits_registers() {
    i64 widest = 1;
    bool is_regular = true;
    std::map<plan::BufferId, i64> invariants;
    for_each_pass(group_.stages, [&](const Stage& stage, double) {
      widest = std::max(widest, group_.elements(stage));
      is_regular = is_regular && (team_.lanes == 1 || needs_only_shuffles(group_, stage));
    });
    if (!is_regular || team_.lanes > kWarp || widest > i64{kMostSlots} * team_.lanes) return false;
    team_.chunk = static_cast<int>(ceil_div(widest, team_.lanes));
    team_.threads = kThreads;

    // The states, which are what the first stages store, and two more of the widest values.
    registers_ = 2 * team_.chunk;
    for (const Stage& stage : group_.stages) {
      if (stage.loop) break;
      registers_ += team_.slots(group_, stage) * words_in(stage.store.result_dtype());
    }
    for_each_pass(group_.stages, [&](const Stage& stage, double runs) {
      if (runs <= 1) return;
      note_invariants(stage.store, invariants);
      if (stage.fold) note_invariants(stage.fold->terms, invariants);
    });
    i64 held = 0;
    for (const auto& [buffer, words] : invariants) held += words;
    team_.holds_invariants = registers_ + held <= kMostRegisters;
    if (team_.holds_invariants) registers_ += static_cast<int>(held);
    return registers_ <= kMostRegisters;
  }

  void note_invariants(const Formula& formula, std::map<plan::BufferId, i64>& words) const {
    std::map<plan::BufferId, i64> here;
    for (const Instruction& load : formula.code) {
      if (!is_invariant(group_, load)) continue;
      const i64 elements = reach(group_, load.access, formula.domain);
      here[load.access.buffer] +=
          words_in(load.dtype) * (team_.lanes > 1 && elements > 1 ? team_.chunk : elements);
    }
    for (const auto& [buffer, count] : here) words[buffer] = std::max(words[buffer], count);
  }

  bool fits_shared() {
    constexpr int kBankRow = 128;
    i64 bytes = 0;
    for (const Value& value : group_.values) {
      bytes += round_up(std::min<i64>(value.elements, 1 << 20) * size_of(value.dtype), 16);
    }
    // The teams of a warp start at different banks.
    if (team_.lanes < kWarp) bytes = round_up(bytes, kBankRow) + std::max(16, 4 * team_.lanes);
    team_.threads = team_.lanes > kWarp ? team_.lanes : kThreads;
    const auto fits = [&] { return bytes * (team_.threads / team_.lanes) <= target_.shared_bytes; };
    while (!fits() && team_.threads > std::max(kWarp, team_.lanes)) team_.threads /= 2;
    if (team_.lanes == 1 || !fits()) return false;
    team_.item_bytes = static_cast<int>(bytes);
    registers_ = kMostSlotsInShared;
    return true;
  }

  // How many lines of the cache a warp meets in one access to memory.
  double lines_met(const Access& access, const Stage& stage, bool is_term) const {
    constexpr double kLine = 128;
    const std::vector<i64>& strides = access.element.coefficients;
    const auto bytes_along_last = [&](std::size_t first, std::size_t end) {
      return end > first ? static_cast<double>(std::abs(strides[end - 1]) * size_of(access.dtype))
                         : 0;
    };
    const bool splits_terms = is_term && team_.parts(group_, stage) > 1;
    const std::size_t own_end = splits_terms ? strides.size() : stage.store.domain.size();
    const double lane = bytes_along_last(group_.items.size(), own_end) * std::max(team_.chunk, 1);
    const double lanes = std::min(team_.lanes, kWarp), teams = kWarp / lanes;
    const double own = std::clamp(lanes * lane / kLine, 1.0, lanes);
    return std::clamp(teams * bytes_along_last(0, group_.items.size()) / kLine, own, teams * own);
  }

  double work_of(const Access& access, const Stage& stage, bool is_term) const {
    constexpr double kAccess = 4;
    if (!is_on_chip(access)) return kAccess * (1 + lines_met(access, stage, is_term)) / 2;
    const int slots = team_.slots(group_, stage);
    if (!team_.has_registers()) return is_term && slots > 2 ? kAccess / 2 : kAccess;
    return team_.lanes > 1 ? 1.0 / slots : 0;
  }

  double work_of(const Formula& formula, const Stage& stage, double runs, bool is_term) {
    constexpr double kMiss = 100, kCopy = 0.75;
    double work = instructions_in(formula, target_) - (is_term ? 0 : kCopy);
    const auto count_access = [&](const Access& access, bool is_new) {
      // Slots that read one element share the load.
      const bool is_shared = !is_on_chip(access) && reach(group_, access, formula.domain) == 1;
      work += work_of(access, stage, is_term) / (is_shared ? team_.slots(group_, stage) : 1);
      if (is_on_chip(access) || stage.is_common) return;
      const auto bytes =
          static_cast<double>(reach(group_, access, formula.domain) * size_of(access.dtype));
      bytes_ += is_new ? bytes * runs : bytes;
    };
    bool misses = false;
    for (const Instruction& load : formula.code) {
      const bool is_same = is_invariant(group_, load);
      if (!load.reads_memory() || (is_same && team_.holds_invariants && runs > 1)) continue;
      count_access(load.access, !is_same && load.guards.empty());
      misses = misses || (!is_same && !is_on_chip(load.access));
    }
    for (const Access& to : formula.destinations) {
      count_access(to, true);
      if (!is_on_chip(to)) work += work_of(to, stage, false);  // a store goes past the cache
    }
    if (misses) waits_ += kMiss * runs;
    return work;
  }

  void count(const Stage& stage, double runs) {
    constexpr double kRound = 60, kShuffle = 25;
    const i64 terms = group_.terms(stage);
    const i64 most = i64{team_.lanes} * (team_.has_registers() ? kMostSlots : kMostSlotsInShared);
    is_too_wide_ = is_too_wide_ || terms > kMostTerms || group_.elements(stage) > most;
    if (is_too_wide_) return;
    const int slots = team_.slots(group_, stage), parts = team_.parts(group_, stage);
    const double store = work_of(stage.store, stage, runs, false);
    const double term = stage.fold ? work_of(stage.fold->terms, stage, runs, true) : 0;
    const auto own_terms = static_cast<double>(ceil_div(terms, parts));
    work_ += runs * slots * (store + term * own_terms);
    const auto length = [](const Formula& formula) { return formula.cost() + 1.0; };
    code_ += slots * length(stage.store);
    if (stage.fold)
      code_ += slots * length(stage.fold->terms) * (team_.has_registers() ? own_terms : 2);
    if (!team_.has_registers()) waits_ += runs * (kRound + kShuffle * std::log2(parts));
    if (team_.has_registers() && team_.lanes > 1) waits_ += runs * kShuffle;
  }

  const Group& group_;
  Team team_;
  const plan::Target& target_;
  int registers_ = 0;
  bool is_too_wide_ = false;
  double code_ = 0, work_ = 0, waits_ = 0, bytes_ = 0;
};

}  // namespace

int words_in(DType dtype) { return size_of(dtype) == 8 ? 2 : 1; }

// Each warp looks when it starts, which would cost a short one too much.
bool Team::is_long() const {
  constexpr double kLongSeconds = 0.05, kLongWave = 2e-4;
  return seconds > std::max(kLongSeconds, kLongWave * waves);
}

i64 Team::steps_between_looks(double steps) const {
  constexpr double kSeconds = 0.01;
  const double between = steps * kSeconds * waves / seconds;
  return static_cast<i64>(std::bit_floor(static_cast<std::uint64_t>(std::max(between, 1.0))));
}

int Team::steps_ahead(double steps) const {
  constexpr double kLatencySeconds = 0.4e-6;
  const double needed = kLatencySeconds * waves * steps / seconds;
  return needed <= 1 ? 1 : needed <= 2 ? 2 : 4;
}

int Team::parts(const Group& group, const Stage& stage) const {
  if (has_registers()) return 1;
  const i64 most = std::min({lanes / group.elements(stage), group.terms(stage) / 2, i64{kWarp}});
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<i64>(most, 1)));
}

int Team::slots(const Group& group, const Stage& stage) const {
  const i64 elements = group.elements(stage);
  return static_cast<int>(has_registers() ? std::min<i64>(chunk, elements)
                                          : ceil_div(elements, lanes));
}

std::optional<i64> shift_of(const Group& group, const Access& access, const Shape& domain) {
  const auto own = std::ssize(group.items);
  const std::vector<i64>& strides = access.element.coefficients;
  if (!is_dense({domain.begin() + own, domain.end()}, {strides.begin() + own, strides.end()})) {
    return {};
  }
  return access.element.constant;
}

i64 reach(const Group& group, const Access& access, const Shape& domain) {
  i64 elements = 1;
  for (std::size_t axis = group.items.size(); axis < domain.size(); ++axis) {
    if (access.element.coefficients[axis] != 0) elements *= domain[axis];
  }
  return elements;
}

bool is_invariant(const Group& group, const Instruction& load) {
  return load.kind == Instruction::Kind::load && !is_on_chip(load.access) &&
         !plan::contains(group.updated, load.access.buffer) &&
         !is_slice(group.stages, load.access.buffer);
}

std::optional<Team> best_team(const Group& group, int most_lanes, const plan::Target& target) {
  constexpr double kClearGain = 0.95;  // else the smaller team, in registers, is the safer guess
  std::optional<Team> best;
  for (const Home home : {Home::registers, Home::shared}) {
    for (int lanes = 1; lanes <= most_lanes; lanes *= 2) {
      const std::optional<Team> team = Estimate(group, {home, lanes}, target).finish();
      if (team && (!best || team->seconds < kClearGain * best->seconds)) best = team;
    }
  }
  return best;
}

}  // namespace matfuse::kernels::items
