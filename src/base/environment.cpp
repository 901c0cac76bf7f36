#include "base/environment.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/check.hpp"

namespace matfuse {
namespace {

[[noreturn]] void refuse(const char* name, std::string_view rule) {
  fail(ErrorKind::value, "{} must be {}, but it is '{}'. Unset it for the default.", name, rule,
       environment(name));
}

}  // namespace

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::optional<std::int64_t> whole_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || number < 0) return std::nullopt;
  return number;
}

std::optional<int> number_setting(const char* name, int least, int most) {
  if (environment(name).empty()) return std::nullopt;
  const auto number = whole_number(environment(name));
  if (!number || *number < least || *number > most) {
    refuse(name, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<int>(*number);
}

std::optional<std::int64_t> bytes_setting(const char* name) {
  const std::string_view text = environment(name);
  if (text.empty()) return std::nullopt;
  constexpr std::string_view kUnits[][2] = {
      {"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}, {"T", "TiB"}};
  int shift = 0;
  for (const auto& spellings : kUnits) {
    for (const std::string_view unit : spellings) {
      if (!text.ends_with(unit)) continue;
      const auto count = whole_number(text.substr(0, text.size() - unit.size()));
      if (count && *count <= INT64_MAX >> shift) return *count << shift;
    }
    shift += 10;
  }
  refuse(name, "a whole number of bytes, or of K, M, G or T, such as 512M or 1GiB");
}

std::string_view word_setting(const char* name, std::initializer_list<std::string_view> words) {
  const std::string_view word = environment(name);
  if (!word.empty() && std::count(words.begin(), words.end(), word) == 0) {
    refuse(name, fmt::format("{}", fmt::join(words.begin(), words.end(), " or ")));
  }
  return word;
}

}  // namespace matfuse
