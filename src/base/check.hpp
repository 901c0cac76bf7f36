#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "matfuse/error.hpp"

namespace matfuse {

[[noreturn]] void raise_error(ErrorKind kind, const std::string& message);

template <class... Values>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Values...> format, Values&&... values) {
  raise_error(kind, fmt::format(format, std::forward<Values>(values)...));
}

// For what only a fault in matfuse can make false. It stays on in release builds.
inline void invariant(bool holds, const char* what) {
  if (!holds) fail(ErrorKind::internal, "internal error: {}. Please report it.", what);
}

// Throws if the check given to set_interrupt_check says so. Cheap enough to call at every block.
void poll_interrupt();
bool has_interrupt_check();

}  // namespace matfuse
