#include "kernels/mend/problem.hpp"

#include <limits>

#include "base/check.hpp"
#include "device/wide.hpp"

namespace matfuse::kernels::mend {
namespace {

using ir::Function;
using plan::Formula;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Builds a formula whose numbers all have one float type.
class Code : public plan::FormulaBuilder {
 public:
  Code(const Shape& domain, DType dtype) : FormulaBuilder(domain), dtype_(dtype) {}

  int number(double value) {
    const bool is_single = dtype_ == DType::float32;
    return add({.dtype = dtype_,
                .constant = is_single ? ir::Constant::of(static_cast<float>(value))
                                      : ir::Constant::of(value)});
  }
  int call(Function function, std::vector<int> operands) {
    const bool is_test = ir::row_of(function).gives == ir::Gives::truth;
    return apply(function, is_test ? DType::boolean : dtype_, std::move(operands));
  }
  int where(int condition, int x, int y) { return call(Function::where, {condition, x, y}); }

 private:
  DType dtype_;
};

Operand operand_of(const Formula& values, const Formula& spill) {
  Code code(values.domain, values.result_dtype());
  const int value = code.inline_code(values)[0], zero = code.number(0);
  const std::vector<int> spilled = code.inline_code(spill);
  const int is_nan = code.call(Function::isnan, {value});
  const int number = code.where(is_nan, spilled[0], value);

  const int size =
      code.where(code.call(Function::isfinite, {value}), code.call(Function::abs, {value}), zero);
  const int has_spilled =
      code.call(Function::logical_xor, {is_nan, code.call(Function::isnan, {number})});
  const int exponent = code.call(Function::add, {code.call(Function::exponent, {number}),
                                                 code.where(is_nan, spilled[1], zero)});
  return {code.finish({code.where(has_spilled, code.number(std::numeric_limits<double>::infinity()),
                                  size)}),
          code.finish({code.call(Function::significand, {number}), exponent})};
}

// From a significand and an exponent to what the task's store takes.
Formula store_of_parts(const Formula& store, DType dtype, bool spills) {
  Code code(store.domain, dtype);
  const int significand = code.argument(0, dtype), exponent = code.argument(1, dtype);
  const int rounded = code.call(Function::scale, {significand, exponent});
  if (!spills) return plan::chain(code.finish({rounded}), store);

  const double least =
      dtype == DType::float32 ? scalar::kLeastNormal<float> : scalar::kLeastNormal<double>;
  const int is_normal =
      code.call(Function::logical_and,
                {code.call(Function::isfinite, {rounded}),
                 code.call(Function::greater_equal,
                           {code.call(Function::abs, {rounded}), code.number(least)})});
  const int fits = code.call(Function::logical_or,
                             {is_normal, code.call(Function::equal, {exponent, code.number(0)})});
  const int value = code.where(fits, rounded, code.number(kNaN));
  return plan::chain(code.finish({value, significand, exponent}), store);
}

}  // namespace

std::optional<Problem> Problem::of(const plan::Task& task, plan::Lowering& lowering,
                                   bool has_sums) {
  const auto* product = task.as<ir::Product>();
  if (!product || product->range == ir::Range::plain) return {};
  const Formula &left = task.operands[0], &right = task.operands[1];
  const Shape& shape = task.store.domain;
  const DType dtype = left.result_dtype();
  const bool spills = product->range == ir::Range::spilled;
  const bool is_in_place = task.store == Formula::storing(shape, task.store.destinations) &&
                           task.store.destinations.size() == (spills ? 3 : 1);
  Code unknown(shape, dtype);
  Problem problem = {
      .ordinary = {.op = ir::Product{product->left, product->right, product->symmetric},
                   .operands = {left, right},
                   .store = task.store},
      .dtype = dtype,
      .depth = left.domain.back(),
      .bands = {product->left.lowest, product->left.highest, product->right.lowest,
                product->right.highest},
      .spills = spills,
      .left = operand_of(left, task.operands[2]),
      .right = operand_of(right, task.operands[3]),
      .looks_at_sums =
          spills || (has_sums && is_in_place) ||
          element_count(shape) <= element_count(left.domain) + element_count(right.domain),
      .sums = unknown.finish({unknown.number(kNaN)}),
      .store = store_of_parts(task.store, dtype, spills)};

  if (problem.looks_at_sums) {
    plan::Access place = task.store.destinations[0];
    if (!is_in_place) {
      place = plan::Access::dense(lowering.temporary(element_count(shape) * size_of(dtype)), dtype,
                                  shape);
    }
    problem.always_stores = !is_in_place;
    problem.sums = Formula::loading(shape, place);
    problem.ordinary.store = Formula::storing(shape, {place});
  }
  return problem;
}

plan::Step Problem::describe() const {
  const double looked_at = looks_at_sums ? sums.bytes() : left.size.bytes() + right.size.bytes();
  return {.kind = "mend",
          .detail = fmt::format("sums of {} that left the range of {}, if any",
                                shape_text(store.domain), name_of(dtype)),
          .bytes = looked_at + (always_stores ? store.bytes() : 0)};
}

}  // namespace matfuse::kernels::mend
