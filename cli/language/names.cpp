// Looking up names, and matching arguments to parameters.
#include <limits>
#include <map>
#include <numbers>

#include "io/number.hpp"
#include "language/functions.hpp"
#include "language/syntax.hpp"
#include "matfuse/complex.hpp"

namespace matfuse::language {
namespace {

const std::vector<std::pair<std::string_view, Value>>& constants() {
  static const auto table = [] {
    using Limits = std::numeric_limits<double>;
    std::vector<std::pair<std::string_view, Value>> all = {{"True", true},
                                                           {"False", false},
                                                           {"None", None{}},
                                                           {"newaxis", None{}},
                                                           {"...", Ellipsis{}},
                                                           {"pi", std::numbers::pi},
                                                           {"inf", Limits::infinity()},
                                                           {"nan", Limits::quiet_NaN()},
                                                           {"int", DType::int64},
                                                           {"float", DType::float64},
                                                           {"complex", DType::complex128}};
    for (const DTypeRow& row : kDTypes) all.emplace_back(row.name, row.dtype);
    return all;
  }();
  return table;
}

Value default_value(std::string_view text) {
  i64 integer = 0;
  double number = 0;
  if (text == "None") return {};
  if (io::parse(text, integer) == io::Verdict::good) return integer;
  if (io::parse(text, number) == io::Verdict::good) return number;
  return text == "False" || text == "True" ? Value(text == "True") : Value(text);
}

struct Builtin {
  std::string_view name;
  std::vector<ops::Parameter> parameters;
  std::function<Value(const Values&)> body;
};

// One value for each parameter. Any may be named, even one that Python takes only by position.
Values matched(const Builtin& function, const Arguments& arguments) {
  using Style = ops::Parameter::Style;
  std::vector<std::string_view> names;
  std::vector<std::optional<Value>> given;
  auto next = arguments.positional.begin();
  const auto end = arguments.positional.end();
  for (const ops::Parameter& parameter : function.parameters) {
    names.push_back(parameter.name);
    std::optional<Value>& value = given.emplace_back();
    if (parameter.style == Style::rest) value = Sequence{Values(std::exchange(next, end), end)};
    if (parameter.style != Style::keyword && next != end) value = *next++;
  }
  const auto refuse = [&](const std::string& cause) {
    std::string list;
    for (const std::string_view name : names) list.append(list.empty() ? "" : ", ").append(name);
    fail(ErrorKind::type, "{}({}): {}", function.name, list, cause);
  };
  if (next != end) refuse(fmt::format("{} arguments are too many.", arguments.positional.size()));

  for (const auto& [name, value] : arguments.named) {
    const std::size_t place = std::find(names.begin(), names.end(), name) - names.begin();
    if (place == names.size()) {
      refuse(fmt::format("there is no parameter '{}'.{}", name, suggestion(name, names)));
    }
    if (given[place]) refuse(fmt::format("'{}' is given twice.", name));
    given[place] = value;
  }
  Values values;
  for (const ops::Parameter& parameter : function.parameters) {
    const std::optional<Value>& value = given[values.size()];
    if (!value && !parameter.fallback) refuse(fmt::format("'{}' is missing.", parameter.name));
    values.push_back(value ? *value : default_value(*parameter.fallback));
  }
  return values;
}

// By their own names, and by NumPy's.
const std::map<std::string_view, Builtin>& functions() {
  static const auto table = [] {
    std::map<std::string_view, Builtin> all;
    for (const auto& [signature, body] : control_functions()) {
      const auto [name, parameters] = ops::parse_signature(signature);
      all[name] = {name, parameters, body};
    }
    for (const ops::Family& family : ops::registry()) {
      for (const ops::Row& row : family.rows) {
        const auto body = [&row](const Values& given) { return applied(row, given); };
        const Builtin& builtin = all[row.name] = {row.name, row.parameters, body};
        for (const std::string_view spelling : row.spellings) all.try_emplace(spelling, builtin);
      }
    }
    all["flatten"] = all.at("ravel");
    return all;
  }();
  return table;
}

std::optional<Function> function_named(std::string_view name) {
  const auto found = functions().find(name);
  if (found == functions().end()) return std::nullopt;
  return [&builtin = found->second](const Arguments& arguments) {
    return builtin.body(matched(builtin, arguments));
  };
}

}  // namespace

std::optional<Value> builtin_named(std::string_view name) {
  for (const auto& [known, value] : constants()) {
    if (known == name) return value;
  }
  if (const auto function = function_named(name)) return *function;
  return std::nullopt;
}

std::vector<std::string_view> builtin_names() {
  std::vector<std::string_view> names;
  for (const auto& function : functions()) names.push_back(function.first);
  for (const auto& constant : constants()) names.push_back(constant.first);
  return names;
}

bool is_namespace(std::string_view name) {
  const std::string prefix = fmt::format("{}.", name);
  const auto found = functions().lower_bound(prefix);
  return found != functions().end() && found->first.starts_with(prefix);
}

Value attribute_of(const Value& x, std::string_view name) {
  const Expr array = x.as_array();
  if (name == "T") return array.T();
  if (name == "mT") return array.mT();
  if (name == "real") return real(array);
  if (name == "imag") return imag(array);
  if (name == "shape") return Sequence{Values(array.shape().begin(), array.shape().end())};
  if (name == "dtype") return array.dtype();
  if (name == "ndim") return i64{array.ndim()};
  if (name == "size") return array.size();

  const std::optional<Function> function = function_named(name);
  if (!function) {
    std::vector<std::string_view> known = builtin_names();
    known.insert(known.begin(), {"T", "mT", "shape", "dtype", "ndim", "size"});
    fail(ErrorKind::value, "an array has no attribute '{}'.{}", name, suggestion(name, known));
  }
  const bool packs_sizes = name == "reshape" || name == "transpose";  // as in x.reshape(2, 3)
  return Function([=](Arguments arguments) {
    Values& values = arguments.positional;
    if (packs_sizes && values.size() > 1) values = {Sequence{values}};
    values.insert(values.begin(), array);
    return (*function)(arguments);
  });
}

}  // namespace matfuse::language
