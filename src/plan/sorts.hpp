// What a graph can tell a GPU's sorts.
#pragma once

#include <unordered_set>

#include "ir/node.hpp"

namespace matfuse::plan {

// The sorts that a GPU leaves to its kernels. The others get their definition.
std::unordered_set<const ir::Node*> sorts_for_kernels(const ir::Nodes& results);

// Gives each sort its routines::KeyBounds, so that it can skip the digits that cannot differ.
ir::Nodes bound_sort_keys(const ir::Nodes& results);

}  // namespace matfuse::plan
