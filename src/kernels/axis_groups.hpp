// Reductions and scans see their axes as two groups: the ones that they work along, and the rest.
// Each group is walked with one flat position, so their kernels do not depend on the rank.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>
#include <vector>

#include "codegen/kernel_builder.hpp"

namespace matfuse::kernels {

using Axes = std::vector<int>;

// For a positive value. Results stop at 2^30.
inline int floor_power_of_two(i64 value) {
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::min(value, i64{1} << 30)));
}
inline int ceil_power_of_two(i64 value) { return floor_power_of_two(2 * value - 1); }

// Those below `rank` that are not among `axes`.
Axes other_axes(const Axes& axes, int rank);

// How far apart in memory neighbours along each axis are, in the formula's largest access. It is 0
// for an axis of size 1, and for one that the access does not depend on.
std::vector<i64> spacings(const plan::Formula& formula);

// The axis with the least spacing above 0, or -1.
int closest_axis(const std::vector<i64>& spacings);

// The axes with the widest spacing first, and the closest axis last if it is among them.
Axes in_memory_order(Axes axes, const std::vector<i64>& spacings);

// How many vectors of `width` a thread should fetch before it uses the first: a power of two.
int loads_in_flight(const plan::Formula& formula, int width);

class GroupedFormula {
 public:
  // Every axis longer than 1 must be in a group. Neighbours in a group merge where they can.
  GroupedFormula(const plan::Formula& formula, const std::array<Axes, 2>& groups);

  const plan::Formula& formula() const { return formula_; }
  i64 count(int group) const;
  bool is_one_axis(int group) const { return group == 0 ? split_ == 1 : split_ == last_axis(1); }

  // The most neighbours in a group, up to `limit`, that one aligned 16-byte access can move.
  int natural_width(const plan::Lowering& lowering, int group, int limit) const;

  // The most neighbours, up to `limit`, that tile the group with no remainder and no seam.
  int even_width(int group, int limit) const;

  // The functor `name`, with `name`_shape and k`Name`Split for device::locate.
  void add_to(codegen::KernelBuilder& kernel, std::string_view name, int vector_group, int width,
              const std::vector<DType>& arguments = {}) const;

 private:
  int last_axis(int group) const { return (group == 0 ? split_ : formula_.rank()) - 1; }

  plan::Formula formula_;
  int split_ = 0;  // the second group's first axis
};

// The device's type for positions below `count`. It has room to step past the end.
inline std::string_view position_type(i64 count) { return count < i64{1} << 31 ? "u32" : "u64"; }

}  // namespace matfuse::kernels
