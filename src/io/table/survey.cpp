#include "io/table/survey.hpp"

#include "io/table/cells.hpp"
#include "io/table/content.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::io {
namespace {

// The lines that start after a line end in block `i`. The first block has the first line too.
std::string_view lines_after_block(std::string_view text, std::size_t i) {
  const auto past_line_end = [&](std::size_t at) {
    return at >= text.size() ? text.size() : at + (text.substr(at).starts_with("\r\n") ? 2 : 1);
  };
  const std::size_t next = (i + 1) * kStretchBytes;
  const std::size_t first = text.substr(0, next).find_first_of("\r\n", i * kStretchBytes);
  if (i > 0 && first == std::string_view::npos) return text.substr(0, 0);
  const std::size_t begin = i > 0 ? past_line_end(first) : 0;
  return text.substr(begin, past_line_end(text.find_first_of("\r\n", next)) - begin);
}

}  // namespace

std::vector<Stretch> survey(const Source& source) {
  std::vector<Stretch> stretches(ceil_div(std::ssize(source.bytes()), i64{kStretchBytes}));
  const auto look = [&](runtime::cpu::Pieces& pieces) {
    for (const i64 i : pieces) {
      Stretch found{.text = lines_after_block(source.bytes(), i)};
      for (Lines lines(found.text); lines.next(); ++found.lines) {
        const bool is_empty = is_blank(lines.line());
        found.has_blank_lines |= is_empty;
        found.filled_lines += !is_empty && !is_comment(lines.line());
        found.has_quotes |= lines.line().find('"') != std::string_view::npos;
      }
      source.release(found.text);
      stretches[i] = found;
    }
  };
  runtime::cpu::in_parallel(std::ssize(stretches), 0.3 * kStretchBytes, look);
  return stretches;
}

}  // namespace matfuse::io
