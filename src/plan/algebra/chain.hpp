// A run of products, as a list of its factors.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "plan/algebra/chain_order.hpp"
#include "plan/algebra/rules.hpp"

namespace matfuse::plan::algebra {

// A scalar factor is often there to keep a long chain in range, so in any order it stays near its
// own `@`. It waits only if it changes more often than the value that it would scale.
struct Weight {
  Scaling scaling;
  double runs;
};
using Weights = std::vector<Weight>;

struct Factor {
  ir::NodePtr node;
  bool transposed = false;
  ir::Band band;         // of the factor as it is used
  bool is_link = false;  // the node is a product whose own factors could stand here
  Weights own;           // of a link
  Weights joining;       // of the product that joins this factor to the one before

  Expr value(const ir::NodePtr& current) const {
    const Expr x = without_repeats(Expr(current));
    return transposed ? x.mT() : x;
  }
  Factor turned() const { return {node, !transposed, band.transposed(), is_link, own}; }
};

struct Chain {
  std::vector<Factor> factors;
  Cost written;
  std::optional<Order> order;  // if it is to be rebuilt

  Cost cost() const { return order ? order->cost : written; }
};

// `chain` with the factors of `own` wherever it has `product`, which `own` computes, as a link.
Chain written_out(Chain chain, const ir::Node& product, const Chain& own);

// Builds the products in the chain's order. `runs` starts as the factors' operands.
using Copies = std::unordered_map<const ir::Node*, ir::NodePtr>;  // what each node has become
Expr multiply_out(const Chain& chain, std::vector<Operand> runs, const Copies& copies,
                  Notes& notes);

std::string describe(const Chain& chain);  // its new order, for explain

}  // namespace matfuse::plan::algebra
