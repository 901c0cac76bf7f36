// Line breaks inside quoted cells. With them gone, a table can be cut into parts at any line's end.
#include "io/table/cells.hpp"
#include "io/table/layout.hpp"

namespace matfuse::io {

bool join_quoted_lines(Source& source) {
  constexpr auto kNone = std::string_view::npos;
  const std::string_view text = source.bytes();
  const auto is_edge = [&](std::size_t place) {
    return place >= text.size() || std::string_view(",;|\t\r\n").find(text[place]) != kNone;
  };
  std::string joined;
  for (std::size_t open = text.find('"'); open != kNone; open = text.find('"', open + 1)) {
    if (open > 0 && !is_edge(open - 1)) continue;
    const std::size_t length = closing_quote(text.substr(open));
    if (length == kNone) break;
    const std::string_view cell = text.substr(open, length);
    if (!is_edge(open + length + 1)) continue;
    if (std::ranges::any_of(cell, [](char c) { return c == '\r' || c == '\n'; })) {
      if (joined.empty()) {
        joined = text;
        source.note("line {}: a quoted cell goes on to the next line. Such lines count as one.",
                    line_of(text, cell));
      }
      std::replace_if(&joined[open], &joined[open + length], is_space, ' ');
    }
    open += length;
  }
  if (joined.empty()) return false;
  source.replace_bytes(std::move(joined));
  return true;
}

}  // namespace matfuse::io
