// Which punctuation separates cells, which is decimal, and which groups thousands.
#include "io/table/sample.hpp"

namespace matfuse::io {
namespace {

constexpr auto kNone = std::string_view::npos;

// Whether `mark` stands between cells, outside quotes.
bool separates(std::string_view line, char mark) {
  if (line.find(mark) == kNone) return false;
  // A tab beside another separator is only padding.
  for (const char* padded : {",\t", ";\t", " \t", "\t "}) {
    if (mark == '\t' && line.find(padded) != kNone) return false;
  }
  bool is_quoted = false;
  for (const char c : mark == '\t' ? trimmed(line) : line) {
    is_quoted ^= c == '"';
    if (c == mark && !is_quoted) return true;
  }
  return false;
}

// Then a tab at the end of a line, or beside a space, is no padding: it borders a cell.
bool has_equal_tabs(Rows rows) {
  const auto tabs = [](const Row& row) {
    return std::count(row.line.begin(), row.line.end(), '\t');
  };
  const auto is_equal = [&](const Row& row) { return tabs(row) == tabs(rows[0]); };
  const auto is_tabbed = [](const Row& row) { return separates(row.line, '\t'); };
  return std::all_of(rows.begin(), rows.end(), is_equal) &&
         std::any_of(rows.begin(), rows.end(), is_tabbed);
}

// Rows of numbers vote, since a title may have any punctuation. Commas come last, because beside
// another separator they are decimal commas.
char likeliest_delimiter(Rows rows) {
  if (has_equal_tabs(rows)) return '\t';
  std::vector<std::string_view> numeric, mixed;
  for (const Row& row : rows) {
    std::string spaced(row.line.substr(0, 1024));
    std::replace_if(spaced.begin(), spaced.end(), [](char c) { return c == ',' || c == ';'; }, ' ');
    std::erase(spaced, '"');
    Row words{spaced};
    words.split(' ');
    if (words.texts() < words.cells.size()) (words.texts() ? mixed : numeric).push_back(row.line);
  }
  const auto& voters = numeric.empty() ? mixed : numeric;
  for (const char mark : {'\t', ';', ','}) {
    const std::size_t votes = std::count_if(voters.begin(), voters.end(),
                                            [&](auto line) { return separates(line, mark); });
    if (votes > 0 && 2 * votes >= voters.size()) return mark;
  }
  return ' ';
}

// Whether the rows also make `width` columns if the delimiter is part of their numbers.
bool also_reads_with(Marks marks, Rows rows, char delimiter, i64 width) {
  bool is_needed = false;
  for (const Row& row : rows) {
    const Cells cells(row.line, delimiter == ' ' ? '\t' : ' ');
    if (cells.size() != width) return false;
    for (i64 i = 0; i < width; ++i) {
      if (cells[i].text.find(delimiter) == kNone) continue;
      if (cells[i].is_quoted || !is_number(cells[i].text, marks)) return false;
      is_needed = true;
    }
  }
  return is_needed;
}

// As in 2,05 and 12,000: no program writes the number 5 or 0 in that way.
bool has_leading_zero(const Row& row) {
  for (i64 i = 1; i < row.cells.size(); ++i) {
    const std::string_view text = row.text(i);
    if (text.size() > 1 && text[0] == '0' && is_digit(text[1])) return true;
  }
  return false;
}

// As in 1,234: the mark may be decimal, or may separate thousands.
bool may_group_thousands(std::string_view text, char mark) {
  return is_number(text, {mark == ',' ? '.' : ',', mark});
}

struct MarkUse {
  const Row* row = nullptr;  // the first that has it
  std::string_view example;
  bool is_doubtful = true;
  i64 count = 0;
};

MarkUse use_as_decimal(Marks marks, Rows rows, const std::vector<i64>& columns) {
  MarkUse use;
  for (const Row& row : rows) {
    for (const i64 column : columns) {
      const std::string_view text = row.text(column);
      if (text.find(marks.decimal) == kNone || !is_number(text, marks)) continue;
      if (!use.row) use = {&row, text};
      ++use.count;
      use.is_doubtful &= !marks.thousands && may_group_thousands(text, marks.decimal);
    }
  }
  return use;
}

[[noreturn]] void refuse_mark(const Source& source, const MarkUse& use, char mark) {
  source.refuse(
      "line {0}: the {1} in {2} may be decimal or may separate thousands. Pass --decimal {3} or "
      "--thousands {3}",
      use.row->number, mark == ',' ? "comma" : "point", excerpt(use.example), mark);
}

char find_decimal(Source& source, Rows rows, const std::vector<i64>& columns, char delimiter) {
  const std::optional<char> thousands = source.options().thousands;
  if (thousands == ',' || thousands == '.') return thousands == ',' ? '.' : ',';
  const bool expects_commas = delimiter == ';';
  const MarkUse comma = use_as_decimal({',', thousands}, rows, columns);
  if (!comma.row && !expects_commas && delimiter != '\t') return '.';
  const MarkUse point = use_as_decimal({'.', thousands}, rows, columns);
  if (point.row && !comma.row && point.is_doubtful) {
    // Thousands would hardly be in every cell, where a fixed number of decimals would.
    const bool is_in_some = point.count < std::ssize(rows) * std::ssize(columns);
    if (is_in_some && expects_commas) refuse_mark(source, point, '.');
    if (is_in_some || expects_commas) {
      source.note(
          "line {}: the point in {} was read as decimal. If it separates thousands, pass "
          "--thousands .",
          point.row->number, excerpt(point.example));
    }
  }
  if (point.row && (!comma.row || comma.is_doubtful)) return '.';
  if (!comma.row) {
    if (!expects_commas) return '.';
    const std::string_view last = rows.back().line;
    const std::string_view unseen(last.end(), source.bytes().end());
    return unseen.find(',') != kNone && unseen.find('.') == kNone ? ',' : '.';
  }
  if (comma.is_doubtful && !expects_commas) refuse_mark(source, comma, ',');
  return ',';
}

}  // namespace

char find_delimiter(const ReadOptions& given, Rows rows) {
  if (given.delimiter) return *given.delimiter;
  char delimiter = likeliest_delimiter(rows);
  if (given.decimal == delimiter || given.thousands == delimiter) {
    // Numbers that have the delimiter in them are quoted, unless it is no delimiter at all.
    const auto has_quotes = [](const Row& row) { return row.line.find('"') != kNone; };
    if (std::any_of(rows.begin(), rows.end(), has_quotes) &&
        std::all_of(rows.begin(), rows.end(),
                    [&](const Row& row) { return separates(row.line, delimiter); })) {
      return delimiter;
    }
    delimiter = given.thousands == ' ' ? '\t' : ' ';
  }
  return delimiter;
}

bool has_only_decimal_commas(Source& source, const Sample& sample, char delimiter) {
  if (delimiter != ',' && delimiter != ' ') return false;
  const Rows rows = sample.data;
  const Row* above = sample.headings.empty() ? nullptr : &sample.headings.back();
  if (above && above->cells.size() > 1 && above->cells.size() >= rows[0].cells.size()) return false;
  const auto odd = std::find_if(rows.begin(), rows.end(), has_leading_zero);
  const bool is_just_above = above && above->number + 1 == rows[0].number;
  if (delimiter == ',' && is_just_above && above->cells.size() > 1 && odd != rows.end() &&
      !is_text(odd->content(0))) {
    source.refuse(
        "line {}: {} has more cells than the header. If its numbers have commas in them, save it "
        "with quotes or semicolons; if not, pass --delimiter ,",
        odd->number, excerpt(odd->line));
  }

  const i64 width = delimiter == ' ' ? 1 : Cells(rows[0].line, ' ').size();
  const bool may_be_decimal = delimiter == ',' && also_reads_with({','}, rows, ',', width);
  const bool may_be_thousands = also_reads_with({'.', delimiter}, rows, delimiter, width);
  if (!may_be_decimal && !may_be_thousands) return false;

  const std::string_view name = delimiter == ' ' ? "space" : ",";
  const Row& example = odd == rows.end() ? rows[0] : *odd;
  const std::string doubt = fmt::format(
      "line {}: {} may be {} (--delimiter {}){}{}", example.number, excerpt(example.line),
      counted(example.cells.size(), "cell"), name,
      may_be_decimal ? ", or have a decimal comma (--decimal ,)" : "",
      may_be_thousands ? fmt::format(", or have separated thousands (--thousands {})", name) : "");
  const bool is_named = is_just_above && above->cells.size() == 1;
  if (is_named && !may_be_thousands && odd != rows.end()) return true;
  if (is_named || odd != rows.end()) source.refuse("{}. Pass one of these.", doubt);
  if (may_be_thousands && delimiter == ',') source.note("{}. It was read as cells.", doubt);
  return false;
}

Marks find_marks(Source& source, Rows rows, const std::vector<i64>& columns, char delimiter) {
  const ReadOptions& given = source.options();
  return {given.decimal ? *given.decimal : find_decimal(source, rows, columns, delimiter),
          given.thousands};
}

}  // namespace matfuse::io
