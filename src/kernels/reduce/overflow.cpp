#include "kernels/reduce/overflow.hpp"

#include <algorithm>

#include "device/wide.hpp"

namespace matfuse::kernels {
namespace {

using ir::Function;
using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;
using Kind = Instruction::Kind;

bool is_any_of(const Instruction& it, std::initializer_list<Function> functions) {
  return it.kind == Kind::apply && std::ranges::count(functions, it.function) > 0;
}

// `earlier` has the answer for each instruction before this one.
bool is_never_negative(const Instruction& it, const std::vector<bool>& earlier) {
  using enum Function;
  if (!is_float(it.dtype)) return it.dtype == DType::boolean;
  if (it.kind == Kind::constant) {
    return (it.dtype == DType::float32 ? it.constant.as<float>() : it.constant.as<double>()) >= 0;
  }
  const auto holds = [&](int operand) -> bool { return earlier[operand]; };
  return is_any_of(it, {abs, square, sqrt, exp, exp2, cosh, hypot}) ||
         (is_any_of(it, {multiply}) && it.operands[0] == it.operands[1]) ||
         (is_any_of(it, {maximum}) && std::ranges::any_of(it.operands, holds)) ||
         (is_any_of(it, {add, multiply, divide, minimum, where, cast}) &&
          std::ranges::all_of(it.operands, holds));
}

bool is_small(const Instruction& it, const Formula& formula) {
  using enum Function;
  return is_any_of(it, {sign, sin, cos, tanh, atan, atan2, erf, log, log1p, log2, log10}) ||
         (is_any_of(it, {cast}) && formula.code[it.operands[0]].dtype != DType::float64 &&
          (it.dtype == DType::float64 || !is_float(formula.code[it.operands[0]].dtype)));
}

int add_number(FormulaBuilder& builder, DType dtype, float number) {
  return builder.add({.dtype = dtype,
                      .constant = dtype == DType::float32 ? ir::Constant::of(number)
                                                          : ir::Constant::of(double{number})});
}

}  // namespace

bool shares_may_overflow(ir::Reduction reduction, const Formula& terms, int result) {
  if (reduction != ir::Reduction::sum || !is_float(terms.result_dtype(result))) return false;
  std::vector<bool> never_negative;
  never_negative.reserve(terms.code.size());
  for (const Instruction& it : terms.code) {
    never_negative.push_back(is_never_negative(it, never_negative));
  }
  const int term = terms.results[result];
  return !never_negative[term] && !is_small(terms.code[term], terms);
}

Formula with_scale(const Formula& terms) {
  FormulaBuilder builder(terms.domain);
  const int term = builder.inline_code(terms)[0];
  return builder.finish({term, add_number(builder, terms.result_dtype(), scalar::kScaleDown)});
}

Formula scaled_down(const Formula& terms) {
  FormulaBuilder builder(terms.domain);
  const std::vector<int> factors = builder.inline_code(with_scale(terms));
  return builder.finish({builder.apply(Function::multiply, terms.result_dtype(), factors)});
}

Formula plain_and_scaled(const Formula& terms, int axis) {
  Shape domain = terms.domain;
  domain.insert(domain.begin() + axis, 2);
  ir::IndexMap map = ir::IndexMap::identity(terms.rank() + 1);
  map.axes.erase(map.axes.begin() + axis);
  FormulaBuilder builder(domain);
  const DType dtype = terms.result_dtype();
  const std::vector<int> factors = builder.inline_code(reindex(with_scale(terms), domain, map));
  const int is_plain = builder.add({.kind = Kind::inside,
                                    .dtype = DType::boolean,
                                    .guards = {ir::Affine::axis(terms.rank() + 1, axis) * -1}});
  const int scaled = builder.apply(Function::multiply, dtype, factors);
  return builder.finish({builder.apply(Function::where, dtype, {is_plain, factors[0], scaled})});
}

Formula mending(const Formula& store, const plan::Access& scaled) {
  const DType dtype = scaled.dtype;
  FormulaBuilder builder(store.domain);
  const int total = builder.argument(0, dtype);
  const int is_sound = builder.apply(Function::isfinite, DType::boolean, {total});
  const int again =
      builder.apply(Function::multiply, dtype,
                    {builder.load(scaled), add_number(builder, dtype, 1 / scalar::kScaleDown)});
  return chain(builder.finish({builder.apply(Function::where, dtype, {is_sound, total, again})}),
               store);
}

void lower_sum_of_shares(plan::Task sum, Formula scaled_shares, plan::Lowering& lowering) {
  const Shape shape = sum.store.domain;
  const DType dtype = scaled_shares.result_dtype();
  const auto scaled =
      plan::Access::dense(lowering.temporary(element_count(shape) * size_of(dtype)), dtype, shape);
  sum.store = mending(sum.store, scaled);
  const plan::Task both[] = {{.op = sum.op,
                              .operands = {std::move(scaled_shares)},
                              .store = Formula::storing(shape, {scaled})},
                             sum};
  lowering.lower(both);
}

}  // namespace matfuse::kernels
