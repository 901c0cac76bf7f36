// How a concatenation looks in the graph: a tree of splices, each of two windows.
#pragma once

#include "ir/node.hpp"

namespace matfuse::plan {

// Whether a node is a splice that puts two arrays end to end.
bool is_concatenation(const ir::Node& node);

// Whether it is a view that only shifts its source.
bool is_window(const ir::Node& node);

// How much of a node's work falls to one input. A concatenation can be cut into its pieces, but
// the two sides of a roll are both computed everywhere.
double share_of(const ir::Node& node, std::size_t input);

}  // namespace matfuse::plan
