#include "plan/evaluation_order.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "base/hash.hpp"
#include "ir/routine.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

std::uint64_t mix_all(std::uint64_t hash, const auto& values) {
  for (const auto value : values) hash = mix(hash, value);
  return hash;
}

// What a node does, apart from the numbers that were handed out as the program was traced.
std::uint64_t own_signature(const Node& node) {
  std::uint64_t hash = mix_all(mix(node.op.index(), static_cast<int>(node.dtype)), node.shape);
  const auto add = [&](const ir::Affine& affine) {
    hash = mix_all(mix(hash, affine.constant), affine.coefficients);
  };
  std::visit(
      [&](const auto& op) {
        if constexpr (requires { op.function; }) hash = mix(hash, static_cast<int>(op.function));
        if constexpr (requires { op.reduction; }) hash = mix(hash, static_cast<int>(op.reduction));
        if constexpr (requires { op.bits; }) hash = mix(hash, op.bits);
        if constexpr (requires { op.count; }) hash = mix(hash, op.count);
        if constexpr (requires { op.axis; }) hash = mix(hash, op.axis);
        if constexpr (requires { op.axes; }) hash = mix_all(hash, op.axes);
        if constexpr (requires { op.routine; }) hash = mix_all(hash, op.routine->name);
        if constexpr (requires { op.settings; }) hash = mix_all(hash, op.settings);
        if constexpr (requires { op.value; }) add(op.value);
        if constexpr (requires { op.place; }) add(op.place);
        if constexpr (requires { op.map; }) std::ranges::for_each(op.map.axes, add);
        if constexpr (requires { op.guards; }) std::ranges::for_each(op.guards, add);
      },
      node.op);
  return hash;
}

int slot_of(const Node& node) {
  return std::visit(
      [](const auto& op) {
        if constexpr (requires { op.slot; }) return op.slot;
        return 0;
      },
      node.op);
}

class Ranking {
 public:
  explicit Ranking(const ir::Nodes& results) {
    for (const NodePtr& node : ir::in_order(results)) describe(*node);
  }

  // The positions of nodes that were written in no meaningful order.
  std::vector<int> order_of(const ir::Nodes& nodes) const {
    std::vector<int> order = all_of(nodes);
    sort_freely(nodes, order);
    return order;
  }

  std::vector<int> input_order(const Node& node) const {
    std::vector<int> order = all_of(node.inputs);
    if (const auto* loop = node.as<ir::Loop>()) {
      // What a loop starts from stays ahead of its body, and its condition comes last.
      const int starts = loop->carried + loop->sliced;
      sort_freely(node.inputs, std::span(order).first(starts));
      sort_freely(node.inputs, std::span(order).subspan(starts, loop->carried));
    } else if (order.size() > 1) {
      std::ranges::stable_sort(order, {}, [&](int i) { return facts(*node.inputs[i]).slack(); });
    }
    return order;
  }

 private:
  // Memory is counted as if the graph were a tree, and each of its values were stored.
  struct Facts {
    double bytes = 0;  // that the value holds
    double peak = 0;   // while it is computed
    std::uint64_t signature = 0;
    std::uint64_t slots = 0;  // tells apart the same work on different arguments

    double slack() const { return bytes - peak; }
  };

  static std::vector<int> all_of(const ir::Nodes& nodes) {
    std::vector<int> positions(nodes.size());
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }

  const Facts& facts(const Node& node) const { return facts_.at(&node); }

  void sort_freely(const ir::Nodes& nodes, std::span<int> positions) const {
    std::ranges::stable_sort(positions, {}, [&](int i) {
      const Facts& known = facts(*nodes[i]);
      return std::tuple(known.slack(), known.signature, known.slots);
    });
  }

  void describe(const Node& node) {
    Facts own{.signature = own_signature(node), .slots = mix(1, slot_of(node))};
    for (const int i : input_order(node)) {
      const Facts& input = facts(*node.inputs[i]);
      own.peak = std::max(own.peak, own.bytes + input.peak);
      own.bytes += input.bytes;
      own.signature = mix(own.signature, input.signature);
      own.slots = mix(own.slots, input.slots);
    }
    if (!node.inputs.empty() && !node.as<ir::View>() && !node.as<ir::Reshape>()) {
      own.bytes = static_cast<double>(element_count(node.shape)) * size_of(node.dtype);
      own.peak = std::max(own.peak, own.bytes);
    }
    facts_[&node] = own;
  }

  std::unordered_map<const Node*, Facts> facts_;
};

}  // namespace

std::vector<int> result_order(const ir::Nodes& results) {
  return results.size() == 1 ? std::vector{0} : Ranking(results).order_of(results);
}

ir::Nodes evaluation_order(const ir::Nodes& results) {
  struct Visit {
    const NodePtr* node;
    bool is_ready;
  };
  const Ranking ranking(results);
  std::vector<Visit> pending;
  const auto push = [&](const ir::Nodes& nodes, const std::vector<int>& order) {
    for (auto i = order.rbegin(); i != order.rend(); ++i) pending.push_back({&nodes[*i], false});
  };
  ir::Nodes order;
  std::unordered_set<const Node*> seen;
  for (push(results, ranking.order_of(results)); !pending.empty();) {
    const auto [node, is_ready] = pending.back();
    pending.pop_back();
    if (is_ready) {
      order.push_back(*node);
    } else if (seen.insert(node->get()).second) {
      pending.push_back({node, true});
      push((*node)->inputs, ranking.input_order(**node));
    }
  }
  return order;
}

}  // namespace matfuse::plan
