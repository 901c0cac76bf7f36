// Matrix Market: a banner, comments, the sizes, and then every value by columns, or some by place.
#include <cstring>

#include "io/formats.hpp"
#include "io/number.hpp"

namespace matfuse::io {
namespace {

constexpr std::string_view kBanner = "%matrixmarket";  // some programs write one % for the two

enum class Symmetry { general, skew, symmetric, hermitian };

class Reader {
 public:
  explicit Reader(Source& source) : source_(source), lines_(source.bytes()) {}

  Array read() {
    read_banner();
    read_sizes();
    const Array storage = source_.allocate(dtype_, {rows_, columns_});
    if (is_sparse_ || symmetry_ == Symmetry::skew) {
      std::memset(storage.data(), 0, storage.size() * size_of(dtype_));
    }
    switch (dtype_) {
      case DType::int64: read_entries(storage.data<i64>()); break;
      case DType::uint64: read_entries(storage.data<std::uint64_t>()); break;
      default: read_entries(static_cast<double*>(storage.data()));
    }
    if (!next_word().empty()) refuse(fmt::format("the sizes promise only {}.", entries_text()));
    return Array::view(storage.data(), dtype_, {rows_, columns_}, {1, rows_}, {},
                       std::make_shared<Array>(storage));
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    source_.refuse("line {}: {}", lines_.number(), cause);
  }

  std::string entries_text() const {
    return fmt::format("{:.0f} {}", entries_, entries_ == 1 ? "entry" : "entries");
  }

  // Moves to the next line that is neither blank nor a comment.
  bool next_line() {
    constexpr std::size_t kFinishEvery = 4 << 20;
    if (const std::size_t done = unfinished_.size() - lines_.rest().size(); done > kFinishEvery) {
      source_.finish(unfinished_.substr(0, done));
      unfinished_.remove_prefix(done);
      poll_interrupt();
    }
    while (lines_.next()) {
      words_ = trimmed(lines_.line());
      if (!words_.empty() && words_[0] != '%') return true;
    }
    words_ = {};
    return false;
  }

  std::string_view next_word() {
    if (words_.empty()) next_line();
    return take_word(words_);
  }

  void require_line_end(std::string_view wanted) const {
    if (words_.empty()) return;
    refuse(fmt::format("expected only {}, but {} follows.", wanted, excerpt(trimmed(words_))));
  }

  // The position in `choices` of the banner's next word.
  int choose(std::string_view what, std::initializer_list<std::string_view> choices) {
    const std::string word = lowercase(take_word(words_));
    const auto* found = std::find(choices.begin(), choices.end(), word);
    if (found != choices.end()) return found - choices.begin();
    std::string known;
    for (const auto choice : choices)
      known += fmt::format("{}{}", known.empty() ? "" : ", ", choice);
    refuse(
        fmt::format("the banner's {} is {}, but must be one of: {}.", what, excerpt(word), known));
  }

  void read_banner() {
    while (words_.empty() && lines_.next()) words_ = trimmed(lines_.line());
    const std::string_view first = take_word(words_);
    if (!first.starts_with('%') || !lowercase(first).ends_with(kBanner)) {
      refuse(
          fmt::format("the file must start with the word %%MatrixMarket, not {}.", excerpt(first)));
    }
    choose("object", {"matrix"});
    is_sparse_ = choose("format", {"array", "coordinate"}) == 1;
    const int field =
        choose("field", {"pattern", "integer", "unsigned-integer", "real", "double", "complex"});
    is_pattern_ = field == 0;
    dtype_ = field == 1 ? DType::int64 : field == 2 ? DType::uint64 : DType::float64;
    if (field == 5) dtype_ = DType::complex128;
    const int symmetry =
        choose("symmetry", {"general", "skew-symmetric", "symmetric", "hermitian"});
    symmetry_ = static_cast<Symmetry>(symmetry);
    if (is_pattern_ && !is_sparse_) refuse("a pattern matrix must have the format 'coordinate'.");
  }

  i64 integer(std::string_view what, i64 least, i64 most) {
    const std::string_view word = take_word(words_);
    if (word.empty()) refuse(fmt::format("the {} is missing.", what));
    i64 value = 0;
    if (gives_value(parse(word, value)) && value >= least && value <= most) return value;
    refuse(fmt::format("the {} must be an integer from {} to {}, but is {}.", what, least, most,
                       excerpt(word)));
  }

  void read_sizes() {
    constexpr i64 kLargest = i64{1} << 53;
    next_line();
    rows_ = integer("number of rows", 0, kLargest);
    columns_ = integer("number of columns", 0, kLargest);
    if (symmetry_ != Symmetry::general && rows_ != columns_) {
      refuse(fmt::format("a matrix with symmetry must be square, but is {}x{}.", rows_, columns_));
    }
    const double per_row = symmetry_ == Symmetry::general ? columns_
                           : symmetry_ == Symmetry::skew  ? (columns_ - 1) / 2.0
                                                          : (columns_ + 1) / 2.0;
    entries_ = is_sparse_ ? integer("number of entries", 0, kLargest) : std::abs(rows_ * per_row);
    require_line_end(is_sparse_ ? "rows, columns and entries" : "rows and columns");
    if (2 * entries_ > lines_.rest().size() + 1) {
      refuse(fmt::format("the sizes promise {}, but the file has only {} more. Was it cut short?",
                         entries_text(), counted(lines_.rest().size(), "byte")));
    }
  }

  template <class T>
  T value(std::string_view word, bool is_imaginary) {
    if (word.empty())
      refuse(is_imaginary ? "the imaginary part is missing." : "the value is missing.");
    T result = 0;
    const Verdict verdict = parse(word, result);
    if (!gives_value(verdict)) refuse(complaint(verdict, word, dtype_));
    if (verdict == Verdict::rounded_integer && !std::exchange(has_rounded_, true)) {
      source_.note("line {}: the integer {} was rounded, since the banner says '{}'.",
                   lines_.number(), excerpt(word), is_complex(dtype_) ? "complex" : "real");
    }
    return result;
  }

  // Entries in one place add up, as in every sparse library.
  template <class T>
  void store(T& place, T value, bool negated) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (negated) value = -value;
      place = is_sparse_ && place != 0 ? place + value : value;
    } else {
      const T before = is_sparse_ ? place : 0;
      if (negated ? __builtin_sub_overflow(before, value, &place)
                  : __builtin_add_overflow(before, value, &place)) {
        refuse(fmt::format("the entry's sum or mirror image does not fit in {}.", name_of(dtype_)));
      }
    }
  }

  i64 first_stored_row(i64 column) const {
    return symmetry_ == Symmetry::general ? 0 : column + (symmetry_ == Symmetry::skew);
  }

  template <class T>
  void read_entries(T* matrix) {
    const int parts = is_complex(dtype_) ? 2 : 1;
    i64 row = first_stored_row(0);
    i64 column = 0;
    for (i64 done = 0; done < entries_; ++done) {
      if (words_.empty() && !next_line()) {
        refuse(fmt::format("the file ends after {} of its {}.", done, entries_text()));
      }
      if (is_sparse_) {
        row = integer("row", 1, rows_) - 1;
        column = integer("column", 1, columns_) - 1;
      }
      for (int part = 0; part < parts; ++part) {
        const T entry = is_pattern_ ? 1 : value<T>(take_word(words_), part == 1);
        if (symmetry_ == Symmetry::skew && row == column && entry != 0) {
          refuse("a skew-symmetric matrix has only zeros on its diagonal.");
        }
        store(matrix[(row + column * rows_) * parts + part], entry, false);
        if (symmetry_ == Symmetry::general || row == column) continue;
        store(matrix[(column + row * rows_) * parts + part], entry,
              symmetry_ == Symmetry::skew || (symmetry_ == Symmetry::hermitian && part == 1));
      }
      if (is_sparse_) require_line_end(is_pattern_ ? "a row and a column" : "a place and a value");
      if (++row == rows_) row = first_stored_row(++column);
    }
  }

  Source& source_;
  Lines lines_;
  std::string_view words_;  // what is left of the current line
  std::string_view unfinished_ = source_.bytes();
  bool has_rounded_ = false;

  bool is_sparse_ = false;
  bool is_pattern_ = false;
  Symmetry symmetry_ = Symmetry::general;
  DType dtype_ = DType::float64;
  i64 rows_ = 0;
  i64 columns_ = 0;
  double entries_ = 0;  // a float, since the sizes may claim anything
};

}  // namespace

bool is_matrix_market(std::string_view text) {
  // A banner that is out of place must be refused, or the sizes would pass for a row of a table.
  return lowercase(text.substr(0, 1024)).find(kBanner) != std::string::npos;
}

Array read_matrix_market(Source& source) { return Reader(source).read(); }

void write_matrix_market(Output& output, const Array& array) {
  const i64 rows = array.ndim() > 0 ? array.shape()[0] : 1;
  const i64 columns = array.ndim() > 1 ? array.shape()[1] : 1;
  const char* integer = array.dtype() == DType::uint64 ? "unsigned-integer" : "integer";
  const char* inexact = is_complex(array.dtype()) ? "complex" : "real";
  output.write(fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n",
                           is_inexact(array.dtype()) ? inexact : integer, rows, columns));
  const Array by_columns =
      Array::view(array.data(), array.dtype(), {columns, rows}, {1, columns}).to(Device::cpu());
  write_table(output, as_reals(Array::view(by_columns.data(), array.dtype(), {array.size()})), ' ');
}

}  // namespace matfuse::io
