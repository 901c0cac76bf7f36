// What a GPU spends on one index of a map, which each of its methods bids by.
#pragma once

#include "plan/formula.hpp"
#include "plan/target.hpp"

namespace matfuse::kernels::map {

// The bytes from one index to the next along the last axis.
i64 step_of(const plan::Access& access, const Shape& domain);

// The axis along which a load's elements are nearest, if that is not the last; or else -1.
int crossing_axis(const plan::Instruction& instruction, const Shape& domain);

// What a load takes from the L1 cache, if a thread makes it for `width` indices along the last
// axis. The unit is one word for each lane, from neighbouring addresses.
double words_of(const plan::Access& load, int width, bool is_aligned = true);

// Of the loads that are made at the centre of the domain.
double words_of(const plan::Formula& formula, int width);

struct Effort {
  double instructions = 0;
  double words = 0;
  double stray_bytes = 0;  // for the sectors that it uses a part of at a time

  // Of a formula as it stands, with neighbouring threads along its last axis.
  static Effort of(const plan::Formula& formula, int width, const plan::Target& target);

  // Of a kernel that does the work of `map`.
  double seconds(const plan::Formula& map, const plan::Target& target) const;
};

Effort operator+(const Effort& a, const Effort& b);
Effort operator*(const Effort& effort, double times);

}  // namespace matfuse::kernels::map
