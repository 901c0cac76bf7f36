#include "gradient/coverage.hpp"

#include <algorithm>
#include <numeric>

#include "ops/types.hpp"

namespace matfuse::gradient {
namespace {

class Prover {
 public:
  // Where a guard leaves the matter open, each of its sides is tried alone.
  bool holds_on(const ir::Node& mask, const Part& part) {
    open_.reset();
    if (element_count(part.shape) == 0 || holds(mask, part.map, part.shape)) return true;
    if (!open_) return false;
    const ir::Affine seam = *open_;
    return std::ranges::all_of(ir::Guards{seam, opposite(seam)}, [&](const ir::Affine& side) {
      Part half = Part::whole(part.shape);
      half.confine(side);
      return holds_on(mask, {compose(part.map, half.map), half.shape});
    });
  }

 private:
  bool holds(const ir::Node& node, const ir::IndexMap& map, const Shape& domain) {
    if (--allowance_ < 0) return false;
    const auto input = [&](int i) { return holds(*node.inputs[i], map, domain); };
    if (const auto* constant = node.as<ir::Constant>()) return constant->bits != 0;
    if (const auto* view = node.as<ir::View>()) {
      return holds(*node.inputs[0], compose(view->map, map), domain);
    }
    if (node.as<ir::Take>()) return ops::number_in(Expr(node.inputs[0])) == ops::Number(i64{1});
    if (node.op == ir::Op(ir::Apply{ir::Function::logical_or})) return input(0) || input(1);
    const auto* splice = node.as<ir::Splice>();
    if (!splice) return false;
    std::optional<ir::Affine> undecided;
    for (const ir::Affine& own : splice->guards) {
      const ir::Affine guard = compose(own, map);
      if (guard.highest(domain) < 0) return input(1);
      if (guard.lowest(domain) < 0) undecided = guard;
    }
    if (!undecided) return input(0);
    if (sole_axis(*undecided, domain)) open_ = std::move(undecided);
    return false;
  }

  int allowance_ = 1000;  // of nodes to look at
  std::optional<ir::Affine> open_;
};

}  // namespace

bool is_surely_true(const Expr& mask) {
  return Prover().holds_on(*mask.node(), Part::whole(mask.shape()));
}

std::optional<int> sole_axis(const ir::Affine& index, const Shape& domain) {
  std::optional<int> found;
  for (int axis = 0; axis < std::ssize(domain); ++axis) {
    if (index.coefficients[axis] == 0 || domain[axis] == 1) continue;
    if (found) return {};
    found = axis;
  }
  return found;
}

std::vector<int> by_stride(const Strides& strides) {
  std::vector<int> order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return std::abs(strides[i]); });
  return order;
}

bool may_overlap(const Shape& shape, const Strides& strides) {
  const std::vector<int> order = by_stride(strides);
  i64 reach = 0;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] > 1 && std::abs(strides[*axis]) <= reach) return true;
    reach += std::abs(strides[*axis]) * (shape[*axis] - 1);
  }
  return false;
}

Part Part::whole(const Shape& shape) {
  return {ir::IndexMap::identity(static_cast<int>(shape.size())), shape};
}

void Part::confine(const ir::Affine& guard) {
  if (element_count(shape) == 0) return;
  const ir::Affine own = compose(guard, map);
  if (own.highest(shape) < 0) shape = Shape(std::max<std::size_t>(shape.size(), 1), 0);
  const auto axis = element_count(shape) > 0 ? sole_axis(own, shape) : std::nullopt;
  if (!axis) return;
  const i64 step = own.coefficients[*axis];
  if (step < 0) {
    shape[*axis] = std::min(shape[*axis], own.constant / -step + 1);
  } else if (own.constant < 0) {
    const i64 skipped = ceil_div(-own.constant, step);
    map.axes[*axis].constant += skipped;
    shape[*axis] -= skipped;
  }
}

}  // namespace matfuse::gradient
