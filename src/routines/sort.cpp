#include "routines/sort.hpp"

#include <bit>
#include <ranges>

#include "matfuse/complex.hpp"
#include "matfuse/library.hpp"
#include "matfuse/sorting.hpp"
#include "ops/checks.hpp"
#include "ops/types.hpp"

namespace matfuse {

using namespace ops;
using routines::precedes;

namespace {

// The sorted values and where they were, by a bitonic network. A merge of runs first compares
// mirrored positions, so every comparison points one way, and those past the end can be left out.
Exprs sorting_network(const Expr& x) {
  const i64 length = x.shape().back();
  const i64 merges = std::bit_width(static_cast<std::uint64_t>(length - 1));
  const Expr here = arange(length), one = ones({}, DType::int64);
  const auto step = [&](const Exprs& state, const Exprs&) -> Exprs {
    const Expr &values = state[0], &origins = state[1], &run = state[2], &gap = state[3];
    const Expr there = here ^ where(gap == run, 2 * run - 1, gap);
    const Expr value = take(values, there, -1, TakeMode::clip);
    const Expr origin = take(origins, there, -1, TakeMode::clip);
    const Expr is_ahead = precedes(value, values) || (!precedes(values, value) && origin < origins);
    const Expr swaps = there < length && is_ahead == (there > here);
    return {where(swaps, value, values), where(swaps, origin, origins),
            where(gap == 1, 2 * run, run), where(gap == 1, 2 * run, gap >> 1)};
  };
  return iterate(merges * (merges + 1) / 2, step, {x, broadcast_to(here, x.shape()), one, one});
}

Exprs sorted_values(const ir::Call&, const Exprs& x) { return {sorting_network(x[0])[0]}; }
Exprs sorted_origins(const ir::Call&, const Exprs& x) { return {sorting_network(x[0])[1]}; }

Expr along(const ir::Routine& routine, Exprs operands, int axis, DType dtype) {
  const int last = operands[0].ndim() - 1;
  const i64 length = operands[0].shape()[axis];
  operands[0] = moveaxis(operands[0], {axis}, {last});
  return moveaxis(call(routine, last, operands, {{dtype, {length}}})[0], {last}, {axis});
}

// NumPy orders complex numbers by these, from the last: those with NaN follow the others.
Exprs keys_of(const Expr& z) {
  return {imag(z), real(z), astype(2 * isnan(real(z)) + isnan(imag(z)), DType::uint8)};
}

// Each sort is stable, and so keeps the order of the keys before it among its ties.
Expr order_by_keys(const Exprs& keys, int axis) {
  Expr order = argsort(keys[0], axis);
  for (const Expr& key : keys | std::views::drop(1))
    order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis);
  return order;
}

}  // namespace

const ir::Routine routines::kSort{"sort", sorted_values, sort_on_cpu, true};
const ir::Routine routines::kArgsort{"argsort", sorted_origins, argsort_on_cpu};
const ir::Routine routines::kPartition{"partition", sorted_values, partition_on_cpu, true};

Expr routines::precedes(const Expr& a, const Expr& b) {
  if (!is_complex(a.dtype())) return is_float(a.dtype()) ? a < b || (isnan(b) && !isnan(a)) : a < b;
  const Exprs left = keys_of(a), right = keys_of(b);
  Expr is_ahead = false;
  for (std::size_t i = 0; i < left.size(); ++i)
    is_ahead = precedes(left[i], right[i]) || (is_ahead && !precedes(right[i], left[i]));
  return is_ahead;
}

Expr sort(const Expr& x, int axis, bool descending) {
  axis = checked_axis("sort", axis, x.ndim());
  if (descending) return flip(sort(flip(x, axis), axis), axis);
  if (is_complex(x.dtype())) return take_along_axis(x, argsort(x, axis), axis);
  return x.shape()[axis] < 2 ? x : along(routines::kSort, {x}, axis, x.dtype());
}

Expr argsort(const Expr& x, int axis, bool descending) {
  axis = checked_axis("argsort", axis, x.ndim());
  if (descending) return (x.shape()[axis] - 1) - flip(argsort(flip(x, axis), axis), axis);
  if (x.shape()[axis] < 2) return zeros(x.shape(), DType::int64);
  if (is_complex(x.dtype())) return order_by_keys(keys_of(x), axis);
  return along(routines::kArgsort, {x}, axis, DType::int64);
}

Expr partition(const Expr& x, const Expr& kth, int axis) {
  axis = checked_axis("partition", axis, x.ndim());
  if (!is_integer(kth.dtype()) || kth.ndim() > 1) {
    fail(ErrorKind::type, "partition: kth must be an integer or a vector of them: got {} of {}.",
         shape_text(kth.shape()), name_of(kth.dtype()));
  }
  if (x.size() == 0) return x;
  if (is_complex(x.dtype())) return sort(x, axis);
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  shape.push_back(kth.size());
  const Expr positions = broadcast_to(in_range("partition", kth, axis, x.shape()[axis]), shape);
  return along(routines::kPartition, {x, positions}, axis, x.dtype());
}

}  // namespace matfuse
