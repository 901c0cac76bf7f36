#include "kernels/items/cpu/scalars.hpp"

#include <algorithm>
#include <cmath>

namespace matfuse::kernels::items {

using ir::Function;

constexpr std::size_t kLongestRun = 7;  // as in NumPy's pairwise sum
using plan::Instruction;
using Kind = Instruction::Kind;

int Scalars::add(Instruction instruction) {
  if (instruction.kind == Kind::index) return index(instruction.index);
  const std::optional<int> simpler =
      instruction.kind == Kind::apply ? simplify(instruction) : std::nullopt;
  return simpler ? *simpler : code_.add(std::move(instruction));
}

int Scalars::index(const ir::Affine& value) {
  if (value.lowest(domain_) == value.highest(domain_)) {
    return code_.add({.dtype = DType::int64, .constant = ir::Constant::of(value.constant)});
  }
  return code_.add({.kind = Kind::index, .dtype = DType::int64, .index = value});
}

int Scalars::on(Function function, std::vector<int> operands) {
  const bool is_test = ir::row_of(function).gives == ir::Gives::truth;
  const DType dtype = is_test ? DType::boolean : at(operands.back()).dtype;
  return code_.apply(function, dtype, std::move(operands));
}

bool Scalars::is_modest(const ir::Affine& value) const {
  double size = std::abs(static_cast<double>(value.constant));
  for (std::size_t axis = 0; axis < domain_.size(); ++axis) {
    size += std::abs(static_cast<double>(value.coefficients[axis])) *
            static_cast<double>(domain_[axis]);
  }
  return size < 0x1p31;
}

bool Scalars::never_holds(const ir::Guards& guards) const {
  return std::ranges::any_of(guards, [&](const ir::Affine& it) { return it.highest(domain_) < 0; });
}

std::optional<ir::Affine> Scalars::affine_at(int position) const {
  const Instruction& it = at(position);
  if (it.dtype != DType::int64 || (it.kind != Kind::index && it.kind != Kind::constant)) return {};
  const ir::Affine value =
      it.kind == Kind::index
          ? it.index
          : ir::Affine::fixed(static_cast<int>(domain_.size()), it.constant.as<i64>());
  return is_modest(value) ? std::optional(value) : std::nullopt;
}

// A negative index is wrapped by a comparison with 0, which a counter's range settles.
std::optional<int> Scalars::simplify(const Instruction& apply) {
  if (apply.operands.size() != 2) return {};
  const std::optional<ir::Affine> x = affine_at(apply.operands[0]),
                                  y = affine_at(apply.operands[1]);
  if (!x || !y) return {};
  const ir::Affine difference = *x + *y * -1;
  const auto where_not_negative = [&](const ir::Affine& guard) {
    return code_.add({.kind = Kind::inside, .dtype = DType::boolean, .guards = {guard}});
  };
  switch (apply.function) {
    case Function::add: return index(*x + *y);
    case Function::subtract: return index(difference);
    case Function::greater_equal: return where_not_negative(difference);
    case Function::less: return where_not_negative(ir::opposite(difference));
    case Function::multiply:
      if (!x->is_fixed() && !y->is_fixed()) return {};
      return index(x->is_fixed() ? *y * x->constant : *x * y->constant);
    default: return {};
  }
}

// The first NaN, or else the first extreme value.
int Scalars::position_of_extreme(Function yields, std::span<const int> terms) {
  const int rank = static_cast<int>(domain_.size());
  int best = terms[0], position = index(ir::Affine::fixed(rank, 0));
  for (i64 i = 1; i < std::ssize(terms); ++i) {
    const int stays = on(Function::logical_or,
                         {on(yields, {terms[i], best}), on(Function::not_equal, {best, best})});
    position = on(Function::where, {stays, position, index(ir::Affine::fixed(rank, i))});
    best = on(Function::where, {stays, best, terms[i]});
  }
  return position;
}

int Scalars::fold(ir::Reduction reduction, std::span<const int> terms, bool from_zero) {
  const auto in_order = [&](Function function) {
    int total = from_zero ? on(function, {add({.dtype = at(terms[0]).dtype}), terms[0]}) : terms[0];
    for (const int term : terms.subspan(1)) total = on(function, {total, term});
    return total;
  };
  switch (reduction) {
    case ir::Reduction::sum: break;
    case ir::Reduction::prod: return in_order(Function::multiply);
    case ir::Reduction::max: return in_order(Function::maximum);
    case ir::Reduction::min: return in_order(Function::minimum);
    case ir::Reduction::all: return in_order(Function::logical_and);
    case ir::Reduction::any: return in_order(Function::logical_or);
    case ir::Reduction::argmax: return position_of_extreme(Function::less_equal, terms);
    case ir::Reduction::argmin: return position_of_extreme(Function::greater_equal, terms);
  }
  if (terms.size() <= kLongestRun) return in_order(Function::add);
  const int first = fold(reduction, terms.first(terms.size() / 2), from_zero);
  return on(Function::add, {first, fold(reduction, terms.subspan(terms.size() / 2), false)});
}

int Scalars::finite_or_as_written(int sum, std::span<const int> terms) {
  if (terms.size() <= kLongestRun) return sum;
  int running = add({.dtype = at(sum).dtype});
  for (const int term : terms) running = on(Function::add, {running, term});
  return on(Function::where, {on(Function::isfinite, {sum}), sum, running});
}

}  // namespace matfuse::kernels::items
