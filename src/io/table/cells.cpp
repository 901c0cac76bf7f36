#include "io/table/cells.hpp"

#include "io/lines.hpp"

namespace matfuse::io {
namespace {

constexpr auto kNone = std::string_view::npos;

}  // namespace

std::size_t closing_quote(std::string_view text) {
  std::size_t end = text.find('"', 1);
  while (end != kNone && text.substr(end).starts_with("\"\"")) end = text.find('"', end + 2);
  return end;
}

void Cells::split(std::string_view line, char delimiter) {
  const auto separates = [&](char c) { return delimiter == ' ' ? is_space(c) : c == delimiter; };
  const auto pads = [&](char c) { return is_space(c) && (delimiter == ' ' || c != delimiter); };
  cells_.clear();
  while (true) {
    while (!line.empty() && pads(line[0])) line.remove_prefix(1);
    if (line.empty() && delimiter == ' ') return;
    const std::size_t close = line.starts_with('"') ? closing_quote(line) : kNone;
    std::size_t end = close == kNone ? 0 : close;
    while (end < line.size() && !separates(line[end])) ++end;

    const std::string_view text = trimmed(line.substr(0, end));
    const bool is_quoted = close != kNone && close + 1 == text.size();
    cells_.push_back({is_quoted ? trimmed(text.substr(1, close - 1)) : text, is_quoted});
    if (end == line.size()) return;
    line.remove_prefix(end + 1);
  }
}

i64 Cells::width() const {
  i64 count = size();
  while (count > 0 && cells_[count - 1].text.empty()) --count;
  return count;
}

}  // namespace matfuse::io
