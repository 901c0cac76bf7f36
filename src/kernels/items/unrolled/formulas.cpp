#include "kernels/items/unrolled/formulas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace matfuse::kernels::items {
namespace {

using fmt::format;
using ir::Function;
using plan::Instruction;
using Kind = Instruction::Kind;

constexpr double kLoad = 4;

ir::Affine item_part(ir::Affine function, const Group& group) {
  function.coefficients.resize(group.items.size());
  return function;
}

// Whether a load's guards hold at the index where its address is the least, or the greatest.
bool reaches_end(const Instruction& load, const Shape& domain, bool greatest) {
  return std::ranges::all_of(load.guards, [&](const ir::Affine& guard) {
    i64 value = guard.constant;
    for (std::size_t axis = 0; axis < domain.size(); ++axis) {
      const bool is_last = (load.access.element.coefficients[axis] > 0) == greatest;
      if (is_last) value += guard.coefficients[axis] * (domain[axis] - 1);
    }
    return value >= 0;
  });
}

}  // namespace

Ramp Point::ramp(const ir::Affine& function) const {
  const std::vector<i64>& slopes = function.coefficients;
  const i64 first =
      std::inner_product(slopes.begin(), slopes.end(), index.begin(), function.constant);
  return across >= 0 && across < std::ssize(slopes) ? Ramp{first, slopes[across], count}
                                                    : Ramp{first};
}

std::string Formulas::position(const ir::Affine& function, const Point& at,
                               std::vector<int>& operands) {
  const Ramp own = at.ramp(function);
  ir::Affine start = item_part(function, group_);
  start.constant = own.first;
  if (own.step == 0) return symbols_.affine(start);
  operands.push_back(code_.index({0, 1, own.count}));
  return format("{} + v{} * {}", symbols_.affine(start), operands.back(),
                symbols_.affine({own.step}));
}

int Formulas::index(const ir::Affine& function, const Point& at) {
  if (item_part(function, group_).is_fixed()) return code_.index(at.ramp(function));
  Line line{.dtype = DType::int64, .cost = 2, .varies = at.ramp(function).step != 0};
  line.text = position(function, at, line.operands);
  return code_.add_for_stage(std::move(line));
}

int Formulas::all_hold(const ir::Guards& guards, const Point& at) {
  int all = code_.constant(ir::Constant::of(true), DType::boolean);
  for (const ir::Affine& guard : guards) {
    const int holds =
        code_.apply(Function::greater_equal, DType::boolean, {index(guard, at), code_.index({0})});
    all = code_.apply(Function::logical_and, DType::boolean, {all, holds});
  }
  return all;
}

bool Formulas::is_end_to_end(const plan::Access& access, i64 elements) const {
  return !group_.items.empty() &&
         item_part(access.element, group_).coefficients ==
             (ir::Affine{0, dense_strides(group_.items)} * elements).coefficients;
}

// A load that reads the first and the last element of each item shows that all between exist.
std::optional<Formulas::Rows> Formulas::rows_covered(const Instruction& load,
                                                     const Shape& domain) const {
  const std::size_t items = group_.items.size();
  ir::Affine own = load.access.element;
  std::fill_n(own.coefficients.begin(), items, 0);
  Shape sizes = domain;
  own.coefficients.push_back(load.stride);
  sizes.push_back(std::max<i64>(load.extent, 1));
  const i64 first = own.lowest(sizes), elements = own.highest(sizes) - first + 1;
  const i64 columns = code_.lanes() == 1 ? elements : std::ranges::max(own.coefficients);
  if (!is_end_to_end(load.access, elements) || columns <= 1 || elements % columns != 0 ||
      elements / columns > code_.lanes() || columns * size_of(load.dtype) > kMostBytesInLane ||
      !reaches_end(load, domain, false) || !reaches_end(load, domain, true)) {
    return {};
  }
  Rows rows{load.access, static_cast<int>(elements / columns), static_cast<int>(columns)};
  rows.start.element.constant = first;
  return rows;
}

// Where the lanes of a warp would each read a line of the cache, it reads whole items instead.
const Formulas::Rows* Formulas::rows_for(const Instruction& load, const Shape& domain) {
  const plan::BufferId buffer = load.access.buffer;
  if (plan::contains(group_.updated, buffer) || load.extent == kAlwaysInRange) return nullptr;
  if (!rows_.contains(buffer)) {
    const std::optional<Rows> covered = rows_covered(load, domain);
    if (!covered) return nullptr;
    rows_[buffer] = *covered;
  }
  const Rows& rows = rows_[buffer];
  const i64 elements = i64{rows.rows} * rows.columns;
  ir::Affine own = load.access.element;
  std::fill_n(own.coefficients.begin(), group_.items.size(), 0);
  own.constant -= rows.start.element.constant;
  const i64 reach = load.stride * std::max<i64>(load.extent - 1, 0);
  const bool is_inside = own.lowest(domain) + std::min<i64>(reach, 0) >= 0 &&
                         own.highest(domain) + std::max<i64>(reach, 0) < elements;
  return is_inside && load.dtype == rows.start.dtype && is_end_to_end(load.access, elements)
             ? &rows
             : nullptr;
}

int Formulas::load_from_memory(const Instruction& it, const Point& at, int holds, int offset) {
  Line line{.dtype = it.dtype, .cost = kLoad};
  std::string place = position(it.access.element, at, line.operands);
  if (offset >= 0) {
    Instruction moved = it;
    moved.guards.clear();
    moved.operands = {line.operands.emplace_back(offset)};
    place = symbols_.position(moved, place);
  }
  if (!code_.number_in(holds)) {
    line.operands.push_back(holds);
    place = format("v{} ? {} : 0", holds, place);
  }
  line.varies = std::ranges::any_of(line.operands, [&](int of) { return code_[of].varies; });
  line.text = format("{}[{}]", symbols_.source(it.access.buffer, it.dtype), place);
  return code_.add_for_stage(std::move(line));
}

int Formulas::load(const Instruction& it, Evaluation& in) {
  const int holds = all_hold(it.guards, in.at);
  if (code_.number_in(holds) == 0) return code_.constant({}, it.dtype);
  int offset = it.kind == Kind::gather ? line_of(it.operands[0], in) : -1;
  if (walks(it)) offset = code_.add({format("step{}", it.slot), {}, DType::int64});

  Ramp elements = in.at.ramp(it.access.element);
  const auto take = [&](const Spread& value) {
    return offset < 0 ? exchange.fetch(value, elements)
                      : exchange.gather(value, elements, offset, it.stride, it.extent);
  };
  if (is_on_chip(it.access)) return take(values[value_in(it.access)]);
  const Rows* rows = rows_for(it, in.formula.domain);
  if (!rows) return load_from_memory(it, in.at, holds, offset);
  const i64 first = rows->start.element.constant;
  elements.first -= first;
  const std::string address =
      format("{} + {}", symbols_.source(it.access.buffer, it.dtype), symbols_.affine({first}));
  return take(exchange.read_rows(address, lowering_.alignment(rows->start), it.dtype, rows->rows,
                                 rows->columns));
}

int Formulas::check(const Instruction& it, Evaluation& in) {
  const plan::Failure failure = in.formula.failure_of(it);
  auto known = std::ranges::find(checks_, failure, [](const auto& entry) { return entry.first; });
  if (known == checks_.end()) known = checks_.emplace(known, failure, symbols_.check(failure));
  const std::string name = known->second;

  const auto both = [&](int a, int b) {
    return code_.apply(Function::logical_and, DType::boolean, {a, b});
  };
  const int holds = line_of(it.operands[1], in);
  const int is_live = code_.lanes_where([&](int lane) { return lane < in.at.count; });
  const int fails = both(both(is_live, all_hold(it.guards, in.at)),
                         code_.apply(Function::logical_not, DType::boolean, {holds}));
  // Only the first failure is reported, so a matrix's elements need note theirs only once.
  const int end = code_.size();
  if (code_.add({format("v{} /* {} */", fails, name)}) == end) {
    const int shown = line_of(it.operands[2], in);
    code_.statement(format("verdict.note(v{}, {}, v{});", fails, name, shown), {fails, shown}, 2);
  }
  return code_.select(holds, line_of(it.operands[0], in), code_.constant({}, it.dtype));
}

int Formulas::compute(const Instruction& it, Evaluation& in) {
  switch (it.kind) {
    case Kind::constant: return code_.constant(it.constant, it.dtype);
    case Kind::scalar: return code_.add({symbols_.scalar(it.slot), {}, it.dtype});
    case Kind::argument: return in.answer;
    case Kind::index: return index(it.index, in.at);
    case Kind::inside: return all_hold(it.guards, in.at);
    case Kind::load:
    case Kind::gather: return load(it, in);
    case Kind::check: return check(it, in);
    case Kind::apply: break;
  }
  if (it.function == Function::where) {
    const std::optional<i64> holds = code_.number_in(line_of(it.operands[0], in));
    if (holds) return line_of(it.operands[*holds ? 1 : 2], in);
  }
  std::vector<int> operands = it.operands;
  for (int& operand : operands) operand = line_of(operand, in);
  return code_.apply(it.function, it.dtype, std::move(operands));
}

int Formulas::line_of(int position, Evaluation& in) {
  if (in.lines[position] < 0) in.lines[position] = compute(in.formula.code[position], in);
  return in.lines[position];
}

std::vector<int> Formulas::evaluate(const plan::Formula& formula, const Point& at, int answer) {
  Evaluation in{formula, at, answer, std::vector(formula.code.size(), -1)};
  for (int position = 0; position < std::ssize(formula.code); ++position) {
    if (formula.code[position].kind == Kind::check) line_of(position, in);
  }
  std::vector<int> results = formula.results;
  for (int& result : results) result = line_of(result, in);
  return results;
}

}  // namespace matfuse::kernels::items
