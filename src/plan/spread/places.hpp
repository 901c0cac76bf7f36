// Where each value of a program lives, if some of its inputs are in blocks along an axis.
#pragma once

#include <span>
#include <unordered_map>
#include <variant>

#include "plan/spread/joins.hpp"

namespace matfuse::plan::spread {

struct Spread {
  int axis = kWhole;
  i64 length = 0;
  i64 rows = 0;  // in the longest block
};

// How a value comes about. Whoever owns the blocks makes the last two, which only move elements.
struct Computed {};
struct Given {};
struct Slice {
  int axis;
  i64 start, step, count;
};
struct Reshape {};

struct Place {
  std::variant<Computed, Given, Join, Slice, Reshape> origin;
  Spread spread;

  // The first round in which it can be had. Even rounds work on whole values, odd ones on blocks.
  int round = 0;

  int depth = 0;           // of the operations that would be done again to get it in a later round
  bool is_kept = false;    // for later rounds, instead
  bool has_holes = false;  // it reads out of range, where a splice will not look
};

class Places {
 public:
  // Fails, with the reason, if a value in blocks needs other blocks than its own.
  Places(const ir::Nodes& results, ir::Scope trace, std::span<const Spread> inputs);

  // Of an equal graph, in which a loop that joins blocks is unrolled.
  const ir::Nodes& results() const { return results_; }

  // Null for a node inside a loop, scan or sweep.
  const Place* find(const ir::NodePtr& node) const;

  // The node's own pieces that make one of it. Nothing if there is no such cut.
  std::optional<Cut> cut_alone(const ir::NodePtr& node, int axis, i64 length) const;

  [[noreturn]] void refuse(const ir::Node& node, ir::NodePtr operand) const;

 private:
  bool is_inner(const ir::Node& node) const {
    return !node.open.empty() && node.open.back() != trace_;
  }

  // Each gives the node that stands for the one that it is given.
  ir::NodePtr place(const ir::NodePtr& node);
  ir::NodePtr place_whole(const ir::NodePtr& node, Place place);
  ir::NodePtr place_view(const ir::NodePtr& view);
  ir::NodePtr place_reshape(const ir::NodePtr& node);
  ir::NodePtr place_result(const ir::NodePtr& node);
  ir::NodePtr add(const ir::NodePtr& node, Place place);

  Place after(const ir::Node& node, const std::vector<Piece>& operands) const;
  std::optional<Join> join_for(const ir::NodePtr& node) const;
  bool are_in_step(const std::vector<Piece>& pieces) const;
  const ir::Nodes& whole_states_of(const ir::NodePtr& node);  // of a loop in blocks, by slot
  ir::Nodes unrolled(const ir::Node& loop);

  ir::Scope trace_;
  std::span<const Spread> inputs_;
  i64 largest_input_ = 0;
  ir::Nodes in_blocks_;  // among the inputs
  i64 steps_unrolled_ = 0;
  std::unordered_map<ir::NodePtr, Place> places_;
  std::unordered_map<ir::NodePtr, ir::Nodes> last_states_;  // of the unrolled loops
  std::unordered_map<ir::NodePtr, ir::Nodes> whole_states_;
  ir::Nodes results_;
};

}  // namespace matfuse::plan::spread
