#include "plan/algebra/wide.hpp"

#include <limits>

#include "device/wide.hpp"
#include "ops/types.hpp"

namespace matfuse::plan::algebra {
namespace {

using ir::Function;
using ir::Range;

Expr apply(Function function, const Exprs& operands) {
  return ops::make(ir::Apply{function}, {operands[0].dtype()}, operands[0].shape(), operands);
}

Expr filled(const Expr& like, double number) {
  return broadcast_to(ops::constant(number, {like.dtype()}), like.shape());
}

Expr nan_like(const Expr& x) { return filled(x, std::numeric_limits<double>::quiet_NaN()); }

Expr is_normal(const Expr& x) {
  const double least =
      x.dtype() == DType::float32 ? scalar::kLeastNormal<float> : scalar::kLeastNormal<double>;
  return logical_and(isfinite(x), abs(x) >= filled(x, least));
}

// Unlike a spill, these hold everywhere.
Wide::Spill parts_of(const Wide& x) {
  const Expr is_spilled = isnan(x.value);
  const Expr number = x.spill ? where(is_spilled, x.spill->significand, x.value) : x.value;
  Expr exponent = apply(Function::exponent, {number});
  if (x.spill) exponent = exponent + where(is_spilled, x.spill->exponent, filled(number, 0));
  return {apply(Function::significand, {number}), exponent};
}

}  // namespace

Wide Wide::viewed(const std::function<Expr(const Expr&)>& view) const {
  if (!spill) return {view(value)};
  return {view(value), Spill{view(spill->significand), view(spill->exponent)}};
}

Expr Wide::rounded() const {
  if (!spill) return value;
  return where(isnan(value), apply(Function::scale, {spill->significand, spill->exponent}), value);
}

Range range_for(DType dtype, bool is_last) {
  if (!is_float(dtype)) return Range::plain;
  return is_last ? Range::mended : Range::spilled;
}

Wide termwise(Function function, const Wide& x, const Wide& y, Range range) {
  const Expr result = apply(function, {x.value, y.value});
  if (range == Range::plain) return {result};
  const Expr is_right = logical_or(is_normal(result), logical_or(x.value == 0, y.value == 0));
  const Wide::Spill a = parts_of(x), b = parts_of(y);
  const Function on_exponents = function == Function::divide ? Function::subtract : Function::add;
  return {where(is_right, result, nan_like(result)),
          Wide::Spill{apply(function, {a.significand, b.significand}),
                      apply(on_exponents, {a.exponent, b.exponent})}};
}

Wide scaled(const Wide& x, const Scaling& scaling) {
  if (!scaling.scalar) {
    Wide negated = x;
    negated.value = apply(scaling.function, {x.value});
    if (x.spill) negated.spill->significand = apply(scaling.function, {x.spill->significand});
    return negated;
  }
  const int rank = x.value.ndim();
  const std::vector<ir::Affine> origin(scaling.scalar->rank(), ir::Affine::fixed(rank, 0));
  const Expr scalar = ops::view(Expr(scaling.scalar), {rank, origin}, x.value.shape());
  return termwise(scaling.function, x, {scalar}, range_for(x.value.dtype(), false));
}

Wide product_of(const Wide& left, const Wide& right, const ir::Product& structure) {
  const Expr plain = product_of(left.value, right.value, structure);
  if (structure.range == Range::plain) return {plain};

  Exprs inputs = {Expr(plain.node()->inputs[0]), Expr(plain.node()->inputs[1])};
  for (const int side : {0, 1}) {
    const Expr operand = inputs[side];
    const Wide::Spill spill =
        (side == 0 ? left : right)
            .spill.value_or(Wide::Spill{nan_like(operand), filled(operand, 0)});
    inputs.push_back(broadcast_to(spill.significand, operand.shape()));
    inputs.push_back(broadcast_to(spill.exponent, operand.shape()));
  }
  const ops::Type type{plain.dtype()};
  const Expr product = ops::make(structure, type, plain.shape(), inputs);
  if (structure.range == Range::mended) return {product};
  return {product, Wide::Spill{ops::make(ir::Result{1}, type, plain.shape(), {product}),
                               ops::make(ir::Result{2}, type, plain.shape(), {product})}};
}

}  // namespace matfuse::plan::algebra
