// NumPy's .npy: a signature, a version, a header that is a Python dict, and then the elements.
#include <bit>
#include <cstring>

#include "io/formats.hpp"
#include "io/number.hpp"

namespace matfuse::io {
namespace {

constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr i64 kChunkBytes = 4 << 20;

// As in "f4", which is how a header names float32 after the byte order.
std::string code_of(DType dtype) {
  const auto code = [&](char kind) { return fmt::format("{}{}", kind, size_of(dtype)); };
  if (is_inexact(dtype)) return code(is_complex(dtype) ? 'c' : 'f');
  return code(dtype == DType::boolean ? 'b' : is_signed_integer(dtype) ? 'i' : 'u');
}

struct Header {
  DType dtype = DType::float32;
  bool is_swapped = false;
  bool is_fortran = false;
  Shape shape;
};

class HeaderParser {
 public:
  HeaderParser(const Source& source, std::string_view text) : source_(source), rest_(text) {}

  Header parse() {
    std::vector<std::string_view> keys;
    expect("{");
    while (!accept("}")) {
      keys.push_back(string());
      expect(":");
      if (keys.back() == "descr") {
        element_type();
      } else if (keys.back() == "shape") {
        shape();
      } else if (keys.back() == "fortran_order") {
        header_.is_fortran = accept("True");
        if (!header_.is_fortran) expect("False");
      } else {
        source_.refuse("the .npy header has the unknown key {}.", excerpt(keys.back()));
      }
      accept(",");
    }
    for (const std::string_view key : {"descr", "fortran_order", "shape"}) {
      if (std::count(keys.begin(), keys.end(), key) == 1) continue;
      source_.refuse("the .npy header must give '{}' once.", key);
    }
    return header_;
  }

 private:
  bool accept(std::string_view token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(fmt::format("'{}'", token));
  }

  [[noreturn]] void malformed(std::string_view wanted) const {
    source_.refuse("the .npy header is damaged: expected {} at {}.", wanted, excerpt(rest_));
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : 0;
    const std::size_t length = rest_.find(quote);
    if (quote == 0 || length == std::string_view::npos) malformed("a string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  void element_type() {
    if (accept("[")) {
      source_.refuse("structured arrays are not supported. Save each field as its own array.");
    }
    const std::string_view descr = string();
    std::string_view code = descr;
    if (code.find_first_of("<>|=") == 0) {
      header_.is_swapped = code[0] == (kNativeOrder == '<' ? '>' : '<');
      code.remove_prefix(1);
    }
    for (const DTypeRow& row : kDTypes) {
      header_.dtype = row.dtype;
      if (code == code_of(row.dtype)) return;
    }
    source_.refuse(
        "the dtype {} is not supported. Save bools, integers, floats of up to 64 bits or complex "
        "numbers of up to 128.",
        excerpt(descr));
  }

  void shape() {
    expect("(");
    while (!accept(")")) {
      i64 size = 0;
      const char* const end = scan(rest_.data(), rest_.data() + rest_.size(), size);
      if (!end || size < 0) malformed("a size");
      if (header_.shape.size() == kMaxRank) {
        source_.refuse("the array has more than {} dimensions. Reshape it first.", kMaxRank);
      }
      header_.shape.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote long integers so
      accept(",");
    }
  }

  const Source& source_;
  std::string_view rest_;
  Header header_;
};

// Removes everything before the elements from `bytes`.
Header take_header(const Source& source, std::string_view& bytes) {
  const auto take = [&](std::size_t count) {
    if (count > bytes.size()) source.refuse("the file is cut off inside its .npy header.");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  take(kNpyMagic.size());
  const int version = static_cast<std::uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) {
    source.refuse(".npy version {} is not supported: only versions 1 to 3 are.", version);
  }
  std::size_t length = 0;
  for (int i = 0; i < (version == 1 ? 2 : 4); ++i) {
    length |= std::size_t{static_cast<std::uint8_t>(take(1)[0])} << 8 * i;
  }
  return HeaderParser(source, take(length)).parse();
}

void decode(const Header& header, std::string_view from, char* to) {
  const int item = size_of(header.dtype) / (is_complex(header.dtype) ? 2 : 1);
  if (header.dtype == DType::boolean) {
    std::transform(from.begin(), from.end(), to, [](char byte) { return byte != 0; });
  } else if (header.is_swapped) {
    for (std::size_t i = 0; i < from.size(); i += item) {
      std::reverse_copy(&from[i], &from[i] + item, to + i);
    }
  } else {
    std::memcpy(to, from.data(), from.size());
  }
}

}  // namespace

Array read_npy(Source& source) {
  std::string_view bytes = source.bytes();
  const Header header = take_header(source, bytes);
  double claimed = size_of(header.dtype);
  for (const i64 size : header.shape) claimed *= size;
  if (claimed > bytes.size()) {
    source.refuse(
        "the header promises a {} array of {:.0f} bytes, but only {} follow it. Was the "
        "file cut short?",
        shape_text(header.shape), claimed, bytes.size());
  }
  if (claimed < bytes.size()) {
    source.note("skipped {} after the array.", counted(bytes.size() - claimed, "byte"));
    bytes = bytes.substr(0, claimed);
  }

  Array array = source.allocate(header.dtype, header.shape);
  for (std::size_t start = 0; start < bytes.size(); start += kChunkBytes) {
    const std::string_view chunk = bytes.substr(start, kChunkBytes);
    decode(header, chunk, static_cast<char*>(array.data()) + start);
    source.finish(chunk);
    poll_interrupt();
  }
  if (is_half(header.dtype) && !source.options().dtype) {
    source.note("float16 was widened to float32. To keep it, pass --dtype float16.");
    array = converted(source, array, computed_in(header.dtype));
  }
  if (!header.is_fortran) return array;
  const Strides reversed = dense_strides({header.shape.rbegin(), header.shape.rend()});
  return Array::view(array.data(), array.dtype(), header.shape,
                     {reversed.rbegin(), reversed.rend()}, {}, std::make_shared<Array>(array));
}

void write_npy(Output& output, const Array& array) {
  std::string sizes;
  for (const i64 size : array.shape())
    sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(array.dtype()) == 1 ? '|' : kNativeOrder,
                                   code_of(array.dtype()), sizes, array.ndim() == 1 ? "," : "");

  // The format asks that the elements start at a multiple of 64 bytes.
  constexpr i64 kLead = kNpyMagic.size() + 4;
  header.resize(round_up(kLead + header.size() + 1, 64) - kLead, ' ');
  header.back() = '\n';
  const std::string version_and_length = {1, 0, char(header.size()), char(header.size() >> 8)};
  output.write(std::string(kNpyMagic) + version_and_length + header);

  const std::string_view bytes(static_cast<const char*>(array.data()),
                               array.size() * size_of(array.dtype()));
  for (std::size_t start = 0; start < bytes.size(); start += kChunkBytes) {
    output.report(static_cast<double>(start) / bytes.size());
    output.write(bytes.substr(start, kChunkBytes));
  }
}

}  // namespace matfuse::io
