#include "blocks/pass.hpp"

#include <algorithm>
#include <set>

#include "blocks/copy.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::blocks {
namespace {

using plan::Formula;
using plan::Instruction;

// The longest run along an axis in which no guard on that axis alone changes.
Box::Span longest_run(const Formula& formula, int axis) {
  std::set<i64> seams = {0, formula.domain[axis]};
  for (const Instruction& it : formula.code) {
    for (const auto& [constant, slopes] : it.guards) {
      const i64 slope = slopes[axis];
      if (slope == 0 || std::ranges::count(slopes, 0) != formula.rank() - 1) continue;
      const i64 seam = slope > 0 ? ceil_div(-constant, slope) : constant / -slope + 1;
      seams.insert(std::clamp<i64>(seam, 0, formula.domain[axis]));
    }
  }
  Box::Span longest = {0, 0};
  i64 start = 0;
  for (const i64 seam : seams) {
    if (seam - start > longest.size) longest = {start, seam - start};
    start = seam;
  }
  return longest;
}

// The interior comes first. An axis stays whole if cutting would leave little of it.
std::vector<Box> regions_of(const Formula& formula) {
  constexpr i64 kFewestElements = 4096, kShortestRow = 16;
  std::vector<Box> regions = {Box::whole(formula.domain)};
  for (int axis = 0; axis < formula.rank() && regions[0].count() >= kFewestElements; ++axis) {
    const i64 size = formula.domain[axis];
    const Box::Span run = longest_run(formula, axis);
    if (2 * run.size < size ||
        regions[0].with(axis, run).count(axis, formula.rank()) < kShortestRow)
      continue;
    const i64 end = run.start + run.size;
    if (run.start > 0) regions.push_back(regions[0].with(axis, {0, run.start}));
    if (end < size) regions.push_back(regions[0].with(axis, {end, size - end}));
    regions[0] = regions[0].with(axis, run);
  }
  return regions;
}

Routine routine_for(const Formula& whole, const Box& place) {
  const Shape domain(place.size.begin(), place.size.begin() + place.rank);
  if (domain == whole.domain) return {whole, block_capacity(whole)};
  ir::IndexMap shift = ir::IndexMap::identity(place.rank);
  for (int axis = 0; axis < place.rank; ++axis) shift.axes[axis].constant = place.start[axis];
  return {plan::reindex(whole, domain, shift), block_capacity(whole)};
}

bool is_copy(const Formula& formula) {
  return std::ranges::all_of(formula.code, [&](const Instruction& it) {
    return it.kind == Instruction::Kind::load && it.guards.empty() &&
           (it.access.element.coefficients.back() == 1 || formula.domain.back() == 1);
  });
}

void copy_results(const Formula& formula, const plan::Bindings& bindings, const Box& box) {
  for (std::size_t i = 0; i < formula.results.size(); ++i) {
    const plan::Access &from = formula.code[formula.results[i]].access,
                       &to = formula.destinations[i];
    copy({address_of(to, bindings, box), to.element.coefficients.data()},
         {address_of(from, bindings, box), from.element.coefficients.data()}, box.size.data(),
         box.rank, size_of(to.dtype));
  }
}

}  // namespace

Pass::Region::Region(const Formula& whole, const Box& place)
    : place(place),
      routine(routine_for(whole, place)),
      only_copies(is_copy(routine.formula())),
      tile(routine.needs_blocks() ? tile_for(routine.formula(), routine.capacity())
                                  : routine.formula().domain) {}

Pass::Pass(const Formula& formula) {
  constexpr i64 kBlocksInPiece = 16;
  for (const Box& place : regions_of(formula)) regions_.emplace_back(formula, place);
  const Region& interior = regions_.front();
  const bool is_by_blocks = regions_.size() == 1 && interior.routine.needs_blocks();
  tiling_ = {formula.domain,
             is_by_blocks
                 ? interior.tile
                 : leading_tile(formula.domain, kBlocksInPiece * interior.routine.capacity())};
  nanoseconds_ =
      nanoseconds_each(interior.routine.formula()) * static_cast<double>(tiling_.tile_size());
}

void Pass::Worker::run(const Box& box) {
  for (std::size_t i = 0; i < evaluators_.size(); ++i) {
    const Region& region = pass_.regions_[i];
    if (!box.meets(region.place)) continue;
    Box part;
    for (int axis = 0; axis < box.rank; ++axis) {
      const i64 first = box.start[axis] - region.place.start[axis];
      const i64 start = std::max<i64>(first, 0);
      part.append({start, std::min(first + box.size[axis], region.place.size[axis]) - start});
    }
    if (!region.only_copies && !evaluators_[i]) evaluators_[i].emplace(region.routine, bindings_);
    for_each_tile(part, region.tile, [&](const Box& tile) {
      region.only_copies ? copy_results(region.routine.formula(), bindings_, tile)
                         : evaluators_[i]->run(tile);
    });
  }
}

void Pass::operator()(const plan::Bindings& bindings) const {
  runtime::cpu::in_parallel(tiling_.count(), nanoseconds_, [&](runtime::cpu::Pieces& pieces) {
    Worker worker(*this, bindings);
    for (const i64 piece : pieces) worker.run(tiling_[piece]);
  });
}

}  // namespace matfuse::blocks
