#include "kernels/items/unrolled/code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "codegen/functor.hpp"
#include "codegen/kernel_builder.hpp"
#include "kernels/estimate.hpp"
#include "kernels/items/team.hpp"

namespace matfuse::kernels::items {
namespace {

using codegen::type_name;
using fmt::format;
using ir::Function;

constexpr double kShuffle = 2;

// The functions that indices and their tests are made of, on numbers too small to overflow.
std::optional<i64> result_of(Function function, i64 x, i64 y) {
  constexpr i64 kLargest = i64{1} << 31;
  if (std::min(x, y) < -kLargest || std::max(x, y) > kLargest) return {};
  switch (function) {
    case Function::add: return x + y;
    case Function::subtract: return x - y;
    case Function::multiply: return x * y;
    case Function::maximum: return std::max(x, y);
    case Function::minimum: return std::min(x, y);
    case Function::equal: return x == y;
    case Function::not_equal: return x != y;
    case Function::less: return x < y;
    case Function::less_equal: return x <= y;
    case Function::greater: return x > y;
    case Function::greater_equal: return x >= y;
    case Function::logical_and: return x & y;
    case Function::logical_or: return x | y;
    case Function::logical_not: return !x;
    default: return {};
  }
}

i64 in_lane(const std::vector<i64>& known, std::size_t lane) { return known[lane % known.size()]; }

bool is_uniform(const std::vector<i64>& known) {
  return std::ranges::adjacent_find(known, std::not_equal_to()) == known.end();
}

}  // namespace

std::optional<i64> Code::number_in(int line) const {
  const std::vector<i64>& known = lines_[line].known;
  return known.size() == 1 ? std::optional(known[0]) : std::nullopt;
}

int Code::append(Line line, std::string key) {
  if (!key.empty()) {
    const auto [entry, is_new] = by_key_.try_emplace(key, size());
    if (!is_new) return entry->second;
  }
  line.varies = line.varies && lanes_ > 1;
  spent_.push_back(spent_.back() + line.cost);
  keys_.push_back(std::move(key));
  lines_.push_back(std::move(line));
  return size() - 1;
}

int Code::add(Line line) {
  std::string key = line.text;
  return append(std::move(line), std::move(key));
}

int Code::add_for_stage(Line line) {
  std::string key = format("{} in {}", line.text, stage_);
  return append(std::move(line), std::move(key));
}

void Code::statement(std::string text, std::vector<int> operands, double cost) {
  append({std::move(text), std::move(operands), {}, cost, false, true}, "");
}

std::vector<int> Code::add_vector(Line line, DType dtype, int count) {
  const int end = size(), vector = add(std::move(line));
  std::vector<int> elements;
  for (int i = 0; i < count; ++i) {
    if (vector == end) append({format("v{}[{}]", vector, i), {vector}, dtype, 0, true}, "");
    elements.push_back(vector + 1 + i);
  }
  return elements;
}

std::string vector_of(const std::vector<int>& elements, DType dtype) {
  std::string list;
  for (const int element : elements) list += format("{}v{}", list.empty() ? "" : ", ", element);
  return format("Vec<{}, {}>{{{}}}", type_name(dtype), elements.size(), list);
}

int Code::constant(ir::Constant value, DType dtype) {
  Line line{codegen::literal(value, dtype), {}, dtype};
  if (dtype == DType::int64) line.known = {value.as<i64>()};
  if (dtype == DType::boolean) line.known = {value.as<bool>()};
  return add(std::move(line));
}

int Code::index(const Ramp& ramp) {
  if (ramp.step == 0 || ramp.count == 1)
    return constant(ir::Constant::of(ramp.first), DType::int64);
  Line line{format("{} + {} * i64(min(team.lane, {}U))", ramp.first, ramp.step, ramp.count - 1),
            {},
            DType::int64,
            1,
            true};
  for (int lane = 0; lane < lanes_; ++lane) line.known.push_back(ramp.at(lane));
  return add(std::move(line));
}

int Code::lanes_where(const std::function<bool(int)>& holds) {
  std::vector<i64> known;
  std::uint32_t mask = 0;
  for (int lane = 0; lane < lanes_; ++lane) {
    mask |= static_cast<std::uint32_t>(known.emplace_back(holds(lane))) << lane;
  }
  if (is_uniform(known)) return constant(ir::Constant::of(mask != 0), DType::boolean);
  return add_for_stage(
      {format("team.is_among({:#x}U)", mask), {}, DType::boolean, 1, true, false, known});
}

std::optional<int> Code::simplified(Function function, const std::vector<int>& operands) const {
  if (function == Function::where) {
    if (const std::optional<i64> holds = number_in(operands[0])) return operands[*holds ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  }
  if (function != Function::logical_and && function != Function::logical_or) return {};
  for (const int side : {0, 1}) {
    const std::optional<i64> holds = number_in(operands[side]);
    if (holds) return operands[*holds == (function == Function::logical_or) ? side : 1 - side];
  }
  return {};
}

std::vector<i64> Code::worked_out(Function function, const std::vector<int>& operands) const {
  std::size_t lanes = 1;
  for (const int operand : operands) {
    if (lines_[operand].known.empty()) return {};
    lanes = std::max(lanes, lines_[operand].known.size());
  }
  std::vector<i64> known;
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    const auto of = [&](int operand) { return in_lane(lines_[operand].known, lane); };
    const std::optional<i64> result =
        function == Function::where
            ? of(operands[of(operands[0]) ? 1 : 2])
            : result_of(function, of(operands.front()), of(operands.back()));
    if (!result) return {};
    known.push_back(*result);
  }
  return known;
}

// A choice between two shuffles of one value, as in a swap of rows, is a choice between their
// lanes.
std::optional<int> Code::as_one_shuffle(int condition, int a, int b) {
  if (!lines_[a].is_shuffle) return {};
  const int value = lines_[a].operands[0], lane = lines_[a].operands[1];
  if (b != value && !(lines_[b].is_shuffle && lines_[b].operands[0] == value)) return {};
  const int other = b == value ? index({0, 1, lanes_}) : lines_[b].operands[1];
  return from_lane(value, select(condition, lane, other));
}

int Code::apply(Function function, DType dtype, std::vector<int> operands) {
  if (const std::optional<int> same = simplified(function, operands)) return *same;
  if (function == Function::where) {
    if (const auto shuffle = as_one_shuffle(operands[0], operands[1], operands[2])) return *shuffle;
  }
  const std::vector<i64> known = worked_out(function, operands);
  if (!known.empty() && dtype == DType::boolean) {
    return lanes_where([&](int lane) { return in_lane(known, lane) != 0; });
  }
  if (!known.empty() && is_uniform(known)) return index({known[0]});
  const DType of = lines_[operands.back()].dtype.value_or(dtype);
  const double weight = function == Function::where ? words_in(of) : weight_of(of, target_);
  const bool varies = std::ranges::any_of(operands, [&](int it) { return lines_[it].varies; });
  std::string text =
      codegen::application({.dtype = dtype, .function = function, .operands = operands});
  return add({std::move(text), std::move(operands), dtype, ir::row_of(function).cost * weight,
              varies, false, known});
}

int Code::select(int condition, int a, int b) {
  return apply(Function::where, lines_[a].dtype.value_or(DType::boolean), {condition, a, b});
}

int Code::from_lane(int value, int lane) {
  if (!lines_[value].varies || std::ranges::equal(lines_[lane].known, std::views::iota(0, lanes_)))
    return value;
  const DType dtype = lines_[value].dtype.value_or(DType::boolean);
  const std::optional<i64> source = number_in(lane);
  if (source && !lines_[value].known.empty()) {
    const i64 number = in_lane(lines_[value].known, *source);
    return dtype == DType::int64 ? index({number}) : constant(ir::Constant::of(number != 0), dtype);
  }
  return add_for_stage({format("team.from_lane(v{}, v{})", value, lane),
                        {value, lane},
                        dtype,
                        kShuffle * words_in(dtype),
                        lines_[lane].varies,
                        false,
                        {},
                        true});
}

void Code::open_loop(std::string heading, i64 count) {
  open_.push_back({size(), 0, count});
  statement(std::move(heading));
}

void Code::close_loop() {
  closed_.push_back({open_.back().first, size(), open_.back().count});
  open_.pop_back();
  statement("}");
  forget_since(closed_.back().first);
}

void Code::forget_since(int line) {
  for (; line < size(); ++line) by_key_.erase(std::exchange(keys_[line], {}));
}

void Code::undo_since(int line) {
  forget_since(line);
  lines_.resize(line);
  keys_.resize(line);
  spent_.resize(line + 1);
}

// For each line, the last that needs it, or -1. What a loop takes from outside lasts to its end.
std::vector<int> Code::last_uses() const {
  std::vector<int> last(lines_.size(), -1);
  for (int line = size(); line-- > 0;) {
    if (lines_[line].is_statement) last[line] = line;
    if (last[line] < 0) continue;
    for (const int operand : lines_[line].operands) {
      last[operand] = std::max(last[operand], line);
      for (const Loop& loop : closed_) {
        if (operand < loop.first && loop.first < line && line < loop.last) {
          last[operand] = std::max(last[operand], loop.last);
        }
      }
    }
  }
  return last;
}

Code::Listing Code::finish() const {
  const std::vector<int> last = last_uses();
  std::vector<int> freed(lines_.size());
  Listing listing;
  for (int i = 0, in_use = 0; i < size(); ++i) {
    if (last[i] < 0) continue;
    const auto& [text, operands, dtype, cost, varies, is_statement, known, is_shuffle] = lines_[i];
    listing.text +=
        is_statement ? text + "\n"
                     : format("const {} v{} = {};\n", dtype ? type_name(*dtype) : "auto", i, text);
    double runs = 1;
    for (const Loop& loop : closed_) {
      if (loop.first < i && i < loop.last) runs *= static_cast<double>(loop.count);
    }
    listing.length += cost > 0;
    listing.work += cost * runs;

    const bool is_literal = !known.empty() || (operands.empty() && cost == 0 && !varies);
    const int words = dtype && !is_literal ? words_in(*dtype) : 0;
    freed[last[i]] += words;
    in_use += words - freed[i];
    listing.registers = std::max(listing.registers, in_use);
  }
  return listing;
}

}  // namespace matfuse::kernels::items
