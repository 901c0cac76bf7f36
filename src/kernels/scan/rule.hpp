// What both back ends need to know of a scan's rule.
#pragma once

#include <algorithm>
#include <optional>

#include "plan/formula.hpp"

namespace matfuse::kernels::scan {

// If the rule is just one function of its two arguments, which.
inline std::optional<ir::Function> sole_function(const plan::Formula& rule) {
  using Kind = plan::Instruction::Kind;
  const plan::Instruction& last = rule.code[rule.results[0]];
  if (rule.results.size() != 1 || last.kind != Kind::apply || last.operands.size() != 2) return {};
  const plan::Instruction& x = rule.code[last.operands[0]];
  const plan::Instruction& y = rule.code[last.operands[1]];
  if (x.kind != Kind::argument || y.kind != Kind::argument || x.slot == y.slot) return {};
  return last.function;
}

// Whether the rule adds each array's own two floats, as a complex sum does too.
inline bool is_float_sum(const plan::Formula& rule) {
  using Kind = plan::Instruction::Kind;
  const auto count = static_cast<int>(rule.results.size());
  for (int i = 0; i < count; ++i) {
    const plan::Instruction& sum = rule.code[rule.results[i]];
    if (sum.kind != Kind::apply || sum.function != ir::Function::add || !is_float(sum.dtype) ||
        sum.dtype != rule.result_dtype()) {
      return false;
    }
    const plan::Instruction &x = rule.code[sum.operands[0]], &y = rule.code[sum.operands[1]];
    if (x.kind != Kind::argument || y.kind != Kind::argument || std::min(x.slot, y.slot) != i ||
        std::max(x.slot, y.slot) != count + i) {
      return false;
    }
  }
  return true;
}

// How the rule's applications may be grouped.
enum class Grouping {
  any,       // it is exact
  pairwise,  // it rounds, and the errors of a long run would add up
  written,   // a product of floats: a later stretch may be out of range while no prefix is
};

inline Grouping grouping_for(const plan::Formula& rule) {
  const auto rounds = [&](int result) { return is_float(rule.code[result].dtype); };
  const std::optional<ir::Function> function = sole_function(rule);
  if (std::none_of(rule.results.begin(), rule.results.end(), rounds) ||
      function == ir::Function::maximum || function == ir::Function::minimum) {
    return Grouping::any;
  }
  return function == ir::Function::multiply ? Grouping::written : Grouping::pairwise;
}

// A pairwise scan joins about this many items one after another.
constexpr int kLongestRun = 32;

}  // namespace matfuse::kernels::scan
