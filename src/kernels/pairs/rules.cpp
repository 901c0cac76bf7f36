// How a sum whose terms need an earlier total of the row can do without it until the row ends.
//
//   sum(a * r) = sum(a) * r, and likewise a / r, for any r that is the same along the row
//   exp(x - r) = exp(x - base) * exp(base - r), where the base follows the extreme of x
//
// The difference may be scaled, negated and moved by other such values on its way to exp or exp2.
// A sum that is rounded to a half may skip the roundings to that half which stand in the way.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "kernels/pairs/sides.hpp"
#include "kernels/pairs/stream.hpp"

namespace matfuse::kernels::pairs {
namespace {

using enum ir::Function;
using ir::Reduction;
using plan::Instruction;

constexpr int kByPair = 1, kLate = 2;

// A sum under this may have lost bits to underflow, which a large factor would bring to light.
double least_safe(DType dtype) {
  return dtype == DType::float32 ? std::numeric_limits<float>::min() * 0x1p24
                                 : std::numeric_limits<double>::min() * 0x1p53;
}

}  // namespace

int Stream::traits(int position) const {
  while (std::ssize(traits_) <= position) {
    const Instruction& it = code_.at(static_cast<int>(traits_.size()));
    int bits = varies_along(it, row_axis() + 1) ? kByPair : 0;
    if (it.kind == Instruction::Kind::argument) bits = it.slot < kSums ? kByPair : kLate;
    for (const int operand : it.operands) bits |= traits_[operand];
    traits_.push_back(bits);
  }
  return traits_[position];
}

bool Stream::is_late(int position) const { return (traits(position) & kLate) != 0; }
bool Stream::is_by_pair(int position) const { return (traits(position) & kByPair) != 0; }

std::optional<Stream::Factored> Stream::factor(int term) {
  if (!is_late(term)) return Factored{term};
  const Instruction it = code_.at(term);
  if (it.kind != Instruction::Kind::apply || !is_float(it.dtype) || !is_by_pair(term)) return {};
  if (it.function == exp || it.function == exp2) return factor_exponential(term);

  const std::vector<int>& operands = it.operands;
  const auto within = [&](int operand) {
    std::optional<Factored> inner = factor(operands[operand]);
    if (!inner) return inner;
    Instruction changed = it;
    changed.operands[operand] = inner->term;
    inner->term = code_.add(changed);
    if (it.function == multiply || it.function == divide) inner->note_step();
    return inner;
  };
  const auto without = [&](int operand) {
    std::optional<Factored> inner = factor(operands[1 - operand]);
    if (inner) inner->factors.push_back({it.function, operands[operand]});
    return inner;
  };
  if (it.function == spared_rounding_) return factor(operands[0]);
  if (it.function == negative) return within(0);
  if (it.function == where && !is_late(operands[0])) {
    if (constant_of(code_.at(operands[2])) == 0.0) return within(1);
    if (constant_of(code_.at(operands[1])) == 0.0) return within(2);
  }
  if (it.function != multiply && it.function != divide) return {};
  for (const int other : {1, 0}) {
    if (other == 0 && it.function == divide) break;
    if (!is_late(operands[other])) return within(1 - other);
    if (!is_by_pair(operands[other])) return without(other);
  }
  if (it.function == divide) return {};
  std::optional<Factored> left = factor(operands[0]);
  const std::optional<Factored> right = left ? factor(operands[1]) : std::nullopt;
  if (!left || !right || (left->decays && right->decays)) return {};
  left->term = apply(multiply, {left->term, right->term});
  left->decays |= right->decays;
  left->factors.insert(left->factors.end(), right->factors.begin(), right->factors.end());
  left->note_step();
  return left;
}

std::optional<Stream::Factored> Stream::factor_exponential(int term) {
  // The way down from the exponential to x, as each instruction and the operand that leads on.
  std::vector<std::pair<Instruction, int>> way = {{code_.at(term), 0}};
  int x = way[0].first.operands[0];
  bool rises = true;
  while (is_late(x)) {
    const Instruction it = code_.at(x);
    if (it.kind != Instruction::Kind::apply || it.operands.size() > 2) return {};
    if (it.function == spared_rounding_) {
      x = it.operands[0];
      continue;
    }
    const int next = !is_by_pair(it.operands[0]);
    const int other = it.operands.size() == 2 ? it.operands[1 - next] : -1;
    if (other >= 0 && is_by_pair(other)) return {};
    if (it.function == multiply || (it.function == divide && next == 0)) {
      if (is_late(other)) return {};
      rises ^= constant_of(code_.at(other)).value_or(1) < 0;
    } else if (it.function == negative || (it.function == subtract && next == 1)) {
      rises = !rises;
    } else if (it.function != ir::Function::add && it.function != subtract) {
      return {};
    }
    way.emplace_back(it, next);
    x = it.operands[next];
  }

  const DType dtype = code_.at(x).dtype;
  const int top = accumulate(rises ? Reduction::max : Reduction::min, Total::Kind::plain, {x, x});
  const int peak = code_.at(top).slot - kFirstAnswer;
  int decay = apply(subtract, {code_.argument(kLead, dtype), code_.argument(kBase, dtype)});
  int at_top = top, shifts = 0;
  bool is_at_top = false;
  for (auto step = way.rbegin(); step != way.rend(); ++step) {
    auto [it, next] = *step;
    it.operands[next] = decay;
    if (it.function == ir::Function::add || it.function == subtract) {
      is_at_top = shifts++ == 0 && step == way.rbegin() && it.function == subtract &&
                  it.operands[1 - next] == top;
      if (it.function == subtract && next == 1) decay = apply(negative, {decay});
    } else {
      // The rounding that is spared hides a quicker exponential's, unless a total has the other.
      const int exponent = std::exchange(decay, code_.add(it));
      if (it.function == exp && spared_rounding_ && dtype == DType::float32 && decay != decay_) {
        const int log2e = number(code_, dtype, std::numbers::log2e);
        decay = apply(quick_exp2, {apply(multiply, {exponent, log2e})});
      }
    }
    it.operands[next] = at_top;
    at_top = code_.add(it);
  }
  if (decay_ >= 0 && (decay_ != decay || find(Total::Kind::peak) != peak)) return {};
  decay_ = decay;
  totals_[peak].kind = Total::Kind::peak;
  if (is_at_top) return Factored{decay, true};
  return Factored{decay, true, {{multiply, at_top, /*later_steps=*/1}}};
}

// The answer to a sum of exp(x - max(x)), of x == max(x), or of the first where the second is
// false.
std::optional<int> Stream::exact_sum(int term) {
  if (!is_late(term) || !is_float(code_.at(term).dtype)) return {};
  Stream trial = *this;
  const auto bare_decay = [&](int position) {
    const std::optional<Factored> it = trial.factor(position);
    if (!it || it->term != trial.decay_ || !it->factors.empty()) return false;
    // A scale that is known only at run time may have the wrong sign.
    return std::ranges::all_of(trial.decay().code, [](const Instruction& part) {
      return part.kind == Instruction::Kind::apply || part.kind == Instruction::Kind::argument ||
             constant_of(part).value_or(0) != 0;
    });
  };
  const auto sum = [&](Total::Kind kind, int position) {
    const int answer = trial.accumulate(Reduction::sum, kind, factors_of(trial.code_, position));
    *this = trial;
    return answer;
  };
  const Instruction it = code_.at(term);
  if (const std::vector<int> counted = operands_of(it, cast); !counted.empty()) {
    const std::optional<int> is_top = trial.ties_at(counted[0]);
    if (!is_top || it.dtype != trial.lead_type()) return {};
    return sum(Total::Kind::ties, trial.code_.apply(cast, it.dtype, {*is_top}));
  }
  if (const std::vector<int> arms = operands_of(it, where); !arms.empty()) {
    if (constant_of(code_.at(arms[1])) != 0.0 || !bare_decay(arms[2])) return {};
    const std::optional<int> is_top = trial.ties_at(arms[0]);
    if (!is_top) return {};
    const int others = trial.apply(where, {*is_top, arms[1], trial.decay_});
    sum(Total::Kind::ties, trial.code_.apply(cast, it.dtype, {*is_top}));
    return sum(Total::Kind::rest, others);
  }
  if (!bare_decay(term)) return {};
  return sum(Total::Kind::decaying, trial.decay_);
}

// If the condition is x == max(x), the same with the running maximum.
std::optional<int> Stream::ties_at(int condition) {
  std::vector<int> sides = operands_of(code_.at(condition), equal);
  if (sides.empty()) return {};
  if (is_late(sides[0])) std::swap(sides[0], sides[1]);
  const Instruction top = code_.at(sides[1]);
  if (top.kind != Instruction::Kind::argument || top.slot < kFirstAnswer) return {};
  const int peak = top.slot - kFirstAnswer, known = find(Total::Kind::peak);
  Total& total = totals_[peak];
  const bool is_extreme = total.reduction == Reduction::max || total.reduction == Reduction::min;
  if (!is_extreme || !is_float(total.dtype) || total.factors[0] != sides[0]) return {};
  if (known >= 0 && known != peak) return {};
  total.kind = Total::Kind::peak;
  return apply(equal, {code_.argument(kLead, top.dtype), code_.argument(kTop, top.dtype)});
}

// Gives a total its factors back, and adds to `doubt` whether their move may have mattered. Terms
// that go through float16 may have underflowed however large the total is.
int Stream::restore(int total, const Factored& factored, int& doubt, bool is_in_float16) {
  if (!factored.decays && factored.factors.empty()) return total;
  may_doubt_ = true;
  const DType dtype = code_.at(total).dtype;
  for (const Factored::Factor& factor : factored.factors) {
    const int size = apply(abs, {factor.by});
    const int grows = factor.function == multiply ? apply(greater, {size, number(code_, dtype, 2)})
                                                  : apply(less, {size, number(code_, dtype, 0.5)});
    // One step may underflow and the next make that loss large, which the sum does not show.
    const double safe = is_in_float16 || factor.later_steps > 1 ? INFINITY : least_safe(dtype);
    const int is_tiny = apply(less, {apply(abs, {total}), number(code_, dtype, safe)});
    doubt = apply(logical_or, {doubt, apply(logical_and, {is_tiny, grows})});
    total = apply(factor.function, {total, factor.by});
  }
  doubt = apply(logical_or, {doubt, apply(logical_not, {apply(isfinite, {total})})});
  return total;
}

}  // namespace matfuse::kernels::pairs
