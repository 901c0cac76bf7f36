#include "kernels/resident/program.hpp"

#include <algorithm>
#include <utility>

namespace matfuse::kernels::resident {

using plan::Instruction;

std::optional<ir::Affine> Cut::within(ir::Affine element, const Shape& sizes, int axis,
                                      i64 rows) const {
  if (std::exchange(element.coefficients[axis], 0) != stride) return {};
  const i64 span = extent * stride;
  ir::Affine outer = element;
  for (i64& coefficient : outer.coefficients) coefficient /= span;
  outer.constant = element.constant / span - (element.constant % span < 0);
  ir::Affine inner = element + outer * -span;
  if (inner.lowest(sizes) < 0 || inner.highest(sizes) >= stride) return {};
  inner.coefficients[axis] = stride;
  return inner + outer * (rows * stride);
}

std::pair<int, int> Pass::axes(Run run) const {
  const int ends[] = {0, first_row_axis, first_column_axis, formula.rank()};
  return {ends[run], ends[run + 1]};
}

i64 Pass::count(Run run) const {
  const auto [first, end] = axes(run);
  return element_count({sizes.begin() + first, sizes.begin() + end});
}

int Pass::slots(Run run) const {
  constexpr i64 kFarTooMany = 1 << 12;
  if (run == kOuter) return outer_slots;
  const i64 each = ceil_div(count(run), run == kRows ? kThreads / lanes : lanes);
  return static_cast<int>(std::min(each, kFarTooMany));
}

bool Pass::varies(const Instruction& load, Run run) const {
  const auto moves = [&](const ir::Affine& affine) {
    const auto [first, end] = axes(run);
    return affine.varies_along(first, end);
  };
  return !load.operands.empty() || moves(load.access.element) ||
         std::ranges::any_of(load.guards, moves);
}

bool Pass::folds(int axis) const {
  return axis >= first_column_axis ? folds_columns : axis >= first_row_axis && folds_rows;
}

std::pair<int, int> Pass::folded_threads() const {
  return {folds_columns ? 1 : lanes, folds_rows ? kThreads : lanes};
}

int Pass::parts() const {
  const auto [first, end] = folded_threads();
  return std::max(end / std::max(first, kWarp), 1);
}

int Pass::totals() const {
  return outer_slots * (folds_rows ? 1 : slots(kRows)) * (folds_columns ? 1 : slots(kColumns));
}

bool Pass::is_long_sum(i64 rounds) const {
  constexpr int kShortSum = 16, kShortProduct = 256;
  const int terms = (folds_rows ? slots(kRows) : 1) * (folds_columns ? slots(kColumns) : 1);
  return terms * rounds > (is_product() ? kShortProduct : kShortSum);
}

std::vector<std::span<const Action>> in_batches(const std::vector<Action>& actions) {
  std::vector<std::span<const Action>> batches;
  for (auto first = actions.begin(); first != actions.end(); first += std::ssize(batches.back())) {
    const auto is_apart = [](const Action& action) { return !action.pass.is_streamed; };
    batches.emplace_back(first, std::max(std::find_if(first, actions.end(), is_apart), first + 1));
  }
  return batches;
}

i64 Program::rows_of(i64 extent) const {
  const i64 rows = ceil_div(extent, blocks);
  return extent == streamed_extent ? round_up(rows, round_rows) : rows;
}

bool Program::is_slice(plan::BufferId buffer) const {
  return std::ranges::count(slices, buffer, &plan::LoopControl::Slice::alias) > 0;
}

ir::Affine Program::position(const Pass& pass, const plan::Access& access) const {
  const Array& to = array(access);
  return to.cut ? *to.cut->within(access.element, pass.sizes, pass.cut_axis, to.rows)
                : access.element;
}

std::optional<Tile> Program::tile_for(const Pass& pass, const Instruction& load) const {
  if (load.kind != Instruction::Kind::load || items::is_on_chip(load.access) ||
      pass.varies(load, kOuter) || plan::contains(updated, load.access.buffer)) {
    return {};
  }
  const int skipped = pass.first_row_axis, rank = pass.formula.rank() - skipped;
  ir::IndexMap map = ir::IndexMap::identity(rank);
  map.axes.insert(map.axes.begin(), skipped, ir::Affine::fixed(rank, 0));
  const Shape& domain = pass.formula.domain;
  Tile tile{.pass = {.formula = {{domain.begin() + skipped, domain.end()}, {reindex(load, map)}},
                     .sizes = {pass.sizes.begin() + skipped, pass.sizes.end()},
                     .first_column_axis = pass.first_column_axis - skipped,
                     .cut_axis = std::max(pass.cut_axis - skipped, -1),
                     .item_axis = std::max(pass.item_axis - skipped, -1),
                     .is_streamed = pass.is_streamed,
                     .lanes = pass.lanes},
            .rows = pass.varies(load, kRows) ? pass.slots(kRows) : 1,
            .columns = pass.varies(load, kColumns) ? pass.slots(kColumns) : 1};
  const auto moves_by_round = [&](const ir::Affine* affine) {
    return affine->coefficients[tile.pass.cut_axis] != 0;
  };
  if (pass.is_streamed && std::ranges::any_of(tile.pass.formula.affines(), moves_by_round)) {
    tile.life = Tile::Life::round;
  } else if (is_slice(load.access.buffer)) {
    tile.life = Tile::Life::step;
  }
  tile.held_rows = tile.rows;
  return tile;
}

std::optional<int> Program::find_tile(const Pass& pass, const Instruction& load) const {
  const std::optional<Tile> wanted = tile_for(pass, load);
  if (!wanted) return {};
  const auto facts = [](const Pass& it) {
    return std::tie(it.formula, it.sizes, it.first_column_axis, it.cut_axis, it.item_axis,
                    it.lanes);
  };
  const auto found = std::ranges::find_if(
      tiles, [&](const Tile& tile) { return facts(tile.pass) == facts(wanted->pass); });
  if (found == tiles.end()) return {};
  return static_cast<int>(found - tiles.begin());
}

}  // namespace matfuse::kernels::resident
