#include "ops/call.hpp"

namespace matfuse::ops {

Shape with_batch(const Expr& operand, int batch, const Shape& core) {
  Shape shape(operand.shape().begin(), operand.shape().begin() + batch);
  shape.insert(shape.end(), core.begin(), core.end());
  return shape;
}

Exprs call(const ir::Routine& routine, int batch, const Exprs& operands,
           std::vector<ir::Core> results, std::vector<i64> settings) {
  ir::Call op{&routine, batch, {}, std::move(results), std::move(settings)};
  for (const Expr& x : operands) {
    if (is_complex(x.dtype()) && !routine.takes_complex) {
      fail(ErrorKind::type, "{}: needs real numbers: got {}. Use real, imag or abs.", routine.name,
           name_of(x.dtype()));
    }
    op.operands.push_back({x.dtype(), Shape(x.shape().begin() + batch, x.shape().end())});
    invariant(x.shape() == with_batch(operands[0], batch, op.operands.back().shape),
              "a routine's operands differ in their batch axes");
  }
  invariant(!routine.works_in_place || op.operands[0] == op.results[0],
            "a routine works in place on an operand that is unlike its result");

  const auto like = [&](ir::Op kind, const ir::Core& core, const Exprs& inputs) {
    Shape shape = with_batch(operands[0], batch, core.shape);
    require_shape(routine.name, shape);
    if (element_count(shape) == 0 && std::holds_alternative<ir::Result>(kind)) {
      return zero({core.dtype}, shape);
    }
    return make(std::move(kind), {core.dtype}, std::move(shape), inputs);
  };
  const Expr node = like(op, op.results[0], operands);
  Exprs values;
  for (int slot = 0; slot < std::ssize(op.results); ++slot) {
    values.push_back(like(ir::Result{slot}, op.results[slot], {node}));
  }
  return values;
}

}  // namespace matfuse::ops
