#include "gradient/invariance.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

namespace matfuse::gradient {
namespace {

using ir::Node;
using enum ir::Function;

constexpr std::size_t kFarthest = 256;  // nodes that a shift is followed through

// What becomes of a value's element i when d is added to the shift. With e = times * unit *
// d[at(i)], it gains e, or a factor of exp(e). If `times` is 0, nothing does.
struct Response {
  int times = 0;
  bool is_factor = false;
  const Node* unit = nullptr;  // the node that last scaled the shift, by one number
  ir::IndexMap at;

  Response scaled(int by) const {
    return times * by == 0 ? Response{} : Response{times * by, is_factor, unit, at};
  }
  bool is_same_along(int axis) const {
    return std::ranges::all_of(at.axes, [&](auto& it) { return it.coefficients[axis] == 0; });
  }
  bool operator==(const Response&) const = default;
};

using Known = std::optional<Response>;

const Node& viewed(const Node& node) {
  const Node* source = &node;
  while (source->as<ir::View>()) source = source->inputs[0].get();
  return *source;
}

bool is_zero(const Node& node) { return viewed(node).op == ir::Op(ir::Constant{}); }

ir::IndexMap within(ir::IndexMap map, const Shape& shape) {
  for (ir::Affine& axis : map.axes) {
    for (std::size_t n = 0; n < shape.size(); ++n) axis.coefficients[n] *= shape[n] > 1;
  }
  return map;
}

// Of a sum, if neither is a factor, or of a product, if neither is a term.
Known joined(Response a, const Response& b, bool are_factors) {
  if ((a.times != 0 && a.is_factor != are_factors) ||
      (b.times != 0 && b.is_factor != are_factors)) {
    return {};
  }
  if (a.times == 0 || b.times == 0) return a.times == 0 ? b : a;
  if (a.unit != b.unit || a.at != b.at) return {};
  a.times += b.times;
  return a.scaled(1);
}

// Of a choice between two of a node's inputs.
Known either(const Node& node, const std::vector<Response>& of, int a, int b) {
  if (of[a] == of[b] || (of[a].is_factor && is_zero(*node.inputs[b]))) return of[a];
  if (of[b].is_factor && is_zero(*node.inputs[a])) return of[b];
  return {};
}

Known through(ir::Function function, const Node& node, const std::vector<Response>& of) {
  const Response &a = of.front(), &b = of.back();
  if (function == add || function == subtract) {
    if (a.is_factor && a == b) return a;
    return joined(a, b.scaled(function == add ? 1 : -1), /*are_factors=*/false);
  }
  if (function == multiply || function == divide) {
    for (const int side : {0, 1}) {
      const Response& term = of[side];
      if (term.times == 0 || term.is_factor || (side == 1 && function == divide)) continue;
      if (of[1 - side].times != 0 || element_count(viewed(*node.inputs[1 - side]).shape) != 1)
        break;
      return Response{1, false, &node, term.at};
    }
    return joined(a, b.scaled(function == multiply ? 1 : -1), /*are_factors=*/true);
  }
  if (function == negative) return a.is_factor ? a : a.scaled(-1);
  if (function == cast) return a;
  if (function == where) return either(node, of, 1, 2);
  if (function == exp && !a.is_factor) return Response{a.times, true, a.unit, a.at};
  if (function == exp2 && !a.is_factor) return Response{1, true, &node, a.at};
  if (function == log && a.is_factor) return Response{a.times, false, a.unit, a.at};
  return {};
}

// `of` has the inputs' responses, of which at least one is something.
Known through(const Node& node, const std::vector<Response>& of) {
  Response first = of[0];
  if (const auto* apply = node.as<ir::Apply>()) return through(apply->function, node, of);
  if (node.as<ir::Splice>()) return either(node, of, 0, 1);
  if (const auto* view = node.as<ir::View>()) {
    first.at = within(compose(first.at, view->map), node.shape);
    return first;
  }
  if (const auto* reduce = node.as<ir::Reduce>()) {
    const auto is_even = [&](int axis) { return first.is_same_along(axis); };
    const bool adds = reduce->reduction == ir::Reduction::sum;
    if (adds && first.is_factor && std::ranges::all_of(reduce->axes, is_even)) return first;
  }
  if (node.as<ir::Product>() && of.size() == 2 && (of[0].times == 0 || of[1].times == 0)) {
    const int side = of[0].times == 0;
    if (of[side].is_factor && of[side].is_same_along(node.rank() - 1 - side)) return of[side];
  }
  return {};
}

class Graph {
 public:
  Graph(const ir::Nodes& order, const ir::Nodes& results, const NodeSet& active) {
    for (const ir::NodePtr& result : results) results_.insert(result.get());
    for (std::size_t position = 0; position < order.size(); ++position) {
      if (!active.contains(order[position].get())) continue;
      for (const ir::NodePtr& input : order[position]->inputs) {
        readers_[input.get()].emplace_back(position, order[position].get());
      }
    }
  }

  bool cancels(const Node& shift) {
    std::unordered_map<const Node*, Response> responses;
    std::map<std::size_t, const Node*> pending;  // by position
    const auto note = [&](const Node& node, const Response& response) {
      responses[&node] = response;
      pending.insert(readers_[&node].begin(), readers_[&node].end());
      return !results_.contains(&node) && responses.size() <= kFarthest;
    };
    if (!note(shift,
              {1, false, nullptr, within(ir::IndexMap::identity(shift.rank()), shift.shape)})) {
      return false;
    }
    while (!pending.empty()) {
      const Node& node = *pending.extract(pending.begin()).mapped();
      std::vector<Response> of;
      of.reserve(node.inputs.size());
      for (const ir::NodePtr& input : node.inputs) of.push_back(responses[input.get()]);
      const Known response = through(node, of);
      if (!response || (response->times != 0 && !note(node, *response))) return false;
    }
    return true;
  }

 private:
  NodeSet results_;
  std::unordered_map<const Node*, std::vector<std::pair<std::size_t, const Node*>>> readers_;
};

}  // namespace

NodeSet shifts_that_cancel(const ir::Nodes& order, const ir::Nodes& results,
                           const NodeSet& active) {
  Graph graph(order, results, active);
  NodeSet tried, found;
  for (const ir::NodePtr& node : order) {
    if (node->op != ir::Op(ir::Apply{subtract})) continue;
    for (const ir::NodePtr& operand : node->inputs) {
      const Node& shift = viewed(*operand);
      const bool is_broadcast = element_count(shift.shape) < element_count(node->shape);
      if (!is_broadcast || !active.contains(&shift) || !tried.insert(&shift).second) continue;
      if (graph.cancels(shift)) found.insert(&shift);
    }
  }
  return found;
}

}  // namespace matfuse::gradient
