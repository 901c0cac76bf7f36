#include "kernels/map/effort.hpp"

#include <algorithm>
#include <cstdlib>

#include "codegen/layout.hpp"
#include "ir/box.hpp"
#include "kernels/estimate.hpp"
#include "plan/powers.hpp"

namespace matfuse::kernels::map {
namespace {

using plan::Access;
using plan::Formula;
using plan::Instruction;

// The figures were measured on an H100.
Effort effort_to_store(const Access& to, const Shape& domain, int width) {
  constexpr double kSharedSectorWords = 30, kPartOfSectorBytes = 40;
  Effort effort{.instructions = kIndexInstructions / width};
  const i64 step = step_of(to, domain), size = size_of(to.dtype);
  if (step > kSectorBytes) {
    effort.stray_bytes = kPartOfSectorBytes;
  } else if (step > size) {
    const auto apart = static_cast<double>(std::min<i64>(step * width, kSectorBytes));
    effort.words = kSharedSectorWords * apart / kSectorBytes;
  } else if (domain.size() > 1 && domain.back() * size % kSectorBytes != 0 &&
             std::abs(to.element.coefficients.end()[-2]) != domain.back()) {
    effort.stray_bytes = kPartOfSectorBytes / static_cast<double>(domain.back());
  }
  return effort;
}

}  // namespace

i64 step_of(const Access& access, const Shape& domain) {
  if (domain.empty()) return 0;
  const int last = static_cast<int>(domain.size()) - 1;
  return std::abs(codegen::stride_along(access.element, domain, last)) * size_of(access.dtype);
}

int crossing_axis(const Instruction& instruction, const Shape& domain) {
  if (instruction.kind != Instruction::Kind::load || domain.empty()) return -1;
  const int last = static_cast<int>(domain.size()) - 1;
  i64 least = std::abs(codegen::stride_along(instruction.access.element, domain, last));
  int nearest = -1;
  for (int axis = 0; axis < last; ++axis) {
    const i64 stride = std::abs(codegen::stride_along(instruction.access.element, domain, axis));
    if (stride != 0 && stride < least) nearest = axis, least = stride;
  }
  return nearest;
}

double words_of(const Access& load, int width, bool is_aligned) {
  if (load.element.is_fixed() || load.element.coefficients.back() == 0) return 1.0 / width;
  return (is_aligned ? 1 : width) * std::max(size_of(load.dtype) / 4, 1);
}

double words_of(const Formula& formula, int width) {
  double words = 0;
  for (const Instruction& load : formula.code) {
    const auto holds = [&](const ir::Affine& it) { return holds_at_centre(it, formula.domain); };
    if (load.reads_memory() && std::ranges::all_of(load.guards, holds))
      words += words_of(load.access, width);
  }
  return words;
}

Effort Effort::of(const Formula& formula, int width, const plan::Target& target) {
  constexpr double kOfGap = 0.5;           // the L2 cache gives the rest of a sector
  const double lines = width > 1 ? 1 : 2;  // single values are those that are not aligned
  Effort effort{.instructions = instructions_in(expand_powers(formula), target),
                .words = lines * words_of(formula, width)};
  // The elements of a vector share its addresses, but not its guards.
  for (const Instruction& it : formula.code) {
    effort.instructions += static_cast<double>(it.guards.size());
    if (!it.reads_memory()) continue;
    effort.instructions += kIndexInstructions / width;
    if (crossing_axis(it, formula.domain) < 0) continue;
    const i64 gap =
        std::min<i64>(step_of(it.access, formula.domain), kSectorBytes) - size_of(it.dtype);
    effort.stray_bytes +=
        kOfGap * static_cast<double>(gap) * ir::share_where(it.guards, formula.domain);
  }
  for (const Access& to : formula.destinations) {
    effort = effort + effort_to_store(to, formula.domain, width);
  }
  return effort;
}

double Effort::seconds(const Formula& map, const plan::Target& target) const {
  const auto count = static_cast<double>(element_count(map.domain));
  const double computing =
      target.rates().seconds_to_compute(count * std::max(instructions, kWordInstructions * words));
  return seconds_for_kernel(map.bytes() + count * stray_bytes, computing, target);
}

Effort operator+(const Effort& a, const Effort& b) {
  return {a.instructions + b.instructions, a.words + b.words, a.stray_bytes + b.stray_bytes};
}

Effort operator*(const Effort& effort, double times) {
  return {effort.instructions * times, effort.words * times, effort.stray_bytes * times};
}

}  // namespace matfuse::kernels::map
