// The GPU's methods for a product, which compete by bids.
#pragma once

#include <optional>

#include "kernels/bidding.hpp"
#include "kernels/estimate.hpp"
#include "kernels/matmul/problem.hpp"

namespace matfuse::kernels::matmul {

// For problems with k > 0. Whatever accuracy depends on is part of a method's range of types, sizes
// and structures, and never of its time.
using Method = MethodFor<Problem>;

Method direct_product;    // plain multiply-adds, straight from memory
Method tiled_product;     // the same through shared memory, for any problem
Method library_product;   // cuBLAS
Method half_product;      // cuBLAS, not widened
Method packed_product;    // float32 as fp16 pairs
Method unpacked_product;  // float32 as bfloat16 thirds
Method digit_product;     // integers as int8 digits
Method float64_product;   // float64 tensor cores

// Whether a product is too thin or too small to fill tiles, and so outside every range but that of
// `direct_product`.
bool is_thin(const Problem& problem, const plan::Lowering& lowering);

// Gives a problem to the method that bids least.
void lower(Problem problem, plan::Lowering& lowering);

// The clock of a multiprocessor, for the kernels whose tiles are counted in its cycles.
constexpr double kHertz = 1.75e9;

// What a result whose rows are not whole sectors adds to a product's time.
double seconds_for_ragged_rows(const Problem& problem, const plan::Target& target);

// Of a kernel that sums tiles, where its time is not worked out block by block.
struct Speed {
  double launches;  // whose time it takes, however little it does
  double flops;     // as ProductRates counts them
  i64 side;         // to a multiple of which it pads rows and columns

  // It does no summing while its store moves `stored` bytes.
  double seconds(const Problem& problem, double stored, const plan::Target& target) const;
};

}  // namespace matfuse::kernels::matmul
