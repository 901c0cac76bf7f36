// The first of two passes over a table: all that can be told before its layout is known.
#pragma once

#include <vector>

#include "io/source.hpp"

namespace matfuse::io {

constexpr std::size_t kStretchBytes = 1 << 19;

// Some whole lines.
struct Stretch {
  std::string_view text;
  i64 lines = 0;
  i64 filled_lines = 0;  // neither blank nor comments
  bool has_blank_lines = false;
  bool has_quotes = false;
};

std::vector<Stretch> survey(const Source& source);

}  // namespace matfuse::io
