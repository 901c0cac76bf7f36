// Code on pairs, parted into what is the same along a row, the same along a column, and neither.
#pragma once

#include <array>

#include "plan/formula.hpp"

namespace matfuse::kernels::pairs {

bool varies_along(const plan::Instruction& instruction, int axis);  // by its own addresses
bool varies_along(const plan::Formula& formula, int axis);

// The operands of an instruction, or nothing if it does not apply `function`.
std::vector<int> operands_of(const plan::Instruction& instruction, ir::Function function);

bool is_exponential(ir::Function function);

int number(plan::FormulaBuilder& code, DType dtype, double value);
std::optional<double> constant_of(const plan::Instruction& instruction);

// Two values whose product is the one at `position`, for a multiply-add.
std::array<int, 2> factors_of(plan::FormulaBuilder& code, int position);

// The formula with only `axes`, in that order. Any other axis is taken at 0.
plan::Formula with_axes(const plan::Formula& formula, const std::vector<int>& axes);

struct Sides {
  plan::Formula of_row, of_column;
  plan::Formula of_pair;  // takes the results of those two as its arguments from `first` on

  // Constants stay with the pairs, and so, if `keeps_scalars`, does all that has no index.
  static Sides of(const plan::Formula& formula, int row_axis, int first, bool keeps_scalars);
};

}  // namespace matfuse::kernels::pairs
