// A formula keeps all that it loads in memory until it runs, so a sum of fifty products would hold
// fifty matrices. Such a formula is cut into steps, each of which lets its operands go.
#include <algorithm>

#include "base/check.hpp"
#include "ir/footprint.hpp"
#include "plan/fusion.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

// A step is free where it becomes the store of a heavy operation, and costs a pass elsewhere. So an
// array of the first kind weighs more, and fewer of them make a crowd.
constexpr int kFreeWeight = 3;
constexpr int kCrowd = 10;
constexpr int kFullStep = 4;  // a total and one free array

constexpr double kFewestBytes = 32 << 10;  // a smaller array is not worth a step

// The temporary arrays that a formula loads, up to a crowd of them.
struct Held {
  std::vector<std::pair<const Node*, int>> arrays;
  int weight = 0;

  void add(const Node& array, int own_weight, const Node& reader) {
    const bool counts = bytes_in(array) >= std::max(bytes_in(reader) / 2, kFewestBytes);
    if (!counts || weight >= kCrowd ||
        std::ranges::count(arrays, std::pair(&array, own_weight)) > 0) {
      return;
    }
    arrays.emplace_back(&array, own_weight);
    weight += own_weight;
  }
};

}  // namespace

void Fusion::store_running_totals() {
  std::unordered_map<const Node*, Held> held;  // by the nodes that are fused into their readers
  const auto gather = [&](const Node& node) {
    Held all;
    for (const NodePtr& input : node.inputs) {
      const Node& source = beneath_views(*input);
      if (home(source) != home(node) || results_.contains(&source)) continue;
      if (can_store(source) && !is_stored(source)) {
        for (const auto& [array, weight] : held[&source].arrays) all.add(*array, weight, node);
      } else if (!source.inputs.empty()) {
        const bool is_free = !is_stored(source) && sole_reader(source);
        all.add(source, is_free ? kFreeWeight : 1, node);
      }
    }
    return all;
  };

  NodeSet crowded;
  for (const NodePtr& node : order_) {
    if (!can_store(*node)) continue;
    const Held& all = held[node.get()] = gather(*node);
    if (all.weight >= kCrowd) crowded.insert(node.get());
  }
  if (crowded.empty()) return;
  for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
    if (!crowded.contains(node->get())) continue;
    for (const NodePtr& input : (*node)->inputs) {
      const Node& source = beneath_views(*input);
      if (can_store(source) && !is_stored(source)) crowded.insert(&source);
    }
  }

  for (const NodePtr& node : order_) {
    poll_interrupt();
    if (!crowded.contains(node.get())) continue;
    const int whole = gather(*node).weight;
    for (const NodePtr& input : node->inputs) {
      const Node& part = beneath_views(*input);
      const int weight = held[&part].weight;
      if (weight >= kFullStep && (whole > weight || whole >= kCrowd)) store(part);
    }
    held[node.get()] = gather(*node);
  }
}

}  // namespace matfuse::plan
