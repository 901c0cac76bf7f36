// Where titles and headers end and the data begins. A heading is a row unlike those beneath it.
#include <map>

#include "io/table/sample.hpp"

namespace matfuse::io {
namespace {

bool read_integer(std::string_view text, i64& value) {
  return scan(text.begin(), text.end(), value) == text.end();
}

// What most rows with numbers look like.
struct Pattern {
  explicit Pattern(Rows rows) {
    std::map<i64, i64> votes;
    for (const Row& row : rows) {
      if (row.numbers() > 0 && ++votes[row.cells.size()] >= votes[size]) size = row.cells.size();
    }
    text_leads.resize(size);
    for (const Row& row : rows) {
      if (row.numbers() == 0 || row.cells.size() != size) continue;
      width = std::max(width, row.cells.width());
      for (i64 i = 0; i < size; ++i) {
        text_leads[i] += is_text(row.content(i)) - (row.content(i) == Content::number);
      }
    }
  }

  // How many of the row's cells are text where the rest have numbers.
  i64 strays_in(const Row& row) const {
    if (row.cells.size() != size) return row.texts();
    i64 count = 0;
    for (i64 i = 0; i < size; ++i) count += is_text(row.content(i)) && text_leads[i] <= 0;
    return count;
  }

  i64 size = 0;
  i64 width = 0;
  std::vector<i64> text_leads;  // by how many cells a column's text outnumbers its numbers
};

// The numbers of a first row, as possible names of its columns.
struct Numbering {
  explicit Numbering(Rows rows) {
    const Row& row = rows[0];
    is_labelled = row.text(0).empty() ||
                  std::count(row.contents.begin(), row.contents.end(), Content::word) > 0;
    for (i64 column = 0; column < row.cells.size(); ++column) {
      if (row.content(column) != Content::number) continue;
      const Cell& cell = row.cells[column];
      are_integers &= read_integer(cell.text, values.emplace_back());
      is_quoted_alone &= cell.is_quoted && cell.text.find(',') == std::string_view::npos;
      for (const Row& below : rows.subspan(1)) {
        if (below.content(column) != Content::number) continue;
        i64 value = 0;
        const bool is_integer = read_integer(below.text(column), value);
        ++beneath;
        integers_beneath += is_integer;
        years_beneath += is_integer && value >= 1500 && value <= 2500;
        is_quoted_alone &= !below.cells[column].is_quoted;
      }
    }
    is_quoted_alone &= beneath > 0;
  }

  bool is_over_fractions() const { return beneath > 0 && integers_beneath == 0; }

  template <class Order>
  bool is_ordered(Order order) const {
    return are_integers &&
           std::adjacent_find(values.begin(), values.end(), std::not_fn(order)) == values.end();
  }

  bool ascends() const { return values.size() > 1 && is_ordered(std::less()); }

  bool steps_by_one() const {
    return !values.empty() && is_ordered([](i64 a, i64 b) { return a < b && a + 1 == b; });
  }

  // pandas names the columns 0, 1, 2, ... unless told otherwise.
  bool counts() const { return steps_by_one() && values[0] == 0; }

  bool are_years() const {
    if (4 * years_beneath >= beneath) return false;
    if (!is_ordered(std::less()) && !is_ordered(std::greater())) return false;
    const auto [first, last] = std::minmax(values.front(), values.back());
    return first >= 1800 && last <= 2100 && (values.size() > 2 || last - first <= 10);
  }

  std::vector<i64> values;
  bool are_integers = true;
  bool is_labelled = false;
  bool is_quoted_alone = true;
  i64 beneath = 0;
  i64 integers_beneath = 0;
  i64 years_beneath = 0;
};

// Whether the numbers in rows[0] can only be the names of columns.
bool is_header_of_numbers(Rows rows, const Pattern& pattern) {
  const Numbering names(rows);
  const Rows below = rows.subspan(1);
  if (names.is_quoted_alone) return true;
  if (below.empty() || !names.is_labelled) return false;
  if (rows[0].text(0).empty() && !below[0].text(0).empty()) {
    const bool is_over_index = is_text(below[0].content(0)) && pattern.text_leads[0] > 0;
    if (names.counts() || is_over_index || (below.size() > 1 && counts_rows(below, 0, 0))) {
      return true;
    }
  }
  return names.are_years() && (names.is_over_fractions() || names.values.size() > 2 ||
                               (names.values.size() == 2 && names.steps_by_one()));
}

// A row that may be damaged data is no heading, and so is refused when it is read.
bool is_heading(Rows rows, const Pattern& pattern, bool is_under_header) {
  const Row& row = rows[0];
  const i64 strays = pattern.strays_in(row);
  const i64 numbers = row.numbers();
  if (numbers == 0) return strays > 0 && (!is_under_header || strays == row.texts());
  if (is_under_header) return false;
  if (strays > numbers || (strays == numbers && row.cells.width() < pattern.width)) return true;
  return is_header_of_numbers(rows, pattern);
}

// Details of an export, such as "Rows,120", may stand above a wider header. Returns their count.
std::size_t count_details(Rows rows) {
  i64 widest = 0;
  for (std::size_t i = 0; i + 1 < rows.size(); ++i) {
    const Row& row = rows[i];
    const i64 width = row.cells.width();
    const bool is_all_names = row.texts() + row.text(0).empty() == width;
    if (is_all_names && width > widest && width >= rows[i + 1].cells.width()) return i;
    if (!is_text(row.content(0))) break;
    widest = std::max(widest, width);
  }
  return 0;
}

// A row of names for groups of columns has gaps or repeats, and the header is yet to come.
bool names_each_column(const Row& row, i64 width) {
  for (i64 i = 1; i < width; ++i) {
    if (row.text(i).empty() || row.text(i) == row.text(i - 1)) return false;
  }
  return row.spans(width);
}

// That the first row of what seems to be data belongs to the header.
enum class Odds { none, slight, even };

Odds odds_of_header(Rows rows) {
  const Numbering names(rows);
  if (names.beneath == 0) return Odds::none;
  const std::size_t count = names.values.size();
  if (names.are_years() && (count > 1 || names.is_labelled)) return Odds::even;
  if (names.is_over_fractions()) {
    if (names.ascends()) return names.is_labelled || names.counts() ? Odds::even : Odds::slight;
    if (names.are_years() || names.counts()) return Odds::slight;
  }
  const bool steps_alone =
      count > 2 && names.steps_by_one() && !Numbering(rows.subspan(1)).steps_by_one();
  if (names.is_labelled) return steps_alone && !rows[0].text(0).empty() ? Odds::even : Odds::slight;
  return steps_alone && names.counts() ? Odds::slight : Odds::none;
}

Odds odds_of_more_header(Rows rows) {
  // Dashes are the units of columns that have none, or else values that are missing.
  if (rows[0].line.find_first_not_of("- \t,;|\"") == std::string_view::npos) return Odds::even;
  const Numbering names(rows);
  const bool are_years = names.values.size() > 1 && names.are_years() && names.is_over_fractions();
  return are_years ? Odds::even : Odds::none;
}

}  // namespace

Sample find_headings(const Source& source, Rows rows) {
  std::size_t count = count_details(rows);
  const Pattern pattern(rows.subspan(count));
  bool is_under_header = false;
  for (; is_heading(rows.subspan(count), pattern, is_under_header); ++count) {
    is_under_header |= names_each_column(rows[count], pattern.width);
    if (count + 1 < rows.size()) continue;
    source.refuse(
        "no row of numbers was found by line {}, which is {}. If one comes later, pass "
        "--skip-rows.",
        rows[count].number, excerpt(rows[count].line));
  }
  return {rows.first(count), rows.subspan(count)};
}

void check_first_row(Source& source, const Sample& sample, i64 width) {
  const Row& row = sample.data[0];
  const Row* const above = sample.headings.empty() ? nullptr : &sample.headings.back();
  const bool has_header =
      above && above->cells.size() >= width - 1 && above->cells.width() > (width > 1 ? 1 : 0);
  const Odds odds = has_header ? odds_of_more_header(sample.data) : odds_of_header(sample.data);
  if (odds == Odds::even) {
    source.refuse(
        "line {}: {} may be data, or part of the header. Pass --skip-rows {} or --skip-rows {}.",
        row.number, excerpt(row.line), row.number - 1, row.number);
  }
  if (odds == Odds::slight) {
    source.note("line {0} was read as data. If it names the columns, pass --skip-rows {0}.",
                row.number);
  }
}

}  // namespace matfuse::io
