// The rule for each kind of node. It gives the pass the cotangents of the inputs of `y`, from `g`,
// which is that of `y`. Rules are ordinary operations, so they have derivatives too.
#pragma once

#include "gradient/pass.hpp"

namespace matfuse::gradient {

void pull_function(Pass& pass, const Expr& y, ir::Function function, const Cotangent& g);

// For a value whose element i is source[map(i)].
void pull_view(Pass& pass, const Expr& source, const ir::IndexMap& map, const Cotangent& g);
void pull_splice(Pass& pass, const Expr& y, const ir::Splice& splice, const Cotangent& g);
void pull_take(Pass& pass, const Expr& y, const ir::Take& take, const Cotangent& g);
void pull_update(Pass& pass, const Expr& y, const Cotangent& g);
ops::Region region_of(const Expr& y);  // which is an update

void pull_product(Pass& pass, const Expr& y, const Cotangent& g);
void pull_reduction(Pass& pass, const Expr& y, const ir::Reduce& reduce, const Cotangent& g);
void pull_call(Pass& pass, const Expr& y, const ir::Call& call, Cotangents g);

void pull_scan(Pass& pass, const Expr& y, const ir::Scan& scan, Cotangents g);
void pull_sweep(Pass& pass, const Expr& y, const ir::Sweep& sweep, const Cotangent& g);
void pull_loop(Pass& pass, const Expr& y, const ir::Loop& loop, Cotangents g);

[[noreturn]] void fail_for_want_of_rule(std::string_view operation);

}  // namespace matfuse::gradient
