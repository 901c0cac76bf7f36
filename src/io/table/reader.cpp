// Reads delimited text in two parallel passes: one counts the rows, and one converts them in place.
#include <atomic>
#include <complex>
#include <exception>

#include "io/formats.hpp"
#include "io/table/cells.hpp"
#include "io/table/layout.hpp"
#include "io/table/survey.hpp"
#include "io/table/totals.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::io {
namespace {

using runtime::cpu::in_parallel;
using runtime::cpu::Pieces;

// How often something happened that the user should hear of, and where it first did.
struct Tally {
  void add(i64 at_line, i64 at_column, std::string_view at_text) {
    if (count++ == 0) *this = {1, at_line, at_column, at_text};
  }

  i64 count = 0;
  i64 line = 0;
  i64 column = 0;
  std::string_view text;
};

// Some whole lines of the table.
struct Part {
  std::string_view text;
  bool is_counted = false;
  i64 lines = 0;
  i64 rows = 0;
  i64 first_line = 0;
  i64 first_row = 0;
  Tally comments, gaps, missing, rounded;
};

// Thrown when the dtype was a guess, and a cell shows that it was wrong.
struct WrongGuess : std::exception {
  explicit WrongGuess(Verdict verdict) : is_too_large(verdict == Verdict::out_of_range) {}
  bool is_too_large;
};

std::string advice_on(std::string_view text, Marks marks) {
  if (content_of(text) != Content::number) {
    return "Correct it, choose other columns with --columns, or pass over headings with "
           "--skip-rows.";
  }
  return fmt::format(
      "The decimal mark here is '{}'. If thousands are separated, pass --thousands; if the table "
      "was misread, --decimal or --delimiter.",
      marks.decimal);
}

template <class T>
T not_a_number() {
  if constexpr (ComplexNumber<T>) {
    return not_a_number<typename T::value_type>();
  } else {
    return std::numeric_limits<T>::quiet_NaN();
  }
}

class Reader {
 public:
  Reader(Source& source, TableLayout layout, const std::vector<Stretch>& stretches)
      : source_(source), layout_(std::move(layout)) {
    for (const Stretch& stretch : stretches) add_part(stretch);
  }

  Array read() {
    count_rows();
    if (rows_ > (std::ssize(layout_.body) + 1) / layout_.width) refuse_short_row();
    const std::optional<DType> chosen = source_.options().dtype;
    if (!chosen) return convert_to_fit();
    return convert(is_half(*chosen) ? DType::float64 : *chosen);  // which is then rounded once
  }

  void write_notes() {
    if (const Tally comments = total(&Part::comments); comments.count > 0) {
      source_.note("skipped {}, from line {}: {}.", counted(comments.count, "comment line"),
                   comments.line, excerpt(comments.text));
    }
    if (const Tally gaps = total(&Part::gaps); gaps.count > 0) {
      const bool may_be_values = layout_.width == 1 && !layout_.keeps_empty_rows.has_value();
      source_.note("skipped {}, from line {}.{}", counted(gaps.count, "blank line"), gaps.line,
                   may_be_values ? " To read NaN there, pass --empty-rows keep." : "");
    }
    if (const Tally missing = total(&Part::missing); missing.count > 0) {
      source_.note("read {} as NaN, from line {}, column {}.",
                   counted(missing.count, "missing value"), missing.line, missing.column);
    }
    if (const Tally rounded = total(&Part::rounded);
        rounded.count > 0 && !source_.options().dtype) {
      source_.note(
          "line {}, column {}: the integer {} was rounded, since only float64 holds the whole "
          "table.",
          rounded.line, rounded.column, excerpt(rounded.text));
    }
  }

 private:
  Tally total(Tally Part::* tally) const {
    Tally sum;
    for (const Part& part : parts_) {
      const i64 count = sum.count + (part.*tally).count;
      if (sum.count == 0) sum = part.*tally;
      sum.count = count;
    }
    return sum;
  }

  // Its counts hold unless the table starts or ends in it, or a blank line may be a row.
  void add_part(const Stretch& stretch) {
    const std::string_view text = stretch.text, body = layout_.body;
    const char* const begin = std::max(text.data(), body.data());
    const char* const end = std::min(text.data() + text.size(), body.data() + body.size());
    if (begin >= end) return;
    const bool is_counted = end - begin == std::ssize(text) && !stretch.has_blank_lines;
    parts_.push_back({{begin, end}, is_counted, stretch.lines, stretch.filled_lines});
  }

  // Of several failures, the first in the file is thrown, whichever thread met one first.
  void for_each_part(double nanoseconds_per_byte, const std::function<void(Part&)>& work) {
    const i64 count = static_cast<i64>(parts_.size());
    std::vector<std::exception_ptr> failures(count);
    std::atomic<i64> failed = count;
    const double nanoseconds = nanoseconds_per_byte * std::min(layout_.body.size(), kStretchBytes);
    in_parallel(count, nanoseconds, [&](Pieces& pieces) {
      for (const i64 i : pieces) {
        try {
          if (i < failed) work(parts_[i]);
        } catch (...) {
          failures[i] = std::current_exception();
          failed = i;
        }
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  void count_rows() {
    for_each_part(0.3, [&](Part& part) {
      if (part.is_counted) return;
      part.lines = part.rows = 0;
      for (Lines lines(part.text); lines.next(); ++part.lines)
        part.rows += layout_.is_row(lines.line());
      source_.release(part.text);
    });
    i64 lines = 0;
    for (Part& part : parts_) {
      part.first_line = layout_.first_line + std::exchange(lines, lines + part.lines);
      part.first_row = std::exchange(rows_, rows_ + part.rows);
    }
  }

  void require_width(const Cells& cells, i64 line) const {
    if (cells.size() >= layout_.width && cells.width() <= layout_.width) return;
    source_.refuse(
        "line {} has {}, but line {} has {}. Every row needs the same number. If the table was "
        "misread, pass --delimiter, --decimal or --thousands.",
        line, counted(std::max(cells.width(), std::min(cells.size(), layout_.width)), "cell"),
        layout_.model_line, layout_.width);
  }

  // For a table with more cells than bytes, which is found out without allocating it.
  void refuse_short_row() const {
    for (Lines lines(layout_.body, layout_.first_line); lines.next();) {
      if (layout_.is_row(lines.line())) {
        require_width({lines.line(), layout_.delimiter}, lines.number());
      }
    }
  }

  // Converts a row of plain numbers, which most are. Any other is left to `convert_carefully`.
  template <class T>
  bool convert_quickly(std::string_view line, T* row) const {
    const char delimiter = layout_.delimiter;
    const char* next = line.data();
    const char* const end = next + line.size();
    const auto skip_spaces = [&] {
      while (next != end && *next == ' ') ++next;
    };
    const auto ends_text = [&](char c) { return c == delimiter || c == '"' || c == '\t'; };
    for (const i64 *place = layout_.places.data(), *last = &layout_.places.back();; ++place) {
      skip_spaces();
      if (next == end) return false;
      next = *place < 0 ? std::find_if(next, end, ends_text) : scan(next, end, row[*place]);
      if (!next) return false;
      if (place == last) break;
      if (next == end || *next != delimiter) return false;
      ++next;
    }
    skip_spaces();
    return next == end;
  }

  template <class T>
  void convert_carefully(const Cells& cells, i64 line, T* row, Part& part) const {
    if (cells.width() > 0) require_width(cells, line);
    for (i64 column = 0; column < layout_.width; ++column) {
      if (layout_.places[column] < 0) continue;
      T& value = row[layout_.places[column]];
      const std::string_view text = column < cells.size() ? cells[column].text : "";
      const Verdict verdict = parse_cell(text, value, layout_.marks);
      if (verdict == Verdict::good) continue;
      judge(verdict, dtype_of<T>(), text, line, column + 1, part);
      if (verdict == Verdict::not_a_number) value = not_a_number<T>();
    }
  }

  // Returns only if the cell has a value, or is missing and can be NaN.
  void judge(Verdict verdict, DType dtype, std::string_view text, i64 line, i64 column,
             Part& part) const {
    const auto refuse = [&](const std::string& cause) {
      source_.refuse("line {}, column {}: {}", line, column, cause);
    };
    const bool is_no_number = verdict == Verdict::not_a_number;
    if (is_no_number && is_number(text, layout_.marks)) {
      if (!source_.options().dtype) throw WrongGuess(verdict);
      refuse(fmt::format("{} does not fit in {}. Choose a complex dtype.", excerpt(text),
                         name_of(*source_.options().dtype)));
    }
    if (is_no_number && !is_missing(text)) {
      refuse(complaint(verdict, text, dtype) + ' ' + advice_on(text, layout_.marks));
    }
    if (!source_.options().dtype && is_integer(dtype)) throw WrongGuess(verdict);
    if (is_no_number) {
      if (!is_inexact(dtype)) {
        refuse(fmt::format("the value is missing, and {} has no NaN. Choose a float dtype.",
                           name_of(dtype)));
      }
      part.missing.add(line, column, text);
    } else if (!gives_value(verdict)) {
      refuse(complaint(verdict, text, dtype));
    } else if (verdict == Verdict::rounded_integer) {
      part.rounded.add(line, column, text);
    }
  }

  template <class T>
  void convert_part(Part& part, T* matrix) const {
    T* row = matrix + part.first_row * layout_.columns;
    part.comments = part.gaps = {};  // which a wrong guess may have counted
    Cells cells;
    for (Lines lines(part.text, part.first_line); lines.next();) {
      const std::string_view line = lines.line();
      if (!layout_.is_row(line)) {
        (is_blank(line) ? part.gaps : part.comments).add(lines.number(), 1, line);
        continue;
      }
      bool is_done = false;
      if constexpr (!ComplexNumber<T>) {
        is_done = layout_.marks.decimal == '.' && convert_quickly(line, row);
      }
      if (!is_done) {
        cells.split(line, layout_.delimiter);
        convert_carefully(cells, lines.number(), row, part);
      }
      row += layout_.columns;
    }
    source_.finish(part.text);
  }

  Array convert(DType dtype) {
    // Most guesses differ only in how their 8 bytes are read, and those share one allocation.
    if (storage_.size() == 0 || size_of(storage_.dtype()) != size_of(dtype)) {
      storage_ = source_.allocate(dtype, {rows_, layout_.columns});
    }
    for_each_part(3, [&](Part& part) {
      const auto into = [&]<class T>(T) { convert_part(part, static_cast<T*>(storage_.data())); };
      if (dtype == DType::complex64) return into(std::complex<float>());
      if (dtype == DType::complex128) return into(std::complex<double>());
      with_type(dtype, into);
    });
    return Array::view(storage_.data(), dtype, storage_.shape(), {}, {},
                       std::make_shared<Array>(storage_));
  }

  Array convert_to_fit() {
    for (const DType dtype : {DType::int64, DType::uint64}) {
      try {
        return convert(dtype);
      } catch (const WrongGuess& guess) {
        if (!guess.is_too_large) break;
      }
    }
    try {
      return convert(DType::float64);
    } catch (const WrongGuess&) {
      return convert(DType::complex128);
    }
  }

  Source& source_;
  const TableLayout layout_;
  std::vector<Part> parts_;
  i64 rows_ = 0;
  Array storage_;
};

}  // namespace

Array read_table(Source& source, Format& format) {
  std::vector<Stretch> stretches = survey(source);
  if (std::ranges::any_of(stretches, &Stretch::has_quotes) && join_quoted_lines(source)) {
    stretches = survey(source);
  }
  const TableLayout layout = find_layout(source);
  const char delimiter = layout.delimiter;
  format = delimiter == ' ' ? Format::text : delimiter == '\t' ? Format::tsv : Format::csv;

  if (const std::optional<TotalRow> total = TotalRow::of(source, layout)) {
    Reader reader(source, total->rest, stretches);
    if (Array rest = reader.read(); total->is_skipped(source, rest)) {
      reader.write_notes();
      note_summaries(source, total->rest, rest);
      return rest;
    }
  }
  Reader reader(source, layout, stretches);
  Array table = reader.read();
  reader.write_notes();
  note_summaries(source, layout, table);
  return table;
}

}  // namespace matfuse::io
