#include "kernels/halo/gpu/flow.hpp"

#include <algorithm>

namespace matfuse::kernels::halo {
namespace {

using plan::Instruction;
using Kind = Instruction::Kind;

bool is_choice(const Instruction& code) {
  return code.kind == Kind::apply && code.function == ir::Function::where;
}

Instruction truth(bool value) {
  return {.dtype = DType::boolean, .constant = ir::Constant::of(value)};
}

// The rest of the grid, if that is a box.
std::optional<Box> complement(const Box& box, const Point& sizes) {
  const Box whole = {.end = sizes};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (box.size(axis) == sizes[axis]) continue;
    const i64 first = box.first[axis], end = box.end[axis];
    if (box == whole.with(axis, 0, end)) return whole.with(axis, end, sizes[axis]);
    if (box == whole.with(axis, first, sizes[axis])) return whole.with(axis, 0, first);
  }
  return {};
}

std::vector<i64> key_of(const Field& field, const Point& origin, const std::vector<Field>& fields) {
  const Instruction& code = field.code;
  std::vector<i64> key = {static_cast<i64>(code.kind),
                          static_cast<i64>(code.dtype),
                          static_cast<i64>(code.function),
                          static_cast<i64>(code.constant.bits),
                          code.slot,
                          code.access.buffer,
                          code.stride,
                          code.extent};
  const auto append = [&](const auto& more) { key.insert(key.end(), more.begin(), more.end()); };
  for (const ir::Affine* affine : {&code.index, &code.access.element}) {
    key.push_back(affine->constant);
    append(affine->coefficients);
  }
  append(field.box.first);
  append(field.box.end);
  for (const Tap& operand : field.operands) {
    key.push_back(operand.field);
    if (fields[operand.field].varies) append(operand.offset - origin);
  }
  return key;
}

}  // namespace

Point operator+(Point a, const Point& b) {
  for (int axis = 0; axis < kAxes; ++axis) a[axis] += b[axis];
  return a;
}

Point operator-(Point a, const Point& b) {
  for (int axis = 0; axis < kAxes; ++axis) a[axis] -= b[axis];
  return a;
}

double Box::cells() const {
  double count = 1;
  for (int axis = 0; axis < kAxes; ++axis)
    count *= static_cast<double>(std::max<i64>(size(axis), 0));
  return count;
}

Box Box::with(int axis, i64 from, i64 to) const {
  Box box = *this;
  box.first[axis] = from;
  box.end[axis] = to;
  return box;
}

Box Box::within(const Box& other) const {
  Box box;
  for (int axis = 0; axis < kAxes; ++axis) {
    box.first[axis] = std::max(first[axis], other.first[axis]);
    box.end[axis] = std::min(end[axis], other.end[axis]);
  }
  return box;
}

Box Box::around(const Box& other) const {
  if (cells() == 0) return other;
  Box box;
  for (int axis = 0; axis < kAxes; ++axis) {
    box.first[axis] = std::min(first[axis], other.first[axis]);
    box.end[axis] = std::max(end[axis], other.end[axis]);
  }
  return box;
}

Extent Extent::of(const ir::Affine& element, const Box& box) {
  Extent extent = {element.constant, element.constant};
  for (int axis = 0; axis < kAxes; ++axis) {
    const i64 stride = element.coefficients[axis];
    extent.lowest += stride * (stride < 0 ? box.end[axis] - 1 : box.first[axis]);
    extent.highest += stride * (stride < 0 ? box.first[axis] : box.end[axis] - 1);
  }
  return extent;
}

Box Flow::covered() const {
  Box box;
  for (const Output& output : outputs) box = box.around({.end = output.sizes});
  return box;
}

bool Flow::has_neighbours() const {
  const auto moves = [](const Tap& tap) { return tap.offset != Point{}; };
  return std::ranges::any_of(outputs, moves, &Output::value) ||
         std::ranges::any_of(fields,
                             [&](auto& it) { return std::ranges::any_of(it.operands, moves); });
}

bool Flow::is_usually_true(const Field& inside) const {
  return 2 * inside.box.cells() > Box{.end = sizes}.cells();
}

void Flow::store_in(plan::BufferId old, plan::BufferId now) {
  for (Output& output : outputs) {
    if (output.place.buffer == old) output.place.buffer = now;
  }
}

std::vector<Box> Flow::cones() const {
  std::vector<Box> cones(fields.size());
  const auto need = [&](const Tap& tap, const Box& from) {
    cones[tap.field] = cones[tap.field].around(from.moved(tap.offset));
  };
  for (const Output& output : outputs) need(output.value, {.end = {1, 1, 1, 1}});
  for (auto i = fields.size(); i-- > 0;) {
    for (const Tap& operand : fields[i].operands) need(operand, cones[i]);
  }
  return cones;
}

Flow Flow::interior() const {
  FlowBuilder builder(sizes);
  std::vector<Tap> moved;
  const auto follow = [&](const Tap& tap) {
    return Tap{moved[tap.field].field, moved[tap.field].offset + tap.offset};
  };
  for (Field field : fields) {
    if (field.is(Kind::inside)) field.code = truth(is_usually_true(field));
    for (Tap& operand : field.operands) operand = follow(operand);
    moved.push_back(builder.add(std::move(field.code), std::move(field.operands)));
    if (field.is_result) builder.mark_result(moved.back());
  }
  std::vector<Output> results = outputs;
  for (Output& output : results) output.value = follow(output.value);
  return std::move(builder).finish(std::move(results), extents);
}

Tap FlowBuilder::add(Instruction code, std::vector<Tap> operands) {
  if (is_choice(code)) return choose(operands[0], operands[1], operands[2]);
  code.operands.clear();
  code.guards.clear();
  const bool varies = !code.index.is_fixed() || !code.access.element.is_fixed();
  return intern({.code = std::move(code), .operands = std::move(operands), .varies = varies});
}

Tap FlowBuilder::inside(const Box& box) {
  const Box whole = {.end = flow_.sizes}, part = box.within(whole);
  if (part.cells() == 0 || part == whole) return add(truth(part == whole));
  return intern(
      {.code = {.kind = Kind::inside, .dtype = DType::boolean}, .box = part, .varies = true});
}

std::optional<Box> FlowBuilder::box_of(const Tap& condition) const {
  if (!at(condition).is(Kind::inside) || condition.offset != Point{}) return {};
  return at(condition).box;
}

// The nested choices of a concatenation become one, by whether the cell is in the middle piece.
Tap FlowBuilder::choose(Tap condition, Tap yes, Tap no) {
  for (Tap* tap : {&yes, &no}) {
    if (!at(*tap).varies) tap->offset = {};
  }
  if (yes == no) return yes;
  if (at(condition).is(Kind::constant)) return at(condition).code.constant.as<bool>() ? yes : no;
  if (const std::optional<Box> box = box_of(condition)) {
    const std::optional<Box> rest = complement(*box, flow_.sizes);
    if (rest && rest->cells() > box->cells()) return choose(inside(*rest), no, yes);
    if (is_choice(at(yes).code) && yes.offset == Point{}) {
      const std::vector<Tap> inner = at(yes).operands;
      const std::optional<Box> other = box_of(inner[0]);
      if (other && inner[2] == no) return choose(inside(box->within(*other)), inner[1], no);
    }
  }
  return intern(
      {.code = {.kind = Kind::apply, .dtype = at(yes).code.dtype, .function = ir::Function::where},
       .operands = {condition, yes, no}});
}

// A new field lies as near to its reader as it can without leaving the span of its operands.
Tap FlowBuilder::intern(Field field) {
  std::optional<Point> origin;
  Box span;
  for (const Tap& operand : field.operands) {
    if (!at(operand).varies) continue;
    origin = origin.value_or(operand.offset);
    span = span.around(Box{.end = {1, 1, 1, 1}}.moved(operand.offset));
  }
  const Point anchor = origin.value_or(Point{});
  const auto [known, is_new] = known_.try_emplace(key_of(field, anchor, flow_.fields));
  if (is_new) {
    Point place = {};
    for (int axis = 0; origin && axis < kAxes; ++axis) {
      place[axis] = std::clamp<i64>(0, span.first[axis], span.end[axis] - 1);
    }
    for (Tap& operand : field.operands) {
      operand.offset = at(operand).varies ? operand.offset - place : Point{};
    }
    field.varies |= origin.has_value();
    known->second = {static_cast<int>(flow_.fields.size()), place - anchor};
    flow_.fields.push_back(std::move(field));
  }
  return {known->second.field, known->second.offset + anchor};
}

Flow FlowBuilder::finish(std::vector<Output> outputs, std::map<plan::BufferId, Extent> extents) && {
  std::vector<bool> is_needed(flow_.fields.size());
  for (const Output& output : outputs) is_needed[output.value.field] = true;
  for (auto i = is_needed.size(); i-- > 0;) {
    if (!is_needed[i]) continue;
    for (const Tap& operand : flow_.fields[i].operands) is_needed[operand.field] = true;
  }
  Flow flow = {.sizes = flow_.sizes, .outputs = std::move(outputs), .extents = std::move(extents)};
  std::vector<int> moved(is_needed.size());
  for (std::size_t i = 0; i < is_needed.size(); ++i) {
    if (!is_needed[i]) continue;
    moved[i] = static_cast<int>(flow.fields.size());
    for (Tap& operand : flow.fields.emplace_back(std::move(flow_.fields[i])).operands) {
      operand.field = moved[operand.field];
    }
  }
  for (Output& output : flow.outputs) {
    output.value.field = moved[output.value.field];
    if (!flow.fields[output.value.field].varies) output.value.offset = {};
  }
  return flow;
}

}  // namespace matfuse::kernels::halo
