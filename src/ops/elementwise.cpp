#include <algorithm>
#include <cmath>

#include "device/normal_quantile.hpp"
#include "ops/checks.hpp"
#include "ops/complex/pair.hpp"
#include "ops/types.hpp"

namespace matfuse {

using namespace ops;
using ir::Accepts;
using ir::Function;

namespace {

constexpr int kNamedFunctions = static_cast<int>(Function::cast);

constexpr const char* kNegativePower =
    "pow: integers cannot be raised to a negative power: got {}. Convert them to floats.";

// The type in which a function works on operands whose common type is `dtype`.
DType working_type(const ir::FunctionRow& row, DType dtype) {
  const bool is_bool = dtype == DType::boolean;
  if (row.accepts == Accepts::number && is_bool) {
    fail(ErrorKind::type, "{}: bool is not supported. Use a logical operator, or astype.",
         row.name);
  }
  if ((row.accepts == Accepts::bits || row.accepts == Accepts::shiftable) && is_inexact(dtype)) {
    fail(ErrorKind::type,
         "{}: needs integers or bool: the operands' common type is {}. Use astype.", row.name,
         name_of(dtype));
  }
  switch (row.accepts) {
    case Accepts::widened:
    case Accepts::shiftable: return is_bool ? DType::int8 : dtype;
    case Accepts::real: return is_inexact(dtype) ? dtype : promote(dtype, DType::float32);
    case Accepts::ratio: return is_inexact(dtype) ? dtype : DType::float64;
    case Accepts::truth: return DType::boolean;
    default: return dtype;
  }
}

template <class T>
constexpr bool works_in(Accepts accepts) {
  if (accepts == Accepts::real || accepts == Accepts::ratio) return scalar::kIsFloat<T>;
  if (accepts == Accepts::bits || accepts == Accepts::shiftable) return !scalar::kIsFloat<T>;
  return accepts != Accepts::truth;
}

// Arithmetic on numbers alone gives a number, so that `x ** (1 + 1)` is `x ** 2`.
template <class T>
Expr evaluate(Function function, T x, T y) {
  switch (function) {
#define MATFUSE_FUNCTION_1(name, accepts, ...)                           \
  case Function::name:                                                   \
    if constexpr (works_in<T>(Accepts::accepts)) return scalar::name(x); \
    break;
#define MATFUSE_FUNCTION_2(name, accepts, ...)                              \
  case Function::name:                                                      \
    if constexpr (works_in<T>(Accepts::accepts)) return scalar::name(x, y); \
    break;
#include "matfuse/elementwise.def"
    default: break;
  }
  fail(ErrorKind::internal, "internal error: no rule for {}. Please report it.",
       row_of(function).name);
}

Expr broadcast_and_apply(Function function, Type result, Exprs operands) {
  const Name op = row_of(function).name;
  std::vector<Shape> shapes;
  for (const Expr& operand : operands) shapes.push_back(operand.shape());
  const Shape shape = common_shape(op, shapes);
  for (Expr& operand : operands) operand = broadcast(op, operand, shape);
  return make(ir::Apply{function}, result, shape, operands);
}

// NumPy's short cuts, which also decide its results: x ** 0.5 is sqrt(x), even for -inf.
std::optional<Expr> simple_power(const Expr& base, double exponent) {
  if (exponent < 0 && !is_inexact(base.dtype())) fail(ErrorKind::value, kNegativePower, exponent);
  if (exponent == 2) return square(base);
  if (exponent == 0.5) return sqrt(base);
  if (is_complex(base.dtype())) return {};
  if (exponent == 1) return base;
  if (exponent == -1) return 1 / base;
  return {};
}

Expr promote_and_apply(Function function, const Exprs& given);

// An array that only picks among numbers, such as `eye`, has arithmetic with numbers done on those.
// That is in float64, as NumPy's is, and yet a float32 kernel need hold none.
std::optional<Expr> apply_to_choices(Function function, Exprs operands) {
  const auto array = std::ranges::find_if(operands, &Expr::ndim);
  if (std::ranges::count_if(operands, &Expr::ndim) != 1) return {};
  const ir::NodePtr node = array->node();
  const auto on_number = [&](const ir::NodePtr& spread) -> std::optional<Expr> {
    if (!spread->as<ir::View>() || spread->inputs[0]->rank() != 0) return {};
    *array = Expr(spread->inputs[0]);
    return broadcast_to(promote_and_apply(function, operands), node->shape);
  };
  if (node->op != ir::Op(ir::Apply{Function::where})) return on_number(node);
  const auto first = on_number(node->inputs[1]), second = on_number(node->inputs[2]);
  if (!first || !second) return {};
  return where(Expr(node->inputs[0]), *first, *second);
}

Expr promote_and_apply(Function function, const Exprs& given) {
  const ir::FunctionRow& row = row_of(function);
  Type type = common_type(given);
  type.dtype = working_type(row, type.dtype);
  const auto is_whole = [](const Expr& x) { return !type_of(x).weak && !is_inexact(x.dtype()); };
  if (row.accepts == Accepts::real && std::ranges::all_of(given, is_whole)) {
    // Each becomes a float first, so int8 and uint16 meet in float32, and not by way of int32.
    type.dtype =
        promote(working_type(row, given[0].dtype()), working_type(row, given.back().dtype()));
  }
  type.weak &= size_of(computed_in(type.dtype)) == 8;
  if (is_complex(type.dtype)) complex_rule(function);  // which fails if there is none
  Exprs operands;
  for (const Expr& operand : given) operands.push_back(convert(row.name, operand, type.dtype));

  if (type.weak && is_float(type.dtype) && row.gives == ir::Gives::same) {
    if (const auto chosen = apply_to_choices(function, given)) return *chosen;
  }

  const Expr &first = operands.front(), &last = operands.back();
  const auto x = first.ndim() == 0 ? number_in(first) : std::nullopt;
  const auto y = last.ndim() == 0 ? number_in(last) : std::nullopt;
  if (function == Function::pow && y) {
    const Expr base = type.weak ? first : astype(first, type.dtype);
    if (const auto power = simple_power(base, to_double(*y))) return *power;
  }
  if (function == Function::pow && !y && is_signed_integer(type.dtype)) {
    operands[1] = checked(last, last >= 0, ErrorKind::value, kNegativePower);
  }
  if (function == Function::pow && !y && last.ndim() == 0 && first.ndim() > 0 &&
      is_float(type.dtype)) {
    // NumPy takes its short cut whenever the number is known, and it differs at -0 and -inf.
    const Expr power = broadcast_and_apply(function, type, operands);
    return where(last == 0.5 && first <= 0, where(first == 0, first, NAN), power);
  }
  if (type.weak && x && y) {
    if (is_float(type.dtype)) return evaluate(function, to_double(*x), to_double(*y));
    if (type.dtype == DType::int64) return evaluate(function, std::get<i64>(*x), std::get<i64>(*y));
  }
  if (function == Function::abs && is_complex(type.dtype)) type.dtype = computed_in(type.dtype);
  return broadcast_and_apply(function, row.gives == ir::Gives::truth ? Type{DType::boolean} : type,
                             operands);
}

// Integers compare by value, even if neither type holds the other's values.
Expr compare_integers(Function function, Exprs operands) {
  for (int side = 0; side < 2; ++side) {
    const auto number = number_in(operands[side]);
    const DType other = operands[1 - side].dtype();
    const bool adapts = number && is_integer(other) && fits(*number, other);
    operands[side] = astype(operands[side], adapts ? other : operands[side].dtype());
  }
  if (!is_float(common_type(operands).dtype)) return promote_and_apply(function, operands);

  const bool left_is_signed = is_signed_integer(operands[0].dtype());
  const Expr negative = operands[left_is_signed ? 0 : 1] < 0;
  const Expr if_negative = evaluate<i64>(function, left_is_signed ? -1 : 1, 0);
  for (Expr& operand : operands) operand = cast(operand, DType::uint64);
  return where(negative, if_negative, promote_and_apply(function, operands));
}

}  // namespace

Expr elementwise(std::string_view name, const Exprs& operands) {
  const auto* end = ir::kFunctions + kNamedFunctions;
  const auto* row =
      std::find_if(ir::kFunctions, end, [&](const auto& r) { return r.name == name; });
  if (row == end) fail(ErrorKind::value, "elementwise: there is no function '{}'.", name);
  if (static_cast<int>(operands.size()) != row->arity) {
    fail(ErrorKind::type, "{}: takes {} operand{}: got {}.", name, row->arity,
         row->arity == 1 ? "" : "s", operands.size());
  }
  const auto function = static_cast<Function>(row - ir::kFunctions);
  const bool compares =
      row->arity == 2 && row->accepts == Accepts::any && row->gives == ir::Gives::truth;
  if (compares && !is_inexact(operands[0].dtype()) && !is_inexact(operands[1].dtype())) {
    return compare_integers(function, operands);
  }
  return promote_and_apply(function, operands);
}

std::vector<ElementwiseSignature> elementwise_functions() {
  std::vector<ElementwiseSignature> signatures(kNamedFunctions);
  for (int i = 0; i < kNamedFunctions; ++i) {
    signatures[i] = {ir::kFunctions[i].name, ir::kFunctions[i].arity};
  }
  return signatures;
}

Expr where(const Expr& condition, const Expr& x, const Expr& y) {
  Type type = common_type({x, y});
  type.weak &= is_inexact(type.dtype);
  return broadcast_and_apply(Function::where, type,
                             {cast(condition, DType::boolean), convert("where", x, type.dtype),
                              convert("where", y, type.dtype)});
}

Expr clip(const Expr& x, const std::optional<Expr>& min, const std::optional<Expr>& max) {
  // As in NumPy, an int beyond the range of x's type is no bound at all.
  const auto binds = [&](const Expr& bound, int side) {
    const auto number = type_of(bound).weak ? number_in(bound) : std::nullopt;
    return !number || !is_integer(x.dtype()) || !is_integer(bound.dtype()) ||
           fits(*number, x.dtype()) || to_double(*number) * side < 0;
  };
  Exprs all = {x};
  if (min) all.push_back(*min);
  if (max) all.push_back(*max);
  Expr result = cast(x, common_type(all).dtype);
  if (min && binds(*min, -1)) result = maximum(result, *min);
  if (max && binds(*max, 1)) result = minimum(result, *max);
  return result;
}

Expr isclose(const Expr& a, const Expr& b, const Expr& rtol, const Expr& atol, bool equal_nan) {
  require_tolerance("isclose", "rtol", rtol);
  require_tolerance("isclose", "atol", atol);
  common_shape("isclose", {a.shape(), b.shape(), rtol.shape(), atol.shape()});
  const Expr y = is_inexact(b.dtype()) ? b : b * 1.0;
  const Expr close = ((abs(a - y) <= atol + rtol * abs(y)) && isfinite(y)) || a == y;
  return equal_nan ? close || (isnan(a) && isnan(y)) : close;
}

#define MATFUSE_FUNCTION_1(name, ...) \
  Expr name(const Expr& x) { return elementwise(#name, {x}); }
#define MATFUSE_FUNCTION_2(name, ...) \
  Expr name(const Expr& x, const Expr& y) { return elementwise(#name, {x, y}); }
#include "matfuse/elementwise.def"

Expr operator+(const Expr& x, const Expr& y) { return add(x, y); }
Expr operator-(const Expr& x, const Expr& y) { return subtract(x, y); }
Expr operator*(const Expr& x, const Expr& y) { return multiply(x, y); }
Expr operator/(const Expr& x, const Expr& y) { return divide(x, y); }
Expr operator%(const Expr& x, const Expr& y) { return remainder(x, y); }
Expr operator&(const Expr& x, const Expr& y) { return bitwise_and(x, y); }
Expr operator|(const Expr& x, const Expr& y) { return bitwise_or(x, y); }
Expr operator^(const Expr& x, const Expr& y) { return bitwise_xor(x, y); }
Expr operator<<(const Expr& x, const Expr& y) { return bitwise_left_shift(x, y); }
Expr operator>>(const Expr& x, const Expr& y) { return bitwise_right_shift(x, y); }
Expr operator&&(const Expr& x, const Expr& y) { return logical_and(x, y); }
Expr operator||(const Expr& x, const Expr& y) { return logical_or(x, y); }
Expr operator==(const Expr& x, const Expr& y) { return equal(x, y); }
Expr operator!=(const Expr& x, const Expr& y) { return not_equal(x, y); }
Expr operator<(const Expr& x, const Expr& y) { return less(x, y); }
Expr operator<=(const Expr& x, const Expr& y) { return less_equal(x, y); }
Expr operator>(const Expr& x, const Expr& y) { return greater(x, y); }
Expr operator>=(const Expr& x, const Expr& y) { return greater_equal(x, y); }
Expr operator-(const Expr& x) { return negative(x); }
Expr operator~(const Expr& x) { return bitwise_invert(x); }
Expr operator!(const Expr& x) { return logical_not(x); }

}  // namespace matfuse
