// Copies of a value that tell derivatives how to treat it. Each is a check that cannot fail, which
// planning starts by dropping.
#pragma once

#include "ops/build.hpp"

namespace matfuse::ops {

// A new node, so that its uses can be told from those of `x` itself.
Expr variable(const Expr& x);
bool has_variables(const ir::Nodes& graph);

// For an operation whose own formula has the wrong derivatives somewhere. `proxy` has the dtype and
// shape of `x`, and is computed only as far as a derivative needs.
Expr with_derivatives_of(const Expr& x, const Expr& proxy);

// The input that any check's derivative comes from. That of stop_gradient has none.
std::optional<int> followed_input(const ir::Check& check);

}  // namespace matfuse::ops
