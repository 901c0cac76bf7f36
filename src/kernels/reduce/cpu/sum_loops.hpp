// What regrouping would change in a float sum, besides its rounding.
#pragma once

#include <vector>

#include "blocks/arrangement.hpp"

namespace matfuse::kernels::reduce {

// Adds the zero that a sum starts from, so that none is -0. Returns whether all are finite.
bool finish_sums(std::byte* sums, DType dtype, i64 lanes);

// The same sums with far more range, for when a group of terms has overflowed.
class WideSums {
 public:
  WideSums(DType dtype, i64 lanes) : dtype_(dtype), totals_(lanes), others_(lanes) {}

  void add(const std::byte* block, blocks::Extents extents);
  void replace(std::byte* sums) const;  // those that are not finite

 private:
  DType dtype_;
  std::vector<long double> totals_;
  std::vector<double> others_;  // of Inf and NaN, on which long double is very slow
};

}  // namespace matfuse::kernels::reduce
