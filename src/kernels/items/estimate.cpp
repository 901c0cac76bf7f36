#include "kernels/items/estimate.hpp"

#include <algorithm>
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
constexpr double kLongestCode = 20'000;  // by Formula::cost, to bound the compiler's time

// Whether all that a stage takes from the chip is its lane's own or a fixed shuffle away.
bool needs_only_shuffles(const Group& group, const Team& team, const Stage& stage) {
  const auto has_all_near = [&](const Formula& formula) {
    return std::ranges::all_of(formula.code, [&](const Instruction& load) {
      return !is_on_chip(load.access) || (load.kind == Instruction::Kind::load && !walks(load) &&
                                          team.shuffle_for(group, stage, formula, load.access));
    });
  };
  const auto is_own = [&](const Access& to) {
    if (!is_on_chip(to)) return true;
    const auto shuffle = team.shuffle_for(group, stage, stage.store, to);
    return !stage.scatters() && shuffle && shuffle->offset.constant == 0 &&
           group.elements(stage) == group.values[value_in(to)].elements;
  };
  return has_all_near(stage.store) && (!stage.fold || has_all_near(stage.fold->terms)) &&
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
    if (team_.holds_invariants && !hold_invariants()) return {};
    for_each_pass(group_.stages, [&](const Stage& stage, double runs) { count(stage, runs); });
    const bool could_be_rolled = team_.unrolls_terms() && !team_.has_registers();
    if (is_too_wide_ || code_ > kLongestCode / (could_be_rolled ? 8 : 1)) return {};

    constexpr double kResident = 2048, kIssued = 128, kHertz = 1.6e9;
    double resident = std::min(kResident, 1.0 * kRegisters / (registers_ + kSpareRegisters));
    if (team_.item_bytes > 0) {
      resident = std::min(resident, 1.0 * target_.shared_bytes / team_.item_bytes * team_.lanes);
    }
    resident = std::max(1.0, std::floor(resident / team_.threads)) * team_.threads;
    const auto items = static_cast<double>(element_count(group_.items));
    const double threads = std::ceil(items / target_.processors) * team_.lanes;
    team_.waves = std::ceil(threads / resident);
    const double alone = team_.waves * (work_ * std::max(1.0, team_.lanes / kIssued) + waits_);
    team_.seconds = std::max(std::max(alone, work_ * threads / kIssued) / kHertz,
                             target_.rates().seconds_to_move(bytes_ * items));
    return team_;
  }

 private:
  static constexpr int kRegisters = 65536, kSpareRegisters = 32, kMostRegisters = 176;
  static constexpr double kAccess = 4;

  bool fits_registers() {
    i64 widest = 1;
    for_each_pass(group_.stages, [&](const Stage& stage, double) {
      widest = std::max(widest, group_.elements(stage));
    });
    if (team_.lanes > kWarp || widest > i64{kMostSlots} * team_.lanes) return false;
    team_.chunk = static_cast<int>(ceil_div(widest, team_.lanes));
    team_.threads = kThreads;
    bool is_regular = true;
    for_each_pass(group_.stages, [&](const Stage& stage, double) {
      is_regular = is_regular && (team_.lanes == 1 || needs_only_shuffles(group_, team_, stage));
    });

    // What is stored before the last loop, as its states are, and two more of the widest values.
    int stored = 0;
    std::optional<int> before_loop;
    for (const Stage& stage : group_.stages) {
      if (stage.loop) before_loop = stored;
      if (!stage.loop) stored += team_.slots(group_, stage) * words_in(stage.store.result_dtype());
    }
    registers_ = before_loop.value_or(stored) + 2 * team_.chunk;
    return is_regular && registers_ <= kMostRegisters;
  }

  // The compiler sees that a lone thread's stages share the elements of one array.
  bool hold_invariants() {
    std::map<plan::BufferId, i64> held;
    const auto note = [&](const Stage& stage, const Formula& formula) {
      std::map<plan::BufferId, i64> here;
      for (const Instruction& load : formula.code) {
        if (!is_invariant(group_, load)) continue;
        here[load.access.buffer] += words_in(load.dtype) * in_one_lane(stage, formula, load.access);
      }
      for (const auto& [buffer, words] : here) {
        held[buffer] = team_.lanes == 1 ? std::max(held[buffer], words) : held[buffer] + words;
      }
    };
    for_each_pass(group_.stages, [&](const Stage& stage, double runs) {
      if (runs <= 1) return;
      note(stage, stage.store);
      if (stage.fold) note(stage, stage.fold->terms);
    });
    i64 all = team_.has_registers() ? registers_ : 0;
    for (const auto& [buffer, words] : held) all += words;
    if (all > std::min(kMostRegisters, kRegisters / team_.threads - kSpareRegisters)) return false;
    registers_ = std::max(registers_, static_cast<int>(all));
    return true;
  }

  // How many different elements a lane takes through an access.
  i64 in_one_lane(const Stage& stage, const Formula& formula, const Access& access) const {
    if (team_.lanes == 1) return reach(group_, access, formula.domain);
    return (varies_by_slot(group_, stage, access) ? team_.slots(group_, stage) : 1) *
           (varies_by_turn(stage, access) ? team_.turns(group_, stage) : 1);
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
    if (!is_on_chip(access)) return kAccess * (1 + lines_met(access, stage, is_term)) / 2;
    const int slots = team_.slots(group_, stage);
    const bool is_for_all = is_term && !varies_by_slot(group_, stage, access);
    if (!team_.has_registers()) {
      if (is_for_all && team_.holds_invariants) return kAccess / 2 / slots;  // in vectors
      return is_term && slots > 2 ? kAccess / 2 : kAccess;
    }
    if (team_.lanes == 1 || (is_term && team_.parts(group_, stage) > 1)) return 0;
    return (is_for_all ? kAccess : 1.0) / slots;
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
      if (!load.reads_memory()) continue;
      if (is_same && team_.holds_invariants && runs > 1) {
        const auto words = static_cast<double>(in_one_lane(stage, formula, load.access));
        work_ += words * work_of(load.access, stage, is_term);  // before the loop
        continue;
      }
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
    constexpr double kRound = 60, kShuffle = 25, kLatency = 4;
    const i64 terms = group_.terms(stage);
    const i64 most = i64{team_.lanes} * (team_.has_registers() ? kMostSlots : kMostSlotsInShared);
    is_too_wide_ = is_too_wide_ || terms > kMostTerms || group_.elements(stage) > most;
    if (is_too_wide_) return;
    const int slots = team_.slots(group_, stage), parts = team_.parts(group_, stage);
    const double store = work_of(stage.store, stage, runs, false);
    const double term = stage.fold ? work_of(stage.fold->terms, stage, runs, true) : 0;
    const auto own_terms = static_cast<double>(team_.turns(group_, stage));
    const double work = slots * (store + term * own_terms + kAccess * std::log2(parts));
    work_ += runs * work;
    // One slot's instructions wait for each other, and only other slots' can fill the gaps.
    const double chain = instructions_in(stage.store, target_) + own_terms;
    waits_ += runs * std::max(0.0, kLatency * chain - work);
    const auto length = [](const Formula& formula) { return formula.cost() + 1.0; };
    code_ += slots * length(stage.store);
    if (stage.fold)
      code_ += slots * length(stage.fold->terms) * (team_.unrolls_terms() ? own_terms : 2);
    if (team_.lanes == 1) return;
    waits_ += runs * ((team_.has_registers() ? kShuffle : kRound) + kShuffle * std::log2(parts));
  }

  const Group& group_;
  Team team_;
  const plan::Target& target_;
  int registers_ = 0;
  bool is_too_wide_ = false;
  double code_ = 0, work_ = 0, waits_ = 0, bytes_ = 0;
};

// It holds the loops' invariants if it has room for them.
std::optional<Team> estimated(const Group& group, Home home, int lanes,
                              const plan::Target& target) {
  for (const bool holds : {true, false}) {
    const Team wanted = {.home = home, .lanes = lanes, .holds_invariants = holds};
    if (std::optional<Team> team = Estimate(group, wanted, target).finish()) return team;
  }
  return {};
}

}  // namespace

std::optional<Team> best_team(const Group& group, int most_lanes, const plan::Target& target) {
  constexpr double kClearGain = 0.95;  // else the smaller team, in registers, is the safer guess
  std::optional<Team> best;
  for (const Home home : {Home::registers, Home::shared}) {
    for (int lanes = 1; lanes <= most_lanes; lanes *= 2) {
      const std::optional<Team> team = estimated(group, home, lanes, target);
      if (team && (!best || team->seconds < kClearGain * best->seconds)) best = team;
    }
  }
  return best;
}

}  // namespace matfuse::kernels::items
