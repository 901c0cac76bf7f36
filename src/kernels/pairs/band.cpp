#include "kernels/pairs/band.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/pairs/sides.hpp"
#include "kernels/pairs/stream.hpp"

namespace matfuse::kernels::pairs {
namespace {

using enum ir::Function;
using plan::Formula;
using plan::Instruction;
using Kind = Instruction::Kind;
using Known = std::optional<double>;

// Nothing wraps in these sums, whose terms are all far from the ends of int32.
std::optional<ir::Affine> affine_of(const plan::FormulaBuilder& code, int position,
                                    const Shape& domain, int depth = 0) {
  constexpr i64 kLargest = 1 << 26;
  constexpr int kDeepest = 4;
  const Instruction& it = code.at(position);
  if ((it.dtype != DType::int64 && it.dtype != DType::int32) || depth > kDeepest) return {};
  std::optional<ir::Affine> leaf;
  if (it.kind == Kind::index) leaf = it.index;
  if (const Known value = constant_of(it); value && std::abs(*value) < kLargest) {
    leaf = ir::Affine::fixed(static_cast<int>(domain.size()), static_cast<i64>(*value));
  }
  if (leaf && leaf->lowest(domain) > -kLargest && leaf->highest(domain) < kLargest) return leaf;
  if (it.kind != Kind::apply) return {};
  if (it.function != cast && it.function != add && it.function != subtract) return {};
  std::optional<ir::Affine> first = affine_of(code, it.operands[0], domain, depth + 1);
  if (!first || it.function == cast) return first;
  const std::optional<ir::Affine> second = affine_of(code, it.operands[1], domain, depth + 1);
  if (!second) return {};
  return *first + *second * (it.function == add ? 1 : -1);
}

// Only results that are exact in any type are worked out: those that are 0, 1 or infinite.
Known known_result(const Instruction& it, const std::vector<Known>& known) {
  const Known a = known[it.operands.front()], b = known[it.operands.back()];
  const bool is_truth = it.dtype == DType::boolean;
  const auto if_extreme = [](double value) -> Known {
    if (std::isinf(value)) return value;
    return {};
  };
  if (it.function == where) {
    if (a) return known[it.operands[*a != 0 ? 1 : 2]];
    return known[it.operands[1]] == b ? b : std::nullopt;
  }
  if (is_truth && (it.function == logical_and || it.function == bitwise_and)) {
    if (a == 0.0 || b == 0.0) return 0;
  }
  if (is_truth && (it.function == logical_or || it.function == bitwise_or)) {
    if (a == 1.0 || b == 1.0) return 1;
  }
  if (!a || !b) return {};
  if (is_truth && (it.function == logical_not || it.function == bitwise_invert)) return *a == 0;
  if (it.function == equal) return *a == *b;
  if (it.function == not_equal) return *a != *b;
  const bool converts =
      it.function == cast || it.function == round_float16 || it.function == round_bfloat16;
  if (converts && (*a == 0 || *a == 1)) return a;
  if (!is_float(it.dtype)) return {};
  if (converts) return if_extreme(*a);
  if (it.function == negative) return -*a;
  if (is_exponential(it.function) && *a == -INFINITY) return 0;
  if (!std::isinf(*a) && !std::isinf(*b)) return {};
  if (it.function == add) return if_extreme(*a + *b);
  if (it.function == subtract) return if_extreme(*a - *b);
  if (it.function == multiply) return if_extreme(*a * *b);
  return it.function == divide ? if_extreme(*a / *b) : std::nullopt;
}

// What is known of a stream's terms where `guard` fails. An infinite lead stays so less any base.
std::vector<Known> known_outside(const Formula& terms, const ir::Affine& guard, Known lead) {
  std::vector<Known> known;
  for (const Instruction& it : terms.code) {
    Known value = constant_of(it);
    if (it.kind == Kind::apply) value = known_result(it, known);
    if (it.kind == Kind::argument && it.slot == Stream::kLead) value = lead;
    if (it.kind == Kind::argument && it.slot == Stream::kBase) value = 0;
    if (it.kind == Kind::inside && std::ranges::count(it.guards, guard) > 0) value = 0;
    if (it.kind == Kind::inside && it.guards == ir::Guards{opposite(guard)}) value = 1;
    known.push_back(value);
  }
  std::vector<Known> results;
  results.reserve(terms.results.size());
  for (const int result : terms.results) results.push_back(known[result]);
  return results;
}

bool adds_nothing(ir::Reduction reduction, Known a, Known b) {
  switch (reduction) {
    case ir::Reduction::sum: return a && b && *a * *b == 0;
    case ir::Reduction::max:
    case ir::Reduction::argmax: return a == -INFINITY;
    case ir::Reduction::min:
    case ir::Reduction::argmin: return a == INFINITY;
    case ir::Reduction::prod:
    case ir::Reduction::all: return a == 1.0;
    case ir::Reduction::any: return a == 0.0;
  }
  return false;
}

}  // namespace

Instruction as_guard(const plan::FormulaBuilder& code, Instruction it) {
  const bool is_less = it.function == less || it.function == less_equal;
  const bool is_greater = it.function == greater || it.function == greater_equal;
  if (it.kind != Kind::apply || (!is_less && !is_greater)) return it;
  const Shape domain = code.finish({}).domain;
  const std::optional<ir::Affine> high = affine_of(code, it.operands[is_less], domain);
  const std::optional<ir::Affine> low = affine_of(code, it.operands[is_greater], domain);
  if (!high || !low) return it;
  ir::Affine guard = *high + *low * -1;
  guard.constant -= it.function == less || it.function == greater;
  return {.kind = Kind::inside, .dtype = DType::boolean, .guards = {guard}};
}

ir::Band Stream::band(bool values_are_finite) const {
  const Formula all = terms();
  std::vector<i64> diagonal(domain_.size());  // j - i
  diagonal.end()[-2] = -1;
  diagonal.back() = 1;

  ir::Band band;
  const auto consider = [&](const ir::Affine& guard) {
    const bool is_lower = guard.coefficients == diagonal;
    if (!is_lower && (guard * -1).coefficients != diagonal) return;
    const Known lead = known_outside(all, guard, std::nullopt)[0];
    const auto known = known_outside(all, guard, lead && std::isinf(*lead) ? lead : std::nullopt);
    for (std::size_t n = 0; n < totals_.size(); ++n) {
      if (!adds_nothing(totals_[n].reduction, known[2 + 2 * n], known[3 + 2 * n])) return;
    }
    if (product_) {
      const bool is_outside = is_lower ? -guard.constant <= product_->band.lowest
                                       : guard.constant >= product_->band.highest;
      if (!is_outside && !(values_are_finite && known[1] == 0.0)) return;
    }
    if (is_lower) band.lowest = std::max(band.lowest, -guard.constant);
    if (!is_lower) band.highest = std::min(band.highest, guard.constant);
  };
  for (const Instruction& it : all.code) {
    for (const ir::Affine& guard : it.guards) {
      consider(guard);
      consider(opposite(guard));
    }
  }
  return band;
}

}  // namespace matfuse::kernels::pairs
