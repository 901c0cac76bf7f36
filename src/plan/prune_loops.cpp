#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

// The slots of a loop's parameters that are needed, and that change from step to step.
struct Kept {
  const Node* node = nullptr;
  std::vector<bool> slots;

  const ir::Loop& loop() const { return *node->as<ir::Loop>(); }
  int next_of(int slot) const { return loop().carried + loop().sliced + slot; }

  // The number of a parameter or a result, once those before it that are not kept have gone.
  int renumbered(int slot) const {
    return static_cast<int>(std::count(slots.begin(), slots.begin() + slot, true));
  }

  bool is_fixed(int slot) const {
    if (slot >= loop().carried) return false;
    const auto* next = node->inputs[next_of(slot)]->as<ir::Parameter>();
    return next && *next == ir::Parameter{loop().scope, slot};
  }
};

using Loops = std::unordered_map<ir::Scope, Kept>;

// The loop and the slot that a parameter or a result stands for.
std::pair<Kept*, int> slot_of(const Node& node, Loops& loops) {
  if (const auto* parameter = node.as<ir::Parameter>()) {
    const auto owner = loops.find(parameter->scope);
    return {owner == loops.end() ? nullptr : &owner->second, parameter->slot};
  }
  const auto* result = node.as<ir::Result>();
  const auto* loop = result ? node.inputs[0]->as<ir::Loop>() : nullptr;
  return loop ? std::pair{&loops.at(loop->scope), result->slot} : std::pair<Kept*, int>{};
}

void mark_needed(const ir::Nodes& results, Loops& loops) {
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> pending;
  const auto need = [&](const NodePtr& node) {
    if (seen.insert(node.get()).second) pending.push_back(node.get());
  };
  std::ranges::for_each(results, need);
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    const auto [kept, slot] = slot_of(node, loops);
    if (!kept) {
      std::ranges::for_each(node.inputs, need);
      continue;
    }
    const ir::Nodes& inputs = kept->node->inputs;
    need(inputs[slot]);
    if (kept->is_fixed(slot)) continue;
    kept->slots[slot] = true;
    if (slot < kept->loop().carried) need(inputs[kept->next_of(slot)]);
    if (kept->loop().conditional) need(inputs.back());
  }
}

NodePtr pruned(const Kept& kept, const NodePtr& copy) {
  ir::Loop loop = kept.loop();
  ir::Nodes inputs, next;
  for (int slot = 0; slot < std::ssize(kept.slots); ++slot) {
    if (!kept.slots[slot]) continue;
    inputs.push_back(copy->inputs[slot]);
    if (slot < loop.carried) next.push_back(copy->inputs[kept.next_of(slot)]);
  }
  if (next.empty()) return copy;  // nothing reads it any more
  loop.carried = static_cast<int>(next.size());
  loop.sliced = static_cast<int>(inputs.size()) - loop.carried;
  inputs.insert(inputs.end(), next.begin(), next.end());
  if (loop.conditional) inputs.push_back(copy->inputs.back());
  return ir::make_node(loop, inputs[0]->dtype, inputs[0]->shape, inputs);
}

}  // namespace

ir::Nodes prune_loops(const ir::Nodes& results) {
  Loops loops;
  for (const NodePtr& node : ir::in_order(results)) {
    if (const auto* loop = node->as<ir::Loop>()) {
      loops[loop->scope] = {node.get(), std::vector<bool>(loop->carried + loop->sliced)};
    }
  }
  if (loops.empty()) return results;
  mark_needed(results, loops);

  // A loop's initial values are its first inputs, so they are copied before its parameters.
  std::unordered_map<const Node*, NodePtr> copies;
  const auto replacement = [&](const Node& old, const NodePtr& copy) {
    if (const auto* loop = old.as<ir::Loop>()) return pruned(loops.at(loop->scope), copy);
    const auto [kept, slot] = slot_of(old, loops);
    if (!kept) return copy;
    if (kept->is_fixed(slot)) return copies.at(kept->node->inputs[slot].get());
    const int number = kept->renumbered(slot);
    const ir::Op op = old.as<ir::Result>() ? ir::Op(ir::Result{number})
                                           : ir::Parameter{kept->loop().scope, number};
    return ir::make_node(op, old.dtype, old.shape, copy->inputs, old.weak);
  };
  return ir::rewrite(results, [&](const NodePtr& old, const NodePtr& copy) {
    return copies[old.get()] = replacement(*old, copy);
  });
}

}  // namespace matfuse::plan
