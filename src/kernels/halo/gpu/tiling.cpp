#include "kernels/halo/gpu/tiling.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/halo/gpu/cost.hpp"

namespace matfuse::kernels::halo {
namespace {

using Kind = plan::Instruction::Kind;

constexpr double kLoneWarp = 1.25;      // how much slower a warp is with none to take turns with
constexpr double kLatency = 4;          // of an instruction, which that many cells hide
constexpr double kStartingTurns = 0.3;  // the work of a block before its first turn
constexpr double kLoadSeconds = 0.6e-6;
constexpr double kBarrierInstructions = 40;

constexpr int kTurnsInTrip = 3;  // the planes that a reach of 1 holds
constexpr int kRegisterFile = 1 << 16, kMostRegisters = 255;

// Of all that is loaded, if no cell were loaded twice, and of all that is stored.
std::pair<double, double> bytes_in(const Flow& flow, int columns) {
  double loaded = 0, stored = 0;
  for (const Field& load : flow.fields) {
    if (!load.is(Kind::load)) continue;
    const Shape sizes(flow.sizes.begin(), flow.sizes.end());
    loaded += plan::Formula::loading(sizes, load.code.access).bytes();
  }
  for (const Output& output : flow.outputs) {
    if (output.identity) continue;
    stored += Box{.end = output.sizes}.cells() * size_of(output.place.dtype) /
              (output.fold ? columns : 1);
  }
  return {loaded, stored};
}

class Search {
 public:
  Search(const Pass& pass, const plan::Lowering& lowering)
      : pass_(pass),
        lowering_(lowering),
        target_(lowering.target()),
        margins_(pass.margins()),
        covered_(pass.flow().covered()) {}

  // False if no larger patch could fit either.
  bool try_patch(const Patch& patch) {
    costs_.clear();
    for (const Pass::Version& version : pass_.versions) {
      costs_.push_back(cost_of(version, patch, lowering_));
      if (costs_.back().registers > kMostRegisters || costs_.back().length > 2 * kLongestTrip)
        return false;
    }
    std::tie(loaded_, stored_) = bytes_in(pass_.versions.back().flow, patch.columns);
    if (margins_.size(kRow) == 1) {
      try_block({.patch = patch});
      return true;
    }
    for (const int threads : {256, 384, 512}) {
      for (const int lanes : {16, 32})
        try_block({.patch = patch, .lanes = lanes, .teams = threads / lanes});
    }
    return true;
  }

  std::optional<Tiling> best;

 private:
  template <class T>
  T most(T Cost::* member) const {
    return std::ranges::max(costs_, {}, member).*member;
  }

  void set_table(Tiling& tiling) const {
    const auto bytes = [&](const Box& window, DType dtype) {
      return Run::of(window, dtype, tiling.lanes, tiling.patch.columns).bytes;
    };
    if (most(&Cost::dealt_size) == 0) return;
    tiling.row_bytes =
        bytes({.end = {1, 1, 1, 1}}, most(&Cost::dealt_size) > 4 ? DType::float64 : DType::float32);
    for (const auto& [flow, timing] : pass_.versions) {
      int all = tiling.row_bytes;
      for (const auto& [field, window] : timing.windows)
        all += tiling.patch.rows * bytes(window, flow.fields[field].code.dtype);
      tiling.table_bytes = std::max(tiling.table_bytes, all);
    }
  }

  void try_block(Tiling tiling) {
    const i64 columns = tiling.patch.columns;
    tiling.kept = {{0, 0, -margins_.first[kRow], round_up(-margins_.first[kColumn], columns)},
                   {1, 1, i64{tiling.teams} * tiling.patch.rows - (margins_.end[kRow] - 1),
                    tiling.lanes * columns - round_up(margins_.end[kColumn] - 1, columns)}};
    set_table(tiling);
    tiling.posted_bytes = tiling.threads() * most(&Cost::posted_bytes);
    if (tiling.kept.cells() == 0) return;
    if (pass_.flow().sizes[kPlane] == 1) return try_loop(tiling);
    if (kTurnsInTrip * most(&Cost::length) <= kLongestTrip) tiling.turns = kTurnsInTrip;
    for (tiling.ahead = tiling.turns; tiling.ahead > 0; tiling.ahead /= kTurnsInTrip)
      try_loop(tiling);
  }

  void try_loop(Tiling tiling) {
    int registers = 0;
    for (std::size_t i = 0; i < costs_.size(); ++i) {
      registers = std::max(registers, costs_[i].registers + tiling.ahead * costs_[i].loaded_words);
      // A plane's position is wrapped by one comparison.
      if (pass_.versions[i].timing.farthest + tiling.ahead > pass_.flow().sizes[kPlane]) return;
    }
    constexpr int kFewestRegisters = 128, kReservedBytes = 1024;
    const int warps = tiling.threads() / 32;
    const auto each = static_cast<int>(
        kRegisterFile / (kSchedulers * 32 * round_up(std::max(registers, kFewestRegisters), 8)));
    tiling.blocks = std::min(each * kSchedulers / warps,
                             target_.shared_bytes / (tiling.shared_bytes() + kReservedBytes));
    if (tiling.blocks == 0 || registers > kMostRegisters) return;

    // Blocks that fill each scheduler equally, with as many warps as fit or with fewer.
    tiling.planes = covered_.size(kPlane);
    const i64 across = tiling.block_count(pass_.flow());
    constexpr int kMostInTurn = 32;
    for (int share = 1; share <= kMostInTurn; ++share) {
      const i64 blocks = i64{target_.processors} * share * std::max(kSchedulers / warps, 1);
      tiling.planes = ceil_div(covered_.size(kPlane), std::max<i64>(blocks / across, 1));
      estimate(tiling);
      if (!best || tiling.seconds < best->seconds) best = tiling;
    }
  }

  double share_at_edges(const Point& counts) const {
    double inner = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      const auto has_edge = [&](const Field& it) {
        return it.is(Kind::inside) && it.box.size(axis) < pass_.flow().sizes[axis];
      };
      if (std::ranges::any_of(pass_.flow().fields, has_edge))
        inner *= std::max(1 - 2 / static_cast<double>(counts[axis]), 0.0);
    }
    return 1 - inner;
  }

  void estimate(Tiling& tiling) const {
    const plan::Rates rates = target_.rates();
    const Point counts = tiling.counts(pass_.flow());
    const double blocks = Box{.end = counts}.cells(), warps = tiling.threads() / 32.0;
    const Timing& timing = pass_.versions.back().timing;
    const auto turns = static_cast<double>(tiling.planes + timing.last_turn - timing.first_turn);
    const auto instructions = [&](const Cost& cost) {
      return cost.instructions + (tiling.turns == 1 ? cost.copies : 0) +
             (tiling.teams > 1 ? kBarrierInstructions : 0);
    };
    const double edge = instructions(costs_.front());
    const double usual = std::lerp(instructions(costs_.back()), edge, share_at_edges(counts));

    // The busiest scheduler's warps, of which the last to end is at an edge.
    const double in_turn = std::ceil(std::ceil(blocks / target_.processors) * warps / kSchedulers);
    const double waves = std::ceil(blocks / (target_.processors * tiling.blocks));
    const double lone =
        kLoneWarp * std::max(1.0, kLatency / (tiling.patch.rows * tiling.patch.columns));
    double issued = std::max((in_turn - 1) * usual + edge, lone * edge);
    // Planes that need no margin can be dealt out finely, so that the last warp is not long alone.
    if (margins_.size(kPlane) == 1 && tiling.ahead > 0)
      issued += (kLoneWarp - 1) * edge + kStartingTurns / turns * issued;
    const double computing =
        turns * issued * 32 * kSchedulers * target_.processors / (kIssueRate * rates.instructions);
    const double waiting = waves * kLoadSeconds * (1 + turns / std::max(tiling.ahead, 1));

    const double visited = blocks * (turns + tiling.ahead) * tiling.threads() * tiling.patch.rows *
                           tiling.patch.columns;
    const bool is_cached = loaded_ + stored_ <= static_cast<double>(rates.cache_bytes);
    tiling.bytes = loaded_ + stored_;
    const double moving =
        rates.seconds_to_move(
            loaded_ * std::max(visited / Box{.end = pass_.flow().sizes}.cells(), 1.0) + stored_) /
        (is_cached ? kCacheRate : kMemoryRate);
    // They overlap, but not perfectly.
    tiling.seconds =
        rates.step_seconds +
        std::pow(std::pow(computing, 4) + std::pow(moving, 4) + std::pow(waiting, 4), 0.25);
  }

  const Pass& pass_;
  const plan::Lowering& lowering_;
  const plan::Target& target_;
  const Box margins_, covered_;
  std::vector<Cost> costs_;  // of each version
  double loaded_ = 0, stored_ = 0;
};

}  // namespace

Point Tiling::counts(const Flow& flow) const {
  const Point sizes = flow.covered().end;
  return {sizes[kItem], ceil_div(sizes[kPlane], planes), ceil_div(sizes[kRow], kept.size(kRow)),
          ceil_div(sizes[kColumn], kept.size(kColumn))};
}

std::optional<Tiling> best_tiling(const Pass& pass, const plan::Lowering& lowering, i64 multiple) {
  const Box margins = pass.margins();
  const bool has_rows = margins.size(kRow) > 1, has_planes = margins.size(kPlane) > 1;
  const int widest = has_rows ? 4 : has_planes ? 8 : 16;
  Search search(pass, lowering);
  for (const bool holds_neighbours : {true, false}) {
    for (int rows = 1; rows <= (has_rows ? 4 : 1); ++rows) {
      int columns = 1;
      while (columns <= widest && multiple % columns == 0 &&
             search.try_patch({rows, columns, holds_neighbours}))
        columns *= 2;
      if (columns == 1) break;
    }
    if (!has_planes) break;
  }
  return search.best;
}

}  // namespace matfuse::kernels::halo
