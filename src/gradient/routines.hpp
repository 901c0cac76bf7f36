// The rules for the routines that libraries run. routines.cpp has their table.
#pragma once

#include "gradient/rules.hpp"
#include "ops/call.hpp"

namespace matfuse::gradient {

// A call, whose results have the cotangents `g`.
struct Site {
  Pass& pass;
  const Expr& node;
  const ir::Call& call;
  const Cotangents& g;

  Expr operand(int i) const { return input_of(node, i); }
  Expr result(int i) const {
    const auto& [dtype, core] = call.results[i];
    return ops::make(ir::Result{i}, {dtype}, ops::with_batch(node, call.batch, core), {node});
  }
};

void pull_solve_triangular(const Site& at);
void pull_cholesky(const Site& at);
void pull_lu(const Site& at);
void pull_qr(const Site& at);
void pull_eigh(const Site& at);
void pull_svd(const Site& at);

}  // namespace matfuse::gradient
