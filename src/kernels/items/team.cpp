#include "kernels/items/team.hpp"

#include <algorithm>
#include <bit>

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::Formula;
using plan::Instruction;

bool is_slice(const std::vector<Stage>& stages, plan::BufferId buffer) {
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    return stage.loop &&
           (std::ranges::count(stage.loop->slices, buffer, &plan::LoopControl::Slice::alias) > 0 ||
            is_slice(stage.loop->test, buffer) || is_slice(stage.loop->body, buffer));
  });
}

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
  if (has_registers()) {
    const i64 terms = group.terms(stage);
    const bool lie_along_lanes = chunk < terms && terms <= i64{chunk} * lanes;
    return lie_along_lanes && group.elements(stage) <= chunk ? lanes : 1;
  }
  constexpr i64 kWarp = 32;
  const i64 most = std::min({lanes / group.elements(stage), group.terms(stage) / 2, kWarp});
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<i64>(most, 1)));
}

i64 Team::turns(const Group& group, const Stage& stage) const {
  const int sharing = parts(group, stage);
  return has_registers() && sharing > 1 ? chunk : ceil_div(group.terms(stage), sharing);
}

int Team::slots(const Group& group, const Stage& stage) const {
  const i64 elements = group.elements(stage);
  return static_cast<int>(has_registers() ? std::min<i64>(chunk, elements)
                                          : ceil_div(elements, lanes));
}

// The stage's own axes lie along the lanes, or its terms' do if the lanes share those.
std::optional<Team::Shuffle> Team::shuffle_for(const Group& group, const Stage& stage,
                                               const Formula& formula, const Access& access) const {
  const bool is_shared = stage.folds(formula) && parts(group, stage) > 1;
  const int first = is_shared ? stage.store.rank() : static_cast<int>(group.items.size());
  const int end = is_shared ? formula.rank() : stage.store.rank();
  if (!access.element.varies_along(first, end))
    return Shuffle{Shuffle::From::start, access.element};
  Shuffle shuffle = {is_shared ? Shuffle::From::turn : Shuffle::From::slot, access.element};
  const auto strides = std::span(shuffle.offset.coefficients).subspan(first, end - first);
  const auto sizes = std::span(formula.domain).subspan(first, end - first);
  if (!is_dense({sizes.begin(), sizes.end()}, {strides.begin(), strides.end()})) return {};
  std::ranges::fill(strides, 0);
  return shuffle;
}

bool varies_by_slot(const Group& group, const Stage& stage, const Access& access) {
  return access.element.varies_along(group.items.size(), stage.store.rank());
}

bool varies_by_turn(const Stage& stage, const Access& access) {
  return access.element.varies_along(stage.store.rank(), access.element.coefficients.size());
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

}  // namespace matfuse::kernels::items
