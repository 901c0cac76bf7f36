// The first rows of a table, and the questions that they settle. Each answer notes what it leaves
// out or assumes, and refuses a file that has two likely readings.
#pragma once

#include <span>
#include <vector>

#include "io/source.hpp"
#include "io/table/cells.hpp"
#include "io/table/content.hpp"

namespace matfuse::io {

struct Row {
  std::string_view line;
  i64 number = 0;
  Cells cells = {};
  std::vector<Content> contents = {};

  void split(char delimiter) {
    cells.split(line, delimiter);
    contents.clear();
    for (i64 i = 0; i < cells.size(); ++i) contents.push_back(content_of(cells[i].text));
  }

  // Past the row's end, cells are empty.
  std::string_view text(i64 column) const {
    return column < cells.size() ? cells[column].text : "";
  }
  Content content(i64 column) const {
    return column < cells.size() ? contents[column] : Content::missing;
  }

  i64 numbers() const { return std::count(contents.begin(), contents.end(), Content::number); }
  i64 texts() const { return std::count_if(contents.begin(), contents.end(), is_text); }

  // Whether it may be the header of a table that wide. One cell over several is a title.
  bool spans(i64 width) const {
    return cells.size() >= width && cells.width() <= width && (cells.width() > 1 || width == 1);
  }
};

using Rows = std::span<const Row>;

struct Sample {
  Rows headings;   // titles, headers and rows of units
  Rows data;       // never empty
  Row above = {};  // the last comment or skipped line before these, which may name the columns
};

// Whether the column holds the integers from `start` on.
inline bool counts_rows(Rows rows, i64 column, i64 start) {
  return std::ranges::all_of(rows, [&](const Row& row) {
    i64 value = 0;
    return gives_value(parse(row.text(column), value)) && value == start++;
  });
}

// The rows have not been split yet.
char find_delimiter(const ReadOptions& given, Rows rows);

Sample find_headings(const Source& source, Rows rows);

// For a first row of data that may be a header of numbers instead.
void check_first_row(Source& source, const Sample& sample, i64 width);

// A delimiter that was a guess may prove to be part of the numbers, as in a column of 2,05.
bool has_only_decimal_commas(Source& source, const Sample& sample, char delimiter);

// The columns to read, in order: those that were asked for, or else all but text and indices.
std::vector<i64> find_columns(Source& source, const Sample& sample, i64 width);

Marks find_marks(Source& source, Rows rows, const std::vector<i64>& columns, char delimiter);

}  // namespace matfuse::io
