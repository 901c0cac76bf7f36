#include "language/value.hpp"

#include <algorithm>
#include <climits>

#include "language/syntax.hpp"

namespace matfuse::language {
namespace {

std::string describe(const Value& value) {
  if (const auto* array = value.get<Expr>()) {
    return fmt::format("a {} {} array", shape_text(array->shape()), name_of(array->dtype()));
  }
  if (const auto* number = value.get<i64>()) return fmt::format("{}", *number);
  if (const auto* number = value.get<double>()) return fmt::format("the float {}", *number);
  if (const auto* text = value.get<std::string_view>()) return fmt::format("'{}'", *text);
  if (const auto* sequence = value.get<Sequence>()) {
    return fmt::format("a {} of {}", sequence->is_list ? "list" : "tuple", sequence->items.size());
  }
  return value.get<Function>()     ? "a function"
         : value.get<Neighbours>() ? "a stencil's grid, whose cells are read as in u[0, 0]"
         : value.get<DType>()      ? "a dtype"
         : value.get<bool>()       ? "a bool"
         : value.is_none()         ? "None"
                                   : "a subscript";
}

// Gathers nested sequences of plain numbers, if that is what `value` is and they have this shape.
bool gather(const Value& value, const Shape& shape, std::size_t axis, Values& numbers) {
  if (axis == shape.size()) {
    numbers.push_back(value);
    return value.get<i64>() || value.get<double>();
  }
  const auto* sequence = value.get<Sequence>();
  return sequence && static_cast<i64>(sequence->items.size()) == shape[axis] &&
         std::all_of(sequence->items.begin(), sequence->items.end(),
                     [&](const Value& item) { return gather(item, shape, axis + 1, numbers); });
}

template <class T>
Array array_of(const Values& numbers, const Shape& shape, T (Value::*as)() const) {
  std::vector<T> elements;
  for (const Value& number : numbers) elements.push_back((number.*as)());
  return Array::of(elements, shape);
}

Expr array_from_sequence(const Value& value) {
  Shape shape;
  for (const Sequence* level = value.get<Sequence>(); level;) {
    shape.push_back(static_cast<i64>(level->items.size()));
    level = level->items.empty() ? nullptr : level->items[0].get<Sequence>();
  }
  Values numbers;
  if (!gather(value, shape, 0, numbers)) return stack(value.as_arrays());
  const bool has_float = std::any_of(numbers.begin(), numbers.end(),
                                     [](const Value& number) { return number.get<double>(); });
  return has_float ? array_of(numbers, shape, &Value::as_number)
                   : array_of(numbers, shape, &Value::as_integer);
}

}  // namespace

Value::Value(const Exprs& arrays) : content(Sequence{Values(arrays.begin(), arrays.end())}) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

void Value::fail_not(std::string_view wanted) const {
  fail(ErrorKind::type, "expected {}, but got {}.", wanted, describe(*this));
}

Expr Value::as_array() const {
  if (const auto* array = get<Expr>()) return *array;
  if (const auto* number = get<i64>()) return *number;
  if (const auto* number = get<double>()) return *number;
  if (const auto* truth = get<bool>()) return *truth;
  if (get<Sequence>()) return array_from_sequence(*this);
  fail_not("an array or a number");
}

Exprs Value::as_arrays() const {
  const auto* sequence = get<Sequence>();
  if (!sequence) return {as_array()};
  Exprs arrays;
  for (const Value& item : sequence->items) arrays.push_back(item.as_array());
  return arrays;
}

bool Value::as_bool() const {
  if (const auto* number = get<i64>()) return *number != 0;
  if (!get<bool>()) fail_not("True or False");
  return *get<bool>();
}

i64 Value::as_integer() const {
  if (!get<i64>()) fail_not("an integer");
  return *get<i64>();
}

std::vector<i64> Value::as_integers() const {
  const auto* sequence = get<Sequence>();
  if (!sequence) return {as_integer()};
  std::vector<i64> integers;
  for (const Value& item : sequence->items) integers.push_back(item.as_integer());
  return integers;
}

double Value::as_number() const {
  if (const auto* number = get<i64>()) return static_cast<double>(*number);
  if (!get<double>()) fail_not("a number");
  return *get<double>();
}

int Value::as_axis() const {
  if (as_integer() < INT_MIN / 2 || as_integer() > INT_MAX / 2) fail_not("an axis");
  return static_cast<int>(as_integer());
}

std::vector<i64> Value::as_axes() const {
  std::vector<i64> axes = as_integers();
  for (const i64 axis : axes) Value(axis).as_axis();
  return axes;
}

DType Value::as_dtype() const {
  const auto* name = get<std::string_view>();
  if (const auto dtype = name ? dtype_named(*name) : std::nullopt) return *dtype;
  if (!get<DType>()) fail_not("a dtype such as float32");
  return *get<DType>();
}

int Value::as_choice(const std::vector<std::string_view>& choices) const {
  const auto* text = get<std::string_view>();
  const auto found = text ? std::find(choices.begin(), choices.end(), *text) : choices.end();
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string wanted;
  for (const auto choice : choices)
    wanted += fmt::format("{}'{}'", wanted.empty() ? "" : ", ", choice);
  fail_not("one of " + wanted);
}

Value Value::called(Values arguments) const {
  if (!get<Function>()) fail_not("a function");
  return (*get<Function>())({std::move(arguments)});
}

}  // namespace matfuse::language
