// Which of a table's columns are read.
#include "io/table/sample.hpp"

namespace matfuse::io {
namespace {

// The names that headings give to columns.
class Names {
 public:
  Names(const Sample& sample, i64 width) : width_(width) {
    for (const Row& row : sample.headings) {
      if (row.spans(width)) rows_.push_back(&row);
    }
    if (rows_.empty() && sample.above.spans(width)) rows_.push_back(&sample.above);
    // R's write.table, and both languages' printed tables, give the index no header cell at all.
    if (rows_.empty() && !sample.headings.empty() &&
        sample.headings.back().cells.size() == width - 1) {
      rows_.push_back(&sample.headings.back());
      first_ = 1;
    }
  }

  bool exist() const { return !rows_.empty(); }
  const Row* short_header() const { return first_ > 0 ? rows_[0] : nullptr; }

  std::string_view operator[](i64 column) const {
    for (const Row* row : rows_) {
      if (!in(*row, column).empty()) return in(*row, column);
    }
    return {};
  }

  std::string describe(i64 column) const {
    const std::string_view name = (*this)[column];
    return fmt::format("column {}{}", column + 1, name.empty() ? "" : ", " + excerpt(name));
  }

  // The columns that have this name, or failing that have it in another case.
  std::vector<i64> find(std::string_view name) const {
    std::vector<i64> exact, loose;
    for (i64 column = 0; column < width_; ++column) {
      for (const Row* row : rows_) {
        if (lowercase(in(*row, column)) != lowercase(name)) continue;
        (in(*row, column) == name ? exact : loose).push_back(column);
        break;
      }
    }
    return exact.empty() ? loose : exact;
  }

  std::string list() const {
    constexpr i64 kLongest = 12;
    std::string text;
    for (i64 column = first_; column < std::min(width_, kLongest); ++column) {
      text += (text.empty() ? "" : ", ") + excerpt((*this)[column]);
    }
    return width_ > kLongest ? text + " and more" : text;
  }

 private:
  std::string_view in(const Row& row, i64 column) const {
    return column < first_ ? "" : row.text(column - first_);
  }

  std::vector<const Row*> rows_;
  i64 width_;
  i64 first_ = 0;
};

i64 column_called(const Source& source, const Names& names, i64 width, std::string_view name) {
  const std::vector<i64> found = names.find(name);
  if (found.size() == 1) return found[0];
  if (found.size() > 1) {
    source.refuse("columns {} and {} are both called {}. Choose one by its number.", found[0] + 1,
                  found[1] + 1, excerpt(name));
  }
  i64 number = 0;
  if (parse(name, number) == Verdict::good && number >= 1 && number <= width) return number - 1;
  source.refuse("no column is called {}: {}. Columns can also be chosen by number, from 1 to {}.",
                excerpt(name),
                names.exist() ? "the header has " + names.list() : "there is no header", width);
}

std::vector<i64> chosen_columns(const Source& source, const Names& names, i64 width) {
  std::vector<i64> columns;
  for (const std::string& name : source.options().columns) {
    const i64 column = column_called(source, names, width, name);
    if (std::count(columns.begin(), columns.end(), column) > 0) {
      source.refuse("{} is chosen twice.", excerpt(name));
    }
    columns.push_back(column);
  }
  return columns;
}

bool holds_text(Rows rows, i64 column) {
  const auto has_text = [&](const Row& row) { return is_text(row.content(column)); };
  const auto has_number = [&](const Row& row) { return row.content(column) == Content::number; };
  return std::any_of(rows.begin(), rows.end(), has_text) &&
         std::none_of(rows.begin(), rows.end(), has_number);
}

bool numbers_rows(Rows rows, i64 column) {
  return counts_rows(rows, column, 0) || counts_rows(rows, column, 1);
}

// Whether the column under which a header is one cell short is an index.
bool has_unheaded_index(const Source& source, const Row& header, Rows rows) {
  if (rows[0].cells[0].is_quoted && rows[0].cells.size() > 1 && !rows[0].cells[1].is_quoted)
    return true;
  if (rows.size() < 2 || !numbers_rows(rows, 0)) return false;
  if (is_space(header.line[0])) return true;
  if (header.cells.width() == 1 || header.number + 1 < rows[0].number) return false;  // a title
  source.refuse(
      "line {}: the header is one cell short, so the first column may be data or may "
      "number the rows. Pass --skip-columns 0 or --skip-columns 1.",
      header.number);
}

// How many columns at the left are indices, such as pandas and R write.
i64 count_indices(Source& source, const Names& names, Rows rows, i64 width) {
  if (!names.exist()) return 0;
  if (names.short_header()) return has_unheaded_index(source, *names.short_header(), rows);
  for (i64 column = 0; column + 1 < width; ++column) {
    const std::string name = lowercase(names[column]);
    const bool counts = numbers_rows(rows, column);
    const bool has_fraction = rows[0].text(column).find_first_of(".,") != std::string_view::npos;
    if (name.empty() && (column == 0 || !has_fraction)) continue;
    if (name.starts_with("unnamed: 0") || name == "...1") continue;
    const bool is_called_index = name == "index" || name == "idx" || name == "level_0" ||
                                 name == "row" || name == "rownames" || name == "row.names";
    if (is_called_index && counts) continue;
    if (is_called_index ? !holds_text(rows, column) : counts && (rows.size() > 2 || name == "id")) {
      source.note("{}, was read as data. If it only numbers the rows, pass --skip-columns {}.",
                  names.describe(column), column + 1);
    }
    return column;
  }
  return width - 1;
}

}  // namespace

std::vector<i64> find_columns(Source& source, const Sample& sample, i64 width) {
  const ReadOptions& given = source.options();
  const Names names(sample, width);
  if (!given.columns.empty()) return chosen_columns(source, names, width);

  const Rows rows = sample.data;
  if (given.skip_columns >= width) {
    source.refuse("line {} has {}, so {} cannot be skipped.", rows[0].number,
                  counted(width, "cell"), *given.skip_columns);
  }
  const bool seeks_indices = !given.skip_columns && !sample.headings.empty();
  const i64 indices = seeks_indices ? count_indices(source, names, rows, width) : 0;
  std::vector<i64> columns;
  for (i64 column = given.skip_columns.value_or(0); column < width; ++column) {
    if (holds_text(rows, column)) {
      source.note("skipped {}, which holds text or dates.", names.describe(column));
    } else if (column < indices) {
      source.note("skipped {}, which labels the rows. To read it, pass --skip-columns {}.",
                  names.describe(column), column);
    } else {
      columns.push_back(column);
    }
  }
  if (columns.empty()) {
    source.refuse("no column holds numbers: line {} is {}. If it was misread, pass --delimiter.",
                  rows[0].number, excerpt(rows[0].line));
  }
  return columns;
}

}  // namespace matfuse::io
