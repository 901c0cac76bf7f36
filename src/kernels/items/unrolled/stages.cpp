#include "kernels/items/unrolled/stages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/estimate.hpp"
#include "kernels/items/totals.hpp"

namespace matfuse::kernels::items {
namespace {

using fmt::format;
using plan::Access;
using plan::Formula;

constexpr int kMostLines = 40'000;  // with those that nothing needs: twice the longest kernel
constexpr double kSlot = 0.5;       // what a register is worth, in instructions
constexpr double kClearGain = 0.8;  // of another axis along the lanes

// Calls `visit` with `at` at each index of the axes from `first` to `end`, while it returns true.
bool each_point(Point& at, const Shape& domain, int first, const std::function<bool()>& visit) {
  if (first == std::ssize(domain)) return visit();
  for (i64 i = 0; i < (first == at.across ? 1 : domain[first]); ++i) {
    at.index[first] = i;
    if (!each_point(at, domain, first + 1, visit)) return false;
  }
  at.index[first] = 0;
  return true;
}

const Shape& domain_of(const Stage& stage) {
  return stage.fold ? stage.fold->terms.domain : stage.store.domain;
}

Point origin(const Stage& stage, int across) {
  const Shape& domain = domain_of(stage);
  return {std::vector<i64>(domain.size()), across,
          across < 0 ? 1 : static_cast<int>(domain[across])};
}

}  // namespace

int StageWriter::fold(const Stage& stage, Point& at) {
  const Formula& terms = stage.fold->terms;
  const int first = stage.store.rank();
  const bool is_split = at.across >= first;
  const Total total = Total::of(*stage.fold, group_.terms(stage), is_split ? at.count : 1);
  ir::Affine number = {0, dense_strides(terms.domain)};
  std::fill_n(number.coefficients.begin(), first, 0);

  int line = code_.add({format("{}<{}>{{}}", total.kind, total.op)});
  bool varies = false;
  each_point(at, terms.domain, first, [&] {
    std::vector<int> operands = formulas_.evaluate(terms, at);
    const int position = code_.index(at.ramp(number));
    const std::string term = total.term(total.op, operands, format("v{}", position));
    for (const int operand : operands) varies = varies || code_[operand].varies;
    const double cost =
        total.has_position ? 8 : weight_of(terms.result_dtype(), lowering_.target());
    operands.push_back(line);
    if (total.has_position) operands.push_back(position);
    line = code_.add({format("with_term(v{}, {})", line, term), operands, {}, cost});
    return code_.size() < kMostLines;
  });
  const DType dtype = total.has_position ? DType::int64 : terms.result_dtype();
  if (!is_split)
    return code_.add({format("answer_in(v{}.total())", line), {line}, dtype, 0, varies});
  const double rounds = std::bit_width(code_.lanes() - 1U);
  return code_.add(
      {format("answer_in(team.combined<{}>(v{}.total(), {}))", total.op, line, at.count),
       {line},
       dtype,
       rounds * (total.has_position ? 12 : 3)});
}

// Nothing if they cost more than `limit`.
std::optional<StageWriter::Results> StageWriter::results_of(const Stage& stage, int across,
                                                            double limit) {
  const int start = code_.size();
  Point at = origin(stage, across);
  Results results;
  const bool is_done = each_point(at, stage.store.domain, item_rank(), [&] {
    results.push_back(formulas_.evaluate(stage.store, at, stage.fold ? fold(stage, at) : -1));
    return code_.cost_since(start) < limit && code_.size() < kMostLines;
  });
  return is_done ? std::optional(results) : std::nullopt;
}

bool StageWriter::covers(const Stage& stage, const Access& to) const {
  return group_.elements(stage) == group_.values[value_in(to)].elements;
}

// The axes that could lie along the lanes, with -1 for none.
std::vector<int> StageWriter::choices_for(const Stage& stage) const {
  const Shape& domain = domain_of(stage);
  std::vector<int> choices;
  for (int axis = item_rank(); axis <= std::ssize(domain); ++axis) {
    if (axis < std::ssize(domain) && domain[axis] > code_.lanes()) continue;
    const bool is_spread = axis < stage.store.rank();
    const i64 slots = group_.elements(stage) / (is_spread ? domain[axis] : 1);
    const auto suits = [&](const Access& to) {
      if (slots * std::max(size_of(to.dtype), 4) > kMostBytesInLane) return false;
      if (!is_on_chip(to)) return true;
      if (covers(stage, to)) return !is_spread || to.element.coefficients[axis] > 0;
      return !is_spread && formulas_.values[value_in(to)].size == 1;
    };
    if (std::ranges::all_of(stage.store.destinations, suits)) {
      choices.push_back(axis < std::ssize(domain) ? axis : -1);
    }
  }
  return choices;
}

// Each choice is tried at a stage's first step, and the cheapest is kept for the others.
std::optional<int> StageWriter::axis_for(const Stage& stage) {
  const std::vector<int> choices = choices_for(stage);
  const auto known = axes_.find(&stage);
  if (known != axes_.end() && std::ranges::count(choices, known->second) > 0) return known->second;
  if (choices.size() == 1) return choices[0];
  std::optional<int> best;
  double limit = HUGE_VAL;
  for (const int axis : choices) {
    const int start = code_.size();
    if (const std::optional<Results> results = results_of(stage, axis, limit)) {
      const double cost = code_.cost_since(start) + kSlot * static_cast<double>(results->size());
      if (cost < limit) {
        best = axes_[&stage] = axis;
        limit = kClearGain * cost;
      }
    }
    code_.undo_since(start);
  }
  return best;
}

bool StageWriter::write(const Stage& stage) {
  code_.begin_stage();
  const std::optional<int> across = axis_for(stage);
  const std::optional<Results> results =
      across ? results_of(stage, *across, HUGE_VAL) : std::nullopt;
  if (!results) return false;
  // Other lanes may read what it overwrites: a state in memory, or the start of one that is not.
  const bool is_seen = std::ranges::any_of(stage.store.writes(), [&](plan::BufferId buffer) {
    return plan::contains(group_.updated, buffer) || symbols_.has_read(buffer);
  });
  if (is_seen) code_.statement("__syncwarp();");
  for (std::size_t i = 0; i < stage.store.destinations.size(); ++i) {
    store(stage, i, *results, origin(stage, *across < stage.store.rank() ? *across : -1));
  }
  if (is_seen) code_.statement("__syncwarp();");
  return true;
}

// Fills the slots of `value` that a stage's result number `i` goes to, counted from `first`.
void StageWriter::fill(Spread& value, const Stage& stage, std::size_t i, const Results& results,
                       Point at, i64 first) const {
  auto next = results.begin();
  each_point(at, stage.store.domain, item_rank(), [&] {
    value.slots[value.slot_of(at.ramp(stage.store.destinations[i].element).first - first)] =
        (*next++)[i];
    return true;
  });
}

void StageWriter::store(const Stage& stage, std::size_t i, const Results& results, Point at) {
  const Access& to = stage.store.destinations[i];
  Spread whole{to.dtype, std::max<i64>(at.ramp(to.element).step, 1), at.count,
               std::vector<int>(results.size())};
  if (is_on_chip(to)) {
    Spread& value = formulas_.values[value_in(to)];
    if (covers(stage, to)) value = std::move(whole);
    return fill(value, stage, i, results, at, 0);
  }
  const std::string buffer = symbols_.destination(to.buffer, to.dtype);
  const Strides own(to.element.coefficients.begin() + item_rank(), to.element.coefficients.end());
  if (!stage.scatters() && results.size() > 1 && whole.has_whole_rows() &&
      formulas_.is_end_to_end(to, whole.elements()) &&
      is_dense(group_.own_axes(stage.store), own)) {
    fill(whole, stage, i, results, at, to.element.constant);
    return formulas_.exchange.write_rows(
        format("{} + {}", buffer, symbols_.affine({to.element.constant})), lowering_.alignment(to),
        whole);
  }
  auto next = results.begin();
  each_point(at, stage.store.domain, item_rank(), [&] {
    std::vector<int> operands = {(*next)[i]};
    std::string position = formulas_.position(to.element, at, operands);
    if (stage.scatters()) position += format(" + v{}", operands.emplace_back(next->back()));
    code_.statement(
        format("if (team.is_real && team.lane < {}{}) {}[{}] = v{};", at.count,
               stage.is_common ? " && team.item == 0" : "", buffer, position, operands[0]),
        operands, 4);
    ++next;
    return true;
  });
}

}  // namespace matfuse::kernels::items
