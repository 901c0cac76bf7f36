#include "ops/types.hpp"

#include <limits>

#include "device/half.hpp"

namespace matfuse::ops {
namespace {

// A Python int has no say in whether a result is signed.
NumberKind kind_of(DType dtype) {
  return is_integer(dtype) ? NumberKind::integer : facts_of(dtype).kind;
}

// Converts one value, without looking into it.
Expr cast_node(const Expr& x, DType dtype) {
  if (is_complex(x.dtype()) && !is_complex(dtype) && dtype != DType::boolean) {
    fail(ErrorKind::type,
         "cannot convert {} to {}: the imaginary part would be lost. Use real, imag or abs.",
         name_of(x.dtype()), name_of(dtype));
  }
  if (const auto number = number_in(x)) {
    return broadcast("astype", constant(*number, {dtype}), x.shape());
  }
  return make(ir::Apply{ir::Function::cast}, {dtype}, x.shape(), {x});
}

// Whether a weak float array can be built in float32 from the start, because it only picks among
// its operands. Arithmetic is done in float64, as NumPy's is, and rounded once.
bool can_narrow(const ir::Node& node) {
  if (!node.weak || node.dtype != DType::float64 || node.rank() == 0) return false;
  const auto* apply = node.as<ir::Apply>();
  return node.as<ir::View>() || node.as<ir::Reshape>() || node.as<ir::Splice>() ||
         (apply && apply->function == ir::Function::where);
}

Expr narrowed(const Expr& x) {
  return Expr(rebuild(
      {x.node()}, can_narrow,
      [](const ir::NodePtr& node) {
        return is_float(node->dtype) ? cast_node(Expr(node), DType::float32).node() : node;
      },
      [](const ir::Node& node, ir::Nodes inputs) {
        return ir::make_node(node.op, DType::float32, node.shape, std::move(inputs));
      })[0]);
}

}  // namespace

std::optional<Number> number_in(const Expr& x) {
  const ir::Node& node = x.node()->as<ir::View>() ? *x.node()->inputs[0] : *x.node();
  const auto* value = node.as<ir::Constant>();
  if (!value) return {};
  return with_type(computed_in(node.dtype), [&]<class T>(T) -> Number {
    if (is_inexact(node.dtype)) return static_cast<double>(value->as<T>());
    if (node.dtype == DType::uint64) return value->bits;
    return static_cast<i64>(value->as<T>());
  });
}

double to_double(Number number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

bool fits(Number number, DType integer_type) {
  const int bits = 8 * size_of(integer_type) - static_cast<int>(is_signed_integer(integer_type));
  const std::uint64_t highest = ~std::uint64_t{0} >> (64 - bits);
  const i64 lowest = is_signed_integer(integer_type) ? static_cast<i64>(~highest) : 0;
  if (const auto* real = std::get_if<double>(&number)) {
    return std::trunc(*real) >= static_cast<double>(lowest) && *real < std::ldexp(1.0, bits);
  }
  if (const auto* large = std::get_if<std::uint64_t>(&number)) return *large <= highest;
  const i64 value = std::get<i64>(number);
  return value < 0 ? value >= lowest : static_cast<std::uint64_t>(value) <= highest;
}

void require_tolerance(Name op, Name which, const Expr& tolerance) {
  const auto number = number_in(tolerance);
  if (!number || to_double(*number) >= 0) return;
  fail(ErrorKind::value, "{}: a tolerance cannot be negative or NaN: {} is {}.", op, which,
       to_double(*number));
}

Expr constant(Number number, Type type) {
  if (type.dtype == DType::float16) number = scalar::round_float16(to_double(number));
  if (type.dtype == DType::bfloat16) number = scalar::round_bfloat16(to_double(number));
  const ir::Constant value = with_type(computed_in(type.dtype), [&]<class T>(T) {
    return ir::Constant::of(std::visit([](auto from) { return scalar::cast<T>(from); }, number));
  });
  return make(value, type, {});
}

Type common_type(Type a, Type b) {
  if (a.weak == b.weak) return {promote(a.dtype, b.dtype), a.weak};
  if (a.weak) std::swap(a, b);
  if (is_complex(b.dtype) && is_float(a.dtype)) return {promote(a.dtype, DType::complex64)};
  return kind_of(b.dtype) > kind_of(a.dtype) ? Type{b.dtype} : a;
}

Type common_type(const Exprs& values) {
  // Promotion is not associative. As in NumPy, floats go first, so that int8, uint16 and float32
  // give float32; and numbers go last, so that bool, 0 and int8 give int8.
  Type type{DType::boolean, true};
  for (const Expr& value : values) {
    if (is_inexact(value.dtype()) && !type_of(value).weak) type = common_type(type, type_of(value));
  }
  for (const bool weak : {false, true}) {
    for (const Expr& value : values) {
      if (type_of(value).weak == weak) type = common_type(type, type_of(value));
    }
  }
  return type;
}

Expr cast(const Expr& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return dtype == DType::float32 && can_narrow(*x.node()) ? narrowed(x) : cast_node(x, dtype);
}

Expr convert(Name op, const Expr& x, DType dtype) {
  const auto number = type_of(x).weak && is_integer(dtype) ? number_in(x) : std::nullopt;
  if (number && !fits(*number, dtype)) {
    const std::string text =
        std::visit([](auto value) { return fmt::format("{}", value); }, *number);
    throw Overflow(
        ErrorKind::value,
        fmt::format("{}: {} does not fit in {}. Convert the array to a wider type with astype.", op,
                    text, name_of(dtype)));
  }
  return cast(x, dtype);
}

Expr widened_to_accumulate(const Expr& x) {
  if (is_inexact(x.dtype())) return x;
  return astype(x, is_unsigned_integer(x.dtype()) ? DType::uint64 : DType::int64);
}

Exprs settled(const Exprs& values) {
  Type real{DType::float64, true};
  for (const Expr& value : values) {
    Type type = type_of(value);
    if (is_complex(type.dtype)) type.dtype = computed_in(type.dtype);
    if (is_float(type.dtype)) real = common_type(real, type);
  }
  Exprs result;
  for (const Expr& value : values) {
    const bool follows = type_of(value).weak && is_inexact(value.dtype());
    result.push_back(
        astype(value, follows ? common_type({real.dtype}, type_of(value)).dtype : value.dtype()));
  }
  return result;
}

}  // namespace matfuse::ops

namespace matfuse {

Expr astype(const Expr& x, DType dtype) {
  const Expr result = ops::cast(x, dtype);
  return result.node()->weak ? ops::cast_node(result, dtype) : result;
}

}  // namespace matfuse
