// The derivatives of the element-wise functions. A complex cotangent g stands for the real part of
// g * dz, as in JAX, so a holomorphic function has the same rule as a real one.
#include <algorithm>
#include <numbers>

#include "gradient/rules.hpp"
#include "matfuse/complex.hpp"
#include "ops/types.hpp"

namespace matfuse::gradient {
namespace {

using ir::Function;
using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::sqrt2;

// The cotangent of one operand of z = function(x, y), if it has any.
using Partial = Cotangent (*)(const Cotangent& g, const Expr& x, const Expr& y, const Expr& z);

Cotangent same(const Cotangent& g, const Expr&, const Expr&, const Expr&) { return g; }
Cotangent negated(const Cotangent& g, const Expr&, const Expr&, const Expr&) {
  return {-g.value, g.live};
}

// An operand of maximum or minimum. Equal ones share, and a NaN is what the function takes.
Cotangent chosen(const Cotangent& g, const Expr& own, const Expr& other, const Expr& loses) {
  return Cotangent{where(own == other, g.value * 0.5, g.value), g.live}.only_where(
      !loses && (isnan(own) || !isnan(other)));
}

// y * x ** (y - 1), which is 0 at y = 0 even where 1 / x is infinite.
Expr power_slope(const Expr& x, const Expr& y) {
  if (const auto number = ops::number_in(y)) {
    const double power = ops::to_double(*number);
    return power == 0 ? zeros_like(x) : power * pow(x, power - 1);
  }
  return y * pow(x, where(y == 0 && !isfinite(1 / x), 1, y - 1));
}

Expr root_of_one_plus_square(const Expr& x) {
  return is_complex(x.dtype()) ? sqrt(1 + square(x)) : hypot(x, 1);
}

// z = x / abs(x) only turns.
Expr turned(const Expr& g, const Expr& x, const Expr& z) {
  return make_complex(0.0, imag(g * z)) / where(x == 0, 1, x);
}

struct Rule {
  Function function;
  Partial first = nullptr, second = nullptr;
};

#define MATFUSE_GIVES(code)                                                                \
  [](const Cotangent& all, [[maybe_unused]] const Expr& x, [[maybe_unused]] const Expr& y, \
     [[maybe_unused]] const Expr& z) {                                                     \
    [[maybe_unused]] const Expr& g = all.value;                                            \
    return code;                                                                           \
  }
#define D(code) MATFUSE_GIVES(all.with(code))

// clang-format off
constexpr Rule kRules[] = {
    {Function::add,       same,     same},
    {Function::subtract,  same,     negated},
    {Function::multiply,  D(g * y), D(g * x)},
    {Function::divide,    D(g / y), D(-(g / y) * z)},
    {Function::remainder, same,     D(-g * floor_divide(x, y))},
    {Function::fmod,      same,     D(-g * rint((x - z) / y))},
    {Function::pow,       D(g * power_slope(x, y)), D(g * (z * log(where(x == 0, 1, x))))},
    {Function::maximum,   MATFUSE_GIVES(chosen(all, x, y, x < y)), MATFUSE_GIVES(chosen(all, y, x, y < x))},
    {Function::minimum,   MATFUSE_GIVES(chosen(all, x, y, x > y)), MATFUSE_GIVES(chosen(all, y, x, y > x))},
    {Function::atan2,     D(g * (y / hypot(x, y) / hypot(x, y))), D(-g * (x / hypot(x, y) / hypot(x, y)))},
    {Function::hypot,     D(g * (x / where(z == 0, 1, z))), D(g * (y / where(z == 0, 1, z)))},
    {Function::copysign,  D(g * (sign(x) * sign(z)))},
    {Function::nextafter, same},
    {Function::negative,  negated},
    {Function::abs,       D(g * conj(sign(x)))},
    {Function::square,    D(g * (x + x))},
    {Function::sqrt,      D(g / (z + z))},
    {Function::cbrt,      D(g / (3 * square(z)))},
    {Function::exp,       D(g * z)},
    {Function::exp2,      D(g * (z * ln2))},
    {Function::expm1,     D(g * exp(x))},
    {Function::log,       D(g / x)},
    {Function::log2,      D(g / (x * ln2))},
    {Function::log10,     D(g / x / ln10)},
    {Function::log1p,     D(g / (1 + x))},
    {Function::sin,       D(g * cos(x))},
    {Function::cos,       D(-g * sin(x))},
    {Function::tan,       D(g * (1 + square(z)))},
    {Function::asin,      D(g / sqrt((1 - x) * (1 + x)))},
    {Function::acos,      D(-g / sqrt((1 - x) * (1 + x)))},
    {Function::atan,      D(g / (1 + square(x)))},
    {Function::sinh,      D(g * cosh(x))},
    {Function::cosh,      D(g * sinh(x))},
    {Function::tanh,      D(g * ((1 - z) * (1 + z)))},
    {Function::asinh,     D(g / root_of_one_plus_square(x))},
    {Function::acosh,     D(g / (sqrt(x - 1) * sqrt(x + 1)))},
    {Function::atanh,     D(g / ((1 - x) * (1 + x)))},
    {Function::erf,       D(g * (2 * inv_sqrtpi * exp(-square(x))))},
    {Function::erfc,      D(g * (-2 * inv_sqrtpi * exp(-square(x))))},
    {Function::ndtri,     D(g * (sqrt2 / inv_sqrtpi * exp(square(z) / 2)))},
    {Function::complex,   D(real(g)), D(-imag(g))},
    {Function::real,      D(make_complex(g, 0.0))},
    {Function::imag,      D(make_complex(0.0, -g))},
    // These are flat between their jumps.
    {Function::floor_divide}, {Function::sign}, {Function::floor}, {Function::ceil},
    {Function::trunc}, {Function::rint},
};
// clang-format on

#undef D
#undef MATFUSE_GIVES

}  // namespace

void pull_function(Pass& pass, const Expr& y, Function function, const Cotangent& g) {
  const Expr first = input_of(y, 0), last(y.node()->inputs.back());
  if (function == Function::cast) {
    const Expr value = is_complex(first.dtype()) ? g.value : real(g.value);
    return pass.add(first, {astype(value, first.dtype()), g.live});
  }
  if (function == Function::sign && is_complex(y.dtype())) {
    return pass.add(first, g.with(turned(g.value, first, y)));
  }
  if (function == Function::where) {
    pass.add(input_of(y, 1), g.only_where(first));
    return pass.add(last, g.only_where(!compact(first)));
  }
  const Rule* rule = std::ranges::find(kRules, function, &Rule::function);
  if (rule == std::end(kRules)) fail_for_want_of_rule(row_of(function).name);
  if (rule->first && pass.wants(first)) pass.add(first, rule->first(g, first, last, y));
  if (rule->second && pass.wants(last)) pass.add(last, rule->second(g, first, last, y));
}

}  // namespace matfuse::gradient
