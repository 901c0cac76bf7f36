#include "kernels/halo/gpu/body.hpp"

#include <algorithm>
#include <utility>

#include "kernels/items/passes.hpp"

namespace matfuse::kernels::halo {
namespace {

using plan::Access;
using plan::Formula;
using plan::FormulaBuilder;

constexpr i64 kMostComponents = 32;
constexpr i64 kMostTerms = 64;
constexpr i64 kLongestAxis = 1 << 29;  // so that a few laps of it fit in an int

// The index at a row-major position.
Shape unravel(i64 position, const Shape& shape) {
  Shape index(shape.size());
  for (auto axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

// A short reduction or product as a map, with its terms in their order.
std::optional<Formula> as_map(const items::Stage& pass) {
  if (pass.scatters()) return {};
  if (!pass.fold) return pass.store;
  const auto& [reduction, terms] = *pass.fold;
  const Shape& domain = pass.store.domain;
  const int rank = pass.store.rank();
  const Shape folded(terms.domain.begin() + rank, terms.domain.end());
  const DType dtype = terms.result_dtype();
  const std::optional<ir::Function> join = function_of(reduction, dtype);
  if (!join || element_count(folded) > kMostTerms ||
      terms.result_dtype(std::ssize(terms.results) - 1) != dtype)
    return {};

  FormulaBuilder builder(domain);
  // A sum starts from zero, which settles the sign of a sum of zeros.
  int total = join == ir::Function::add ? builder.add({.dtype = dtype}) : -1;
  for (i64 position = 0; position < element_count(folded); ++position) {
    ir::IndexMap map = ir::IndexMap::identity(rank);
    for (const i64 at : unravel(position, folded)) map.axes.push_back(ir::Affine::fixed(rank, at));
    const std::vector<int> parts = builder.inline_code(reindex(terms, domain, map));
    const int term =
        parts.size() == 1 ? parts[0] : builder.apply(ir::Function::multiply, dtype, parts);
    total = total < 0 ? term : builder.apply(*join, dtype, {total, term});
  }
  const auto has_other_type = [&](const plan::Instruction& it) {
    return it.kind == plan::Instruction::Kind::argument && it.dtype != dtype;
  };
  if (std::ranges::any_of(pass.store.code, has_other_type)) return {};
  return chain(builder.finish({total}), pass.store);
}

// A map that stores every other cell along an axis, as a red-black sweep does, becomes one over all
// the cells between, which keep their values. Nothing unless all that it reads moves in step.
std::optional<Formula> filled_along(Formula map, int axis) {
  const auto divide = [&](ir::Affine& affine) {
    const i64 step = std::exchange(affine.coefficients[axis], affine.coefficients[axis] / 2);
    return step % 2 == 0;
  };
  for (plan::Instruction& it : map.code) {
    if (!it.guards.empty() || (it.reads_memory() && !divide(it.access.element)) ||
        (it.kind == plan::Instruction::Kind::index && !divide(it.index))) {
      return {};
    }
  }
  divide(map.destinations[0].element);
  map.domain[axis] = 2 * map.domain[axis] - 1;

  using ir::Function;
  FormulaBuilder code(map.domain);
  const auto number = [&](int value) {
    return code.add({.dtype = DType::int32, .constant = ir::Constant::of(value)});
  };
  const int cell = code.apply(Function::cast, DType::int32,
                              {code.add({.kind = plan::Instruction::Kind::index,
                                         .dtype = DType::int64,
                                         .index = ir::Affine::axis(map.rank(), axis)})});
  const int phase = code.apply(Function::bitwise_and, DType::int32, {cell, number(1)});
  const int is_stored = code.apply(Function::equal, DType::boolean, {phase, number(0)});
  const int value =
      code.apply(Function::where, map.result_dtype(),
                 {is_stored, code.inline_code(map)[0], code.load(map.destinations[0])});
  return code.finish({value}, map.destinations);
}

std::optional<Formula> without_gaps(std::optional<Formula> map, const Array& array) {
  const Strides strides = dense_strides(array.shape);
  for (int axis = 0; map && map->destinations.size() == 1 && axis < map->rank(); ++axis) {
    const i64 step = map->destinations[0].element.coefficients[axis];
    if (map->domain[axis] > 1 && std::ranges::count(strides, step) == 0 && step % 2 == 0 &&
        std::ranges::count(strides, step / 2) > 0) {
      map = filled_along(*map, axis);
    }
  }
  return map;
}

// Also notes the shape of each buffer that a map fills.
std::optional<std::vector<Formula>> maps_of(std::span<const plan::Task> tasks, Arrays& arrays) {
  std::vector<Formula> maps;
  for (const plan::Task& task : tasks) {
    const std::optional<std::vector<items::Stage>> passes = items::passes_of(task);
    if (!passes) return {};
    for (const items::Stage& pass : *passes) {
      std::optional<Formula> map = as_map(pass);
      if (!map || map->can_fail()) return {};
      for (const Access& to : map->destinations) {
        if (to.element.constant == 0 && is_dense(map->domain, to.element.coefficients)) {
          arrays.try_emplace(to.buffer, Array{to.dtype, map->domain});
        }
        if (!arrays.contains(to.buffer) || arrays.at(to.buffer).dtype != to.dtype) return {};
      }
      map = without_gaps(map, arrays.at(map->destinations[0].buffer));
      if (!map) return {};
      maps.push_back(std::move(*map));
    }
  }
  return maps;
}

// Each axis is the next of the grid's that has about its size. Any choice is safe, since every
// access is checked against it.
std::optional<Layout> lay_out(const Array& array, const Layout& largest) {
  Layout layout = {array, std::vector(array.shape.size(), Layout::kComponent)};
  if (array.shape == largest.array.shape) return Layout{array, largest.axes};
  i64 components = 1;
  auto next = largest.axes.size();
  for (auto axis = array.shape.size(); axis-- > 0;) {
    const i64 size = array.shape[axis];
    for (auto other = next; size > 1 && other-- > 0;) {
      const i64 like = largest.array.shape[other];
      if (largest.axes[other] == Layout::kComponent || 2 * size <= like || 2 * like <= size)
        continue;
      layout.axes[axis] = largest.axes[other];
      next = other;
      break;
    }
    if (layout.axes[axis] == Layout::kComponent) components *= size;
  }
  if (components > kMostComponents) return {};
  return layout;
}

// Adds an assignment for each component that one result of a map is stored in.
bool assign(const Formula& map, std::size_t result, const Layout& layout,
            std::vector<Assignment>& stage) {
  const Access& to = map.destinations[result];
  const Shape& shape = layout.array.shape;
  const Strides strides = dense_strides(shape);
  if (to.element.constant >= element_count(shape)) return false;
  Shape room = unravel(to.element.constant, shape), domain(kAxes, 1), components = map.domain;
  std::ranges::transform(shape, room, room.begin(), std::minus{});

  ir::IndexMap from_grid = {kAxes, std::vector(map.rank(), ir::Affine::fixed(kAxes, 0))};
  for (int axis = 0; axis < map.rank(); ++axis) {
    if (map.domain[axis] == 1) continue;
    std::size_t along = 0;
    while (along < shape.size() &&
           (strides[along] != to.element.coefficients[axis] || room[along] < map.domain[axis])) {
      ++along;
    }
    if (along == shape.size()) return false;
    room[along] = 0;
    if (layout.axes[along] == Layout::kComponent) continue;
    from_grid.axes[axis] = ir::Affine::axis(kAxes, layout.axes[along]);
    domain[layout.axes[along]] = std::exchange(components[axis], 1);
  }

  const Formula alone = {map.domain, map.code, {map.results[result]}, {to}};
  for (i64 position = 0; position < element_count(components); ++position) {
    const Shape index = unravel(position, components);
    for (int axis = 0; axis < map.rank(); ++axis) from_grid.axes[axis].constant = index[axis];
    Formula value = reindex(alone, domain, from_grid);
    const auto [component, corner] = layout.place_of(value.destinations[0].element.constant);
    stage.push_back({std::move(value), corner, to.buffer, component});
  }
  return true;
}

std::optional<Body> body_of(const std::vector<Formula>& maps, const Arrays& arrays,
                            const Layout& largest) {
  Box grid;
  Body body;
  for (const auto& [buffer, array] : arrays) {
    const std::optional<Layout> layout = lay_out(array, largest);
    if (!layout) return {};
    grid = grid.around({.end = layout->sizes()});
    body.layouts.emplace(buffer, *layout);
  }
  body.sizes = grid.end;
  if (std::ranges::max(body.sizes) > kLongestAxis) return {};
  for (const Formula& map : maps) {
    std::vector<Assignment>& stage = body.stages.emplace_back();
    for (std::size_t i = 0; i < map.destinations.size(); ++i) {
      if (!assign(map, i, body.layouts.at(map.destinations[i].buffer), stage)) return {};
    }
  }
  return body;
}

std::vector<Layout> layouts_of(const Array& array) {
  static const std::vector<std::vector<int>> kChoices = {
      {kColumn},
      {kPlane, kColumn},
      {kItem, kPlane, kColumn},
      {kPlane, kRow, kColumn},
      {kItem, kPlane, kRow, kColumn},
      {kItem, kRow, kPlane, kColumn},
  };
  constexpr int kMostAxes = 6;
  std::vector<int> used;
  for (int axis = 0; axis < std::ssize(array.shape); ++axis) {
    if (array.shape[axis] > 1) used.push_back(axis);
  }
  std::vector<Layout> layouts;
  for (unsigned is_component = 0; used.size() <= kMostAxes && is_component < 1U << used.size();
       ++is_component) {
    std::vector<int> grid;
    i64 components = 1;
    for (std::size_t i = 0; i < used.size(); ++i) {
      if ((is_component >> i & 1) == 0)
        grid.push_back(used[i]);
      else
        components *= array.shape[used[i]];
    }
    for (const std::vector<int>& choice : kChoices) {
      if (components > kMostComponents || choice.size() != grid.size()) continue;
      Layout& layout =
          layouts.emplace_back(array, std::vector(array.shape.size(), Layout::kComponent));
      for (std::size_t i = 0; i < grid.size(); ++i) layout.axes[grid[i]] = choice[i];
    }
  }
  return layouts;
}

}  // namespace

bool is_long_reduction(const plan::Task& task) {
  return task.as<ir::Reduce>() && task.operands[0].results.size() == 1 &&
         element_count(task.operands[0].domain) > kMostTerms * element_count(task.store.domain);
}

double flops_in(const plan::Task& task) {
  double flops = task.store.flops();
  for (const Formula& operand : task.operands) flops += operand.flops();
  return flops;
}

Point Layout::sizes() const {
  Point sizes = {1, 1, 1, 1};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] != kComponent) sizes[axes[i]] = array.shape[i];
  }
  return sizes;
}

ir::Affine Layout::elements(i64 component) const {
  const Strides strides = dense_strides(array.shape);
  ir::Affine element = ir::Affine::fixed(kAxes, component);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] != kComponent) element.coefficients[axes[i]] = strides[i];
  }
  return element;
}

std::vector<i64> Layout::components() const {
  const Strides strides = dense_strides(array.shape);
  std::vector<i64> firsts = {0};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::vector<i64> known = firsts;
    for (i64 index = 1; axes[i] == kComponent && index < array.shape[i]; ++index) {
      for (const i64 first : known) firsts.push_back(first + index * strides[i]);
    }
  }
  return firsts;
}

Layout::Place Layout::place_of(i64 element) const {
  const Strides strides = dense_strides(array.shape);
  const Shape index = unravel(element, array.shape);
  Place place = {element, {}};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] == kComponent) continue;
    place.cell[axes[i]] = index[i];
    place.component -= index[i] * strides[i];
  }
  return place;
}

Box Body::box_of(const Assignment& assignment) const {
  const Point own = layouts.at(assignment.buffer).sizes();
  Box box = {assignment.corner, sizes};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (own[axis] > 1) box.end[axis] = box.first[axis] + assignment.value.domain[axis];
  }
  return box;
}

std::vector<Body> bodies_of(std::span<const plan::Task> tasks, Arrays states) {
  Arrays arrays = std::move(states);
  const std::optional<std::vector<Formula>> maps = maps_of(tasks, arrays);
  const auto elements = [](const auto& entry) { return element_count(entry.second.shape); };
  if (!maps || maps->empty() || elements(*std::ranges::min_element(arrays, {}, elements)) == 0)
    return {};
  std::vector<Body> bodies;
  for (const Layout& largest : layouts_of(std::ranges::max_element(arrays, {}, elements)->second)) {
    if (std::optional<Body> body = body_of(*maps, arrays, largest))
      bodies.push_back(std::move(*body));
  }
  return bodies;
}

}  // namespace matfuse::kernels::halo
