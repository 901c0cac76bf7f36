#include "kernels/stencil/interior.hpp"

#include <algorithm>

#include "ir/box.hpp"

namespace matfuse::kernels::stencil {
namespace {

using ir::Affine;
using ir::Guards;
using plan::Formula;
using plan::Instruction;
using Kind = Instruction::Kind;

bool implies(const Affine& known, const Affine& guard) {
  return known.coefficients == guard.coefficients && known.constant <= guard.constant;
}

// Adds to `all` those of `guards` that do not follow from `known`.
void add_unknown(Guards& all, const Guards& guards, const Guards& known) {
  for (const Affine& guard : guards) {
    const auto settles = [&](const Affine& other) { return implies(other, guard); };
    if (std::none_of(known.begin(), known.end(), settles) &&
        std::none_of(all.begin(), all.end(), settles)) {
      all.push_back(guard);
    }
  }
}

// How many cells at one end of a row differ from the rest in this guard, if only a few do.
std::optional<int> margin_of(const Affine& guard, i64 row_length) {
  constexpr i64 kWidest = 16;
  const int rank = static_cast<int>(guard.coefficients.size());
  const Affine rising = guard.coefficients.back() < 0 ? opposite(guard) : guard;
  if (rising != Affine::axis(rank, rank - 1, 1, rising.constant)) return {};
  const i64 margin = std::min(-rising.constant, row_length + rising.constant);
  if (margin > kWidest || 4 * margin > row_length) return {};
  return static_cast<int>(margin);
}

// Nothing if the load never happens, or if its guards are not the sides of a box.
std::optional<Extent> extent_of(const Instruction& load, const Shape& domain) {
  const ir::Box box(domain, load.guards);
  if (box.slanted > 0) return {};

  Extent extent{load.access.element.constant, load.access.element.constant};
  for (std::size_t axis = 0; axis < domain.size(); ++axis) {
    const auto [first, last] = box.sides[axis];
    if (first > last) return {};
    const i64 stride = load.access.element.coefficients[axis];
    extent.lowest += std::min(first * stride, last * stride);
    extent.highest += std::max(first * stride, last * stride);
  }
  return extent;
}

}  // namespace

std::ptrdiff_t count_loads(const Formula& formula) {
  return std::count_if(formula.code.begin(), formula.code.end(),
                       [](const Instruction& instruction) { return instruction.reads_memory(); });
}

Interior interior_of(const Formula& formula) {
  Guards conditions;
  plan::FormulaBuilder builder(formula.domain);
  const std::vector<int> results = plan::FormulaBuilder::replay(formula, [&](Instruction old) {
    for (Affine& guard : old.guards) {
      if (guard.coefficients.back() != 0) continue;
      const bool holds = holds_at_centre(guard, formula.domain);
      add_unknown(conditions, {holds ? guard : opposite(guard)}, {});
      guard = Affine::fixed(formula.rank(), holds ? 0 : -1);
    }
    return builder.add(std::move(old));
  });
  return {builder.finish(results, formula.destinations), std::move(conditions)};
}

Trimmed without_margins(const Formula& formula) {
  int widest = 0;
  plan::FormulaBuilder builder(formula.domain);
  const std::vector<int> results = plan::FormulaBuilder::replay(formula, [&](Instruction old) {
    // The loads that remain keep their guards.
    if (old.kind != Kind::inside) return builder.add(std::move(old));
    for (Affine& guard : old.guards) {
      const std::optional<int> margin = margin_of(guard, formula.domain.back());
      if (!margin) continue;
      widest = std::max(widest, *margin);
      guard = Affine::fixed(formula.rank(), holds_at_centre(guard, formula.domain) ? 0 : -1);
    }
    return builder.add(std::move(old));
  });
  Formula trimmed = builder.finish(results, formula.destinations);
  constexpr int kRedoingCost = 16;
  const bool pays =
      count_loads(trimmed) < count_loads(formula) || trimmed.cost() + kRedoingCost < formula.cost();
  if (!pays) return {formula};
  return {std::move(trimmed), widest};
}

bool discards_unguarded_values(const Formula& formula) {
  // For each value, the guards that must hold for it to be right.
  std::vector<Guards> needs;
  for (const Instruction& instruction : formula.code) {
    Guards need = instruction.kind == Kind::load ? instruction.guards : Guards{};
    std::vector<Guards> known(instruction.operands.size());
    if (instruction.kind == Kind::apply && instruction.function == ir::Function::where) {
      const Instruction& condition = formula.code[instruction.operands[0]];
      if (condition.kind == Kind::inside) known[1] = condition.guards;
      if (known[1].size() == 1) known[2] = {opposite(known[1][0])};
    }
    for (std::size_t i = 0; i < known.size(); ++i) {
      add_unknown(need, needs[instruction.operands[i]], known[i]);
    }
    needs.push_back(std::move(need));
  }
  return std::all_of(formula.results.begin(), formula.results.end(),
                     [&](int result) { return needs[result].empty(); });
}

std::optional<Extent> extent_read(const Formula& formula, plan::BufferId buffer) {
  std::optional<Extent> all;
  for (const Instruction& instruction : formula.code) {
    if (instruction.kind != Kind::load || instruction.access.buffer != buffer) continue;
    const std::optional<Extent> one = extent_of(instruction, formula.domain);
    if (!one) continue;
    all = all ? Extent{std::min(all->lowest, one->lowest), std::max(all->highest, one->highest)}
              : one;
  }
  return all;
}

}  // namespace matfuse::kernels::stencil
