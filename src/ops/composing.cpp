#include "ops/composing.hpp"

#include "matfuse/complex.hpp"

namespace matfuse::ops {

Expr as_array(const Expr& x) { return is_inexact(x.dtype()) ? x : astype(x, x.dtype()); }

Expr as_inexact(const Expr& x) { return is_inexact(x.dtype()) ? x : astype(x, DType::float64); }

Expr widened_half(const Expr& x) { return is_half(x.dtype()) ? astype(x, DType::float32) : x; }

Expr conjugated(const Expr& x) { return is_complex(x.dtype()) ? conj(x) : x; }
Expr adjoint(const Expr& x) { return conj(x).mT(); }

void require_real(Name op, const Exprs& operands) {
  for (const Expr& operand : operands) {
    if (!is_complex(operand.dtype())) continue;
    fail(ErrorKind::type, "{}: needs real numbers: got {}. Take the parts one at a time.", op,
         name_of(operand.dtype()));
  }
}

Expr flattened(const Expr& x) { return reshape(x, {x.size()}); }

Expr with_rank(const Expr& x, int rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), std::max(rank - x.ndim(), 0), 1);
  return reshape(x, shape);
}

Expr along_axis(const Expr& vector, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = vector.size();
  return reshape(vector, shape);
}

Expr sum_in_type(const Expr& x, const Axes& axis) {
  return x.dtype() == DType::boolean ? any(x, axis) : cast(sum(x, axis), x.dtype());
}

}  // namespace matfuse::ops
