// Roots, powers, and the exponential function and its kin, on pairs. The forms of tanh and of the
// inverse functions are from W. Kahan, "Branch cuts for complex elementary functions" (1987).
#include <cmath>
#include <numbers>

#include "ops/complex/pair.hpp"

namespace matfuse::ops {
namespace {

using std::numbers::ln2, std::numbers::pi;

// NumPy multiplies out whole powers below this, so that i ** 2 is exactly -1.
constexpr int kMultipliedPowers = 100;

// Beyond this, 1 is nothing beside the square of a number.
double far_from_one(const Pair& z) { return z.is_narrow() ? 0x1p13 : 0x1p28; }

// A little short of where e^x overflows. Times a small sine, it may not.
Expr is_steep(const Pair& z, const Expr& x) { return x > (z.is_narrow() ? 88 : 709); }

// e^x times a sine or cosine of y that is NaN because y is not finite, where x is infinite too.
Expr is_lost(const Pair& z) { return isinf(z.re) && !isfinite(z.im); }

// sinh(x) * a and cosh(x) * b. A zero of sinh(x) or of sin(y) is exact, and outweighs Inf and NaN.
Pair hyperbolic(const Pair& z, bool is_odd) {
  const Expr splits = is_steep(z, abs(z.re));
  const Expr x = where(splits, z.re / 2, z.re);
  const Expr odd = sinh(x), even = cosh(x), rest = where(splits, 2 * even, 1);
  const auto times = [&](const Expr& size, const Expr& wave) {
    const Expr zero = copysign(z.number(0), size) * copysign(z.number(1), wave);
    return where(size == 0 || wave == 0, zero, size * wave * rest);
  };
  const Expr first = is_odd ? odd : even;
  return {where(is_lost(z), first, times(first, cos(z.im))), times(is_odd ? even : odd, sin(z.im))};
}

Pair one_like(const Pair& z) { return {ones_like(z.re), zeros_like(z.re)}; }

Pair whole_power(Pair z, int count) {
  std::optional<Pair> result;
  for (; count > 0; count /= 2, z = z * z) {
    if (count % 2 == 1) result = result ? *result * z : z;
  }
  return result.value_or(one_like(z));
}

Pair whole_power(Pair z, const Expr& count) {
  const Expr bits = astype(count, DType::int32);
  Pair result = choose((bits & 1) != 0, z, one_like(z));
  for (int bit = 2; bit < kMultipliedPowers; bit *= 2) {
    z = z * z;
    result = choose((bits & bit) != 0, choose((bits & (bit - 1)) != 0, result * z, z), result);
  }
  return result;
}

// What asin and acos share: the roots of 1 - z and 1 + z, and the imaginary part of asin.
struct Arc {
  explicit Arc(const Pair& z)
      : below(elementary::sqrt({1 - z.re, -z.im})),
        above(elementary::sqrt({1 + z.re, z.im})),
        is_far(abs(z.re) > far_from_one(z) || abs(z.im) > far_from_one(z)),
        height(where(is_far, copysign(elementary::log(z).re + ln2, z.im),
                     asinh(below.re * above.im - below.im * above.re))) {}

  Pair below, above;
  Expr is_far, height;
};

}  // namespace

Pair elementary::sqrt(const Pair& z) {
  const Scaled scaled(z);
  const Expr larger = matfuse::sqrt((abs(scaled.re) + scaled.modulus) / 2) *
                      scaled.of_factor([](double factor) { return 1 / std::sqrt(factor); });
  const Expr smaller = where(larger == 0, 0, abs(z.im) / (2 * larger));
  const Pair root = choose(z.re < 0, {smaller, larger}, {larger, smaller});
  return choose(isinf(z.im), {abs(z.im), z.im}, {root.re, copysign(root.im, z.im)});
}

Pair elementary::exp(const Pair& z) {
  const Expr splits = is_steep(z, z.re);
  const Expr size = matfuse::exp(where(splits, z.re / 2, z.re));
  const Pair result = Pair{cos(z.im), sin(z.im)} * size * where(splits, size, 1);
  return choose(is_lost(z), {size, copysign(size * 0, z.im)},
                {result.re, where(z.im == 0, z.im, result.im)});
}

Pair elementary::expm1(const Pair& z) {
  return {matfuse::expm1(z.re) * cos(z.im) - 2 * square(sin(z.im / 2)),
          matfuse::exp(z.re) * sin(z.im)};
}

Pair elementary::log(const Pair& z) {
  const Scaled scaled(z);
  const Expr larger = maximum(abs(z.re), abs(z.im)), smaller = minimum(abs(z.re), abs(z.im));
  const Expr near_one = log1p((larger - 1) * (larger + 1) + square(smaller)) / 2;
  const Expr elsewhere = matfuse::log(scaled.modulus) -
                         scaled.of_factor([](double factor) { return std::log(factor); });
  return {where(larger > 0.5 && larger < 2, near_one, elsewhere), atan2(z.im, z.re)};
}

Pair elementary::pow(const Pair& z, const Pair& w) {
  const Expr is_zero = z.re == 0 && z.im == 0;
  const Expr of_zero = where(w.re > 0, z.number(0), z.number(NAN));
  const std::optional<Number> real = number_in(w.re), imaginary = number_in(w.im);
  const auto general = [&] { return exp(w * log(z)); };
  if (real && imaginary) {
    const double n = to_double(*real);
    const bool is_whole =
        to_double(*imaginary) == 0 && n == std::trunc(n) && std::abs(n) < kMultipliedPowers;
    if (!is_whole) return choose(is_zero, {of_zero, of_zero}, general());
    Pair power = whole_power(z, static_cast<int>(std::abs(n)));
    if (n == 0) return power;
    return choose(is_zero, {of_zero, of_zero}, n > 0 ? power : one_like(z) / power);
  }
  const Expr is_whole = w.im == 0 && w.re == trunc(w.re) && abs(w.re) < kMultipliedPowers;
  const Pair power = whole_power(z, abs(w.re));
  return choose(is_zero && (w.re != 0 || w.im != 0), {of_zero, of_zero},
                choose(is_whole, choose(w.re < 0, one_like(z) / power, power), general()));
}

Pair elementary::sinh(const Pair& z) { return hyperbolic(z, true); }
Pair elementary::cosh(const Pair& z) { return hyperbolic(z, false); }

Pair elementary::tanh(const Pair& z) {
  const Expr t = tan(where(is_lost(z), copysign(z.number(0), z.im), z.im)), beta = 1 + square(t);
  const Expr s = matfuse::sinh(z.re), below = 1 + beta * square(s);
  const Pair near = {beta * matfuse::sqrt(1 + square(s)) * s / below, t / below};
  const Pair far = {copysign(1 + 0 * t, z.re), 4 * t / beta * matfuse::exp(-2 * abs(z.re))};
  const Pair result = choose(abs(z.re) > (z.is_narrow() ? 10 : 20), far, near);
  return {where(z.re == 0, z.re, result.re), where(z.im == 0, z.im, result.im)};
}

Pair elementary::asin(const Pair& z) {
  const Arc arc(z);
  const Expr run = arc.below.re * arc.above.re - arc.below.im * arc.above.im;
  return {where(z.re == 0, z.re, atan2(z.re, where(arc.is_far, abs(z.im), run))), arc.height};
}

Pair elementary::acos(const Pair& z) {
  const Arc arc(z);
  const Expr turn =
      atan2(where(arc.is_far, abs(z.im), arc.below.re), where(arc.is_far, z.re, arc.above.re));
  return {where(z.re == 0, pi / 2, where(arc.is_far, turn, 2 * turn)), -arc.height};
}

Pair elementary::acosh(const Pair& z) {
  const Pair turn = acos(z);
  return {abs(turn.im), copysign(turn.re, z.im)};
}

Pair elementary::atanh(const Pair& z) {
  const Expr x = abs(z.re), y = abs(z.im), size = modulus(z);
  const Expr is_far = size > far_from_one(z);
  const Expr near = log1p(4 * x / (square(1 - x) + square(y))) / 4;
  const Expr at_pole = (ln2 - matfuse::log(y)) / 2;  // where y * y may underflow
  const Expr re = where(
      x == 0 || isinf(size), 0,
      where(is_far, x / size / size, where(x == 1 && y < 1 / far_from_one(z), at_pole, near)));
  const Expr im = where(is_far && !isnan(y), pi / 2 - where(isinf(size), 0, y / size / size),
                        atan2(2 * y, (1 - x) * (1 + x) - square(y)) / 2);
  return {copysign(re, z.re), copysign(im, z.im)};
}

}  // namespace matfuse::ops
