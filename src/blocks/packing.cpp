#include "blocks/packing.hpp"

#include <algorithm>
#include <map>

namespace matfuse::blocks {

plan::Formula pack_reused_loads(const plan::Formula& formula, plan::Lowering& lowering) {
  constexpr i64 kFewestElements = 1 << 14, kFewestUses = 16, kMostPacked = 1 << 20;
  const i64 elements = element_count(formula.domain);
  if (elements < kFewestElements) return formula;
  plan::Formula packed = formula;
  std::map<Shape, plan::Formula> copies;
  for (plan::Instruction& load : packed.code) {
    if (load.kind != plan::Instruction::Kind::load || !load.guards.empty()) continue;
    const Strides& strides = load.access.element.coefficients;
    if (strides.back() == 0 || strides.back() == 1) continue;
    Shape own = formula.domain;
    for (int axis = 0; axis < formula.rank(); ++axis)
      own[axis] = strides[axis] == 0 ? 1 : own[axis];
    if (element_count(own) > std::min(elements / kFewestUses, kMostPacked)) continue;
    const plan::Access place = plan::Access::dense(
        lowering.temporary(element_count(own) * size_of(load.dtype)), load.dtype, own);
    const plan::Formula copy = plan::Formula::loading(own, load.access).into({place});
    const auto [all, is_first] = copies.try_emplace(own, copy);
    if (!is_first) all->second = *plan::join(all->second, copy);
    load.access = place;
    for (int axis = 0; axis < formula.rank(); ++axis)
      load.access.element.coefficients[axis] *= own[axis] > 1;
  }
  for (const auto& [domain, copy] : copies) lowering.lower(plan::Task::map(copy));
  return packed;
}

}  // namespace matfuse::blocks
