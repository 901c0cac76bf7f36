// Complex numbers as pairs of real arrays. Nothing here branches on a value, and infinities, NaN
// and signed zeros give what they give in NumPy, which for most functions is C's Annex G.
#pragma once

#include "ops/types.hpp"

namespace matfuse::ops {

struct Pair {
  Expr re, im;  // strong, and of one float type and shape

  // A constant of that type.
  Expr number(double value) const { return constant(value, type_of(re)); }
  bool is_narrow() const { return re.dtype() == DType::float32; }
};

Pair operator+(const Pair& z, const Pair& w);
Pair operator-(const Pair& z, const Pair& w);
Pair operator*(const Pair& z, const Pair& w);
Pair operator/(const Pair& z, const Pair& w);
Pair operator*(const Pair& z, const Expr& factor);
Pair choose(const Expr& condition, const Pair& z, const Pair& w);

// z times an even power of two that lets its parts be squared, and the modulus of that.
struct Scaled {
  explicit Scaled(const Pair& z);

  // A function of the factor, which is worked out while tracing.
  Expr of_factor(double (*function)(double)) const;

  Pair given;
  Expr is_huge, is_tiny, re, modulus;
};

Expr modulus(const Pair& z);

namespace elementary {
Pair sqrt(const Pair& z);
Pair exp(const Pair& z);
Pair expm1(const Pair& z);
Pair log(const Pair& z);
Pair pow(const Pair& z, const Pair& w);
Pair sinh(const Pair& z);
Pair cosh(const Pair& z);
Pair tanh(const Pair& z);
Pair asin(const Pair& z);
Pair acos(const Pair& z);
Pair acosh(const Pair& z);
Pair atanh(const Pair& z);
}  // namespace elementary

// A row of elementwise.def on its first and last operands. It gives one value, or two parts.
using ComplexRule = Exprs (*)(const Pair& z, const Pair& w);

// Fails with an error of type if the function is not defined for complex numbers.
ComplexRule complex_rule(ir::Function function);

}  // namespace matfuse::ops
