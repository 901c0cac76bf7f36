#include "io/table/totals.hpp"

#include <cmath>
#include <complex>

#include "io/table/cells.hpp"

namespace matfuse::io {
namespace {

constexpr i64 kSearchedRows = 200;

// The cell that calls a row a summary of others, if any does.
std::string_view label_of(std::string_view line, char delimiter) {
  constexpr std::string_view kWords[] = {"sum",    "all",  "overall", "summe", "suma",  "somme",
                                         "totaal", "mean", "average", "avg",   "median"};
  const Cells cells(line, delimiter);
  for (i64 i = 0; i < cells.size(); ++i) {
    const std::string text = lowercase(cells[i].text.substr(0, cells[i].text.find(':')));
    if (text.find("total") != std::string::npos || text.find("gesamt") != std::string::npos ||
        std::ranges::count(kWords, text) > 0) {
      return cells[i].text;
    }
  }
  return {};
}

std::string_view last_row_of(const TableLayout& layout) {
  for (std::string_view body = layout.body;;) {
    const std::size_t start = body.find_last_of("\r\n") + 1;
    const std::string_view line = body.substr(start);
    if (start == 0 || (!is_blank(line) && layout.is_row(line))) return line;
    body = body.substr(0, start - 1);
  }
}

// Of a complex number, the real part.
double element(const Array& table, i64 row, i64 column) {
  const i64 position = (row * table.shape()[1] + column) * (is_complex(table.dtype()) ? 2 : 1);
  return with_type(computed_in(table.dtype()), [&]<class T>(T) {
    return static_cast<double>(static_cast<const T*>(table.data())[position]);
  });
}

// Whether `total` is the sum of a column's first rows, to within that share of their sizes.
bool adds_up(double total, const Array& table, i64 rows, i64 column, double share) {
  double sum = 0, size = 0;
  for (i64 row = 0; row < rows; ++row) {
    const double term = element(table, row, column);
    if (std::isnan(term)) continue;
    sum += term;
    size += std::abs(term);
  }
  return std::abs(sum - total) < share * size;
}

// With no label to go by, it takes several rows, and every column.
bool ends_in_its_sums(const Array& table) {
  const i64 above = table.shape()[0] - 1;
  for (i64 column = 0; column < table.shape()[1]; ++column) {
    if (above < 3 || !adds_up(element(table, above, column), table, above, column, 1e-12))
      return false;
  }
  return true;
}

}  // namespace

std::optional<TotalRow> TotalRow::of(const Source& source, const TableLayout& layout) {
  const std::optional<bool> keeps = source.options().keep_total_row;
  TotalRow total{last_row_of(layout), layout};
  if (keeps.value_or(label_of(total.line, layout.delimiter).empty())) return {};
  total.rest.body = {layout.body.begin(), total.line.begin()};
  if (!total.rest.body.empty()) return total;
  if (keeps) source.refuse("with --total-row skip, no row is left.");
  return {};
}

bool TotalRow::is_skipped(Source& source, const Array& above) const {
  if (source.options().keep_total_row) return true;
  // Other columns may hold means, and the terms may have been rounded after they were added.
  constexpr double kRounding = 5e-3;
  const Cells cells(line, rest.delimiter);
  for (i64 i = 0; i < std::min(cells.size(), rest.width) && above.shape()[0] > 1; ++i) {
    std::complex<double> total;
    if (rest.places[i] < 0 || !gives_value(parse_cell(cells[i].text, total, rest.marks))) continue;
    if (!adds_up(total.real(), above, above.shape()[0], rest.places[i], kRounding)) continue;
    source.note(
        "skipped the last row, {}, which adds up the others. To read it, pass --total-row keep.",
        excerpt(label_of(line, rest.delimiter)));
    return true;
  }
  return false;
}

void note_summaries(Source& source, const TableLayout& layout, const Array& table) {
  if (table.shape()[0] < 2) return;
  const std::string_view last = last_row_of(layout);
  for (Lines lines(layout.body, layout.first_line);
       lines.next() && lines.line().begin() < last.begin() &&
       lines.number() < layout.first_line + kSearchedRows;) {
    const std::string_view label = label_of(lines.line(), layout.delimiter);
    if (label.empty() || !layout.is_row(lines.line())) continue;
    source.note("line {}, {}, was read as data, though it may sum up other rows.", lines.number(),
                excerpt(label));
    break;
  }
  if (source.options().keep_total_row.value_or(false)) return;
  if (!label_of(last, layout.delimiter).empty() || ends_in_its_sums(table)) {
    source.note("the row {} was read as data. If it sums up the others, pass --total-row skip.",
                excerpt(last));
  }
}

}  // namespace matfuse::io
