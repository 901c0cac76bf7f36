// Where the numbers are in delimited text, and how they are written.
#pragma once

#include <vector>

#include "io/source.hpp"
#include "io/table/content.hpp"

namespace matfuse::io {

struct TableLayout {
  char delimiter = ' ';
  Marks marks;
  i64 width = 0;            // of a row in the file
  i64 columns = 0;          // of the array
  std::vector<i64> places;  // of each of a row's cells in the array's row, or -1

  std::string_view body;  // from the first row to the last
  i64 first_line = 1;
  i64 model_line = 1;  // which set the width
  std::optional<bool> keeps_empty_rows;

  // Whether a line of the body is a row, and not a comment or a gap.
  bool is_row(std::string_view line) const;
};

// Makes spaces of the line breaks inside quoted cells, and says whether there were any.
bool join_quoted_lines(Source& source);

// Works it out from the first rows. Notes what it skips, and refuses what is ambiguous.
TableLayout find_layout(Source& source);

}  // namespace matfuse::io
