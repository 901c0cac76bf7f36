#include "kernels/pairs/unstored.hpp"

#include <algorithm>
#include <numeric>

namespace matfuse::kernels::pairs {
namespace {

using plan::Access;
using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;

constexpr int kCostliest = 1600;  // as for any one formula

// The index at which `stored` put what `load` takes, if that is affine and always in range.
std::optional<ir::IndexMap> locate(const Access& load, const Shape& domain, const Access& stored,
                                   const Shape& shape) {
  const std::vector<i64>& strides = stored.element.coefficients;
  std::vector<int> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase_if(axes, [&](int axis) { return strides[axis] <= 0; });
  std::ranges::sort(axes, std::greater(), [&](int axis) { return strides[axis]; });

  const int rank = static_cast<int>(domain.size());
  ir::IndexMap map = {rank, std::vector(shape.size(), ir::Affine::fixed(rank, 0))};
  ir::Affine rest = load.element;
  rest.constant -= stored.element.constant;
  for (const int axis : axes) {
    ir::Affine& index = map.axes[axis];
    index.constant = rest.constant / strides[axis];
    for (int n = 0; n < rank; ++n) index.coefficients[n] = rest.coefficients[n] / strides[axis];
    rest = rest + index * -strides[axis];
    if (index.lowest(domain) < 0 || index.highest(domain) >= shape[axis]) return {};
  }
  if (rest != ir::Affine::fixed(rank, 0)) return {};
  return map;
}

// The same map, with one more axis at the end.
ir::IndexMap deepened(ir::IndexMap map) {
  for (ir::Affine& axis : map.axes) axis.coefficients.push_back(0);
  ++map.rank;
  map.axes.push_back(ir::Affine::axis(map.rank, map.rank - 1));
  return map;
}

Shape with_depth(Shape shape, i64 depth) {
  shape.push_back(depth);
  return shape;
}

std::optional<Contraction> contraction_of(const plan::Task& task) {
  const int rank = task.store.rank();
  const auto placed = [&](const Formula& operand, int deep_axis) {
    ir::IndexMap map = ir::IndexMap::identity(rank + 1);
    map.axes[deep_axis] = map.axes.back();
    map.axes.pop_back();
    return reindex(operand, with_depth(task.store.domain, operand.domain[deep_axis]), map);
  };
  if (const auto* reduce = task.as<ir::Reduce>()) {
    using enum ir::Reduction;
    const ir::Reduction reduction = reduce->reduction;
    if ((reduction != sum && reduction != max && reduction != min) || reduce->axes.size() != 1)
      return {};
    return Contraction{reduction, placed(task.operands[0], reduce->axes[0])};
  }
  const auto* product = task.as<ir::Product>();
  if (!product || *product != ir::Product{.symmetric = product->symmetric}) return {};
  const Formula left = placed(task.operands[0], rank - 1);
  FormulaBuilder code(left.domain);
  const int a = code.inline_code(left)[0];
  const int b = code.inline_code(placed(task.operands[1], rank - 2))[0];
  const int term = code.apply(ir::Function::multiply, left.result_dtype(), {a, b});
  return Contraction{ir::Reduction::sum, code.finish({term}), task.half};
}

}  // namespace

bool Unstored::add(const plan::Task& task) {
  std::vector<Contraction> own;
  if (!task.as<plan::Map>()) {
    const std::optional<Contraction> it = contraction_of(task);
    if (!it || is_read_by(it->terms.reads()) || it->terms.can_fail()) return false;
    own.push_back(*it);
  }
  const std::optional<Expansion> all = expand(task.store, own);
  if (!all || all->code.can_fail() || is_read_by(task.writes())) return false;
  for (std::size_t n = 0; n < task.store.destinations.size(); ++n) {
    const Formula one = {all->code.domain, all->code.code, {all->code.results[n]}};
    const Access& place = task.store.destinations[n];
    values_[place.buffer] = {place, {one.into({}), all->contractions}};
  }
  return true;
}

bool Unstored::is_read_by(const std::vector<plan::BufferId>& reads) const {
  return std::ranges::any_of(reads, [&](plan::BufferId id) { return values_.contains(id); });
}

std::vector<plan::BufferId> Unstored::buffers() const {
  std::vector<plan::BufferId> all;
  all.reserve(values_.size());
  for (const auto& [id, value] : values_) all.push_back(id);
  return all;
}

void Unstored::overwrite(const std::vector<plan::BufferId>& written) {
  const auto is_hit = [&](const Formula& it) { return plan::share_any(it.reads(), written); };
  for (auto& [id, value] : values_) {
    value.is_lost |= plan::contains(written, id) || is_hit(value.expansion.code) ||
                     std::ranges::any_of(value.expansion.contractions, is_hit, &Contraction::terms);
  }
}

std::optional<Expansion> Unstored::expand(const Formula& formula,
                                          std::vector<Contraction> contractions) const {
  FormulaBuilder code(formula.domain);
  bool is_possible = true;
  const std::vector<int> results = FormulaBuilder::replay(formula, [&](Instruction it) {
    if (!it.reads_memory() || !values_.contains(it.access.buffer)) return code.add(std::move(it));
    const auto& [place, value, is_lost] = values_.at(it.access.buffer);
    const auto map = locate(it.access, formula.domain, place, value.code.domain);
    if (!map || is_lost || it.kind != Instruction::Kind::load || it.dtype != place.dtype) {
      is_possible = false;
      return code.add(std::move(it));
    }
    return FormulaBuilder::replay(reindex(value.code, formula.domain, *map), [&](Instruction own) {
      if (own.kind != Instruction::Kind::argument) return code.add(std::move(own));
      Contraction moved = value.contractions[own.slot];
      moved.terms = reindex(moved.terms, with_depth(formula.domain, moved.terms.domain.back()),
                            deepened(*map));
      const auto slot =
          static_cast<int>(std::ranges::find(contractions, moved) - contractions.begin());
      if (slot == std::ssize(contractions)) contractions.push_back(moved);
      return code.argument(slot, own.dtype);
    })[0];
  });
  Expansion expansion = {code.finish(results), std::move(contractions)};
  if (!is_possible || expansion.code.cost() > kCostliest) return {};
  return expansion;
}

}  // namespace matfuse::kernels::pairs
