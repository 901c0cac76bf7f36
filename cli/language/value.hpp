// What an expression can stand for.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/check.hpp"
#include "base/shape.hpp"
#include "matfuse/ops.hpp"

namespace matfuse::language {

struct Value;
using Values = std::vector<Value>;

struct None {};

struct Sequence {
  Values items;
  bool is_list = false;  // in a subscript, a list picks elements where a tuple spans axes
};

struct Arguments;
using Function = std::function<Value(const Arguments&)>;

// Each `as_` fails unless the value is of that sort.
struct Value {
  std::variant<None, Ellipsis, Slice, bool, i64, double, std::string_view, DType, Expr, Neighbours,
               Sequence, Function>
      content;

  Value() = default;
  template <class T>
    requires(!std::is_same_v<T, Value>)
  Value(T thing) : content(std::move(thing)) {}
  Value(const Exprs& arrays);
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  template <class T>
  const T* get() const {
    return std::get_if<T>(&content);
  }
  bool is_none() const { return get<None>() != nullptr; }

  Expr as_array() const;    // a number, or nested lists of them, will do
  Exprs as_arrays() const;  // a sequence's items, or else one array
  bool as_bool() const;
  i64 as_integer() const;
  std::vector<i64> as_integers() const;  // one, or a sequence
  double as_number() const;
  int as_axis() const;
  std::vector<i64> as_axes() const;
  DType as_dtype() const;
  int as_choice(const std::vector<std::string_view>& choices) const;
  Value called(Values arguments) const;

  // Nothing for None, or else what `as` gives.
  template <class T>
  std::optional<T> maybe(T (Value::*as)() const) const {
    return is_none() ? std::nullopt : std::optional<T>((this->*as)());
  }

  [[noreturn]] void fail_not(std::string_view wanted) const;
};

struct Arguments {
  Values positional;
  std::vector<std::pair<std::string_view, Value>> named = {};
};

// `symbol` is one of Python's operators. Between plain numbers the result is a plain number.
Value apply_operator(std::string_view symbol, const Value& operand);
Value apply_operator(std::string_view symbol, const Value& left, const Value& right);

Value subscripted(const Value& whole, const Value& key);

}  // namespace matfuse::language
