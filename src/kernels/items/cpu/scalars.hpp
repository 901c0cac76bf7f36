// Builds a formula from single elements. It keeps integers affine in the index where it can, so
// that they may become addresses.
#pragma once

#include <span>

#include "plan/formula.hpp"

namespace matfuse::kernels::items {

class Scalars {
 public:
  explicit Scalars(Shape domain) : domain_(domain), code_(std::move(domain)) {}

  int add(plan::Instruction instruction);
  int index(const ir::Affine& value);
  int on(ir::Function function, std::vector<int> operands);

  // A sum starts from zero, which settles the sign of a sum of zeros.
  int fold(ir::Reduction reduction, std::span<const int> terms, bool from_zero);

  // A pairwise sum may overflow where the running sum of its terms does not.
  int finite_or_as_written(int sum, std::span<const int> terms);

  const plan::Instruction& at(int position) const { return code_.at(position); }
  std::optional<ir::Affine> affine_at(int position) const;

  // Whether it is so far from overflowing that it can be scaled by a stride.
  bool is_modest(const ir::Affine& value) const;
  bool never_holds(const ir::Guards& guards) const;

  plan::Formula finish(const std::vector<int>& results, std::vector<plan::Access> places) const {
    return code_.finish(results, std::move(places));
  }

 private:
  std::optional<int> simplify(const plan::Instruction& apply);
  int position_of_extreme(ir::Function yields, std::span<const int> terms);

  Shape domain_;
  plan::FormulaBuilder code_;
};

}  // namespace matfuse::kernels::items
