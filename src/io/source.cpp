#include "io/source.hpp"

#include <fcntl.h>
#include <iconv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/limits.hpp"
#include "io/descriptor.hpp"

namespace matfuse::io {
namespace {

[[noreturn]] void fail_to_read(const std::string& name) {
  fail(ErrorKind::io, "{}: cannot be read: {}.", name, std::strerror(errno));
}

// A description such as "a gzip file", if `bytes` start as a well-known binary format does.
std::string_view binary_kind(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"PK\3\4", "a zip archive, such as .npz or .xlsx"},
      {"\x1F\x8B", "a gzip file"},
      {"\xD0\xCF\x11\xE0", "an Excel workbook"},
      {"\x89HDF", "an HDF5 file"},
      {"MATLAB 5.0 MAT", "a MATLAB file"},
      {"MATLAB 7.3 MAT", "a MATLAB file"},
  };
  for (const auto& [signature, kind] : kSignatures) {
    if (bytes.starts_with(signature)) return kind;
  }
  return {};
}

// The bytes in the first character of `text`, or 0 if it is a control or is not UTF-8.
std::size_t printable_length(std::string_view text) {
  const auto first = static_cast<std::uint8_t>(text[0]);
  if (first < 0x80) return first >= ' ' && first != 0x7F ? 1 : 0;
  const std::size_t length = std::countl_one(first);
  if (first < 0xC2 || first > 0xF4 || length > text.size()) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if (std::countl_one(static_cast<std::uint8_t>(text[i])) != 1) return 0;
  }
  return length;
}

// Nothing if it is not valid, or the system has no converter.
std::optional<std::string> from_utf16(std::string_view bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return {};
  const std::shared_ptr<void> closer(converter, iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  char *from = const_cast<char*>(bytes.data()), *to = text.data();
  std::size_t left = bytes.size(), room = text.size();
  iconv(converter, &from, &left, &to, &room);
  text.resize(text.size() - room);
  if (left > 0) return {};
  return text;
}

}  // namespace

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  std::string shown = "'";
  while (!text.empty() && shown.size() <= kLongest) {
    const std::size_t length = printable_length(text);
    shown += length > 0 ? text.substr(0, length) : text[0] == '\t' ? " " : "?";
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown + (text.empty() ? "'" : "...'");
}

std::string counted(i64 count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Source::Source(std::string name, std::string_view bytes, ReadOptions options)
    : name_(std::move(name)), options_(std::move(options)), bytes_(bytes) {}

Source::Source(const std::string& path, ReadOptions options)
    : name_(path == "-" ? "standard input" : path), options_(std::move(options)) {
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || fstat(*file, &status) != 0) fail_to_read(name_);
  if (S_ISREG(status.st_mode) && lseek(*file, 0, SEEK_CUR) == 0) map(*file, status.st_size);
  if (!is_mapped_) read_stream(*file);
}

void Source::map(int descriptor, std::size_t size) {
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return;
  owner_ = {start, [size](void* mapping) { munmap(mapping, size); }};
  bytes_ = {static_cast<const char*>(start), size};
  is_mapped_ = true;
}

void Source::read_stream(int descriptor) {
  // realloc moves a large block by remapping it, so the text is never held twice.
  std::unique_ptr<char, decltype(&std::free)> buffer(nullptr, std::free);
  i64 size = 0;
  i64 capacity = 0;
  while (true) {
    if (size == capacity) {
      capacity += std::max<i64>(capacity / 2, 1 << 16);
      void* grown = capacity <= memory_limit() / 2 ? std::realloc(buffer.get(), capacity) : nullptr;
      if (!grown) {
        fail(ErrorKind::memory, "{}: over {} is too much to hold in memory. Save it as a file.",
             name_, bytes_text(size));
      }
      std::ignore = buffer.release();
      buffer.reset(static_cast<char*>(grown));
    }
    const i64 count = read(descriptor, buffer.get() + size, capacity - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_to_read(name_);
    size += std::max<i64>(count, 0);
    poll_interrupt();
  }
  bytes_ = {buffer.get(), static_cast<std::size_t>(size)};
  owner_ = std::move(buffer);
}

void Source::decode_text() {
  if (const std::string_view kind = binary_kind(bytes_); !kind.empty()) {
    refuse("this is {}. Save the array as .npy, Matrix Market or delimited text.", kind);
  }
  if (bytes_.starts_with("\xFF\xFE") || bytes_.starts_with("\xFE\xFF")) {
    std::optional<std::string> text = from_utf16(bytes_);
    if (!text) refuse("its UTF-16 cannot be decoded, and may be cut off. Save it as UTF-8.");
    replace_bytes(std::move(*text));
  }
  if (bytes_.starts_with("\xEF\xBB\xBF")) bytes_.remove_prefix(3);
  if (bytes_.substr(0, 4096).find('\0') != std::string_view::npos) {
    refuse(
        "this is neither .npy nor text in UTF-8, or in UTF-16 with a byte-order mark. Save the "
        "array as one of those.");
  }
}

void Source::replace_bytes(std::string text) {
  const auto held = std::make_shared<std::string>(std::move(text));
  bytes_ = *held;
  owner_ = held;
  is_mapped_ = false;
}

void Source::release(std::string_view part) const {
  if (!is_mapped_ || part.empty()) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(part.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(part.data()) - lead, part.size() + lead, MADV_DONTNEED);
}

void Source::finish(std::string_view part) const {
  release(part);
  if (!options_.progress || part.empty()) return;
  options_.progress(static_cast<double>(part.data() + part.size() - bytes_.data()) / bytes_.size());
}

Array Source::allocate(DType dtype, const Shape& shape) const {
  double bytes = size_of(dtype);
  for (const i64 size : shape) bytes *= std::max<i64>(size, 1);
  const i64 limit = options_.max_bytes.value_or(memory_limit());
  if (bytes > limit) {
    fail(ErrorKind::memory, "{}: a dense {} {} array needs {}, but the memory holds {}.", name_,
         shape_text(shape), name_of(dtype), bytes_text(bytes), bytes_text(limit));
  }
  return Array::empty(dtype, shape);
}

}  // namespace matfuse::io
