#include "base/log.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "base/environment.hpp"

namespace matfuse {

bool logging(LogLevel level) {
  static const int chosen =
      number_setting("MATFUSE_LOG", 0, static_cast<int>(LogLevel::source)).value_or(0);
  return chosen >= static_cast<int>(level);
}

void log_line(std::string_view text) {
  std::fputs(fmt::format("matfuse: {}\n", text).c_str(), stderr);
}

}  // namespace matfuse
