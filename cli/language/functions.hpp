// The names that the language knows.
#pragma once

#include <span>

#include "language/value.hpp"
#include "ops/registry.hpp"

namespace matfuse::language {

// Both this and `applied` get one value for each parameter.
struct ControlFunction {
  std::string_view signature;  // as a row's
  Value (*body)(const Values& given);
};

std::span<const ControlFunction> control_functions();  // those that take a function

Value applied(const ops::Row& row, const Values& given);

// A function, a dtype or a constant.
std::optional<Value> builtin_named(std::string_view name);
std::vector<std::string_view> builtin_names();

bool is_namespace(std::string_view name);  // such as "linalg"

// x.T, x.shape and the like, or any function with x as its first argument.
Value attribute_of(const Value& x, std::string_view name);

}  // namespace matfuse::language
