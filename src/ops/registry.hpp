// The operations as data. Python's functions, its stubs, the command line's names and the manual's
// table are all made from these rows, which are in rows/, a file for each family.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/shape.hpp"
#include "matfuse/ops.hpp"

namespace matfuse::ops {

struct Literal : Expr {};    // a number that decides a shape, and so cannot wait for run time
struct Tolerance : Expr {};  // a number that is refused at once if it is negative

// An int (depth 0), a sequence of them (1), or a sequence of sequences (2). Only then are there
// several rows.
struct Nested {
  int depth = 0;
  std::vector<std::vector<i64>> rows;
};

using NumberOrText = std::variant<double, std::string>;

// What a parameter takes. It follows from the C++ type, as in `kind_for`.
enum class Kind {
  array,
  literal,
  tolerance,
  arrays,
  flag,
  integer,
  axis,
  number,
  integers,
  axes,
  nested,
  dtype,
  choice,
  text,
  number_or_text,
};

// One argument, or None. Axes are held as integers, and a choice as its place in the list.
using Argument = std::variant<std::monostate, Expr, Exprs, bool, i64, double, std::vector<i64>,
                              Nested, DType, std::string>;
using Result = std::variant<Expr, Exprs>;

struct Parameter {
  enum class Style { positional, either, rest, keyword };

  std::string_view name;
  Style style = Style::either;
  std::optional<std::string_view> fallback;  // as written: None, True, a number or a word
  std::vector<std::string_view> choices;
  Kind kind = Kind::array;
  bool takes_none = false;
};

// Reads Python's "name(x, /, *rest, flag=False)". For an enum, "mode=first|second" names all its
// values in order, and the first is the default.
std::pair<std::string_view, std::vector<Parameter>> parse_signature(std::string_view signature);

enum class Form {
  plain,
  function,     // a row of elementwise.def
  elementwise,  // so it may be applied to x[mask] before that is known
  view,         // each result is a view of the first argument, and a write to it reaches that
  locked_view,  // or is refused
};

struct Row {
  // `numpy` lists NumPy's functions that mean the same, under `numpy` or else `scipy`. They are
  // taken into a plan for every call that fits the signature, so their positional parameters and
  // their defaults must agree with it. An error of type leaves a call to NumPy.
  template <class R, class... P>
  Row(std::string_view signature, R (*function)(P...), std::string_view numpy, std::string_view doc,
      Form form = Form::plain)
      : Row(signature, {described<std::decay_t<P>>()...}, numpy, doc, form) {
    function_ = reinterpret_cast<void (*)()>(function);
    invoke_ = [](void (*erased)(), const Argument* given) {
      return [&]<std::size_t... kI>(std::index_sequence<kI...>) -> Result {
        return reinterpret_cast<R (*)(P...)>(erased)(read<std::decay_t<P>>(given[kI])...);
      }(std::index_sequence_for<P...>{});
    };
  }

  // There is one argument for each parameter, of its kind.
  Result operator()(const std::vector<Argument>& given) const;

  std::string_view name;  // with its namespace, as in "linalg.trace"
  std::vector<Parameter> parameters;
  std::vector<std::string_view> spellings;
  std::string_view doc;
  Form form;

 private:
  using Description = std::pair<Kind, bool>;  // and whether it takes None

  Row(std::string_view signature, std::initializer_list<Description> types, std::string_view numpy,
      std::string_view doc, Form form);

  template <class T>
  static constexpr bool kIsOptional = requires(T value) { value.has_value(); };

  template <class T>
  static constexpr Kind kind_for() {
    if constexpr (std::is_same_v<T, Expr>) return Kind::array;
    if constexpr (std::is_same_v<T, Literal>) return Kind::literal;
    if constexpr (std::is_same_v<T, Tolerance>) return Kind::tolerance;
    if constexpr (std::is_same_v<T, Exprs>) return Kind::arrays;
    if constexpr (std::is_same_v<T, bool>) return Kind::flag;
    if constexpr (std::is_same_v<T, i64>) return Kind::integer;
    if constexpr (std::is_same_v<T, int>) return Kind::axis;
    if constexpr (std::is_same_v<T, double>) return Kind::number;
    if constexpr (std::is_same_v<T, std::vector<i64>>) return Kind::integers;
    if constexpr (std::is_same_v<T, std::vector<int>>) return Kind::axes;
    if constexpr (std::is_same_v<T, Nested>) return Kind::nested;
    if constexpr (std::is_same_v<T, DType>) return Kind::dtype;
    if constexpr (std::is_enum_v<T>) return Kind::choice;
    if constexpr (std::is_same_v<T, NumberOrText>) return Kind::number_or_text;
    return Kind::text;  // `read` compiles for no other type
  }

  template <class T>
  static constexpr Description described() {
    if constexpr (kIsOptional<T>) {
      return {kind_for<typename T::value_type>(), true};
    } else {
      return std::is_same_v<T, Axes> ? Description{Kind::axes, true}
                                     : Description{kind_for<T>(), false};
    }
  }

  template <class T>
  static T read(const Argument& given) {
    constexpr Kind kKind = described<T>().first;
    if constexpr (kIsOptional<T>) {
      return given.index() == 0 ? T() : T(read<typename T::value_type>(given));
    } else if constexpr (std::is_same_v<T, Axes>) {
      return given.index() == 0 ? Axes() : Axes(read<std::vector<int>>(given));
    } else if constexpr (kKind == Kind::axes) {
      const auto& axes = std::get<std::vector<i64>>(given);
      return T(axes.begin(), axes.end());
    } else if constexpr (kKind == Kind::axis || kKind == Kind::choice) {
      return static_cast<T>(std::get<i64>(given));
    } else if constexpr (kKind == Kind::literal || kKind == Kind::tolerance) {
      return T{std::get<Expr>(given)};
    } else if constexpr (kKind == Kind::text) {
      return std::get<std::string>(given);
    } else if constexpr (kKind == Kind::number_or_text) {
      const auto* number = std::get_if<double>(&given);
      return number ? T(*number) : T(std::get<std::string>(given));
    } else {
      return std::get<T>(given);
    }
  }

  void (*function_)() = nullptr;
  Result (*invoke_)(void (*)(), const Argument*) = nullptr;
};

// What rows/NAME.cpp gives, from a function `Family rows::NAME()`.
struct Family {
  std::string_view title;
  std::vector<Row> rows;
};

const std::vector<Family>& registry();

}  // namespace matfuse::ops
