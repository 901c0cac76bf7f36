// Finds whether a program's results can be worked out a few rows at a time.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/node.hpp"

namespace matfuse::plan {

inline constexpr int kWhole = -1;

// Some neighbouring rows of a value, along any axis, or all of it.
struct Piece {
  ir::NodePtr node;
  int axis;  // or kWhole

  bool operator<(const Piece& other) const {
    return node != other.node ? node < other.node : axis < other.axis;
  }
};

inline bool has_rows(const ir::Node& node, int axis, i64 length) {
  return axis != kWhole && axis < node.rank() && node.shape[axis] == length;
}

struct Cutting {
  std::vector<Piece> wanted;
  i64 length;  // of each axis that is cut
  i64 rows;    // in a piece
  ir::Scope trace;
  std::function<bool(const Piece&)> is_given;  // rather than computed. All inputs must be.
  ir::NodePtr first_row = {};      // an int64 scalar. With it, a row may depend on its own number.
  bool needs_plain_loops = false;  // with no slices, and no state that each piece computes again
};

// A graph that gives the wanted pieces from the same rows of the given ones, which are its inputs.
struct Cut {
  ir::Nodes results;
  std::vector<Piece> given;
};

// Nothing if a row depends on another.
std::optional<Cut> cut(const Cutting& request);

// For the first axes of a program's results, given its inputs.
std::optional<Cut> cut_rows(const ir::Nodes& results, i64 rows);

}  // namespace matfuse::plan
