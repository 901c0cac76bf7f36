// Looking into a product's operands, and making new products.
#pragma once

#include <optional>
#include <string>

#include "ops/arguments.hpp"
#include "plan/algebra/band.hpp"

namespace matfuse::plan::algebra {

// A multiplication or division by one number, or a negation.
struct Scaling {
  ir::Function function;
  ir::NodePtr scalar;  // of any shape, with one value throughout; null for a negation
};

// If `node` is a scaling of one of its inputs, which one.
std::optional<int> scaled_input(const ir::Node& node);
Scaling scaling_of(const ir::Node& node, int scaled);

// An operand as some `base`, perhaps transposed, scaled, and repeated over a batch.
struct Peeled {
  ir::NodePtr base;
  bool transposed = false;
  std::vector<Scaling> scalings;
};
Peeled peel(const ir::NodePtr& operand);

// Batch axes along which `x` only repeats get size 1.
Expr without_repeats(const Expr& x);

// Whether `right` is sure to have the bits of `left` transposed.
bool mirrors(const Expr& left, const Expr& right);

// Side 0 of a product node is its left operand, and side 1 its right.
Outline operand_outline(const ir::Node& product, int side);
Outline result_outline(const ir::Node& product);

double batch_count(const Shape& stack);
double flops_of(const ir::Node& product);
std::string sizes_of(const ir::Node& product);  // "3x4 @ 4x5"

// The batches broadcast.
Expr product_of(const Expr& left, const Expr& right, const ir::Product& structure);

}  // namespace matfuse::plan::algebra
