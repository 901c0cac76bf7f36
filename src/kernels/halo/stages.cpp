#include "kernels/halo/stages.hpp"

#include <algorithm>
#include <map>

#include "blocks/box.hpp"
#include "kernels/cpu_estimate.hpp"
#include "kernels/items/passes.hpp"
#include "kernels/update/scatter.hpp"

namespace matfuse::kernels::halo {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::Instruction;

std::optional<std::vector<Formula>> maps_in(const plan::Task& loop, const plan::Target& target) {
  std::vector<Formula> maps;
  for (const plan::Task& task : loop.body) {
    const std::optional<std::vector<items::Stage>> passes = items::passes_of(task);
    if (!passes) return {};
    for (const items::Stage& pass : *passes) {
      if (pass.fold || pass.scatters() || has_hazard(pass.store)) return {};
      std::ranges::move(cpu::pieces_of(pass.store, target), std::back_inserter(maps));
    }
  }
  return maps;
}

// The other axes are merged where they can be, since long rows run best. With no axis, such as for
// a boundary, the map has one row.
Formula with_rows_first(const Formula& map, std::optional<int> axis) {
  std::vector<int> order;
  for (int other = 0; other < map.rank(); ++other)
    order.insert(other == axis ? order.begin() : order.end(), other);
  Formula moved = plan::permute(map, order);
  if (!axis) {
    Shape domain = map.domain;
    domain.insert(domain.begin(), 1);
    moved = *plan::reshape(moved, domain);
  }
  return plan::reshape(moved, {moved.domain[0], element_count(moved.domain) / moved.domain[0]})
      .value_or(moved);
}

// Element e of a buffer is in row e / pitch, modulo the count of rows. That holds whatever shape
// the buffer really has, so any two accesses to one element agree on it.
class Finder {
 public:
  Finder(const plan::Task& loop, i64 rows) : grid_{rows, 0, 0, {}} {
    // The buffers of a state take turns, and so count as one.
    for (const plan::LoopControl::Carried& state : loop.as<plan::LoopControl>()->carried) {
      for (const BufferId name : {state.current, state.next}) names_[name] = state.spare;
    }
    for (const plan::Task& task : loop.body) {
      for (const BufferId buffer : task.writes()) written_[name_of(buffer)];
    }
  }

  std::optional<Grid> find(const std::vector<Formula>& maps, BufferId state, i64 pitch) && {
    written_[name_of(state)].pitch = pitch;
    for (const Formula& map : maps) {
      const std::optional<int> axis = row_axis(map);
      for (const Access& to : map.destinations) {
        if (axis && written(to)->pitch == 0)
          written(to)->pitch = std::abs(to.element.coefficients[*axis]);
      }
      grid_.stages.push_back({with_rows_first(map, axis), 0});
    }
    if (!std::ranges::all_of(grid_.stages, [&](Stage& stage) { return place(stage); })) return {};
    for (const auto& [buffer, it] : written_) {
      if (it.stores.is_empty()) continue;
      grid_.reach = std::max(
          {grid_.reach, it.all.highest - it.stores.lowest, it.stores.highest - it.all.lowest});
    }
    for (const auto& [buffer, bytes] : row_bytes_) grid_.row_bytes += bytes;
    return std::move(grid_);
  }

 private:
  struct Range {
    i64 lowest = i64{1} << 61, highest = -lowest;
    bool is_empty() const { return highest < lowest; }
    void cover(Range other) {
      *this = {std::min(lowest, other.lowest), std::max(highest, other.highest)};
    }
  };
  struct Written {
    i64 pitch = 0;
    std::optional<i64> row;  // of the whole of one that has no pitch
    Range all, stores;       // of rows, counted from the stage's own
  };

  BufferId name_of(BufferId buffer) const {
    return names_.contains(buffer) ? names_.at(buffer) : buffer;
  }
  Written* written(const Access& access) {
    const auto found = written_.find(name_of(access.buffer));
    return found == written_.end() ? nullptr : &found->second;
  }

  // Any choice is safe. A poor one only makes the reach too long to be of use.
  std::optional<int> row_axis(const Formula& map) {
    std::optional<int> guess;
    bool is_known = false;
    for (int axis = map.rank(); axis-- > 0;) {
      for (const Access* access : blocks::accesses_of(map)) {
        const Written* buffer = written(*access);
        if (!buffer || buffer->pitch == 0) continue;
        if (access->element.coefficients[axis] == buffer->pitch) return axis;
        is_known = true;
      }
      if (map.domain[axis] <= grid_.rows && 2 * map.domain[axis] > grid_.rows) guess = axis;
    }
    return is_known ? std::nullopt : guess;
  }

  // The rows that an access touches, less the index along the stage's first axis.
  Range rows_of(const Access& access, const ir::Guards& guards, const Shape& domain) {
    const Written& buffer = *written(access);
    if (buffer.pitch == 0) return {buffer.row.value_or(0) - domain[0] + 1, buffer.row.value_or(0)};
    ir::Affine rest = access.element;
    rest.coefficients[0] -= buffer.pitch;
    for (i64& slope : rest.coefficients)
      slope = slope % (buffer.pitch * grid_.rows) == 0 ? 0 : slope;
    Range rows;
    blocks::for_each_inside(blocks::Box::whole(domain), guards, [&](const blocks::Box& part) {
      const Shape sizes(part.size.begin(), part.size.begin() + part.rank);
      const ir::Affine there = {part.first(rest), rest.coefficients};
      rows.cover({floor_div(there.lowest(sizes), buffer.pitch),
                  floor_div(there.highest(sizes), buffer.pitch)});
    });
    return rows;
  }

  // A stage lies where it stores or, if that has no rows, where it loads.
  bool place(Stage& stage) {
    const Formula& map = stage.map;
    for (const Access* access : blocks::accesses_of(map)) {
      const Written* buffer = written(*access);
      if (buffer && buffer->pitch != 0)
        stage.first_row = rows_of(*access, {}, map.domain).lowest % grid_.rows;
      if (access->element.coefficients[0] == 0) continue;
      const double bytes =
          Formula::loading(map.domain, *access).bytes() / static_cast<double>(map.domain[0]);
      row_bytes_[access->buffer] = std::max(row_bytes_[access->buffer], bytes);
    }
    const auto note = [&](const Access& access, const ir::Guards& guards) {
      Written& buffer = *written(access);
      if (!buffer.row) buffer.row = stage.first_row;
      const Range at = rows_of(access, guards, map.domain);
      if (at.is_empty()) return at;
      const i64 lowest = centred(at.lowest - stage.first_row, grid_.rows);
      const Range near = {lowest, lowest + at.highest - at.lowest};
      buffer.all.cover(near);
      return near;
    };
    for (const Access& to : map.destinations) written(to)->stores.cover(note(to, {}));
    for (const Instruction& it : map.code) {
      if (!it.reads_memory() || !written(it.access)) continue;
      if (it.kind == Instruction::Kind::gather) return false;
      note(it.access, it.guards);
    }
    return stage.first_row >= 0 && stage.first_row + map.domain[0] <= grid_.rows;
  }

  Grid grid_;
  std::map<BufferId, BufferId> names_;
  std::map<BufferId, Written> written_;
  std::map<BufferId, double> row_bytes_;
};

}  // namespace

std::vector<Grid> grids_of(const plan::Task& loop, const plan::Target& target) {
  const auto largest = std::ranges::max_element(
      loop.operands, {}, [](const Formula& state) { return element_count(state.domain); });
  const std::optional<std::vector<Formula>> maps = maps_in(loop, target);
  if (largest == loop.operands.end() || !maps || maps->empty()) return {};
  const BufferId state =
      loop.as<plan::LoopControl>()->carried[largest - loop.operands.begin()].current;
  constexpr i64 kShortestRow = 16;
  std::vector<Grid> grids;
  for (int axis = 0; axis < largest->rank(); ++axis) {
    // Short rows that interleave in memory would share their cache lines.
    const i64 pitch = dense_strides(largest->domain)[axis], rows = largest->domain[axis];
    if (rows < 2 || (pitch < kShortestRow && pitch * rows < element_count(largest->domain)))
      continue;
    std::optional<Grid> grid = Finder(loop, rows).find(*maps, state, pitch);
    if (grid) grids.push_back(std::move(*grid));
  }
  return grids;
}

}  // namespace matfuse::kernels::halo
