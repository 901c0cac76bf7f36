#include "ops/regions.hpp"

#include <algorithm>
#include <unordered_set>

#include "ops/types.hpp"

namespace matfuse::ops {
namespace {

Affine positions_of(const Region& region) { return {region.offset, region.strides}; }

std::vector<i64> index_at(i64 position, const Shape& shape) {
  std::vector<i64> index(shape.size());
  for (auto axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

// The map from the region's index to the array's. There is none if a step carries between axes.
std::optional<IndexMap> as_view(const Region& region, const Shape& whole) {
  IndexMap map{.rank = static_cast<int>(region.shape.size())};
  for (const i64 first : index_at(region.offset, whole)) {
    map.axes.push_back(Affine::fixed(map.rank, first));
  }
  for (int axis = 0; axis < map.rank; ++axis) {
    if (region.shape[axis] == 1) continue;
    const std::vector<i64> next = index_at(region.offset + region.strides[axis], whole);
    for (std::size_t i = 0; i < whole.size(); ++i) {
      map.axes[i].coefficients[axis] = next[i] - map.axes[i].constant;
    }
  }
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const Affine& index = map.axes[i];
    if (index.lowest(region.shape) < 0 || index.highest(region.shape) >= whole[i]) return {};
  }
  return map;
}

bool is_reshape(const Region& region, const Expr& x) {
  return element_count(region.shape) == x.size() && is_dense(region.shape, region.strides);
}

// The array's index within a box, and the way back from there to the region's.
struct Box {
  ir::Guards guards;
  IndexMap inverse;
};

std::optional<Box> as_box(const IndexMap& map, const Shape& shape) {
  const int rank = static_cast<int>(map.axes.size());
  Box box{{}, {rank, std::vector(shape.size(), Affine::fixed(rank, 0))}};
  for (int i = 0; i < rank; ++i) {
    const Affine& index = map.axes[i];
    int moves = 0;
    for (int axis = 0; axis < map.rank; ++axis) {
      const i64 step = index.coefficients[axis];
      if (step == 0) continue;
      if (std::abs(step) != 1 || ++moves > 1 || !box.inverse.axes[axis].is_fixed()) return {};
      box.inverse.axes[axis] = Affine::axis(rank, i, step, -step * index.constant);
    }
    box.guards.push_back(Affine::axis(rank, i, 1, -index.lowest(shape)));
    box.guards.push_back(Affine::axis(rank, i, -1, index.highest(shape)));
  }
  return box;
}

// A splice fuses with the code around it, but is a pass over the whole array. An update in place
// costs only its region, but is a kernel of its own.
bool is_best_spliced(const Expr& x, i64 replaced) {
  constexpr int kMostSplices = 8;
  constexpr i64 kFreeToCopy = 1 << 10, kFreeToTest = 1 << 16;  // elements, against a launch
  if (replaced >= x.size() / 4) return true;
  int splices = 0;
  for (const ir::Node* node = x.node().get(); node->as<ir::Splice>(); ++splices) {
    node = node->inputs[1].get();
  }
  const bool is_passed_over_anyway = splices > 0 || x.node()->as<ir::Apply>();
  return splices < kMostSplices && x.size() <= (is_passed_over_anyway ? kFreeToTest : kFreeToCopy);
}

// A matrix that is still to be computed can take a new diagonal on the way, and so need not be
// stored, as when points are kept from being their own neighbours.
std::optional<Expr> with_diagonal(const Expr& x, const Region& region, const Expr& piece) {
  const ir::Node* source = x.node().get();
  while (source->as<ir::View>() || source->as<ir::Reshape>()) source = source->inputs[0].get();
  const bool is_pending =
      source->as<ir::Apply>() || source->as<ir::Product>() || source->as<ir::Reduce>();
  if (x.ndim() != 2 || !is_pending) return {};
  const Shape& shape = x.shape();
  const int shorter = shape[1] < shape[0];
  if (region.offset != 0 || region.shape != Shape{shape[shorter]} ||
      region.strides[0] != shape[1] + 1) {
    return {};
  }
  const Expr above = make(ir::Index{{0, {-1, 1}}}, {DType::int64}, shape);
  return where(above == 0, view(piece, {2, {Affine::axis(2, shorter)}}, shape), x);
}

// Whether the axes of a view are in another order than those of its source.
bool reorders(const ir::Node& view) {
  const Affine place =
      compose(Affine{0, dense_strides(view.inputs[0]->shape)}, view.as<ir::View>()->map);
  Strides steps;
  for (const i64 stride : place.coefficients) {
    if (stride != 0) steps.push_back(std::abs(stride));
  }
  return !std::ranges::is_sorted(steps, std::greater());
}

}  // namespace

Expr extract(const Expr& x, const Region& region) {
  const Shape& shape = region.shape;
  if (element_count(shape) == 0) return zero(type_of(x), shape);
  if (!region.shift) {
    if (const auto map = as_view(region, x.shape())) return view(x, *map, shape);
    if (is_reshape(region, x)) return reshape(x, shape);
  }
  const Expr flat = reshape(x, {x.size()});
  if (!region.shift) {
    return view(flat, {static_cast<int>(shape.size()), {positions_of(region)}}, shape);
  }
  const Expr positions = make(ir::Index{positions_of(region)}, {DType::int64}, shape);
  return make(ir::Take{0}, type_of(x), shape, {flat, positions + *region.shift});
}

Expr assign(const Expr& x, const Region& region, const Expr& values) {
  const Shape& shape = region.shape;
  const Expr typed = astype(convert("assignment", values, x.dtype()), x.dtype());
  const Expr piece = broadcast("assignment", typed, shape);
  if (piece.size() == 0) return x;

  Exprs inputs = {x, piece};
  if (region.shift) {
    inputs.push_back(broadcast_to(*region.shift, shape));
  } else if (is_reshape(region, x)) {
    return reshape(piece, x.shape());
  } else if (const std::optional<Expr> filled = with_diagonal(x, region, piece)) {
    return *filled;
  } else if (is_best_spliced(x, piece.size())) {
    const auto map = as_view(region, x.shape());
    if (const auto box = map ? as_box(*map, shape) : std::nullopt) {
      return splice(box->guards, view(piece, box->inverse, x.shape()), x);
    }
  }
  return make(ir::Update{positions_of(region), region.repeats}, {x.dtype()}, x.shape(), inputs);
}

bool may_be_transposed(const Expr& x) {
  std::unordered_set<const ir::Node*> seen;
  for (std::vector<const ir::Node*> pending = {x.node().get()}; !pending.empty();) {
    const ir::Node& node = *pending.back();
    pending.pop_back();
    if (node.rank() < 2 || node.as<ir::Product>() || node.as<ir::Reshape>()) continue;
    if (node.as<ir::View>() && reorders(node)) return true;
    for (const ir::NodePtr& input : node.inputs) {
      if (seen.insert(input.get()).second) pending.push_back(input.get());
    }
  }
  return false;
}

}  // namespace matfuse::ops
