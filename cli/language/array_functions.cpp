// Calls of the library's operations, which all come from its registry.
#include <algorithm>

#include "language/functions.hpp"

namespace matfuse::language {
namespace {

using ops::Kind;

ops::Nested nested(const Value& value) {
  const auto* outer = value.get<Sequence>();
  const auto is_sequence = [](const Value& item) { return item.get<Sequence>() != nullptr; };
  if (!outer || std::ranges::none_of(outer->items, is_sequence)) {
    return {outer ? 1 : 0, {value.as_integers()}};
  }
  ops::Nested result{2};
  for (const Value& item : outer->items) result.rows.push_back(item.as_integers());
  return result;
}

ops::Argument argument_of(const ops::Parameter& parameter, const Value& value) {
  if (value.is_none() && parameter.takes_none) return {};
  switch (parameter.kind) {
    case Kind::array:
    case Kind::literal:
    case Kind::tolerance: return value.as_array();
    case Kind::arrays: return value.as_arrays();
    case Kind::flag: return value.as_bool();
    case Kind::integer: return value.as_integer();
    case Kind::axis: return i64{value.as_axis()};
    case Kind::number: return value.as_number();
    case Kind::integers: return value.as_integers();
    case Kind::axes: return value.as_axes();
    case Kind::nested: return nested(value);
    case Kind::dtype: return value.as_dtype();
    case Kind::choice: return i64{value.as_choice(parameter.choices)};
    case Kind::number_or_text:
      if (!value.get<std::string_view>()) return value.as_number();
      [[fallthrough]];
    case Kind::text:
      if (!value.get<std::string_view>()) value.fail_not("a string");
      return std::string(*value.get<std::string_view>());
  }
  return {};
}

}  // namespace

Value applied(const ops::Row& row, const Values& given) {
  std::vector<ops::Argument> arguments;
  arguments.reserve(given.size());
  for (const ops::Parameter& parameter : row.parameters) {
    arguments.push_back(argument_of(parameter, given[arguments.size()]));
  }
  return std::visit([](const auto& result) { return Value(result); }, row(arguments));
}

}  // namespace matfuse::language
