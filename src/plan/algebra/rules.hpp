// The rules that `apply_algebra` applies, each to the whole graph.
#pragma once

#include <string>
#include <vector>

#include "plan/algebra/wide.hpp"

namespace matfuse::plan::algebra {

// Mending costs small matrices more than their flops do, and keeps them from staying on the chip.
constexpr i64 kLargestSmallSide = 32;

// Whether a product this deep, whose result has at least this side, may be the pairs of many
// points.
constexpr bool is_far_shallower(i64 depth, i64 side) { return side >= 256 && side > 8 * depth; }

using Notes = std::vector<std::string>;

// Gives products the bands that tril, triu and diag leave of their operands.
ir::Nodes mark_bands(const ir::Nodes& results);

// Replaces a product of which only a part is read by the product of parts of its operands.
ir::Nodes narrow_products(const ir::Nodes& results, Notes& notes);

// Computes one row or column of a product whose operand only repeats along that axis.
ir::Nodes spare_repeated_lines(const ir::Nodes& results, Notes& notes);

// Marks x.T @ x.
ir::Nodes mark_symmetry(const ir::Nodes& results);

ir::Nodes order_chains(const ir::Nodes& results, Notes& notes);

// Moves modest constants that hide a symmetry outside their product.
ir::Nodes uncover_symmetry(const ir::Nodes& results, Notes& notes);

// Keeps the checks of a reordered chain out of loops that could otherwise be one kernel.
ir::Nodes defer_mending(const ir::Nodes& results);

// Turns products with a single diagonal into scalings, and notes the structure of the others.
// The rules that build new products do so for each as they go.
ir::Nodes settle_structure(const ir::Nodes& results, Notes& notes);
Wide settled_product(const Wide& left, const Wide& right, const ir::Product& structure,
                     Notes& notes);

}  // namespace matfuse::plan::algebra
