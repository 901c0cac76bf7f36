#include "routines/scatter.hpp"

#include <algorithm>

#include "matfuse/complex.hpp"
#include "matfuse/scatter.hpp"
#include "matfuse/sorting.hpp"
#include "ops/checks.hpp"
#include "ops/regions.hpp"
#include "ops/types.hpp"

namespace matfuse {

using namespace ops;
using ir::Function;

namespace {

constexpr Function kCombiners[] = {
    Function::add,         Function::multiply,   Function::maximum,    Function::minimum,
    Function::bitwise_and, Function::bitwise_or, Function::bitwise_xor};

// The values for one position are made neighbours and scanned. The last of their updates wins.
Exprs by_sorting(const ir::Call& call, const Exprs& operands) {
  const Expr& target = operands[0];
  const auto combine = [&](const Expr& a, const Expr& b) {
    return elementwise(ir::row_of(static_cast<Function>(call.settings[0])).name, {a, b});
  };
  // The clip changes nothing, but shows the sort how few digits there are.
  const Expr order = argsort(clip(operands[1], 0, target.shape()[1] - 1));
  const Expr positions = take(operands[1], order, 0, TakeMode::clip);
  const Expr column = reshape(positions, {positions.size(), 1});
  const Expr values = take(operands[2], order, 1, TakeMode::clip);

  // On (position, value). The position -1 is the identity's.
  const auto join = [&](const Exprs& a, const Exprs& b) -> Exprs {
    const Expr joined = where(a[0] == b[0], combine(a[1], b[1]), b[1]);
    return {maximum(a[0], b[0]), where(b[0] < 0, a[1], joined)};
  };
  const Expr totals = scan(join, {column, values}, {-1, false}, {.axis = 1})[1];
  const Strides strides = dense_strides(target.shape());
  const Region region{0, values.shape(), {strides[0], 0, 1}, column * strides[1], true};
  return {assign(target, region, combine(take(target, positions, 1, TakeMode::clip), totals))};
}

Function combiner_named(std::string_view name, DType dtype) {
  const auto* found =
      std::ranges::find(kCombiners, name, [](Function it) { return ir::row_of(it).name; });
  if (found == std::end(kCombiners)) {
    fail(ErrorKind::value,
         "combine_at: the function must be add, multiply, maximum, minimum, bitwise_and, "
         "bitwise_or or bitwise_xor: got \"{}\".",
         name);
  }
  elementwise(name, {zeros({}, dtype), zeros({}, dtype)});  // it may refuse the dtype
  return *found;
}

}  // namespace

const ir::Routine routines::kCombineAt{"combine_at", by_sorting, combine_at_on_cpu,
                                       true,         nullptr,    combine_at_for_gpu};

Expr combine_at(std::string_view function, const Expr& target, const Expr& indices,
                const Expr& values, std::optional<int> axis, TakeMode mode) {
  if (function == "add" && is_complex(target.dtype())) {
    const Expr terms = astype(values, target.dtype());
    return make_complex(add_at(real(target), indices, real(terms), axis, mode),
                        add_at(imag(target), indices, imag(terms), axis, mode));
  }
  const Shape& shape = target.shape();
  if (!axis) {
    return reshape(combine_at(function, reshape(target, {target.size()}), indices, values, 0, mode),
                   shape);
  }
  const std::string op = fmt::format("{}.at", function);
  const int along = checked_axis(op, *axis, target.ndim());
  if (!is_integer(indices.dtype())) {
    fail(ErrorKind::type, "{}: indices must be integers: got {}. Use astype.", op,
         name_of(indices.dtype()));
  }
  const DType dtype = type_of(target).weak ? common_type({target, values}).dtype : target.dtype();
  const Function combiner = combiner_named(function, dtype);
  Shape taken = shape;
  taken.insert(taken.erase(taken.begin() + along), indices.shape().begin(), indices.shape().end());
  const Expr spread = broadcast(op, convert(op, values, dtype), taken);
  const Expr positions = in_range(op, indices, along, shape[along], mode);
  if (spread.size() == 0) return astype(target, dtype);

  const i64 outer = element_count({shape.begin(), shape.begin() + along}), count = indices.size();
  const Shape core = {outer, shape[along], target.size() / outer / shape[along]};
  const Exprs operands = {reshape(astype(target, dtype), core), reshape(positions, {count}),
                          reshape(spread, {outer, count, core[2]})};
  return reshape(
      call(routines::kCombineAt, 0, operands, {{dtype, core}}, {static_cast<i64>(combiner)})[0],
      shape);
}

Expr add_at(const Expr& target, const Expr& indices, const Expr& values, std::optional<int> axis,
            TakeMode mode) {
  return combine_at("add", target, indices, values, axis, mode);
}

}  // namespace matfuse
