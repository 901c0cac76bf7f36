#include "kernels/matmul/problem.hpp"

#include <algorithm>
#include <numeric>

#include "base/check.hpp"

namespace matfuse::kernels::matmul {
namespace {

using plan::Formula;

Formula transpose(const Formula& formula) {
  std::vector<int> order(formula.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  return permute(formula, order);
}

// Drops batch axes of size 1, and merges those that all three formulas can walk as one.
Shape fewest_batch_axes(const plan::Task& task) {
  Shape batch;
  for (int axis = 0, previous = -1; axis < task.store.rank() - 2; ++axis) {
    const i64 size = task.store.domain[axis];
    if (size == 1) continue;
    if (previous >= 0 && can_merge_axes(task.operands[0], previous, axis) &&
        can_merge_axes(task.operands[1], previous, axis) &&
        can_merge_axes(task.store, previous, axis)) {
      batch.back() *= size;
    } else {
      batch.push_back(size);
    }
    previous = axis;
  }
  return batch;
}

Formula with_batch(const Formula& formula, Shape domain) {
  domain.insert(domain.end(), formula.domain.end() - 2, formula.domain.end());
  return *reshape(formula, domain);
}

// How many of 0 to size - 1 lie in [first, last].
double overlap(i64 first, i64 last, i64 size) {
  return static_cast<double>(
      std::max<i64>(0, std::min(last, size - 1) - std::max<i64>(first, 0) + 1));
}

}  // namespace

std::optional<Problem> Problem::of(const plan::Task& task) {
  const auto* product = task.as<ir::Product>();
  if (!product || product->range != ir::Range::plain) return {};
  const Shape batch = fewest_batch_axes(task);
  return Problem{.dtype = task.operands[0].result_dtype(),
                 .batch = batch,
                 .m = task.store.domain[task.store.rank() - 2],
                 .n = task.store.domain.back(),
                 .k = task.operands[0].domain.back(),
                 .structure = *product,
                 .left = with_batch(task.operands[0], batch),
                 .right = with_batch(task.operands[1], batch),
                 .store = with_batch(task.store, batch),
                 .half = task.half};
}

Problem Problem::transposed() const {
  return {
      .dtype = dtype,
      .batch = batch,
      .m = n,
      .n = m,
      .k = k,
      .structure = {structure.right.transposed(), structure.left.transposed(), structure.symmetric},
      .left = transpose(right),
      .right = transpose(left),
      .store = transpose(store),
      .half = half,
      .adds_shares = adds_shares};
}

double Problem::flops() const {
  double terms = static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
  if (is_banded()) {
    // Each inner index joins the part of a column on the left to the part of a row on the right.
    terms = 0;
    for (i64 i = 0; i < k; ++i) {
      terms += overlap(i - structure.left.highest, i - structure.left.lowest, m) *
               overlap(i + structure.right.lowest, i + structure.right.highest, n);
    }
  }
  if (structure.symmetric) terms *= static_cast<double>(n + 1) / static_cast<double>(2 * n);
  return 2 * terms * static_cast<double>(batch_count());
}

double Problem::padded_flops(i64 side) const {
  const auto padded = [&](i64 size) { return static_cast<double>(round_up(size, side)); };
  return 2 * padded(m) * padded(n) * static_cast<double>(k) * static_cast<double>(batch_count());
}

double Problem::bytes() const {
  return left.bytes() + (structure.symmetric ? 0 : right.bytes()) + store.bytes();
}

plan::Step Problem::describe(const std::string& method) const {
  return {
      .kind = "matmul",
      .detail = fmt::format("{}{}x{} @ {}x{} {}{}{}: {}",
                            batch.empty() ? "" : fmt::format("{} of ", batch_count()), m, k, k, n,
                            name_of(half.value_or(dtype)), structure.symmetric ? ", symmetric" : "",
                            is_banded() ? ", triangular" : "", method),
      .flops = flops(),
      .bytes = bytes()};
}

bool varies(const Formula& operand, const plan::Lowering& lowering) {
  return std::ranges::any_of(operand.reads(), [&](auto id) { return lowering.varies(id); });
}

Formula materialized(const Formula& operand, plan::Lowering& lowering) {
  Formula distinct = operand;
  const std::vector<const ir::Affine*> affines = operand.affines();
  for (int axis = 0; axis < operand.rank() - 2; ++axis) {
    const auto moves = [&](const ir::Affine* affine) { return affine->coefficients[axis] != 0; };
    if (std::none_of(affines.begin(), affines.end(), moves)) distinct.domain[axis] = 1;
  }
  plan::Access copy = lowering.materialize(distinct);
  for (int axis = 0; axis < operand.rank() - 2; ++axis) {
    if (distinct.domain[axis] == 1) copy.element.coefficients[axis] = 0;
  }
  return Formula::loading(operand.domain, copy);
}

}  // namespace matfuse::kernels::matmul
