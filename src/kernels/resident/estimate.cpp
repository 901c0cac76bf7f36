#include "kernels/resident/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/estimate.hpp"

namespace matfuse::kernels::resident {
namespace {

using plan::Instruction;

// All in cycles of one multiprocessor.
constexpr double kHertz = 1.7e9;
constexpr double kMeeting = 1900;
constexpr double kPassLatency = 60, kShuffleLatency = 30, kMemoryLatency = 500;
constexpr double kWarps = double{kThreads} / kWarp;
constexpr double kCacheBytes = 40;  // each cycle, from L2

// Unrolled passes spend little on indexing, and so get more done than the rates say.
constexpr double kBeyondRates = 1.6;

constexpr int kMostSlots = 640, kMostMapSlots = 64;
constexpr double kLongestCode = 24'000;  // in instructions, to bound the compiler's time

class Estimate {
 public:
  Estimate(const Program& program, const plan::Target& target)
      : program_(program),
        target_(target),
        instruction_(kThreads * kHertz * target.processors /
                     (kBeyondRates * target.rates().instructions)),
        memory_bytes_(target.rates().bytes / kHertz / (program.teams * program.blocks)) {}

  std::optional<double> finish() && {
    double cycles = cycles_for(program_.opening) + cycles_for(program_.closing) +
                    static_cast<double>(program_.steps) * cycles_for(program_.step);
    for (const Tile& tile : program_.tiles) {
      if (tile.life == Tile::Life::kernel)
        cycles += bytes_in(tile.pass, tile.load()) / memory_bytes_;
    }
    if (is_too_wide_ || code_ > kLongestCode) return {};
    return target_.rates().step_seconds + cycles / kHertz;
  }

 private:
  // The next round's tiles arrive while this one's are used.
  double cycles_for(const std::vector<Action>& actions) {
    double cycles = 0;
    for (const std::span<const Action> batch : in_batches(actions)) {
      double work = 0, bytes = 0;
      std::set<int> tiles;
      for (const Action& action : batch) {
        work += action.kind == Action::Kind::meeting ? kMeeting : cycles_for(action.pass, tiles);
      }
      for (const int number : tiles) {
        const Tile& tile = program_.tiles[number];
        if (tile.life != Tile::Life::round) continue;
        bytes += bytes_in(tile.pass, tile.load());
        work += instruction_ * 2 * tile.rows * tile.row_words();
      }
      const double round = std::max(work, bytes / memory_bytes_) + (bytes > 0 ? kMemoryLatency : 0);
      cycles += batch[0].pass.is_streamed ? static_cast<double>(program_.rounds()) * round : work;
    }
    return cycles;
  }

  static double bytes_in(const Pass& pass, const Instruction& load) {
    double bytes = size_of(load.dtype);
    for (const Run run : kRuns) {
      if (pass.varies(load, run)) bytes *= static_cast<double>(pass.count(run));
    }
    return bytes;
  }

  // How many turns the banks of shared memory take over a warp's access.
  double conflicts(const Pass& pass, const plan::Access& access) const {
    const ir::Affine position = program_.position(pass, access);
    const int words = words_in(access.dtype);
    for (int axis = pass.formula.rank(); axis-- > pass.first_column_axis;) {
      if (pass.sizes[axis] == 1) continue;
      const i64 stride = position.coefficients[axis] * words;
      if (stride == 0) break;
      return static_cast<double>(std::min<i64>(std::gcd(stride, kWarp), pass.sizes[axis] * words));
    }
    return 1;
  }

  double cycles_for(const Pass& pass, std::set<int>& tiles) {
    const auto turns = static_cast<double>(ceil_div(pass.count(kOuter), pass.outer_slots));
    const i64 slots = i64{pass.outer_slots} * pass.slots(kRows) * pass.slots(kColumns);
    is_too_wide_ |=
        slots > (pass.reduction ? kMostSlots : kMostMapSlots) || (pass.spans_rounds() && turns > 1);
    double each = instructions_in(pass.formula, target_);
    if (pass.reduction) {
      each += weight_of(pass.formula.result_dtype(), target_) * (pass.is_long_sum() ? 7 : 1) - 1;
    }
    double instructions = each * static_cast<double>(slots), banks = 0, waits = 0;
    code_ += static_cast<double>(slots) * (pass.formula.cost() + 1);

    bool misses = false;
    for (const Instruction& load : pass.formula.code) {
      if (!load.reads_memory()) continue;
      double loads = 1;
      for (const Run run : kRuns) loads *= pass.varies(load, run) ? pass.slots(run) : 1;
      if (const std::optional<int> number = program_.find_tile(pass, load)) {
        const Tile& tile = program_.tiles[*number];
        tiles.insert(*number);
        loads = (tile.rows - tile.held_rows) * tile.columns;
        banks += loads * words_in(load.dtype);
      } else if (!items::is_on_chip(load.access)) {
        waits += bytes_in(pass, load) / memory_bytes_;
        banks += 2 * loads;
        misses = true;
      } else if (const Array& array = program_.array(load.access);
                 array.home == Array::Home::exchange) {
        waits += bytes_in(pass, load) / kCacheBytes;
        misses = true;
      } else {
        loads *= array.home == Array::Home::shared ? array.parts : 0;
        banks += loads * conflicts(pass, load.access);
      }
      instructions += loads;
    }

    double latency = kPassLatency;
    if (pass.reduction && !pass.spans_rounds()) {
      const auto [first, end] = pass.folded_threads();
      const double levels = std::log2(std::max(std::min(end, kWarp) / first, 1));
      const double words = pass.totals() * words_in(pass.formula.result_dtype());
      instructions += (levels > 0 ? 4 : 1) * words;
      latency += levels * kShuffleLatency;
    }
    return turns * (std::max(instructions * instruction_, banks * kWarps) + latency) + waits +
           (misses ? kMemoryLatency : 0);
  }

  const Program& program_;
  const plan::Target& target_;
  const double instruction_;   // the cycles in which all of a block's threads do one
  const double memory_bytes_;  // each cycle, for each block
  double code_ = 0;
  bool is_too_wide_ = false;
};

}  // namespace

std::optional<double> seconds_for(const Program& program, const plan::Target& target) {
  return Estimate(program, target).finish();
}

}  // namespace matfuse::kernels::resident
