// An estimate of the formula that a node would become, made without building it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ir/node.hpp"

namespace matfuse::plan {

// Work is counted in simple instructions.
inline constexpr int kLoadWork = 4;

// Tells instructions apart. Views and guards change the instructions beneath them, so one node seen
// through two of them has two keys.
using Key = std::uint64_t;
Key key_of(const ir::Node& node);
Key seen_through(Key key, const ir::Node& reader);

// The distinct instructions that computing a node takes.
class Closure {
 public:
  // `node` is `source`, which is in memory, or a view of it.
  static Closure of_load(const ir::Node& node, const ir::Node& source);

  // `inputs` has the closure of each of the node's inputs.
  static Closure of(const ir::Node& node, const std::vector<const Closure*>& inputs);

  // Keeps its work, but as one instruction, so that its readers need not go through them all.
  void forget_instructions(const ir::Node& node) { instructions_ = {{key_of(node), work}}; }

  int work = 0;
  double source_bytes = 0;  // of the largest array that it loads from
  int reshapes = 0;         // the most that lie one beneath another
  bool loads = false;
  bool computes = false;  // as opposed to picking from what it loads, as padding does

 private:
  std::vector<std::pair<Key, int>> instructions_;  // ascending, with the work of each
};

}  // namespace matfuse::plan
