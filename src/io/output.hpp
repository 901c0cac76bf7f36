#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "io/descriptor.hpp"
#include "matfuse/io.hpp"

namespace matfuse::io {

// A file that appears whole or not at all. Bytes go to a temporary file beside it, which `commit`
// renames. A link is followed and kept. Pipes, devices and open streams are written directly.
class Output {
 public:
  explicit Output(const std::string& path, Progress progress = {});
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  // Fails if the path plainly cannot be written, and touches nothing.
  static void check(const std::string& path);

  void write(std::string_view bytes);
  void report(double fraction) const;
  void commit();

 private:
  std::string name_;
  std::filesystem::path destination_;
  std::filesystem::path temporary_;  // empty when writing directly
  Descriptor file_;
  Progress progress_;
};

}  // namespace matfuse::io
