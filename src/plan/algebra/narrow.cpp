// Requests for parts of values travel from the results towards the leaves, through views and
// element-wise code, until they reach products and large reductions. Then the graph is built again
// from the parts.
#include <algorithm>
#include <functional>
#include <unordered_map>

#include "plan/algebra/matrices.hpp"
#include "plan/algebra/rules.hpp"
#include "plan/fusion.hpp"

namespace matfuse::plan::algebra {
namespace {

using ir::Affine;
using ir::IndexMap;
using ir::Node;
using ir::NodePtr;

// Beyond this many parts, their launches would cost more than the elements saved.
constexpr std::size_t kMostParts = 8;

// A smaller reduction takes about as long as a launch, however little of it is computed.
constexpr i64 kFewestReduced = 1 << 20;

// It might not fit in memory.
bool is_enormous(const NodePtr& node) { return element_count(node->shape) >= 1 << 30; }

// Some elements of a value, arranged as a view would.
struct Part {
  IndexMap map;
  Shape shape;

  // Each element once, where the part repeats it along an axis.
  Part distinct() const {
    Part part = *this;
    for (int axis = 0; axis < map.rank; ++axis) {
      const auto moves = [&](const Affine& source) { return source.coefficients[axis] != 0; };
      if (std::none_of(map.axes.begin(), map.axes.end(), moves)) part.shape[axis] = 1;
    }
    return part;
  }
  bool operator==(const Part&) const = default;
};

bool stays_inside(const Node& view) {
  if (element_count(view.shape) == 0) return false;
  const Shape& source = view.inputs[0]->shape;
  return std::equal(source.begin(), source.end(), view.as<ir::View>()->map.axes.begin(),
                    [&](i64 size, const Affine& index) {
                      return index.lowest(view.shape) >= 0 && index.highest(view.shape) < size;
                    });
}

// The one axis of the part that `index` moves along, if there is just one.
std::optional<int> only_axis(const Affine& index, const Shape& shape) {
  std::optional<int> found;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1 || index.coefficients[axis] == 0) continue;
    if (found) return {};
    found = axis;
  }
  return found;
}

// How a part of a product is computed from parts of its operands.
struct Cut {
  Part left, right;
  Shape shape;  // of what is computed
  // A diagonal is no product of slices. Its terms are summed, where these guards hold.
  std::optional<ir::Guards> terms;
  ir::Product structure;
  IndexMap place;  // of each element of the part in what is computed
};

Cut cut_diagonal(const Node& product, const Part& part) {
  const int rank = part.map.rank + 1;
  IndexMap without_last = IndexMap::identity(rank);
  without_last.axes.pop_back();
  Part left{compose(part.map, without_last), part.shape};
  left.shape.push_back(product.inputs[0]->shape.back());
  Part right = left;
  const Affine inner = Affine::axis(rank, rank - 1);
  left.map.axes.back() = right.map.axes.end()[-2] = inner;

  const ir::Product& structure = *product.as<ir::Product>();
  ir::Guards terms = guards_of(structure.left, left.map.axes.end()[-2], inner);
  for (const Affine& guard : guards_of(structure.right, inner, right.map.axes.back())) {
    terms.push_back(guard);
  }
  Cut cut{left, right, part.shape, terms, {}, IndexMap::identity(part.map.rank)};
  cut.shape.push_back(1);
  cut.place.axes.push_back(Affine::fixed(part.map.rank, 0));
  return cut;
}

// The band of the box whose corner is at that row and column.
ir::Band moved(const ir::Band& band, const Part& box) {
  const i64 shift = box.map.axes.end()[-2].constant - box.map.axes.back().constant;
  return Outline::of(box.shape, {band.lowest + shift, band.highest + shift}).band;
}

// The least box around a part, with the axes of the value itself, and where the part lies in it.
// It skips the lines that the part does, along the axes that `may_skip`.
std::pair<Part, IndexMap> box_around(const Part& part, const std::function<bool(int)>& may_skip) {
  const int rank = static_cast<int>(part.map.axes.size());
  Part box{{.rank = rank}};
  IndexMap place{.rank = part.map.rank};
  for (int axis = 0; axis < rank; ++axis) {
    Affine index = part.map.axes[axis];
    if (const auto only = only_axis(index, part.shape); only && may_skip(axis)) {
      box.map.axes.push_back(Affine::axis(rank, axis, index.coefficients[*only], index.constant));
      box.shape.push_back(part.shape[*only]);
      place.axes.push_back(Affine::axis(place.rank, *only));
    } else {
      const i64 first = index.lowest(part.shape);
      box.map.axes.push_back(Affine::axis(rank, axis, 1, first));
      box.shape.push_back(index.highest(part.shape) - first + 1);
      index.constant -= first;
      place.axes.push_back(index);
    }
  }
  return {box, place};
}

// Its input is `left`.
Cut cut_reduction(const Node& reduction, const Part& part) {
  const auto [box, place] = box_around(part, [](int) { return true; });
  Cut cut = {.left = box, .shape = box.shape, .place = place};
  for (const int axis : reduction.as<ir::Reduce>()->axes) {
    cut.left.map.axes[axis] = Affine::axis(reduction.rank(), axis);
    cut.left.shape[axis] = reduction.inputs[0]->shape[axis];
  }
  return cut;
}

Cut cut_product(const Node& product, const Part& part) {
  const int rank = product.rank(), row = rank - 2, column = rank - 1;
  const auto along = only_axis(part.map.axes[row], part.shape);
  if (along && along == only_axis(part.map.axes[column], part.shape) && part.map.rank < kMaxRank) {
    return cut_diagonal(product, part);
  }

  // Every other line of a band is no band, so a banded operand is cut only at its ends.
  const ir::Product& structure = *product.as<ir::Product>();
  const auto [box, place] = box_around(part, [&](int axis) {
    return axis < row || (axis == row ? structure.left : structure.right).is_full();
  });
  Part left = box, right = box;
  left.map.axes[column] = Affine::axis(rank, column);
  right.map.axes[row] = Affine::axis(rank, row);
  left.shape[column] = right.shape[row] = product.inputs[0]->shape.back();
  return {left, right, box.shape, {}, {moved(structure.left, left), moved(structure.right, right)},
          place};
}

class Narrower {
 public:
  Narrower(const ir::Nodes& results, Notes& notes) : results_(results), notes_(notes) {}

  ir::Nodes run() {
    const ir::Nodes order = ir::in_order(results_);
    for (const NodePtr& node : order) values_[node.get()].whole = !can_be_narrowed(*node);
    if (std::ranges::any_of(order, is_enormous)) keep_readers_of_whole_pairs(order);
    request_all(order);
    for (const NodePtr& node : order) build(node);
    ir::Nodes narrowed;
    for (const NodePtr& result : results_)
      narrowed.push_back(values_[result.get()].built[0].node());
    return narrowed;
  }

 private:
  struct Value {
    bool whole = false;
    std::vector<Part> parts;
    Exprs built;  // the whole, or else each part
  };

  void request_all(const ir::Nodes& order) {
    for (const NodePtr& result : results_) values_[result.get()].whole = true;
    for (auto node = order.rbegin(); node != order.rend(); ++node) pass_on_requests(**node);
  }

  // Pairs that are made whole stay out of memory only if their readers take all the same rows.
  // A trial of the requests shows which those are.
  void keep_readers_of_whole_pairs(const ir::Nodes& order) {
    std::unordered_map<const Node*, Value> start = values_;
    request_all(order);
    const auto is_whole_pairs = [&](const NodePtr& input) {
      return is_enormous(input) && !start[input.get()].whole && values_[input.get()].whole;
    };
    for (const NodePtr& node : order) {
      const bool reads_pairs = is_heavy(*node) && std::ranges::any_of(node->inputs, is_whole_pairs);
      if (reads_pairs && !values_[node.get()].whole) start[node.get()].whole = true;
    }
    values_ = std::move(start);
  }

  bool can_be_narrowed(const Node& node) {
    if (node.as<ir::Product>()) return true;
    if (node.as<ir::Reduce>()) return element_count(node.inputs[0]->shape) >= kFewestReduced;
    if (!node.as<ir::Apply>() && !(node.as<ir::View>() && stays_inside(node))) return false;
    return std::any_of(node.inputs.begin(), node.inputs.end(),
                       [&](const NodePtr& input) { return !values_[input.get()].whole; });
  }

  void request(const NodePtr& node, const Part& part) {
    Value& value = values_[node.get()];
    const Part wanted = part.distinct();
    if (value.whole || std::count(value.parts.begin(), value.parts.end(), wanted) != 0) return;
    value.parts.push_back(wanted);
    value.whole = value.parts.size() > kMostParts;
  }

  Expr fetch(const NodePtr& node, const Part& part) {
    const Value& value = values_[node.get()];
    if (value.whole) return ops::view(value.built[0], part.map, part.shape);
    const auto found = std::find(value.parts.begin(), value.parts.end(), part.distinct());
    return broadcast_to(value.built[found - value.parts.begin()], part.shape);
  }

  static bool saves_work(const Node& node, const std::vector<Part>& parts) {
    if (node.as<ir::View>()) return true;
    i64 computed = 0;
    for (const Part& part : parts) {
      computed += element_count(node.as<ir::Product>()  ? cut_product(node, part).shape
                                : node.as<ir::Reduce>() ? cut_reduction(node, part).shape
                                                        : part.shape);
    }
    return computed < element_count(node.shape);
  }

  void pass_on_requests(const Node& node) {
    Value& value = values_[&node];
    value.whole = value.whole || !saves_work(node, value.parts);
    const auto* view = node.as<ir::View>();
    if (value.whole) {
      if (view && stays_inside(node)) return request(node.inputs[0], {view->map, node.shape});
      for (const NodePtr& input : node.inputs) values_[input.get()].whole = true;
      return;
    }
    for (const Part& part : value.parts) {
      if (view) {
        request(node.inputs[0], {compose(view->map, part.map), part.shape});
      } else if (node.as<ir::Product>()) {
        const Cut cut = cut_product(node, part);
        request(node.inputs[0], cut.left);
        request(node.inputs[1], cut.right);
      } else if (node.as<ir::Reduce>()) {
        request(node.inputs[0], cut_reduction(node, part).left);
      } else {
        for (const NodePtr& input : node.inputs) request(input, part);
      }
    }
  }

  void build(const NodePtr& node) {
    Value& value = values_[node.get()];
    const auto* view = node->as<ir::View>();
    if (!value.whole) {
      for (const Part& part : value.parts) value.built.push_back(build_part(*node, part));
    } else if (view && stays_inside(*node)) {
      value.built = {fetch(node->inputs[0], {view->map, node->shape})};
    } else {
      ir::Nodes inputs;
      for (const NodePtr& input : node->inputs) {
        inputs.push_back(values_[input.get()].built[0].node());
      }
      value.built = {Expr(ir::with_inputs(node, std::move(inputs)))};
    }
  }

  Expr build_part(const Node& node, const Part& part) {
    if (const auto* view = node.as<ir::View>()) {
      return fetch(node.inputs[0], {compose(view->map, part.map), part.shape});
    }
    if (node.as<ir::Product>()) return build_part_of_product(node, part);
    if (node.as<ir::Reduce>()) {
      const Cut cut = cut_reduction(node, part);
      const Expr input = fetch(node.inputs[0], cut.left);
      return ops::view(ops::make(node.op, {node.dtype}, cut.shape, {input}), cut.place, part.shape);
    }
    Exprs operands;
    for (const NodePtr& input : node.inputs) operands.push_back(fetch(input, part));
    return ops::make(node.op, {node.dtype}, part.shape, operands);
  }

  Expr build_part_of_product(const Node& product, const Part& part) {
    const Cut cut = cut_product(product, part);
    const double share = static_cast<double>(element_count(cut.shape)) /
                         static_cast<double>(element_count(product.shape));
    notes_.push_back(fmt::format("only {} of {} is read: about {} flops instead of {}",
                                 cut.terms ? "a diagonal" : shape_text(cut.shape),
                                 sizes_of(product), count_text(flops_of(product) * share),
                                 count_text(flops_of(product))));
    const Expr left = fetch(product.inputs[0], cut.left);
    const Expr right = fetch(product.inputs[1], cut.right);
    if (!cut.terms) return ops::view(product_of(left, right, cut.structure), cut.place, part.shape);

    const ops::Type type{product.dtype};
    const Expr all =
        ops::make(ir::Apply{ir::Function::multiply}, type, left.shape(), {left, right});
    const Expr terms = ops::splice(*cut.terms, all, zeros_like(all));
    const ir::Reduce sum{ir::Reduction::sum, {part.map.rank}};
    const Expr sums = terms.shape() == cut.shape ? terms : ops::make(sum, type, cut.shape, {terms});
    return ops::view(sums, cut.place, part.shape);
  }

  const ir::Nodes& results_;
  Notes& notes_;
  std::unordered_map<const Node*, Value> values_;
};

}  // namespace

ir::Nodes narrow_products(const ir::Nodes& results, Notes& notes) {
  return Narrower(results, notes).run();
}

}  // namespace matfuse::plan::algebra
