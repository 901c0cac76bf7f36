#include "matfuse/complex.hpp"

#include <numbers>

#include "ops/types.hpp"

namespace matfuse {

using namespace ops;
using ir::Function;

namespace {

Expr part_of(const Expr& z, Function part) {
  const Type type{computed_in(z.dtype()), type_of(z).weak};
  if (z.node()->op == ir::Op(ir::Apply{Function::complex})) {
    const Expr given(z.node()->inputs[part == Function::real ? 0 : 1]);
    if (type_of(given) == type) return given;
  }
  return make(ir::Apply{part}, type, z.shape(), {z});
}

}  // namespace

Expr real(const Expr& x) { return is_complex(x.dtype()) ? part_of(x, Function::real) : x; }

Expr imag(const Expr& x) {
  return is_complex(x.dtype()) ? part_of(x, Function::imag) : zero(type_of(x), x.shape());
}

Expr conj(const Expr& x) {
  if (x.dtype() == DType::boolean) return astype(x, DType::int8);
  return is_complex(x.dtype()) ? make_complex(real(x), -imag(x)) : x;
}

Expr angle(const Expr& x, bool deg) {
  const Expr y = x.dtype() == DType::boolean ? astype(x, DType::float64) : x;
  const Expr radians = atan2(imag(y), real(y));
  return deg ? radians * (180 / std::numbers::pi) : radians;
}

Expr make_complex(const Expr& re, const Expr& im) {
  const Name op = "make_complex";
  const Type given = common_type({re, im});
  if (is_complex(given.dtype)) {
    fail(ErrorKind::type, "{}: the parts must be real: got {} and {}. Use re + im * 1j.", op,
         name_of(re.dtype()), name_of(im.dtype()));
  }
  const DType dtype = promote(given.dtype, DType::complex64);
  const Shape shape = common_shape(op, {re.shape(), im.shape()});
  const auto part = [&](const Expr& x) {
    return broadcast(op, cast(x, computed_in(dtype)), shape);
  };
  return make(ir::Apply{Function::complex}, {dtype, given.weak && dtype == DType::complex128},
              shape, {part(re), part(im)});
}

}  // namespace matfuse
