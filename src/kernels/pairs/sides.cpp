#include "kernels/pairs/sides.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace matfuse::kernels::pairs {

using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;
using Kind = Instruction::Kind;

bool varies_along(const Instruction& instruction, int axis) {
  const auto moves = [&](const ir::Affine& affine) {
    return axis < std::ssize(affine.coefficients) && affine.coefficients[axis] != 0;
  };
  return moves(instruction.index) || moves(instruction.access.element) ||
         std::ranges::any_of(instruction.guards, moves);
}

bool varies_along(const Formula& formula, int axis) {
  return std::ranges::any_of(formula.code, [&](auto& it) { return varies_along(it, axis); });
}

std::vector<int> operands_of(const Instruction& instruction, ir::Function function) {
  const bool applies = instruction.kind == Kind::apply && instruction.function == function;
  return applies ? instruction.operands : std::vector<int>{};
}

bool is_exponential(ir::Function function) {
  using enum ir::Function;
  return function == exp || function == exp2 || function == quick_exp2;
}

int number(FormulaBuilder& code, DType dtype, double value) {
  const auto bits = [&]<class T>(T) { return ir::Constant::of(static_cast<T>(value)); };
  return code.add({.dtype = dtype, .constant = with_type(dtype, bits)});
}

std::optional<double> constant_of(const Instruction& instruction) {
  if (instruction.kind != Kind::constant) return {};
  return with_type(instruction.dtype,
                   [&]<class T>(T) { return static_cast<double>(instruction.constant.as<T>()); });
}

std::array<int, 2> factors_of(FormulaBuilder& code, int position) {
  for (const ir::Function function : {ir::Function::multiply, ir::Function::square}) {
    const std::vector<int> factors = operands_of(code.at(position), function);
    if (!factors.empty()) return {factors.front(), factors.back()};
  }
  return {position, number(code, code.at(position).dtype, 1)};
}

Formula with_axes(const Formula& formula, const std::vector<int>& axes) {
  const int rank = static_cast<int>(axes.size());
  ir::IndexMap map = {rank, std::vector(formula.rank(), ir::Affine::fixed(rank, 0))};
  Shape domain;
  for (int axis = 0; axis < rank; ++axis) {
    map.axes[axes[axis]] = ir::Affine::axis(rank, axis);
    domain.push_back(formula.domain[axes[axis]]);
  }
  return reindex(formula, domain, map);
}

Sides Sides::of(const Formula& formula, int row_axis, int first, bool keeps_scalars) {
  constexpr int kRow = 1, kColumn = 2, kBoth = 3, kOther = 4;
  std::vector<int> varies;
  for (const Instruction& it : formula.code) {
    int bits = it.kind == Kind::argument ? kBoth : 0;
    if (it.kind == Kind::scalar && !keeps_scalars) bits = kOther;
    if (it.reads_memory() || it.kind == Kind::index || it.kind == Kind::inside) bits = kOther;
    if (varies_along(it, row_axis)) bits |= kRow;
    if (varies_along(it, row_axis + 1)) bits |= kColumn;
    for (const int operand : it.operands) bits |= varies[operand];
    varies.push_back(bits);
  }

  std::vector<int> of_row, of_column;
  const auto hand_on = [&](int position) {
    const int bits = varies[position];
    if (bits == 0 || (bits & kBoth) == kBoth) return;
    std::vector<int>& side = bits & kColumn ? of_column : of_row;
    if (std::ranges::count(side, position) == 0) side.push_back(position);
  };
  for (std::size_t at = 0; at < formula.code.size(); ++at) {
    if ((varies[at] & kBoth) == kBoth) std::ranges::for_each(formula.code[at].operands, hand_on);
  }
  std::ranges::for_each(formula.results, hand_on);

  Formula pairs = formula;
  for (const std::vector<int>* side : {&of_row, &of_column}) {
    for (const int at : *side) {
      pairs.code[at] = {.kind = Kind::argument, .dtype = formula.code[at].dtype, .slot = first++};
    }
  }
  return {Formula{formula.domain, formula.code, of_row}.into({}),
          Formula{formula.domain, formula.code, of_column}.into({}), pairs.into({})};
}

}  // namespace matfuse::kernels::pairs
