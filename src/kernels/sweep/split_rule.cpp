#include "kernels/sweep/split_rule.hpp"

#include <numeric>

namespace matfuse::kernels {
namespace {

using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;
using Kind = Instruction::Kind;

// The types of before, here, after and the others.
std::vector<DType> own_arguments(const Formula& operand) {
  std::vector<DType> types(2, operand.result_dtype());
  for (const int result : operand.results) types.push_back(operand.code[result].dtype);
  return types;
}

}  // namespace

SplitRule split_rule(const Sweeps& sweeps) {
  const Formula& rule = sweeps.rule;
  std::vector<DType> arguments = own_arguments(sweeps.first_input);
  const std::vector<bool> varies = rule.depends_on_arguments();
  FormulaBuilder invariants(rule.domain);
  Formula everything = rule;
  everything.results.resize(rule.code.size());
  std::iota(everything.results.begin(), everything.results.end(), 0);
  const std::vector<int> in_invariants = invariants.inline_code(everything);

  // where(mask, new, here) would cost a selection for each cell, where a test for each column does.
  int result = rule.results[0];
  int changes = invariants.add({.dtype = DType::boolean, .constant = ir::Constant::of(true)});
  const Instruction& last = rule.code[result];
  if (last.kind == Kind::apply && last.function == ir::Function::where &&
      !varies[last.operands[0]]) {
    const auto is_here = [&](int operand) {
      const Instruction& value = rule.code[last.operands[operand]];
      return value.kind == Kind::argument && value.slot == 1;
    };
    const int mask = in_invariants[last.operands[0]];
    if (is_here(2)) {
      result = last.operands[1];
      changes = mask;
    } else if (is_here(1)) {
      result = last.operands[2];
      changes = invariants.apply(ir::Function::logical_not, DType::boolean, {mask});
    }
  }

  FormulaBuilder varying({});
  std::vector<int> passed = {changes};
  std::vector<int> in_varying(rule.code.size(), -1);
  const auto value_of = [&](int position) {
    const Instruction& value = rule.code[position];
    if (in_varying[position] >= 0) return in_varying[position];
    if (value.kind == Kind::constant) return varying.add(value);
    passed.push_back(in_invariants[position]);
    arguments.push_back(value.dtype);
    return in_varying[position] =
               varying.argument(static_cast<int>(arguments.size()) - 1, value.dtype);
  };
  for (int position = 0; position <= result; ++position) {
    if (!varies[position]) continue;
    Instruction instruction = rule.code[position];
    for (int& operand : instruction.operands) operand = value_of(operand);
    in_varying[position] = varying.add(std::move(instruction));
  }
  const int made = value_of(result);
  return {invariants.finish(passed), varying.finish({made}), std::move(arguments)};
}

}  // namespace matfuse::kernels
