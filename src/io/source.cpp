#include "io/source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/limits.hpp"
#include "io/descriptor.hpp"
#include "io/encoding.hpp"

namespace matfuse::io {
namespace {

[[noreturn]] void fail_to_read(const std::string& name) {
  fail(ErrorKind::io, "{}: cannot be read: {}.", name, std::strerror(errno));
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
  if (is_utf16(bytes_)) {
    if (bytes_.size() % 2 != 0) refuse("the UTF-16 text is cut off inside a character.");
    const auto text = std::make_shared<std::string>(utf16_to_utf8(bytes_));
    bytes_ = *text;
    owner_ = text;
    is_mapped_ = false;
  }
  if (bytes_.starts_with(kByteOrderMark)) bytes_.remove_prefix(kByteOrderMark.size());
  if (bytes_.substr(0, 4096).find('\0') != std::string_view::npos) {
    refuse("this is neither .npy nor text in UTF-8 or UTF-16. Save the array as one of those.");
  }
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
