// What is left of float16 and bfloat16 after `use_native_types`: float32 values that fit a half.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "plan/task.hpp"

namespace matfuse::plan {

struct HalfFunctions {
  ir::Function round, pack, unpack;
};

HalfFunctions functions_of(DType half);

// Whether the half holds a number exactly.
bool fits(float value, DType half);

// Whether a function of halves gives a half with no rounding.
bool is_exact(ir::Function function);
bool is_exact(ir::Reduction reduction);

class Halves {
 public:
  explicit Halves(const ir::Nodes& results);

  // Whether the half holds every element of a float32 node exactly.
  bool fits(const ir::Node& node, DType half) const;

  // The half that a product's operands fit, if all its readers round it to that half too. One whose
  // float32 sums can be seen is a float32 product, whatever its operands are.
  std::optional<DType> of_product(const ir::Node& product) const;

 private:
  std::map<ir::Scope, const ir::Node*> loops_;
  std::unordered_map<const ir::Node*, std::optional<DType>> rounded_to_;
};

// The half that a value of a formula was rounded to or unpacked from, if any.
std::optional<DType> half_of(const Formula& formula, int position);

// The 16 bits of a formula's one result, which fits the half.
Formula packed(const Formula& formula, DType half);

// Tasks to tasks. What one product of halves leaves in memory only for others takes 16 bits.
void pack_between_products(TaskList& list);

}  // namespace matfuse::plan
