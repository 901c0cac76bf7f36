// The parts of complex numbers. A real number is its own real part.
#pragma once

#include "matfuse/expr.hpp"

namespace matfuse {

Expr real(const Expr& x);
Expr imag(const Expr& x);
Expr conj(const Expr& x);
Expr angle(const Expr& x, bool deg = false);  // from -pi to pi, or in degrees

// Unlike `re + im * 1i`, it keeps infinities and the signs of zeros.
Expr make_complex(const Expr& re, const Expr& im);

}  // namespace matfuse
