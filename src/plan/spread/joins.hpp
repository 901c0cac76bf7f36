// A reduction or product along an axis that is in blocks. Each block gives a state, any two
// neighbouring states join into one, and the last gives the value.
#pragma once

#include "matfuse/expr.hpp"
#include "plan/cut_rows.hpp"

namespace matfuse::plan::spread {

struct Join {
  ir::NodePtr node;  // a Reduce or a Product
  int axis;          // of its first operand

  // What a block must compute, and its state given those.
  std::vector<Piece> operands() const;
  Exprs state_of(Exprs pieces, const Expr& first_row) const;

  Exprs joined(const Exprs& earlier, const Exprs& later) const;
  Expr value_of(const Exprs& state) const;
};

}  // namespace matfuse::plan::spread
