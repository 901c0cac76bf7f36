// Work on all pairs of points has a short axis of coordinates. Written out, a sum along that axis
// fuses into its readers, and sums along the others share what the coordinates have in common. Then
// nothing of the size of all the pairs goes to memory.
#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "ir/footprint.hpp"
#include "ops/build.hpp"
#include "plan/fold.hpp"
#include "plan/fusion.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

constexpr i64 kMostTerms = 8;
constexpr i64 kMostSums = 4;
constexpr double kFewestBytes = 1 << 20;  // to store less than this costs no more than a step

class Unroller {
 public:
  NodePtr operator()(const NodePtr& node) {
    double sources = 0;
    for (const NodePtr& input : node->inputs) sources = std::max(sources, source_bytes_.at(input));
    const bool is_source = is_heavy(*node) || node->as<ir::Result>() || node->inputs.empty();
    source_bytes_[node] = is_source ? bytes_in(*node) : sources;
    if (node->as<ir::Apply>() && is_spread(node)) spread_code_.insert(node.get());

    const auto* reduce = node->as<ir::Reduce>();
    if (!reduce || !is_spread(node->inputs[0])) return node;
    if (NodePtr total = along_short_axis(*node, *reduce)) {
      source_bytes_[total] = sources;
      return total;
    }
    NodePtr sums = beside_short_axis(*node, *reduce);
    if (!sums) return node;
    source_bytes_[sums] = bytes_in(*node);
    return sums;
  }

 private:
  // Whether a value is large, and far larger than the arrays that it is made from.
  bool is_spread(const NodePtr& node) const {
    const auto sources = source_bytes_.find(node);
    return sources != source_bytes_.end() &&
           bytes_in(*node) >= std::max(ir::kFarLarger * sources->second, kFewestBytes);
  }

  // The slice is taken of the sources, so that equal parts of different slices become one node.
  NodePtr slice(const NodePtr& node, int axis, i64 index) const {
    const auto span = [&](const NodePtr& x) { return ops::span(Expr(x), axis, index, 1).node(); };
    const auto copy = [](const Node& old, ir::Nodes inputs) {
      const Shape shape = inputs[0]->shape;
      return ir::make_node(old.op, old.dtype, shape, std::move(inputs), old.weak);
    };
    const auto descend = [&](const Node& x) { return spread_code_.contains(&x); };
    return ops::rebuild({node}, descend, span, copy)[0];
  }

  NodePtr along_short_axis(const Node& node, const ir::Reduce& reduce) const {
    const std::optional<ir::Function> function = function_of(reduce.reduction, node.dtype);
    if (!function || reduce.axes.size() != 1) return nullptr;
    const int axis = reduce.axes[0];
    const i64 terms = node.inputs[0]->shape[axis];
    if (terms > kMostTerms) return nullptr;

    // A sum starts from zero, which settles the sign of a sum of zeros.
    NodePtr total =
        function == ir::Function::add ? ops::zero({node.dtype}, node.shape).node() : nullptr;
    for (i64 i = 0; i < terms; ++i) {
      const NodePtr term = slice(node.inputs[0], axis, i);
      total =
          total ? ir::make_node(ir::Apply{*function}, node.dtype, node.shape, {total, term}) : term;
    }
    return total;
  }

  NodePtr beside_short_axis(const Node& node, const ir::Reduce& reduce) const {
    const int axis = node.rank() - 1;
    if (reduce.reduction != ir::Reduction::sum || node.shape[axis] < 2 ||
        node.shape[axis] > kMostSums) {
      return nullptr;
    }
    Shape shape = node.shape;
    shape[axis] = 1;
    Exprs sums;
    for (i64 i = 0; i < node.shape[axis]; ++i) {
      sums.emplace_back(
          ir::make_node(reduce, node.dtype, shape, {slice(node.inputs[0], axis, i)}, node.weak));
    }
    return concat(sums, axis).node();
  }

  std::unordered_map<NodePtr, double> source_bytes_;  // of the largest array that a node loads from
  std::unordered_set<const Node*> spread_code_;       // the element-wise nodes that are spread
};

}  // namespace

ir::Nodes unroll_short_axes(const ir::Nodes& results) {
  Unroller unroll;
  return ir::rewrite(results, [&](const NodePtr&, const NodePtr& copy) { return unroll(copy); });
}

}  // namespace matfuse::plan
