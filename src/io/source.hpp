// A file that is being read: its bytes, its limits, and what is said about it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.hpp"
#include "base/shape.hpp"
#include "matfuse/io.hpp"

namespace matfuse::io {

// `text` in quotes, cut short and without control characters, for a message.
std::string excerpt(std::string_view text);

std::string counted(i64 count, std::string_view noun);  // "1 row" or "2 rows"

class Source {
 public:
  Source(const std::string& path, ReadOptions options);

  // Reads memory that the caller keeps alive.
  Source(std::string name, std::string_view bytes, ReadOptions options);

  std::string_view bytes() const { return bytes_; }
  const ReadOptions& options() const { return options_; }

  // Makes `bytes` UTF-8 with no byte-order mark, and refuses what is not text.
  void decode_text();

  void replace_bytes(std::string text);

  // Lets part of a mapped file leave this process's memory. It can still be read again.
  void release(std::string_view part) const;

  // The same, for a part that has been converted. Both are safe from any thread.
  void finish(std::string_view part) const;

  // Refuses an array that is larger than memory.
  Array allocate(DType dtype, const Shape& shape) const;

  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<Values...> format, Values&&... values) const {
    fail(ErrorKind::value, "{}: {}", name_, fmt::format(format, std::forward<Values>(values)...));
  }

  template <class... Values>
  void note(fmt::format_string<Values...> format, Values&&... values) {
    notes_.push_back(name_ + ": " + fmt::format(format, std::forward<Values>(values)...));
  }

  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void map(int descriptor, std::size_t size);
  void read_stream(int descriptor);

  std::string name_;
  ReadOptions options_;
  std::string_view bytes_;
  std::shared_ptr<void> owner_;
  bool is_mapped_ = false;
  std::vector<std::string> notes_;
};

}  // namespace matfuse::io
