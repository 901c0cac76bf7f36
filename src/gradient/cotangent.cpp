#include "gradient/cotangent.hpp"

#include <algorithm>

#include "gradient/coverage.hpp"
#include "matfuse/scatter.hpp"
#include "ops/types.hpp"

namespace matfuse::gradient {
namespace {

std::optional<Expr> as_mask(const Expr& live) {
  return is_surely_true(live) ? std::nullopt : std::optional(compact(live));
}

Expr added(const Expr& x, const ops::Region& region, const Expr& values) {
  if (region.repeats) {
    const Expr fixed =
        ops::make(ir::Index{{region.offset, region.strides}}, {DType::int64}, region.shape);
    return add_at(x, fixed + region.shift.value_or(0), values, {}, TakeMode::clip);
  }
  Exprs inputs = {x, ops::extract(x, region) + values};
  if (region.shift) inputs.push_back(broadcast_to(*region.shift, region.shape));
  return ops::make(ir::Update{{region.offset, region.strides}}, {x.dtype()}, x.shape(), inputs);
}

}  // namespace

Expr compact(const Expr& x) {
  const auto* view = x.node()->as<ir::View>();
  if (!view) return x;
  Shape shape = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto moves = [&](const ir::Affine& index) { return index.coefficients[axis] != 0; };
    if (shape[axis] > 1 && std::ranges::none_of(view->map.axes, moves)) shape[axis] = 1;
  }
  return shape == x.shape() ? x : ops::view(x, ir::IndexMap::identity(x.ndim()), shape);
}

Cotangent Cotangent::dead(DType dtype, const Shape& shape) {
  return {zeros(shape, dtype), full(Shape(shape.size(), 1), false)};
}

Expr Cotangent::live_everywhere() const {
  return live ? broadcast_to(*live, value.shape()) : full(value.shape(), true);
}

Cotangent Cotangent::with(const Expr& other) const {
  return {live ? where(*live, other, 0) : other, live};
}

Cotangent Cotangent::only_where(const Expr& condition) const {
  const Expr holds = compact(broadcast_to(condition, value.shape()));
  return {where(holds, value, 0), live ? *live && holds : holds};
}

Cotangent Cotangent::moved(const std::function<Expr(const Expr&)>& move) const {
  return {move(value), as_mask(move(live_everywhere()))};
}

Cotangent Cotangent::summed(const std::vector<int>& axes) const {
  if (axes.empty()) return *this;
  return {sum(value, axes, true), live ? std::optional(any(*live, axes, true)) : std::nullopt};
}

Cotangent operator+(const Cotangent& a, const Cotangent& b) {
  const Expr value = a.value + b.value;
  if (!a.live || !b.live) return {value};
  return {value, a.live->node() == b.live->node() ? *a.live : *a.live || *b.live};
}

Cotangent operator*(const Cotangent& a, const Cotangent& b) {
  const auto live = a.live && b.live ? *a.live && *b.live : a.live ? a.live : b.live;
  return Cotangent{a.value, live}.with(a.value * b.value);
}

Sum::Scatter Sum::Scatter::into(const ops::Region& region, const Cotangent& part) {
  return {[region](const Expr& x, const Expr& values) { return added(x, region, values); }, part};
}

void Sum::add(const Sum& other) {
  if (other.dense) add(*other.dense);
  scatters.insert(scatters.end(), other.scatters.begin(), other.scatters.end());
}

Cotangent Sum::total(DType dtype, const Shape& shape) const {
  Cotangent all = dense ? *dense : Cotangent::dead(dtype, shape);
  if (all.live) all.live = as_mask(*all.live);
  for (const auto& [add_into, part] : scatters) {
    if (all.live) all.live = add_into(all.live_everywhere(), part.live_everywhere());
    all.value = add_into(all.value, part.value);
  }
  return all;
}

}  // namespace matfuse::gradient
