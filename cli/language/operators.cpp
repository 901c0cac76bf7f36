// What operators and subscripts do. Plain numbers stay plain, so that they can be sizes and axes.
#include "language/operators.hpp"

#include <algorithm>
#include <cmath>

#include "language/value.hpp"
#include "matfuse/library.hpp"

namespace matfuse::language {
namespace {

bool is_plain(const Value& value) { return value.get<i64>() || value.get<double>(); }

bool is_array(const Value& value) {
  const auto* sequence = value.get<Sequence>();
  return value.get<Expr>() || (sequence && sequence->is_list);
}

// Python's integers would grow instead.
[[noreturn]] void fail_overflow() {
  fail(ErrorKind::value, "the result does not fit in int64. Write one operand as a float.");
}

i64 power(i64 base, i64 exponent) {
  i64 result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(result, base, &result)) fail_overflow();
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) fail_overflow();
  }
  return result;
}

std::optional<i64> of_integers(std::string_view symbol, i64 a, i64 b) {
  __extension__ using Wide = __int128;
  Wide result = 0;
  if (symbol == "+" || symbol == "-") {
    result = symbol == "+" ? Wide{a} + b : Wide{a} - b;
  } else if (symbol == "*") {
    result = Wide{a} * b;
  } else if (symbol == "**" && b >= 0) {
    result = power(a, b);
  } else if (symbol == "<<" && b >= 0) {
    result = Wide{a} << std::min<i64>(b, 64);
  } else if (symbol == "//" || symbol == "%") {
    if (b == 0) fail(ErrorKind::value, "integer division by zero.");
    const Wide remainder = (Wide{a} % b + b) % b;
    result = symbol == "%" ? remainder : (a - remainder) / b;
  } else {
    return std::nullopt;
  }
  if (result != static_cast<i64>(result)) fail_overflow();
  return static_cast<i64>(result);
}

std::optional<double> of_floats(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "/") return a / b;
  if (symbol == "**") return std::pow(a, b);
  return std::nullopt;
}

Subscript subscript_of(const Value& key) {
  if (key.is_none()) return NewAxis{};
  if (key.get<Ellipsis>()) return Ellipsis{};
  if (const auto* slice = key.get<Slice>()) return *slice;
  if (!key.get<i64>()) key.fail_not("an integer, a slice, ... or None (take gathers elements)");
  return key.as_integer();
}

}  // namespace

Value apply_operator(std::string_view symbol, const Value& operand) {
  if (symbol == "~") return ~operand.as_array();
  if (is_plain(operand)) return apply_operator("*", operand, i64{symbol == "-" ? -1 : 1});
  return symbol == "-" ? -operand.as_array() : operand.as_array();
}

Value apply_operator(std::string_view symbol, const Value& left, const Value& right) {
  if (left.get<i64>() && right.get<i64>()) {
    if (const auto result = of_integers(symbol, left.as_integer(), right.as_integer()))
      return *result;
  }
  if (is_plain(left) && is_plain(right)) {
    if (const auto result = of_floats(symbol, left.as_number(), right.as_number())) return *result;
  }
  const Exprs operands = {left.as_array(), right.as_array()};
  if (symbol == "@") return matmul(operands[0], operands[1]);
  return elementwise(find_operator(symbol)->function, operands);
}

Value subscripted(const Value& whole, const Value& key) {
  if (const auto* grid = whole.get<Neighbours>()) return grid->at(key.as_integers());
  if (const auto* sequence = whole.get<Sequence>(); sequence && key.get<i64>()) {
    const i64 size = static_cast<i64>(sequence->items.size());
    const i64 position = key.as_integer();
    if (position >= -size && position < size) return sequence->items[(position + size) % size];
    fail(ErrorKind::index, "index: {} is out of range for {} items.", position, size);
  }
  const auto* keys = key.get<Sequence>();
  if (is_array(key)) return take(whole.as_array(), key.as_array(), 0);
  if (keys && std::ranges::any_of(keys->items, is_array) &&
      std::ranges::all_of(keys->items, [](auto& k) { return is_array(k) || is_plain(k); })) {
    return gather(whole.as_array(), key.as_arrays());
  }
  std::vector<Subscript> subscripts;
  for (const Value& one : keys ? keys->items : Values{key}) subscripts.push_back(subscript_of(one));
  return whole.as_array()[subscripts];
}

}  // namespace matfuse::language
