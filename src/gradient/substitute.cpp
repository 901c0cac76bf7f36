#include "gradient/substitute.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace matfuse::gradient {

Exprs substitute(const Exprs& roots, ir::Scope scope, const Replacement& replacement) {
  std::map<ir::Scope, ir::Scope> renamed = {{scope, scope}};
  std::unordered_map<const ir::Node*, ir::NodePtr> leaves;  // null for a node that is copied

  // An owner is met before its body, and so is renamed first.
  for (ir::Nodes pending = ops::nodes_of(roots); !pending.empty();) {
    const ir::NodePtr node = std::move(pending.back());
    pending.pop_back();
    const auto [leaf, is_new] = leaves.try_emplace(node.get());
    if (!is_new) continue;
    if (std::ranges::none_of(node->open, [&](ir::Scope open) { return renamed.contains(open); })) {
      leaf->second = node;
    } else if (const auto value = replacement(node)) {
      leaf->second = value->node();
    } else {
      ir::Op op = node->op;
      if (const ir::Scope* own = ir::scope_in(op)) renamed.try_emplace(*own);
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  for (auto& [old, fresh] : renamed) {
    if (old != scope) fresh = ir::new_scope();
  }

  const ir::Nodes copies = ops::rebuild(
      ops::nodes_of(roots), [&](const ir::Node& node) { return !leaves.at(&node); },
      [&](const ir::NodePtr& node) { return leaves.at(node.get()); },
      [&](const ir::Node& node, ir::Nodes inputs) {
        ir::Op op = node.op;
        if (ir::Scope* own = ir::scope_in(op)) *own = renamed.at(*own);
        return ir::make_node(std::move(op), node.dtype, node.shape, std::move(inputs), node.weak);
      });
  return Exprs(copies.begin(), copies.end());  // NOLINT(modernize-return-braced-init-list)
}

}  // namespace matfuse::gradient
