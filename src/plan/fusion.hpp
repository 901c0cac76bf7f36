// Which values go to memory. All others are fused into the code that reads them.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/node.hpp"
#include "plan/rates.hpp"

namespace matfuse::plan {

// A product, reduction, scan, sweep, update, call or loop.
bool is_heavy(const ir::Node& node);

bool is_view(const ir::Node& node);  // or a reshape

// Looks through views and reshapes that keep every element in its row-major place.
const ir::Node& beneath_relabelling(const ir::Node& node);

class Fusion {
 public:
  static constexpr ir::Scope kOutermost = 0;

  Fusion(const ir::Nodes& results, const Rates& rates);

  const ir::Nodes& order() const { return order_; }

  // The innermost loop, scan or sweep whose parameters a node depends on. It is computed there.
  ir::Scope home(const ir::Node& node) const;
  const ir::Node& owner(ir::Scope scope) const { return *owners_.at(scope); }

  // Whether a light node gets a task of its own.
  bool is_stored(const ir::Node& node) const { return stored_.contains(&node); }

 private:
  using NodeSet = std::unordered_set<const ir::Node*>;

  // To compute one element of a light node, with all that it fuses.
  struct Cost {
    int work = 0;  // beyond the load that would replace it
    double source_bytes = 0;
    bool loads = false;
  };

  bool can_store(const ir::Node& node) const;
  const ir::Node& beneath_views(const ir::Node& node) const;  // but not beneath a stored one
  const ir::Node* sole_reader(const ir::Node& node) const;
  bool is_inner_concatenation(const ir::Node& node) const;
  void store(const ir::Node& node);

  double seconds_to_compute(const ir::Node& node, double work) const;
  bool repays_storing(const ir::Node& node, double wasted_work) const;
  bool repays_keeping(const ir::Node& node, double repeats) const;
  bool is_spread(const ir::Node& node) const;

  void store_results(const ir::Nodes& results);
  void store_epilogues();
  void store_costly_values();
  bool scales_shared_matrix(const ir::Node& source, const ir::Node& reader) const;
  void hoist(const ir::Node& node, const ir::Node& reader);
  void store_reused_values(const ir::Nodes& results);
  void store_running_totals();  // in running_totals.cpp

  Rates rates_;
  ir::Nodes order_;
  std::unordered_map<ir::Scope, const ir::Node*> owners_;
  std::unordered_map<const ir::Node*, const ir::Node*> sole_readers_;  // null if there are several
  NodeSet results_;  // of the program, and of each step of a loop
  NodeSet stored_;
  std::unordered_map<const ir::Node*, Cost> costs_;
  std::unordered_map<const ir::Node*, double> repeats_;  // how often readers would compute it again
};

}  // namespace matfuse::plan
