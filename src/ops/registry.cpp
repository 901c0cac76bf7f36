#include "ops/registry.hpp"

#include <algorithm>
#include <tuple>

#include "base/check.hpp"

namespace matfuse::ops {

namespace rows {
#define MATFUSE_FAMILY(name) Family name();
#include "families.def"
#undef MATFUSE_FAMILY
}  // namespace rows

namespace {

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + separator.size()));
  }
  return parts;
}

}  // namespace

std::pair<std::string_view, std::vector<Parameter>> parse_signature(std::string_view signature) {
  using Style = Parameter::Style;
  const std::size_t open = signature.find('(');
  std::vector<Parameter> parameters;
  Style style = Style::either;
  for (const auto word : split(signature.substr(open + 1, signature.size() - open - 2), ", ")) {
    if (word == "/") {
      for (Parameter& parameter : parameters) parameter.style = Style::positional;
    } else if (word.starts_with('*')) {
      if (word != "*") parameters.push_back({word.substr(1), Style::rest});
      style = Style::keyword;
    } else {
      const std::vector<std::string_view> sides = split(word, "=");
      Parameter& parameter = parameters.emplace_back(Parameter{sides[0], style});
      if (sides.size() == 1) continue;
      const std::vector<std::string_view> choices = split(sides[1], "|");
      parameter.fallback = choices[0];
      if (choices.size() > 1) parameter.choices = choices;
    }
  }
  return {signature.substr(0, open), parameters};
}

Row::Row(std::string_view signature, std::initializer_list<Description> types,
         std::string_view numpy, std::string_view doc, Form form)
    : spellings(split(numpy, " ")), doc(doc), form(form) {
  std::tie(name, parameters) = parse_signature(signature);
  bool agrees = parameters.size() == types.size();
  for (std::size_t i = 0; agrees && i < parameters.size(); ++i) {
    Parameter& parameter = parameters[i];
    std::tie(parameter.kind, parameter.takes_none) = types.begin()[i];
    agrees = (parameter.takes_none || parameter.fallback != "None") &&
             (parameter.kind == Kind::choice) == !parameter.choices.empty();
  }
  if (!agrees) {
    fail(ErrorKind::internal, "internal error: {} does not match its function.", signature);
  }
}

Result Row::operator()(const std::vector<Argument>& given) const {
  invariant(given.size() == parameters.size(), "an operation lacks arguments");
  return invoke_(function_, given.data());
}

const std::vector<Family>& registry() {
  static const std::vector<Family> families = {
#define MATFUSE_FAMILY(name) rows::name(),
#include "families.def"
  };
  return families;
}

}  // namespace matfuse::ops
