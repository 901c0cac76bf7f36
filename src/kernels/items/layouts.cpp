#include "kernels/items/layouts.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace matfuse::kernels::items {

using plan::Access;
using plan::Formula;
using plan::Instruction;
using Kind = Instruction::Kind;

namespace {

// If an instruction is `function` of another and a constant: the other, and the constant.
std::optional<std::pair<int, i64>> with_constant(const Formula& formula, int position,
                                                 ir::Function function) {
  const Instruction& it = formula.code[position];
  if (it.kind != Kind::apply || it.function != function || it.dtype != DType::int64) return {};
  const Instruction& last = formula.code[it.operands[1]];
  if (last.kind != Kind::constant) return {};
  return std::pair(it.operands[0], last.constant.as<i64>());
}

// Each item's own choice of a row is gathered from the whole batch, at an affine position plus a
// multiple of the row's number. If that number is clipped, it is a gather along one axis.
void narrow_to_axis(Instruction& gather, const Formula& formula) {
  const Instruction& sum = formula.code[gather.operands[0]];
  if (sum.kind != Kind::apply || sum.function != ir::Function::add) return;
  const Instruction& part = formula.code[sum.operands[0]];
  const auto [row, stride] = with_constant(formula, sum.operands[1], ir::Function::multiply)
                                 .value_or(std::pair(sum.operands[1], i64{1}));
  const auto last = with_constant(formula, row, ir::Function::minimum);
  const auto first = last ? with_constant(formula, last->first, ir::Function::maximum) : last;
  if (part.kind != Kind::index || !first || first->second < 0 || last->second < 0 || stride < 1 ||
      part.index.lowest(formula.domain) < 0 ||
      last->second > (gather.extent - 1 - part.index.highest(formula.domain)) / stride ||
      part.index.highest(formula.domain) >= gather.extent) {
    return;
  }
  gather.access.element = gather.access.element + part.index * gather.stride;
  gather.operands[0] = row;
  gather.stride *= stride;
  gather.extent = last->second + 1;
}

}  // namespace

Layouts::Layout Layouts::layout_of(const Access& whole, const Shape& domain) const {
  const i64 rest = items_.empty() ? 0 : whole.element.coefficients[items_.size() - 1];
  return {whole.dtype, element_count({domain.begin() + std::ssize(items_), domain.end()}), rest,
          -1};
}

void Layouts::add_value(plan::BufferId buffer, Layout layout) {
  layout.value = static_cast<int>(values_.size());
  values_.push_back({layout.dtype, layout.elements});
  facts_.push_back({layout.rest == 0});
  layouts_[buffer] = layout;
}

bool Layouts::add_slice(const plan::LoopControl::Slice& slice, const Loop& loop) {
  slices_[slice.alias] = {slice, loop.number, loop.count};
  return layouts_.contains(slice.source);
}

void Layouts::leave_in_memory(const Formula& start) {
  layouts_[start.destinations[0].buffer] = layout_of(start.destinations[0], start.domain);
}

bool Layouts::depends_on_item(const ir::Affine& affine) const {
  return affine.varies_along(0, items_.size());
}

// Where an access lies among its item's elements, if it is sure to lie among them.
std::optional<ir::Affine> Layouts::within_item(ir::Affine element, const Shape& domain,
                                               const ir::Guards& guards,
                                               const Layout& layout) const {
  const Strides strides = dense_strides(items_);
  for (std::size_t axis = 0; axis < items_.size(); ++axis) {
    if (std::exchange(element.coefficients[axis], 0) != strides[axis] * layout.rest) return {};
  }
  // With one block, what is in range for both the first item and the last is in the item.
  const auto differs = [&](const ir::Affine& guard) { return depends_on_item(guard); };
  if (layout.rest == 0 ||
      (layout.rest == layout.elements && std::ranges::none_of(guards, differs))) {
    return element;
  }
  const i64 span = layout.rest * element_count(items_);
  ir::Affine block = element;
  for (i64& coefficient : block.coefficients) coefficient /= span;
  block.constant = element.constant / span - (element.constant % span < 0);
  const ir::Affine rest = element + block * -span;
  if (rest.lowest(domain) < 0 || rest.highest(domain) >= layout.rest) return {};
  return rest + block * layout.rest;
}

bool Layouts::stays_inside(const Access& load, const Shape& domain) const {
  return load.element.lowest(domain) >= 0 &&
         load.element.highest(domain) < layouts_.at(load.buffer).elements * element_count(items_);
}

// A number that divides every value of an instruction, if that value does not overflow.
i64 Layouts::known_factor(const Formula& formula, int position) const {
  constexpr i64 kLargest = i64{1} << 40;
  std::vector<i64> factors;
  for (const Instruction& it : std::span(formula.code).first(position + 1)) {
    const auto of = [&](int operand) { return factors[it.operands[operand]]; };
    const auto is = [&](ir::Function name) {
      return it.kind == Kind::apply && it.function == name;
    };
    __int128_t factor = 1;
    if (it.kind == Kind::constant) {
      factor = it.constant.as<i64>();
    } else if (it.kind == Kind::check) {
      factor = of(0);
    } else if (is_on_chip(it.access)) {
      factor = facts_[value_in(it.access)].factor;
    } else if (is(ir::Function::multiply)) {
      factor = static_cast<__int128_t>(of(0)) * of(1);
    } else if (is(ir::Function::add) || is(ir::Function::subtract)) {
      factor = std::gcd(of(0), of(1));
    }
    const bool is_known = it.dtype == DType::int64 && -kLargest < factor && factor < kLargest;
    factors.push_back(is_known ? static_cast<i64>(factor) : 1);
  }
  return factors.back();
}

void Layouts::add_state(plan::BufferId current, plan::BufferId next) {
  const Layout layout = layouts_.at(current);
  if (layout.value >= 0) facts_[layout.value].factor = 1;
  if (!knows(next)) add_value(next, layout);
}

// Whether an offset that is known only at run time leaves an access in its item: it moves by whole
// blocks, or there is one block and it is the same for all items.
bool Layouts::keeps_item(const Formula& formula, int offset, const Layout& layout) const {
  if (layout.rest == 0) return true;
  if (layout.rest != layout.elements) {
    const i64 span = layout.rest * element_count(items_);
    return layout.value < 0 && known_factor(formula, offset) % span == 0;
  }
  std::vector<bool> differs;
  for (const Instruction& it : std::span(formula.code).first(offset + 1)) {
    const auto is_own = [&](const ir::Affine& affine) { return depends_on_item(affine); };
    differs.push_back(
        (is_on_chip(it.access) && !facts_[value_in(it.access)].is_common) ||
        (it.reads_memory() && is_own(it.access.element)) ||
        (it.kind == Kind::index && is_own(it.index)) || std::ranges::any_of(it.guards, is_own) ||
        std::ranges::any_of(it.operands, [&](int operand) { return differs[operand]; }));
  }
  return !differs.back();
}

// x[:, t] is gathered from all of x, at a position that is an affine part plus an offset.
void Layouts::split_position(Instruction& gather, const Formula& formula) const {
  const Instruction& sum = formula.code[gather.operands[0]];
  const auto differs = [&](const ir::Affine& guard) { return depends_on_item(guard); };
  if (gather.stride != 1 || sum.kind != Kind::apply || sum.function != ir::Function::add ||
      std::ranges::any_of(gather.guards, differs)) {
    return;
  }
  const Instruction& part = formula.code[sum.operands[0]];
  if (part.kind != Kind::index || !depends_on_item(part.index)) return;
  gather.access.element = gather.access.element + part.index;
  gather.operands[0] = sum.operands[1];
  gather.extent = kAlwaysInRange;
}

bool Layouts::localize_loads(Formula& formula) const {
  for (Instruction& load : formula.code) {
    if (load.kind == Kind::gather) narrow_to_axis(load, formula);
    if (!load.reads_memory() || !knows(load.access.buffer)) continue;
    if (const auto found = slices_.find(load.access.buffer); found != slices_.end()) {
      if (load.kind == Kind::gather) return false;
      const auto& [place, loop, steps] = found->second;
      load.access.buffer = place.source;
      load.access.element.constant += place.offset / size_of(load.dtype);
      load.stride = place.stride / size_of(load.dtype);
      load.extent = steps;
      load.slot = loop;
    }
    const Layout& layout = layouts_.at(load.access.buffer);
    if (load.kind == Kind::gather) split_position(load, formula);
    const bool has_offset = load.extent == kAlwaysInRange;
    if (has_offset && !keeps_item(formula, load.operands[0], layout)) return false;

    // Any other gather's index, or a loop's step, is one more axis.
    ir::Affine element = load.access.element;
    Shape domain = formula.domain;
    element.coefficients.push_back(has_offset ? 0 : load.stride);
    domain.push_back(std::max<i64>(load.extent, 1));
    std::optional<ir::Affine> local = within_item(element, domain, load.guards, layout);
    if (!local || load.access.dtype != layout.dtype) return false;
    if (layout.value < 0) continue;
    if (!has_offset) load.stride = local->coefficients.back();
    local->coefficients.pop_back();
    load.access = {naming(layout.value), layout.dtype, *local};
  }
  return true;
}

bool Layouts::localize_stores(Formula& formula) {
  const bool scatters = formula.results.size() > formula.destinations.size();
  std::vector<std::pair<Layout, ir::Affine>> places;
  for (const Access& to : formula.destinations) {
    const Layout layout = knows(to.buffer) ? layouts_.at(to.buffer) : layout_of(to, formula.domain);
    const std::optional<ir::Affine> local = within_item(to.element, formula.domain, {}, layout);
    if (!local || layout.rest < 0 || to.dtype != layout.dtype) return false;
    if (scatters && !keeps_item(formula, formula.results.back(), layout)) return false;
    places.emplace_back(layout, *local);
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    Access& to = formula.destinations[i];
    const bool is_new = !knows(to.buffer);
    if (is_new) add_value(to.buffer, places[i].first);
    const int value = layouts_.at(to.buffer).value;
    if (value < 0) continue;
    facts_[value].factor = is_new ? known_factor(formula, formula.results[i]) : 1;
    to = {naming(value), to.dtype, places[i].second};
  }
  return true;
}

}  // namespace matfuse::kernels::items
