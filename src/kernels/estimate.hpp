// How long a GPU takes over ordinary kernels. Every skeleton's bid is weighed against this.
#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels {

// How many simple instructions one operation on this type is worth, and one index of a formula.
double weight_of(DType dtype, const plan::Target& target);
double instructions_in(const plan::Formula& formula, const plan::Target& target);

// How many flops of a large product take the time of one instruction of a formula.
struct ProductRates {
  double plain = 3.2;  // in a tuned library
  double split;        // float32 on tensor cores, or 0 if it cannot be
  double halves;

  static ProductRates of(const plan::Target& target) {
    return {.split = target.is_hopper() ? 14.0 : 0, .halves = target.is_hopper() ? 38.4 : 12.8};
  }
};

// Of one kernel that evaluates these formulas at each of their indices.
double seconds_for_pass(std::initializer_list<const plan::Formula*> formulas,
                        const plan::Lowering& lowering);

// Of a sweep's rule, at each index of its store.
double seconds_for_rule(const plan::Formula& rule, const plan::Formula& store,
                        const plan::Target& target);

// Of any task but a loop.
double seconds_alone_on_gpu(const plan::Task& task, const plan::Lowering& lowering);

}  // namespace matfuse::kernels
