#include "io/table/content.hpp"

#include <complex>

namespace matfuse::io {
namespace {

constexpr auto kNone = std::string_view::npos;

bool is_among(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// Spreadsheets translate their errors, as in #WERT! and #N/D, but nearly always keep this form.
bool is_spreadsheet_error(std::string_view text) {
  if (text.size() < 3 || text[0] != '#' || is_digit(text[1])) return false;
  if (text.find_first_of("abcdefghijklmnopqrstuvwxyz #", 1) != kNone) return false;
  return text.ends_with('!') || text.ends_with('?') || text.find('/') != kNone ||
         is_among(text, {"#NV", "#NA", "#SAKNAS", "#YOK", "#HIÁNYZIK", "#NEDOSTUPNÝ",
                         "#NENÍ_K_DISPOZICI"});
}

// Such as 2024-01-05, 5.1.2024, 1/5/24, 5-Jan, 2024-01, 2024Q1 and 12:30, whatever follows them.
bool is_date(std::string_view text) {
  const std::size_t first = take_digits(text).size();
  if (first == 0 || first == 3 || first > 4 || text.size() < 2) return false;
  const char mark = text[0];
  text.remove_prefix(1);
  const std::size_t second = take_digits(text).size();
  if (second == 0) {
    const std::string month = lowercase(text.substr(0, 3));
    const std::size_t place =
        std::string_view("jan feb mar apr may jun jul aug sep oct nov dec q1 q2 q3 q4 ")
            .find(month);
    return month.size() > 1 && place != kNone && is_letter(month[0]) &&
           (mark == '-' || mark == ' ');
  }
  if (second > 2) return false;
  if (mark == ':') return second == 2;
  if (mark == '-' || mark == '/') return first == 4 || text.starts_with(mark);
  return mark == '.' ? text.starts_with(mark) : first == 4 && (mark == 'Q' || mark == 'M');
}

bool is_word(std::string_view text) {
  if (text.find_first_not_of('#') == kNone) return text.size() == 1;
  if (text >= "\uFF10" && text < "\uFF1A") return false;  // it starts with a full-width digit
  const auto* digit = std::find_if(text.begin(), text.end(), is_digit);
  // Two characters of three bytes are a name in any script, where one may be a sign or a currency.
  return digit == text.end() || std::any_of(text.begin(), digit, is_letter) ||
         digit - text.begin() >= 6;
}

bool take_thousands_mark(std::string_view& text, char mark) {
  for (const std::string_view form : {std::string_view(&mark, 1), {"\u00A0"}, {"\u202F"}}) {
    if (text.starts_with(form)) {
      text.remove_prefix(form.size());
      return true;
    }
    if (mark != ' ') break;
  }
  return false;
}

}  // namespace

bool is_missing(std::string_view text) {
  if (text.starts_with('#')) return text == "#n/a" || is_spreadsheet_error(take_word(text));
  if (text == "Na") return false;  // sodium
  return is_among(lowercase(text.substr(0, 8)), {"", "na", "n/a", "n.a.", "<na>", "null", "\\n",
                                                 "none", "missing", "-", "--", "?", "."});
}

std::string plainly_written(std::string_view text, Marks marks) {
  const std::string word = lowercase(text.substr(0, 6));
  if (word == "true" || word == "false") return word == "true" ? "1" : "0";
  const std::size_t start = text.find_first_of("0123456789");
  if (!marks.thousands || start == kNone || text[start] == '0') return std::string(text);

  std::string_view rest = text.substr(start);
  const std::string_view leading = take_digits(rest);
  std::string plain(text.substr(0, start + leading.size()));
  if (leading.size() > 3 || plain.find(marks.decimal) != kNone) return std::string(text);
  while (take_thousands_mark(rest, *marks.thousands)) {
    const std::string_view group = take_digits(rest);
    if (group.size() != 3) return std::string(text);
    plain += group;
  }
  return plain += rest;
}

std::pair<std::string, std::string> complex_parts(std::string_view text) {
  std::string_view inner = text;
  if (inner.starts_with('(') && inner.ends_with(')')) inner = inner.substr(1, inner.size() - 2);
  if (!inner.ends_with('j') && !inner.ends_with('i')) return {std::string(text), ""};
  const std::string_view both = inner.substr(0, inner.size() - 1);
  for (std::size_t sign = both.size(); sign-- > 1;) {
    if ((both[sign] != '+' && both[sign] != '-') || (both[sign - 1] | 0x20) == 'e') continue;
    return {std::string(trimmed(both.substr(0, sign))),
            both[sign] + std::string(trimmed(both.substr(sign + 1)))};
  }
  const bool is_imaginary = inner.ends_with('j') && !both.empty();
  return {is_imaginary ? "0" : std::string(text), is_imaginary ? std::string(both) : ""};
}

bool is_number(std::string_view text, Marks marks) {
  std::complex<double> value;
  return parse_cell(text, value, marks) != Verdict::not_a_number;
}

Content content_of(std::string_view text) {
  for (const Marks marks : {Marks{'.', ','}, {',', '.'}, {'.', ' '}, {',', ' '}, {'.', '\''}}) {
    if (is_number(text, marks)) return Content::number;
  }
  if (is_missing(text)) return Content::missing;
  return is_date(text) ? Content::date : is_word(text) ? Content::word : Content::other;
}

bool is_comment(std::string_view line) {
  const std::string_view text = trimmed(line);
  if (!text.starts_with('#')) return text.starts_with("```");
  const std::size_t end = text.find_first_of(",;|\t");
  const std::string_view first = text.substr(0, end);
  const bool is_too_wide = end != kNone && end > 1 && first.find_first_not_of('#') == kNone;
  return !is_too_wide && !is_missing(first);
}

}  // namespace matfuse::io
