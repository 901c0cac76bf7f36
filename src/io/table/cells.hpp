// One line of delimited text.
#pragma once

#include <string_view>
#include <vector>

#include "base/shape.hpp"

namespace matfuse::io {

struct Cell {
  std::string_view text;  // without quotes, or blanks around it
  bool is_quoted = false;
};

class Cells {
 public:
  Cells() = default;
  Cells(std::string_view line, char delimiter) { split(line, delimiter); }

  // The delimiter ' ' stands for any run of blanks.
  void split(std::string_view line, char delimiter);

  i64 size() const { return static_cast<i64>(cells_.size()); }
  i64 width() const;  // without the empty cells at the end
  const Cell& operator[](i64 column) const { return cells_[column]; }

 private:
  std::vector<Cell> cells_;
};

// Where the quote that opens `text` closes, or npos. Two quotes together stand for one.
std::size_t closing_quote(std::string_view text);

// Whether a line has nothing but blanks, separators and quotes.
inline bool is_blank(std::string_view line) {
  return line.find_first_not_of(" \t\v\f,;|\"") == std::string_view::npos;
}

}  // namespace matfuse::io
