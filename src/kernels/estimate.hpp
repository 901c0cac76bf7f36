// How long a GPU takes over ordinary kernels. Every skeleton's bid is weighed against this.
#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels {

constexpr double kIndexInstructions = 2;   // to work out an address
constexpr double kWordInstructions = 2.7;  // a multiprocessor's warps take turns at its cache
constexpr int kSectorBytes = 32;

// How many simple instructions one operation on this type is worth, and one index of a formula.
double weight_of(DType dtype, const plan::Target& target);
double instructions_in(const plan::Formula& formula, const plan::Target& target);

// How many flops of a large product take the time of one instruction of a formula.
struct ProductRates {
  double plain;  // in a tuned library
  double split;  // float32 on tensor cores, or 0 if it cannot be
  double halves;

  static ProductRates of(DType dtype, const plan::Target& target);
};

// Of moving and computing at once, where each hides most of the other.
double seconds_overlapping(double moving, double computing);

// Of one kernel that moves this many bytes, from the L2 cache if they fit, and computes for so
// long.
double seconds_for_kernel(double bytes, double computing, const plan::Target& target);

// Of one kernel that does nothing but move this many bytes.
double seconds_to_pass_over(double bytes, const plan::Target& target);

// Of one kernel that evaluates these formulas at each of their indices.
double seconds_for_pass(std::initializer_list<const plan::Formula*> formulas,
                        const plan::Lowering& lowering);

// Of a sweep's rule, at each index of its store.
double seconds_for_rule(const plan::Formula& rule, const plan::Formula& store,
                        const plan::Target& target);

// Of any task but a loop.
double seconds_alone_on_gpu(const plan::Task& task, const plan::Lowering& lowering);

}  // namespace matfuse::kernels
