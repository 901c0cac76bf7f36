// Bounds on the values of a graph's nodes, whatever its arguments are.
#pragma once

#include <unordered_map>

#include "ir/node.hpp"

namespace matfuse::plan {

// Both ends are included. It says nothing of NaN, which any float may be.
struct Range {
  using Number = long double;  // holds every int64 and uint64 exactly, and their products roughly
  Number lowest = 0;
  Number highest = 0;

  bool is_only(Number value) const { return lowest == value && highest == value; }
};

using Ranges = std::unordered_map<const ir::Node*, Range>;

// `order` has each node after its inputs.
Ranges find_ranges(const ir::Nodes& order);

}  // namespace matfuse::plan
