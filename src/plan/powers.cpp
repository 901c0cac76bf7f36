#include "plan/powers.hpp"

#include <algorithm>
#include <cmath>

namespace matfuse::plan {
namespace {

using enum ir::Function;

bool is_float_power(const Instruction& it) {
  return it.kind == Instruction::Kind::apply && it.function == pow && is_float(it.dtype);
}

// Each step takes the value nearer to the result, so none leaves the range that the result is in.
std::optional<int> expand(FormulaBuilder& code, DType dtype, int x, double exponent) {
  const auto on = [&](ir::Function function, std::vector<int> operands) {
    return code.apply(function, function == equal ? DType::boolean : dtype, std::move(operands));
  };
  const auto number = [&](double value) {
    const bool is_narrow = dtype == DType::float32;
    return code.add({.dtype = dtype,
                     .constant = is_narrow ? ir::Constant::of(static_cast<float>(value))
                                           : ir::Constant::of(value)});
  };
  if (exponent == 3) return on(multiply, {on(square, {x}), x});
  if (exponent == 4) return on(square, {on(square, {x})});
  if (exponent == -2) return on(divide, {on(divide, {number(1), x}), x});
  if (exponent == -3) return on(divide, {*expand(code, dtype, x, -2), x});

  // For a root, pow takes -0 as 0 and -Inf as Inf.
  const int base =
      on(where, {on(equal, {x, number(-INFINITY)}), number(INFINITY), on(add, {x, number(0)})});
  if (exponent == -0.5) return on(divide, {number(1), on(sqrt, {base})});
  const int factor = exponent < 0 ? on(divide, {number(1), base}) : base;
  if (std::abs(exponent) == 1.5) return on(multiply, {factor, on(sqrt, {factor})});
  if (exponent == 2.5) return on(multiply, {on(square, {base}), on(sqrt, {base})});
  return {};
}

}  // namespace

Formula expand_powers(const Formula& formula) {
  if (std::ranges::none_of(formula.code, is_float_power)) return formula;
  FormulaBuilder code(formula.domain);
  const std::vector<int> results = FormulaBuilder::replay(formula, [&](Instruction it) {
    if (is_float_power(it) && code.at(it.operands[1]).kind == Instruction::Kind::constant) {
      const ir::Constant given = code.at(it.operands[1]).constant;
      const double exponent = it.dtype == DType::float32 ? given.as<float>() : given.as<double>();
      if (const std::optional<int> value = expand(code, it.dtype, it.operands[0], exponent))
        return *value;
    }
    return code.add(std::move(it));
  });
  return code.finish(results, formula.destinations);
}

}  // namespace matfuse::plan
