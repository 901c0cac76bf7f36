// A product task, as the methods that run products see it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "plan/lowering.hpp"

namespace matfuse::kernels::matmul {

struct Problem {
  // Nothing, if the task is not a product of plain range.
  static std::optional<Problem> of(const plan::Task& task);

  DType dtype;
  Shape batch;  // as few axes as the formulas allow; none for a single product
  i64 m, n, k;
  ir::Product structure;
  plan::Formula left;         // over [batch..., m, k]
  plan::Formula right;        // over [batch..., k, n]
  plan::Formula store;        // over [batch..., m, n]; argument 0 is the sum
  std::optional<DType> half;  // as in plan::Task

  // Where blocks share k, this is offered the map that would add their sums and run the store. It
  // says whether it will see to that.
  std::function<bool(const plan::Formula&)> adds_shares;

  i64 batch_count() const { return element_count(batch); }
  bool is_banded() const { return structure.is_banded(); }

  // The same product as right.T @ left.T, with a store that puts each element where it belongs.
  Problem transposed() const;

  double flops() const;                 // the mathematical count: 2mnk, less what structure saves
  double padded_flops(i64 side) const;  // 2mnk, with m and n rounded up to multiples of `side`
  double bytes() const;

  // A step of kind "matmul" with the sizes, `method` and the counts above, and no action yet.
  plan::Step describe(const std::string& method) const;
};

// Whether an operand changes from step to step, and so must be packed inside the loop.
bool varies(const plan::Formula& operand, const plan::Lowering& lowering);

// Evaluates an operand into row-major memory, once for matrices that a batch repeats, and loads it.
plan::Formula materialized(const plan::Formula& operand, plan::Lowering& lowering);

}  // namespace matfuse::kernels::matmul
