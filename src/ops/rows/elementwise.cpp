#include "ops/composing.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {
namespace {

// Where they are more than the function's own name.
constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
    {"abs", "abs absolute"},
    {"acos", "acos arccos"},
    {"acosh", "acosh arccosh"},
    {"asin", "asin arcsin"},
    {"asinh", "asinh arcsinh"},
    {"atan", "atan arctan"},
    {"atan2", "atan2 arctan2"},
    {"atanh", "atanh arctanh"},
    {"bitwise_invert", "bitwise_invert invert"},
    {"bitwise_left_shift", "bitwise_left_shift left_shift"},
    {"bitwise_right_shift", "bitwise_right_shift right_shift"},
    {"divide", "divide true_divide"},
    {"erf", "scipy.special.erf"},
    {"erfc", "scipy.special.erfc"},
    {"ndtri", "scipy.special.ndtri"},
    {"pow", "pow power"},
    {"remainder", "remainder mod"},
    {"threefry", ""},
};

std::string_view spellings_of(std::string_view name) {
  for (const auto& [own, spellings] : kSpellings) {
    if (own == name) return spellings;
  }
  return name;
}

}  // namespace

Family elementwise() {
  constexpr Form kEach = Form::elementwise;
  // clang-format off
  return {"Element-wise", {
#define MATFUSE_ROW(name, parameters, ...)                                                   \
    {#name parameters, static_cast<Expr (*)(__VA_ARGS__)>(matfuse::name), spellings_of(#name), \
     "Element-wise `" #name "`, with NumPy's broadcasting and promotion.", Form::function},
#define MATFUSE_FUNCTION_1(name, ...) MATFUSE_ROW(name, "(x, /)", const Expr&)
#define MATFUSE_FUNCTION_2(name, ...) MATFUSE_ROW(name, "(x1, x2, /)", const Expr&, const Expr&)
#include "matfuse/elementwise.def"

    {"asarray(x, /, dtype=None)",
     +[](const Expr& x, std::optional<DType> dtype) { return dtype ? astype(x, *dtype) : x; },
     "asarray array", "A number, a nested list or a real array as a traced value."},
    {"astype(x, dtype, /)", astype, "astype", "`x` converted to `dtype`."},
    {"where(condition, x1, x2, /)", where, "where",
     "`x1` where `condition` holds, and `x2` elsewhere.", kEach},
    {"clip(x, /, min=None, max=None)", clip, "clip",
     "`x` limited to the bounds that are given.", kEach},
    {"isclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False)",
     +[](const Expr& a, const Expr& b, const Tolerance& rtol, const Tolerance& atol, bool nan) {
       return isclose(a, b, rtol, atol, nan); },
     "isclose", "Whether `abs(a - b) <= atol + rtol * abs(b)`. Equal infinities are close."},
    {"positive(x, /)", positive, "positive", "`+x`", kEach},
    {"reciprocal(x, /)", reciprocal, "reciprocal", "`1 / x`, for floats.", kEach},
    {"round(x, /, decimals=0)", matfuse::round, "round around",
     "The nearest number with so many decimals. A half goes to the even neighbour.", kEach},
    {"fmax(x1, x2, /)", matfuse::fmax, "fmax", "The larger. A NaN loses to a number.", kEach},
    {"fmin(x1, x2, /)", matfuse::fmin, "fmin", "The smaller. A NaN loses to a number.", kEach},
    {"heaviside(x1, x2, /)", heaviside, "heaviside",
     "0 where `x1` is negative, 1 where it is positive, and `x2` at zero.", kEach},
    {"logaddexp(x1, x2, /)", logaddexp, "logaddexp",
     "`log(exp(x1) + exp(x2))`, without overflow.", kEach},
    {"logaddexp2(x1, x2, /)", logaddexp2, "logaddexp2",
     "`log2(2**x1 + 2**x2)`, without overflow.", kEach},
    {"deg2rad(x, /)", deg2rad, "deg2rad radians", "Degrees as radians.", kEach},
    {"rad2deg(x, /)", rad2deg, "rad2deg degrees", "Radians as degrees.", kEach},
    {"sinc(x, /)", sinc, "sinc", "`sin(pi * x) / (pi * x)`, and 1 at zero.", kEach},
    {"expit(x, /)", expit, "scipy.special.expit",
     "The logistic sigmoid, `1 / (1 + exp(-x))`.", kEach},
    {"logit(x, /)", logit, "scipy.special.logit", "`log(x / (1 - x))`", kEach},
    {"nan_to_num(x, /, *, nan=0.0, posinf=None, neginf=None)", nan_to_num, "nan_to_num",
     "`x` with NaN and the infinities replaced: those by the largest numbers, unless given."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
