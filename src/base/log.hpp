#pragma once

#include <string_view>

namespace matfuse {

// MATFUSE_LOG=1 prints plans, 2 adds kernel choices and timings, and 3 adds generated source.
enum class LogLevel { plans = 1, kernels = 2, source = 3 };

bool logging(LogLevel level);
void log_line(std::string_view text);

}  // namespace matfuse
