// Rows that sum up the others. Read as data, they would double every sum.
#pragma once

#include <optional>

#include "io/table/layout.hpp"

namespace matfuse::io {

struct TotalRow {
  // The last row, if its label or the caller calls it a total.
  static std::optional<TotalRow> of(const Source& source, const TableLayout& layout);

  // Given the rows above it. A label alone is not enough: Total is also a firm. Notes a skip.
  bool is_skipped(Source& source, const Array& above) const;

  std::string_view line;
  TableLayout rest;
};

// Notes the rows of `table` that were read as data, but look like totals or means.
void note_summaries(Source& source, const TableLayout& layout, const Array& table);

}  // namespace matfuse::io
