// Nodes that only move elements about. Their cotangents go back the same way.
#include <algorithm>

#include "gradient/coverage.hpp"
#include "gradient/rules.hpp"
#include "matfuse/scatter.hpp"
#include "ops/types.hpp"

namespace matfuse::gradient {
namespace {

using ir::Affine;
using ir::IndexMap;

constexpr i64 kMostTaps = 128;        // of overlapping windows, that become a stencil
constexpr i64 kFreeToTest = 1 << 10;  // elements, against an update's launch

// That `map` stays within `shape`.
ir::Guards bounds_of(const IndexMap& map, const Shape& shape) {
  ir::Guards guards;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    guards.push_back(map.axes[axis]);
    guards.push_back(Affine::fixed(map.rank, shape[axis] - 1) + map.axes[axis] * -1);
  }
  return guards;
}

// A part that lies inside a splice is a part of what is inside.
Expr part_of(Expr x, const Part& part) {
  const auto holds = [&](const Affine& guard) {
    return compose(guard, part.map).lowest(part.shape) >= 0;
  };
  while (x.node()->as<ir::Splice>() &&
         std::ranges::all_of(x.node()->as<ir::Splice>()->guards, holds)) {
    x = input_of(x, 0);
  }
  return ops::view(x, part.map, part.shape);
}

// The way back from the source's index, if each axis of the view is one of the source's.
std::optional<IndexMap> inverse_of(const IndexMap& map, const Shape& shape) {
  const int rank = static_cast<int>(map.axes.size());
  IndexMap inverse{rank, std::vector(shape.size(), Affine::fixed(rank, 0))};
  for (int i = 0; i < rank; ++i) {
    const auto axis = sole_axis(map.axes[i], shape);
    const i64 step = axis ? map.axes[i].coefficients[*axis] : 0;
    if (std::abs(step) != 1) continue;
    inverse.axes[*axis] = Affine::axis(rank, i, step, -step * map.axes[i].constant);
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && inverse.axes[axis].is_fixed()) return {};
  }
  return inverse;
}

// The shortest axis that moves along an axis of the source together with another.
std::optional<int> window_axis(const IndexMap& map, const Shape& shape) {
  std::optional<int> best;
  for (const Affine& index : map.axes) {
    if (sole_axis(index, shape) || !may_overlap(shape, index.coefficients)) continue;
    for (int axis = 0; axis < map.rank; ++axis) {
      const bool moves = index.coefficients[axis] != 0 && shape[axis] > 1;
      if (moves && (!best || shape[axis] < shape[*best])) best = axis;
    }
  }
  return best;
}

// Adds g[i] to element map(i) of `sum`, which has the shape `whole`. All of them are in range.
void spread(Sum& sum, const Shape& whole, const IndexMap& map, const Cotangent& g, i64 taps = 1) {
  const Shape& shape = g.value.shape();
  const i64 size = element_count(whole);
  const auto inverse = inverse_of(map, shape);
  if (inverse && (size <= kFreeToTest || g.value.size() >= size / 4)) {
    ir::Guards guards = bounds_of(*inverse, shape);
    for (int axis = 0; axis < inverse->rank; ++axis) {
      const Affine gap = compose(map.axes[axis], *inverse) + Affine::axis(inverse->rank, axis, -1);
      guards.insert(guards.end(), {gap, gap * -1});
    }
    return sum.add(g.moved([&](const Expr& x) {
      return ops::splice(guards, ops::view(x, *inverse, whole), zeros(whole, x.dtype()));
    }));
  }

  const Affine place = compose(Affine{0, dense_strides(whole)}, map);
  const bool overlaps = may_overlap(shape, place.coefficients);
  const auto window = overlaps ? window_axis(map, shape) : std::nullopt;
  if (window && taps * shape[*window] <= kMostTaps) {
    Part tap = Part::whole(shape);
    tap.shape[*window] = 1;
    for (i64& i = tap.map.axes[*window].constant; i < shape[*window]; ++i) {
      spread(sum, whole, compose(map, tap.map), g.moved([&](auto& x) { return part_of(x, tap); }),
             taps * shape[*window]);
    }
    return;
  }
  if (!overlaps && g.value.size() == size && place.constant == 0) {
    const std::vector<int> order = by_stride(place.coefficients);
    return sum.add(g.moved([&](auto& x) { return reshape(permute_dims(x, order), whole); }));
  }
  sum.scatters.push_back(
      Sum::Scatter::into({place.constant, shape, place.coefficients, {}, overlaps}, g));
}

// Under a splice, a view may leave its source. Its cotangent is dead there.
void spread_within(Sum& sum, const Shape& whole, IndexMap map, const Cotangent& g) {
  const Shape& shape = g.value.shape();
  Shape wider = whole;
  std::vector<i64> margins;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    Affine& index = map.axes[axis];
    margins.push_back(std::max<i64>(-index.lowest(shape), 0));
    wider[axis] = margins[axis] + std::max(whole[axis], index.highest(shape) + 1);
    index.constant += margins[axis];
  }
  if (wider == whole) return spread(sum, whole, map, g);
  Sum padded;
  spread(padded, wider, map, g);
  sum.add(padded.total(g.value.dtype(), wider).moved([&](const Expr& x) {
    return ops::window(x, margins, whole);
  }));
}

// The positions that `ops::extract` has worked out, as the region that it was given.
std::optional<ops::Region> as_region(const Expr& indices) {
  if (indices.node()->op != ir::Op(ir::Apply{ir::Function::add})) return {};
  const auto* index = indices.node()->inputs[0]->as<ir::Index>();
  const Expr shift = compact(input_of(indices, 1));
  if (!index || shift.size() > 1) return {};
  const Strides& strides = index->value.coefficients;
  return ops::Region{index->value.constant, indices.shape(), strides, shift,
                     may_overlap(indices.shape(), strides)};
}

}  // namespace

void pull_view(Pass& pass, const Expr& source, const IndexMap& map, const Cotangent& g) {
  if (!pass.wants(source)) return;
  Part part = Part::whole(g.value.shape());
  for (const Affine& guard : bounds_of(map, source.shape())) part.confine(guard);
  const auto* splice = g.value.node()->as<ir::Splice>();
  if (splice && g.live && g.live->node()->op == g.value.node()->op &&
      ops::number_in(input_of(*g.live, 1)) == ops::Number(i64{0})) {
    for (const Affine& guard : splice->guards) part.confine(guard);
  }
  if (element_count(part.shape) == 0) return;

  const IndexMap used = compose(map, part.map);
  std::vector<int> repeated;
  for (int axis = 0; axis < map.rank; ++axis) {
    const auto moves = [&](const Affine& index) { return index.coefficients[axis] != 0; };
    if (part.shape[axis] > 1 && std::ranges::none_of(used.axes, moves)) repeated.push_back(axis);
  }
  const Cotangent read = g.moved([&](const Expr& x) { return part_of(x, part); });
  spread_within(pass.sum_for(source), source.shape(), used, read.summed(repeated));
}

void pull_splice(Pass& pass, const Expr& y, const ir::Splice& splice, const Cotangent& g) {
  const ir::Guards& guards = splice.guards;
  pass.add(input_of(y, 0), g.moved([&](auto& x) { return ops::splice(guards, x, zeros_like(x)); }));
  if (!pass.wants(input_of(y, 1))) return;
  pass.add(input_of(y, 1), g.moved([&](const Expr& x) {
    return guards.size() == 1 ? ops::splice({opposite(guards[0])}, x, zeros_like(x))
                              : ops::splice(guards, zeros_like(x), x);
  }));
}

void pull_take(Pass& pass, const Expr& y, const ir::Take& take, const Cotangent& g) {
  const Expr source = input_of(y, 0), indices = input_of(y, 1);
  std::vector<Sum::Scatter>& scatters = pass.sum_for(source).scatters;
  if (const auto region = source.ndim() == 1 ? as_region(indices) : std::nullopt) {
    return scatters.push_back(Sum::Scatter::into(*region, g));
  }
  const Expr chosen = compact(indices);
  const auto first = chosen.shape().begin() + take.axis;
  const int own = y.ndim() - source.ndim() + 1;
  const bool repeats = y.size() > source.size() / source.shape()[take.axis];
  if (repeats && element_count({first, first + own}) == chosen.size()) {
    // Whole slices are taken, so there is one index to each, and not one to each element.
    const auto sizes = y.shape().begin() + take.axis;
    const Expr each = broadcast_to(reshape(chosen, {first, first + own}), {sizes, sizes + own});
    const auto add = [each, axis = take.axis, shape = source.shape()](auto& x, auto& values) {
      return reshape(add_at(reshape(x, shape), each, values, axis, TakeMode::clip), x.shape());
    };
    return scatters.push_back({add, g});
  }
  Strides strides = dense_strides(source.shape());
  const i64 stride = strides[take.axis];
  strides.insert(strides.erase(strides.begin() + take.axis), own, 0);
  scatters.push_back(Sum::Scatter::into({0, y.shape(), strides, chosen * stride, repeats}, g));
}

ops::Region region_of(const Expr& y) {
  const auto& [place, repeats] = *y.node()->as<ir::Update>();
  const auto shift = y.node()->inputs.size() > 2 ? std::optional(input_of(y, 2)) : std::nullopt;
  return {place.constant, input_of(y, 1).shape(), place.coefficients, shift, repeats};
}

void pull_update(Pass& pass, const Expr& y, const Cotangent& g) {
  const Expr values = input_of(y, 1);
  const ops::Region region = region_of(y);
  pass.add(input_of(y, 0), g.moved([&](const Expr& x) { return ops::assign(x, region, false); }));
  Cotangent written = g.moved([&](const Expr& x) { return ops::extract(x, region); });
  if (region.repeats) {
    const Expr turns = reshape(arange(values.size()), values.shape());
    const Expr winners = ops::assign(zeros(y.shape(), DType::int64), region, turns);
    written = written.only_where(ops::extract(winners, region) == turns);
  }
  pass.add(values, written);
}

}  // namespace matfuse::gradient
