#include "plan/pieces.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <optional>
#include <set>

#include "base/check.hpp"

namespace matfuse::plan {
namespace {

constexpr std::size_t kLongestMap = 800;

// Pieces of one shape share a pass, as the results of one formula.
constexpr std::size_t kMostResults = 16;
constexpr std::size_t kLongestSharedPass = 400;

bool must_be_cut(const Formula& map) { return map.code.size() > kLongestMap; }

// For each axis, the indices at which the formula starts to pick another value.
std::vector<std::set<i64>> seams_of(const Formula& map) {
  std::vector<std::set<i64>> seams(map.rank());
  for (const Instruction& test : map.code) {
    if (test.kind != Instruction::Kind::inside || test.guards.size() != 1) continue;
    const auto& [constant, slopes] = test.guards[0];
    if (std::ranges::count(slopes, 0) != map.rank() - 1) continue;
    const auto slope = std::ranges::find_if(slopes, [](i64 it) { return it != 0; });
    seams[slope - slopes.begin()].insert(*slope > 0 ? ceil_div(-constant, *slope)
                                                    : constant / -*slope + 1);
  }
  return seams;
}

Formula part_of(const Formula& map, int axis, i64 first, i64 end) {
  Shape domain = map.domain;
  domain[axis] = end - first;
  ir::IndexMap shift = ir::IndexMap::identity(map.rank());
  shift.axes[axis].constant = first;
  return reindex(map, std::move(domain), shift);
}

double instructions_in(const Formula& map) {
  return static_cast<double>(element_count(map.domain)) * map.cost();
}

// The best cut at a middle seam, if that saves much work and repeats little code.
std::optional<std::array<Formula, 2>> halves_of(const Formula& map) {
  std::optional<std::array<Formula, 2>> best;
  double least = 0.75 * instructions_in(map);
  const std::vector<std::set<i64>> seams = seams_of(map);
  for (int axis = 0; axis < map.rank(); ++axis) {
    if (seams[axis].empty()) continue;
    const i64 seam = *std::next(seams[axis].begin(), std::ssize(seams[axis]) / 2);
    std::array halves = {part_of(map, axis, 0, seam), part_of(map, axis, seam, map.domain[axis])};
    const double work = instructions_in(halves[0]) + instructions_in(halves[1]);
    if (work >= least || halves[0].cost() + halves[1].cost() > 1.25 * map.cost()) continue;
    least = work;
    best = std::move(halves);
  }
  return best;
}

std::optional<Formula> in_one_pass(const Formula& first, const Formula& second) {
  if (first.domain != second.domain ||
      first.results.size() + second.results.size() > kMostResults ||
      first.code.size() + second.code.size() > kLongestSharedPass) {
    return std::nullopt;
  }
  return join(first, second);
}

struct Cutter {
  double step_seconds;
  std::function<double(const Formula&)> seconds;

  // The quickest maps that do the work of one, or none if they take over `share` of its time.
  std::vector<Formula> pieces_of(const Formula& map, double share = 1) const {
    poll_interrupt();
    const auto is_seam = [](const Instruction& it) { return it.kind == Instruction::Kind::inside; };
    if (std::ranges::none_of(map.code, is_seam)) return {};
    const double limit =
        must_be_cut(map) ? std::numeric_limits<double>::max() : share * seconds(map);
    if (limit <= step_seconds) return {};
    std::optional<std::array<Formula, 2>> halves = halves_of(map);
    if (!halves) return {};

    std::vector<Formula> pieces;
    for (Formula& half : *halves) {
      std::vector<Formula> more = pieces_of(half);
      if (more.empty()) more.push_back(std::move(half));
      auto next = more.begin();
      if (auto both = pieces.empty() ? std::nullopt : in_one_pass(pieces.back(), *next)) {
        pieces.back() = std::move(*both);
        ++next;
      }
      std::move(next, more.end(), std::back_inserter(pieces));
    }
    double total = 0;
    for (const Formula& piece : pieces) total += seconds(piece);
    if (total >= limit) pieces.clear();
    return pieces;
  }
};

}  // namespace

std::vector<Formula> pieces_of(const Formula& map, const Target& target,
                               const std::function<double(const Formula&)>& seconds) {
  constexpr double kWorthwhile = 0.9;
  std::vector<Formula> pieces =
      Cutter{target.rates().step_seconds, seconds}.pieces_of(map, kWorthwhile);
  if (pieces.empty()) pieces.push_back(map);
  return pieces;
}

}  // namespace matfuse::plan
