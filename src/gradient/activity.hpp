// Which values depend on the variables in a way that has a derivative.
#pragma once

#include <set>
#include <unordered_map>

#include "gradient/invariance.hpp"
#include "ops/build.hpp"

namespace matfuse::gradient {

class Activity {
 public:
  Activity(const Exprs& results, const Exprs& variables);

  bool is_active(const ir::Node& node) const { return active_.contains(&node); }
  bool is_variable(const ir::Node& node) const { return variables_.contains(&node); }
  bool is_of_pairs(const ir::Node& node) const { return pairs_.contains(&node); }

  // Whether the results are made from it. Each such node has a greater position than its inputs.
  bool knows(const ir::Node& node) const { return positions_.contains(&node); }
  int position(const ir::Node& node) const { return positions_.at(&node); }

 private:
  void spread(const ir::Nodes& order, const NodeSet& constants);
  bool inherits(const ir::Node& node);

  NodeSet variables_, active_, pairs_;
  std::unordered_map<const ir::Node*, int> positions_;
  std::set<std::pair<ir::Scope, int>> slots_;  // the active parameters of loops, scans and sweeps
};

}  // namespace matfuse::gradient
