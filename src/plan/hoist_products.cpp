// A product of a step's slice and a fixed matrix waits for no earlier step. For all steps at once
// it is one tall product, which reads the matrix once and suits the tensor cores.
#include <algorithm>
#include <unordered_map>

#include "ir/footprint.hpp"
#include "ops/build.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

// A loop keeps a smaller matrix at hand, and would lose by a trip through memory.
constexpr i64 kSmallestMatrix = 64 * 64;

// The products, and their operands if those are packed, may take a few times the memory that the
// sliced arrays do, within these bounds.
constexpr double kMostGrowth = 6, kLeastRoom = 1 << 28, kMostRoom = i64{1} << 31;

ir::Affine after_step_axis(ir::Affine affine) {
  affine.coefficients.insert(affine.coefficients.begin(), 0);
  return affine;
}

class Hoister {
 public:
  explicit Hoister(const NodePtr& node) : node_(node), loop_(*node->as<ir::Loop>()) {
    double sliced = 0;
    for (int i = 0; i < loop_.sliced; ++i) sliced += bytes_in(*node->inputs[loop_.carried + i]);
    room_ = std::clamp(kMostGrowth * sliced, kLeastRoom, kMostRoom);
  }

  NodePtr finish() && {
    const auto first_next = node_->inputs.begin() + loop_.carried + loop_.sliced;
    const ir::Nodes changed = ops::rebuild(
        {first_next, node_->inputs.end()}, [&](const Node& node) { return !is_fixed(node); },
        [](const NodePtr& node) { return node; },
        [&](const Node& old, ir::Nodes inputs) {
          if (NodePtr all = for_all_steps(old)) stacked_[&old] = std::move(all);
          if (NodePtr slice = sliced_instead(old)) return slice;
          return ir::make_node(old.op, old.dtype, old.shape, std::move(inputs), old.weak);
        });
    if (products_.empty()) return node_;
    ir::Nodes inputs(node_->inputs.begin(), first_next);
    inputs.insert(inputs.end(), products_.begin(), products_.end());
    inputs.insert(inputs.end(), changed.begin(), changed.end());
    ir::Loop loop = loop_;
    loop.sliced += static_cast<int>(products_.size());
    return ir::make_node(loop, node_->dtype, node_->shape, std::move(inputs), node_->weak);
  }

 private:
  bool is_fixed(const Node& node) const {
    return node.open.empty() || node.open.back() < loop_.scope;
  }

  Shape with_steps(Shape shape) const {
    shape.insert(shape.begin(), loop_.count);
    return shape;
  }

  // An operand's value at each step, along a new first axis, or null if that is not known.
  NodePtr stacked(const NodePtr& node) const {
    if (!is_fixed(*node)) {
      const auto found = stacked_.find(node.get());
      return found == stacked_.end() ? nullptr : found->second;
    }
    ir::IndexMap repeat = ir::IndexMap::identity(node->rank() + 1);
    repeat.axes.erase(repeat.axes.begin());
    return ir::make_node(ir::View{repeat}, node->dtype, with_steps(node->shape), {node},
                         node->weak);
  }

  // The same for slices and for light code on them.
  NodePtr for_all_steps(const Node& node) const {
    ir::Op op = node.op;
    ir::Nodes inputs;
    for (const NodePtr& input : node.inputs) inputs.push_back(stacked(input));
    if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
    if (const auto* parameter = node.as<ir::Parameter>()) {
      if (parameter->scope != loop_.scope || parameter->slot < loop_.carried) return nullptr;
      op = ir::View{ir::IndexMap::identity(node.rank() + 1)};  // it may have more rows
      inputs = {node_->inputs[parameter->slot]};
    } else if (auto* view = std::get_if<ir::View>(&op)) {
      std::vector<ir::Affine>& axes = view->map.axes;
      std::ranges::transform(axes, axes.begin(), after_step_axis);
      axes.insert(axes.begin(), ir::Affine::axis(++view->map.rank, 0));
    } else if (auto* splice = std::get_if<ir::Splice>(&op)) {
      std::ranges::transform(splice->guards, splice->guards.begin(), after_step_axis);
    } else if (!node.as<ir::Apply>() && !node.as<ir::Reshape>()) {
      return nullptr;
    }
    return ir::make_node(std::move(op), node.dtype, with_steps(node.shape), std::move(inputs),
                         node.weak);
  }

  // A new slice that stands for a product, or null.
  NodePtr sliced_instead(const Node& product) {
    if (!product.as<ir::Product>() || *product.as<ir::Product>() != ir::Product{}) return nullptr;
    const NodePtr left = stacked(product.inputs[0]), right = stacked(product.inputs[1]);
    const Node& matrix = *product.inputs[is_fixed(*product.inputs[0]) ? 0 : 1];
    const Node& slice = *product.inputs[is_fixed(*product.inputs[0]) ? 1 : 0];
    const double bytes = (bytes_in(product) + bytes_in(slice)) * static_cast<double>(loop_.count);
    if (!left || !right || !is_fixed(matrix) || product.rank() > 2 || bytes > room_ ||
        bytes_in(product) == 0 || element_count(matrix.shape) < kSmallestMatrix) {
      return nullptr;
    }
    room_ -= bytes;
    const int slot = loop_.carried + loop_.sliced + static_cast<int>(products_.size());
    products_.push_back(tall_product(product, left, right));
    return ir::make_node(ir::Parameter{loop_.scope, slot}, product.dtype, product.shape, {},
                         product.weak);
  }

  // The steps' operands as the rows of one matrix, whichever side they were on.
  NodePtr tall_product(const Node& product, const NodePtr& left, const NodePtr& right) const {
    const bool flips = is_fixed(*product.inputs[0]);
    const auto upright = [&](const NodePtr& x) { return flips ? transposed(x) : x; };
    const NodePtr stack = upright(flips ? right : left),
                  matrix = upright(product.inputs[flips ? 0 : 1]);
    const i64 each = stack->shape[1], depth = matrix->shape[0], width = matrix->shape[1];
    const NodePtr rows = reshaped(stack, {loop_.count * each, depth});
    const NodePtr all =
        ir::make_node(ir::Product{}, product.dtype, {loop_.count * each, width}, {rows, matrix});
    return upright(reshaped(all, {loop_.count, each, width}));
  }

  static NodePtr reshaped(const NodePtr& x, const Shape& shape) {
    return reshape(Expr(x), shape).node();
  }

  static NodePtr transposed(const NodePtr& x) {
    return permute_dims(Expr(x), x->rank() == 2 ? std::vector{1, 0} : std::vector{0, 2, 1}).node();
  }

  const NodePtr node_;
  const ir::Loop loop_;
  double room_;
  std::unordered_map<const Node*, NodePtr> stacked_;
  ir::Nodes products_;
};

}  // namespace

ir::Nodes hoist_products(const ir::Nodes& results) {
  bool has_moved = false;
  const ir::Nodes moved = ir::rewrite(results, [&](const NodePtr&, const NodePtr& copy) {
    const auto* loop = copy->as<ir::Loop>();
    if (!loop || loop->sliced == 0 || loop->count < 2) return copy;
    NodePtr shorter = Hoister(copy).finish();
    has_moved |= shorter != copy;
    return shorter;
  });
  return has_moved ? prune_loops(moved) : results;
}

}  // namespace matfuse::plan
