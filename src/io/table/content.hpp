// What the text of a cell means.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/number.hpp"

namespace matfuse::io {

enum class Content : char {
  missing,  // empty, or what programs write for no value, such as NA or #DIV/0!
  number,   // with any decimal and thousands marks; or True or False
  word,
  date,   // or a time
  other,  // such as 12% or 4x, which may be a damaged number and so is never skipped
};

Content content_of(std::string_view text);

constexpr bool is_text(Content content) {
  return content == Content::word || content == Content::date;
}

bool is_missing(std::string_view text);

// Whether a line starts with #, other than as the cells #N/A and #### do, or fences code.
bool is_comment(std::string_view line);

// How a table's numbers are written.
struct Marks {
  char decimal = '.';
  std::optional<char> thousands = {};  // ' ' stands for no-break spaces too
};

// `text` as `parse` reads it: True and False as digits, and without well-placed thousands marks.
std::string plainly_written(std::string_view text, Marks marks);

template <class T>
Verdict parse_cell(std::string_view text, T& value, Marks marks) {
  const Verdict verdict = parse(text, value, marks.decimal);
  if (verdict != Verdict::not_a_number) return verdict;
  return parse(plainly_written(text, marks), value, marks.decimal);
}

// A cell's parts. The second is empty unless it is written as 1+2j, (1+2j), 1 + 2i or 2j.
std::pair<std::string, std::string> complex_parts(std::string_view text);

template <ComplexNumber Z>
Verdict parse_cell(std::string_view text, Z& value, Marks marks) {
  const auto [real, imaginary] = complex_parts(text);
  typename Z::value_type x = 0, y = 0;
  const Verdict first = parse_cell(real, x, marks);
  const Verdict second = imaginary.empty() ? Verdict::good : parse_cell(imaginary, y, marks);
  value = {x, y};
  return std::max(first, second);
}

bool is_number(std::string_view text, Marks marks);

}  // namespace matfuse::io
