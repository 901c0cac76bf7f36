// Element-wise functions that are made from those of elementwise.def.
#include <cmath>
#include <numbers>

#include "matfuse/complex.hpp"
#include "matfuse/gradients.hpp"
#include "ops/composing.hpp"
#include "ops/labels.hpp"

namespace matfuse {

using namespace ops;

namespace {

constexpr double kPi = std::numbers::pi;

// `formula` of operands in the type that a function such as `atan2` gives, rounded to it once.
template <class Formula>
Expr of_floats(Name op, const Expr& x, const Expr& y, Formula formula) {
  require_real(op, {x, y});
  common_shape(op, {x.shape(), y.shape()});
  const Type type = type_of(atan2(x, y));
  const auto widened = [&](const Expr& operand) {
    return type.weak ? operand * 1.0 : astype(cast(operand, type.dtype), computed_in(type.dtype));
  };
  return cast(formula(widened(x), widened(y)), type.dtype);
}

template <class Formula>
Expr of_float(Name op, const Expr& x, Formula formula) {
  return of_floats(op, x, x, [&](const Expr& a, const Expr& /*same*/) { return formula(a); });
}

// The smaller less the larger, which is 0 for equal infinities too.
Expr gap(const Expr& x, const Expr& y) { return where(x == y, 0, -abs(x - y)); }

using Unary = Expr (*)(const Expr&);

// A formula with `maximum` and `abs` has a corner at x = y, where the function has none.
Expr without_corner(const Expr& value, const Expr& x, const Expr& y, Unary power, Unary logarithm) {
  const Expr top = maximum(x, y), shift = stop_gradient(top);
  return with_derivatives_of(
      value, where(isfinite(top), logarithm(power(x - shift) + power(y - shift)), top));
}

Expr unless_nan(const Expr& x, const Expr& y, const Expr& extreme) {
  if (!is_inexact(extreme.dtype())) return extreme;
  return where(isnan(x), y, where(isnan(y), x, extreme));
}

// NumPy's cast on x86-64, which for the widest types does not wrap what they cannot hold.
Expr as_integers(const Expr& whole, DType dtype) {
  const int bits = 8 * size_of(dtype);
  Expr wrapped = cast(whole, dtype);
  if (dtype == DType::uint64) {
    return where(whole < 0x1p64, wrapped, cast(where(isnan(whole), 0x1p63, 0.0), dtype));
  }
  if (bits < 32 || !is_signed_integer(dtype)) return wrapped;
  const double limit = std::ldexp(1.0, bits - 1);
  return cast(where(abs(whole) < limit, whole, -limit), dtype);
}

}  // namespace

Expr positive(const Expr& x) {
  if (x.dtype() != DType::boolean) return x;
  fail(ErrorKind::type, "positive: bool is not supported. Use astype.");
}

Expr reciprocal(const Expr& x) {
  if (is_inexact(x.dtype())) return pow(x, -1);
  fail(ErrorKind::type, "reciprocal: needs floats: got {}. Use 1 / x, or astype.",
       name_of(x.dtype()));
}

Expr round(const Expr& x, std::int64_t decimals) {
  if (x.dtype() == DType::boolean) {
    fail(ErrorKind::type, "round: bool is not supported. Use astype.");
  }
  if (is_integer(x.dtype()) && decimals >= 0) return as_array(x);
  if (decimals == 0) return rint(x);
  if (is_complex(x.dtype())) {
    return make_complex(round(real(x), decimals), round(imag(x), decimals));
  }
  double scale = 1;  // by repeated multiplication, as NumPy's is
  for (i64 i = 0; i != decimals && std::isfinite(scale); i += decimals > 0 ? 1 : -1) scale *= 10;
  if (is_integer(x.dtype())) return as_integers(rint(x / scale) * scale, x.dtype());
  return cast(decimals > 0 ? rint(x * scale) / scale : rint(x / scale) * scale, x.dtype());
}

Expr fmax(const Expr& x, const Expr& y) { return unless_nan(x, y, maximum(x, y)); }
Expr fmin(const Expr& x, const Expr& y) { return unless_nan(x, y, minimum(x, y)); }

Expr heaviside(const Expr& x, const Expr& at_zero) {
  return of_floats("heaviside", x, at_zero, [](const Expr& a, const Expr& b) {
    return where(a == 0, b, maximum(sign(a), 0));
  });
}

Expr logaddexp(const Expr& x, const Expr& y) {
  return of_floats("logaddexp", x, y, [](const Expr& a, const Expr& b) {
    return without_corner(maximum(a, b) + log1p(exp(gap(a, b))), a, b, exp, log);
  });
}

Expr logaddexp2(const Expr& x, const Expr& y) {
  return of_floats("logaddexp2", x, y, [](const Expr& a, const Expr& b) {
    const Expr rest = where(a == b, 1, log1p(exp2(gap(a, b))) * std::numbers::log2e);
    return without_corner(maximum(a, b) + rest, a, b, exp2, log2);
  });
}

Expr deg2rad(const Expr& x) {
  return of_float("deg2rad", x, [](const Expr& a) { return a * (kPi / 180); });
}

Expr rad2deg(const Expr& x) {
  return of_float("rad2deg", x, [](const Expr& a) { return a * (180 / kPi); });
}

Expr sinc(const Expr& x) {
  const Expr angle = kPi * x;
  const Expr ratio = sin(angle) / angle, squared = square(angle);
  // Near 0, the terms of the quotient's derivative cancel.
  const Expr series =
      1 - squared / 6 * (1 - squared / 20 * (1 - squared / 42 * (1 - squared / 72)));
  return with_derivatives_of(where(angle == 0, 1, ratio), where(abs(angle) < 0.1, series, ratio));
}

Expr expit(const Expr& x) {
  return of_float("expit", x, [](const Expr& a) {
    const Expr small = exp(where(a < 0, a, -a));  // which cannot overflow
    return where(a < 0, small, 1) / (1 + small);
  });
}

Expr logit(const Expr& x) {
  return of_float("logit", x, [](const Expr& p) {
    // Near a half, the quotient is too close to 1 for its logarithm to be accurate.
    return where(abs(p - 0.5) < 0.25, 2 * atanh(2 * p - 1), log(p / (1 - p)));
  });
}

Expr nan_to_num(const Expr& x, const Expr& nan, const std::optional<Expr>& posinf,
                const std::optional<Expr>& neginf) {
  if (is_complex(x.dtype())) {
    return make_complex(nan_to_num(real(x), nan, posinf, neginf),
                        nan_to_num(imag(x), nan, posinf, neginf));
  }
  if (!is_float(x.dtype())) return as_array(x);
  const DTypeRow& facts = facts_of(x.dtype());
  const double largest = std::ldexp(1 - std::ldexp(1.0, -facts.digits), facts.range);
  const auto typed = [&](const Expr& value) {
    return broadcast("nan_to_num", cast(value, x.dtype()), x.shape());
  };
  const Expr bound =
      where(x > 0, typed(posinf.value_or(largest)), typed(neginf.value_or(-largest)));
  return where(isnan(x), typed(nan), where(isinf(x), bound, x));
}

}  // namespace matfuse
