#include "io/table/layout.hpp"

#include "io/table/sample.hpp"

namespace matfuse::io {
namespace {

// The layout is judged from this many rows, or from fewer if they are long.
constexpr std::size_t kSampleRows = 200;
constexpr std::size_t kSampleBytes = 1 << 18;
constexpr std::size_t kFewestSampleRows = 4;

std::vector<Row> first_rows(const Source& source, Row& above) {
  const i64 skipped = source.options().skip_rows.value_or(0);
  std::vector<Row> rows;
  std::size_t bytes = 0;
  for (Lines lines(source.bytes()); lines.next();) {
    const std::string_view line = lines.line();
    if (is_blank(line)) continue;
    if (lines.number() <= skipped || is_comment(line)) {
      if (rows.empty()) above = {line.substr(line.starts_with('#')), lines.number()};
      continue;
    }
    rows.push_back({line, lines.number()});
    bytes += line.size();
    if (rows.size() >= (bytes < kSampleBytes ? kSampleRows : kFewestSampleRows)) break;
  }
  if (rows.empty()) source.refuse("there are no numbers in it.");
  return rows;
}

// Empty cells that end the first row count if a header, or another row, fills their columns.
// The caller may also ask for them by number.
i64 find_width(Source& source, const Sample& sample) {
  const Cells& first = sample.data[0].cells;
  i64 width = std::max<i64>(first.width(), 1);
  const auto widen = [&](const Row& row) {
    if (row.cells.width() <= first.size()) width = std::max(width, row.cells.width());
  };
  std::for_each(sample.data.begin(), sample.data.end(), widen);
  std::for_each(sample.headings.begin(), sample.headings.end(), widen);
  if (sample.above.cells.size() == first.size()) widen(sample.above);
  for (const std::string& name : source.options().columns) {
    i64 number = 0;
    if (parse(name, number) == Verdict::good && number <= first.size())
      width = std::max(width, number);
  }
  const auto goes_on = [&](const Row& row) { return row.cells.size() > width; };
  if (source.options().columns.empty() && std::ranges::all_of(sample.data, goes_on)) {
    source.note(
        "skipped column {0}{1}, with no name and no values. To read NaN there, list {0} in "
        "--columns.",
        width + 1, first.size() > width + 1 ? " and those after it" : "");
  }
  return width;
}

// A header, or the caller, says where rows start. Otherwise empty ones at the top are a margin.
void find_start(Source& source, const Sample& sample, TableLayout& layout) {
  const ReadOptions& given = source.options();
  const Row* const heading = sample.headings.empty() ? nullptr : &sample.headings.back();
  const i64 top = heading ? heading->number : given.skip_rows.value_or(0);
  const bool has_no_margin =
      given.keep_empty_rows.value_or(false) || (heading ? heading->spans(layout.width) : top > 0);
  i64 comments = 0;
  Lines lines(source.bytes());
  while (lines.next() && lines.number() < layout.model_line) {
    if (lines.number() <= given.skip_rows.value_or(0)) continue;
    comments += is_comment(lines.line());
    if (lines.number() <= top || !layout.is_row(lines.line())) continue;
    if (has_no_margin) break;
    source.note(
        "skipped line {}, whose cells are empty. To read it as NaN, pass --empty-rows keep.",
        lines.number());
  }
  if (comments > 0) source.note("skipped {} at the top.", counted(comments, "comment line"));
  layout.first_line = lines.number();
  layout.body = {lines.line().begin(), source.bytes().end()};
}

// Spreadsheets pad a table with rows of bare separators. A lone "" is a value that pandas lacked.
void find_end(Source& source, TableLayout& layout) {
  if (source.options().keep_empty_rows.value_or(false)) return;
  const std::string_view body = layout.body;
  const std::size_t last = body.find_last_not_of(layout.width == 1 ? " \t\r\n,;|" : " \t\r\n,;|\"");
  Lines lines(body.substr(last));
  lines.next();
  layout.body.remove_suffix(lines.rest().size());
  i64 padding = 0;
  while (lines.next()) padding += layout.is_row(lines.line());
  if (padding == 0) return;
  source.note("skipped {} of empty cells at the end. To read NaN there, pass --empty-rows keep.",
              counted(padding, "row"));
}

}  // namespace

bool TableLayout::is_row(std::string_view line) const {
  if (!line.empty() && (is_digit(line[0]) || line[0] == '-')) return true;
  if (!is_blank(line)) return !is_comment(line);
  if (keeps_empty_rows == false) return false;
  if (width == 1 && trimmed(line).empty()) return keeps_empty_rows.has_value();
  const Cells cells(line, delimiter);
  return cells.width() == 0 && cells.size() >= width;
}

TableLayout find_layout(Source& source) {
  const ReadOptions& given = source.options();
  Row above;
  std::vector<Row> rows = first_rows(source, above);
  TableLayout layout{.keeps_empty_rows = given.keep_empty_rows};
  Sample sample;
  const auto split_at = [&](char delimiter) {
    layout.delimiter = delimiter;
    for (Row& row : rows) row.split(delimiter);
    sample = given.skip_rows ? Sample{.data = rows} : find_headings(source, rows);
    sample.above = above;
    sample.above.split(delimiter);
  };
  split_at(find_delimiter(given, rows));
  const bool is_guess = !given.delimiter && !given.decimal && !given.thousands;
  if (is_guess && has_only_decimal_commas(source, sample, layout.delimiter)) split_at(' ');

  layout.width = find_width(source, sample);
  layout.model_line = sample.data[0].number;
  for (const Row& row : sample.headings) {
    source.note("skipped line {} as a title or header: {}.", row.number, excerpt(row.line));
  }
  if (!given.skip_rows) check_first_row(source, sample, layout.width);

  const std::vector<i64> columns = find_columns(source, sample, layout.width);
  layout.places.assign(layout.width, -1);
  for (const i64 column : columns) layout.places[column] = layout.columns++;
  layout.marks = find_marks(source, sample.data, columns, layout.delimiter);
  find_start(source, sample, layout);
  find_end(source, layout);
  return layout;
}

}  // namespace matfuse::io
