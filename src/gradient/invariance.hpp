// Shifts that cancel, such as the maximum that a softmax subtracts. Their cotangents are 0 but for
// rounding, and would take passes over the data to find.
#pragma once

#include <unordered_set>

#include "ir/node.hpp"

namespace matfuse::gradient {

using NodeSet = std::unordered_set<const ir::Node*>;

// Those of the `active` nodes that are broadcast and subtracted, and that no result depends on in
// exact arithmetic. `order` has every node of the results, each after its inputs.
NodeSet shifts_that_cancel(const ir::Nodes& order, const ir::Nodes& results, const NodeSet& active);

}  // namespace matfuse::gradient
