// A program over arrays in blocks, as stages that any scheduler can run.
#pragma once

#include <functional>
#include <string>

#include "plan/spread/places.hpp"

namespace matfuse::plan::spread {

// One graph for each block, and a tree that joins their states. Graphs are as in ir/bytes.hpp, and
// take the program's floats, followed by the number of the block's first row.
struct Pass {
  i64 length;  // of the axis that it cuts, or 0
  std::vector<Piece> given;
  std::vector<Piece> made;  // all whole if it has just one block
  ir::Nodes totals;

  std::function<std::string(i64 rows)> block;  // from `given` to `made`, and then the state
  std::string join;                            // from two states to one
  std::string finish;                          // from the last state to `totals`
};

// A slice or reshape of the node's only input.
struct Move {
  ir::NodePtr node;
  std::optional<Slice> slice;
};

struct Stages {
  std::vector<std::pair<ir::NodePtr, int>> inputs;  // with their slots
  std::vector<std::variant<Pass, Move>> stages;     // each after those that it needs
  ir::Nodes results;
};

Stages plan_stages(const ir::Nodes& results, ir::Scope trace, std::span<const Spread> inputs,
                   int floats);

}  // namespace matfuse::plan::spread
