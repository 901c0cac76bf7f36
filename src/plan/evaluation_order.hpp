// An order for a graph's nodes that follows from what they compute, and not from how it was
// written.
#pragma once

#include <vector>

#include "ir/node.hpp"

namespace matfuse::plan {

// The positions of `results`, in the order in which to compute them.
std::vector<int> result_order(const ir::Nodes& results);

// Every node, each after its inputs. The input that needs the most memory comes first, so that the
// others do not wait in memory meanwhile, as in Sethi and Ullman's order for registers.
ir::Nodes evaluation_order(const ir::Nodes& results);

}  // namespace matfuse::plan
