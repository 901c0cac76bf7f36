// Which values go to memory. All others are fused into the code that reads them.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/node.hpp"

namespace matfuse::plan {

// A product, reduction, scan, sweep, update or loop.
bool is_heavy(const ir::Node& node);

// Looks through views and reshapes that keep every element in its row-major place.
const ir::Node& beneath_relabelling(const ir::Node& node);

class Fusion {
 public:
  static constexpr ir::Scope kOutermost = 0;

  explicit Fusion(const ir::Nodes& results);

  const ir::Nodes& order() const { return order_; }

  // The innermost loop, scan or sweep whose parameters a node depends on. It is computed there.
  ir::Scope home(const ir::Node& node) const;
  const ir::Node& owner(ir::Scope scope) const { return *owners_.at(scope); }

  // Whether a light node gets a task of its own.
  bool is_stored(const ir::Node& node) const { return stored_.contains(&node); }

 private:
  bool can_store(const ir::Node& node) const;
  const ir::Node& beneath_views(const ir::Node& node) const;  // but not beneath a stored one
  void store(const ir::Node& node);

  void store_results(const ir::Nodes& results);
  void store_epilogues();
  void limit_sizes_and_hoist();
  void store_reused_values(const ir::Nodes& results);

  ir::Nodes order_;
  std::unordered_map<ir::Scope, const ir::Node*> owners_;
  std::unordered_set<const ir::Node*> stored_;
  std::unordered_map<const ir::Node*, int> work_;  // to compute one element, with all it fuses
};

}  // namespace matfuse::plan
