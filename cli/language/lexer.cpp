#include "io/lines.hpp"
#include "io/source.hpp"
#include "language/syntax.hpp"

namespace matfuse::language {
namespace {

using io::is_digit;

// Longer ones come first.
constexpr std::string_view kSymbols[] = {
    "...", "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=",
    "*=",  "/=",  "%=",  "@=",  "&=",  "|=", "^=", "+",  "-",  "*",  "/",  "%",  "@",  "&",  "|",
    "^",   "~",   "<",   ">",   "=",   "(",  ")",  "[",  "]",  ",",  ":",  ";",  ".",  "\n"};

bool is_in_name(char c) { return io::is_letter(c) || is_digit(c) || c == '_'; }

// It takes any letters that follow, so that 2x is one bad number.
std::size_t number_length(std::string_view text) {
  std::size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool signs_exponent = (c == '+' || c == '-') && (text[length - 1] | 0x20) == 'e';
    if (!is_in_name(c) && c != '.' && !signs_exponent) break;
  }
  return length;
}

Token first_token(std::string_view text) {
  if (is_digit(text[0]) || (text.size() > 1 && text[0] == '.' && is_digit(text[1]))) {
    return {Token::number, text.substr(0, number_length(text))};
  }
  if (is_in_name(text[0])) {
    return {Token::name, {text.begin(), std::find_if_not(text.begin(), text.end(), is_in_name)}};
  }
  if (text[0] == '\'' || text[0] == '"') {
    const std::size_t close = text.find(text[0], 1);
    if (close != std::string_view::npos) return {Token::string, text.substr(0, close + 1)};
    throw Fault(text.substr(0, 1), "this quote is never closed. For a transpose, write .T");
  }
  for (const std::string_view symbol : kSymbols) {
    if (text.starts_with(symbol)) return {Token::symbol, text.substr(0, symbol.size())};
  }
  std::size_t length = 1;
  while (length < text.size() && (text[length] & 0xC0) == 0x80) ++length;  // the rest of its UTF-8
  const std::string_view character = text.substr(0, length);
  throw Fault(character,
              fmt::format("the character {} has no meaning here.", io::excerpt(character)));
}

}  // namespace

bool is_name(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::all_of(text.begin(), text.end(), is_in_name);
}

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  int open_brackets = 0;
  while (!text.empty()) {
    if (text[0] == '#') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (io::is_space(text[0]) && (text[0] != '\n' || open_brackets > 0)) {
      text.remove_prefix(1);
    } else {
      const Token token = tokens.emplace_back(first_token(text));
      if (tokens.size() > kMaxTokens) {
        throw Fault(token.text,
                    fmt::format("the expression has over {} tokens. To repeat steps, use --repeat.",
                                kMaxTokens));
      }
      open_brackets +=
          (token.text == "(" || token.text == "[") - (token.text == ")" || token.text == "]");
      text.remove_prefix(token.text.size());
    }
  }
  tokens.push_back({Token::end, text});
  return tokens;
}

}  // namespace matfuse::language
