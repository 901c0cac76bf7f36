// What the two back ends share of an update.
#pragma once

#include <optional>

#include "plan/lowering.hpp"

namespace matfuse::kernels {

// Values that go to positions which are known only at run time. Neither formula reads the target.
struct Scatter {
  plan::Access place;  // before the offsets are added
  plan::Formula values, offsets;
  bool repeats = true;

  // Emits the copy of the target, unless the update is in place. If the update has no offsets it is
  // only a map, which is emitted too, and nothing is left to do.
  static std::optional<Scatter> prepare(const plan::Task& update, plan::Lowering& lowering);

  // The same for any task whose operands are a target, values and offsets.
  static Scatter prepare(const plan::Task& task, const ir::Affine& place, plan::Lowering& lowering);

  // Its results are each value and that value's position in the target.
  plan::Formula with_positions() const;

  plan::Step step() const;
};

// The formula, which is put aside first if it reads the target.
plan::Formula apart_from(const plan::Access& target, const plan::Formula& formula,
                         plan::Lowering& lowering);

// Whether one index of a map could read what another writes to its first destination.
bool has_hazard(const plan::Formula& map);

}  // namespace matfuse::kernels
