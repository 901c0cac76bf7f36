// Arithmetic on the values that only a new order computes, which may lie outside their type's
// range.
#pragma once

#include <functional>
#include <optional>

#include "plan/algebra/matrices.hpp"

namespace matfuse::plan::algebra {

// An array, and its spill if it can have one: see ir::Range. In range, `value` has the bits that
// ordinary arithmetic gives, so only the code that mends a product reads the spill.
struct Wide {
  struct Spill {
    Expr significand;
    Expr exponent;
  };

  Expr value;
  std::optional<Spill> spill;

  Wide viewed(const std::function<Expr(const Expr&)>& view) const;
  Expr rounded() const;  // to its type
};

// The range for a product that is not written, or `is_last` in a new order and so gives what is.
ir::Range range_for(DType dtype, bool is_last);

// Multiplies or divides arrays of one shape. The result has a spill unless the range is plain.
Wide termwise(ir::Function function, const Wide& x, const Wide& y, ir::Range range);
Wide scaled(const Wide& x, const Scaling& scaling);

Wide product_of(const Wide& left, const Wide& right, const ir::Product& structure);

}  // namespace matfuse::plan::algebra
