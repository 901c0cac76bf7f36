// Arithmetic on pairs, and which of the element-wise functions take them.
#include <cmath>
#include <map>
#include <numbers>

#include "ops/complex/pair.hpp"

namespace matfuse::ops {
namespace {

using ir::Function;

// The parts of numbers beyond 2^±limit are moved back by 2^shift.
struct Scaling {
  int limit, shift;
};

Scaling scaling_for(const Pair& z) { return z.is_narrow() ? Scaling{50, 90} : Scaling{450, 700}; }

Expr has_nan(const Pair& z) { return isnan(z.re) || isnan(z.im); }
Expr has_infinity(const Pair& z) { return isinf(z.re) || isinf(z.im); }

// NumPy orders by the real part first. A NaN anywhere makes it false.
Expr precedes(const Pair& z, const Pair& w, bool or_equals) {
  return (z.re < w.re && !isnan(z.im) && !isnan(w.im)) ||
         (z.re == w.re && (or_equals ? z.im <= w.im : z.im < w.im));
}

Pair direction(const Pair& z) {
  const Expr size = modulus(z);
  const auto part = [&](const Expr& x, const Expr& other) {
    const Expr of_infinite = where(isinf(x), where(isinf(other), NAN, sign(x)), 0);
    return where(size == 0, 0, where(isinf(size), of_infinite, x / size));
  };
  return {part(z.re, z.im), part(z.im, z.re)};
}

Pair times_i(const Pair& z) { return {-z.im, z.re}; }
Pair over_i(const Pair& z) { return {z.im, -z.re}; }

Exprs given(const Pair& z) { return {z.re, z.im}; }
Exprs given(const Expr& x) { return {x}; }

}  // namespace

Pair operator+(const Pair& z, const Pair& w) { return {z.re + w.re, z.im + w.im}; }
Pair operator-(const Pair& z, const Pair& w) { return {z.re - w.re, z.im - w.im}; }
Pair operator*(const Pair& z, const Expr& factor) { return {z.re * factor, z.im * factor}; }

Pair operator*(const Pair& z, const Pair& w) {
  return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}

// Smith's method, which squares nothing.
Pair operator/(const Pair& z, const Pair& w) {
  const Expr is_flat = abs(w.re) >= abs(w.im);
  const Expr larger = where(is_flat, w.re, w.im), smaller = where(is_flat, w.im, w.re);
  const Expr is_zero = is_flat && larger == 0;
  const Expr ratio = smaller / larger;
  const Pair part = z * ratio;
  const Pair top =
      choose(is_flat, {z.re + part.im, z.im - part.re}, {part.re + z.im, part.im - z.re});
  return choose(is_zero, z, top) * (1 / where(is_zero, 0, larger + smaller * ratio));
}

Pair choose(const Expr& condition, const Pair& z, const Pair& w) {
  return {where(condition, z.re, w.re), where(condition, z.im, w.im)};
}

Scaled::Scaled(const Pair& z) : given(z), is_huge(false), is_tiny(false), re(z.re), modulus(z.re) {
  const Expr larger = maximum(abs(z.re), abs(z.im));
  is_huge = larger > std::ldexp(1.0, scaling_for(z).limit);
  is_tiny = larger < std::ldexp(1.0, -scaling_for(z).limit);
  const Pair moved = z * of_factor([](double factor) { return factor; });
  re = moved.re;
  modulus = where(has_infinity(z), INFINITY, sqrt(square(moved.re) + square(moved.im)));
}

Expr Scaled::of_factor(double (*function)(double)) const {
  const auto at = [&](int exponent) { return given.number(function(std::ldexp(1.0, exponent))); };
  const int shift = scaling_for(given).shift;
  return where(is_huge, at(-shift), where(is_tiny, at(shift), at(0)));
}

Expr modulus(const Pair& z) {
  const Scaled scaled(z);
  return scaled.modulus * scaled.of_factor([](double factor) { return 1 / factor; });
}

ComplexRule complex_rule(Function function) {
  namespace of = elementary;
  using namespace std::numbers;
#define MATFUSE_RULE(name, ...)                                                          \
  {                                                                                      \
    Function::name,                                                                      \
        [](const Pair& z, [[maybe_unused]] const Pair& w) { return given(__VA_ARGS__); } \
  }
  static const std::map<Function, ComplexRule> rules = {
      MATFUSE_RULE(real, z.re),
      MATFUSE_RULE(imag, z.im),
      MATFUSE_RULE(add, z + w),
      MATFUSE_RULE(subtract, z - w),
      MATFUSE_RULE(multiply, z * w),
      MATFUSE_RULE(divide, z / w),
      MATFUSE_RULE(pow, of::pow(z, w)),
      MATFUSE_RULE(maximum, choose(has_nan(z) || precedes(w, z, true), z, w)),
      MATFUSE_RULE(minimum, choose(has_nan(z) || precedes(z, w, true), z, w)),
      MATFUSE_RULE(equal, z.re == w.re && z.im == w.im),
      MATFUSE_RULE(not_equal, z.re != w.re || z.im != w.im),
      MATFUSE_RULE(less, precedes(z, w, false)),
      MATFUSE_RULE(less_equal, precedes(z, w, true)),
      MATFUSE_RULE(greater, precedes(w, z, false)),
      MATFUSE_RULE(greater_equal, precedes(w, z, true)),
      MATFUSE_RULE(negative, Pair{-z.re, -z.im}),
      MATFUSE_RULE(abs, modulus(z)),
      MATFUSE_RULE(square, Pair{square(z.re) - square(z.im), z.re * z.im * 2}),
      MATFUSE_RULE(sign, direction(z)),
      MATFUSE_RULE(rint, Pair{rint(z.re), rint(z.im)}),
      MATFUSE_RULE(isnan, has_nan(z)),
      MATFUSE_RULE(isinf, has_infinity(z)),
      MATFUSE_RULE(isfinite, isfinite(z.re) && isfinite(z.im)),
      MATFUSE_RULE(sqrt, of::sqrt(z)),
      MATFUSE_RULE(exp, of::exp(z)),
      MATFUSE_RULE(exp2, of::exp(z * ln2)),
      MATFUSE_RULE(expm1, of::expm1(z)),
      MATFUSE_RULE(log, of::log(z)),
      MATFUSE_RULE(log2, of::log(z) * log2e),
      MATFUSE_RULE(log10, of::log(z) * log10e),
      MATFUSE_RULE(log1p, of::log({z.re + 1, z.im})),
      MATFUSE_RULE(sinh, of::sinh(z)),
      MATFUSE_RULE(cosh, of::cosh(z)),
      MATFUSE_RULE(tanh, of::tanh(z)),
      MATFUSE_RULE(sin, over_i(of::sinh(times_i(z)))),
      MATFUSE_RULE(cos, of::cosh(times_i(z))),
      MATFUSE_RULE(tan, over_i(of::tanh(times_i(z)))),
      MATFUSE_RULE(asin, of::asin(z)),
      MATFUSE_RULE(acos, of::acos(z)),
      MATFUSE_RULE(atan, over_i(of::atanh(times_i(z)))),
      MATFUSE_RULE(asinh, over_i(of::asin(times_i(z)))),
      MATFUSE_RULE(acosh, of::acosh(z)),
      MATFUSE_RULE(atanh, of::atanh(z)),
  };
#undef MATFUSE_RULE
  if (const auto found = rules.find(function); found != rules.end()) return found->second;
  fail(ErrorKind::type, "{}: is not defined for complex numbers. Apply it to real, imag or abs.",
       row_of(function).name);
}

}  // namespace matfuse::ops
