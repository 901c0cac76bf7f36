// Copies of a graph on other leaves.
#pragma once

#include "ops/build.hpp"

namespace matfuse::gradient {

using Replacement = std::function<std::optional<Expr>(const ir::NodePtr&)>;

// `roots`, with other values for some of the nodes that depend on `scope`. The loops, scans and
// sweeps that are copied get scopes of their own.
Exprs substitute(const Exprs& roots, ir::Scope scope, const Replacement& replacement);

}  // namespace matfuse::gradient
