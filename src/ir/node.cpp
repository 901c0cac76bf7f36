#include "ir/node.hpp"

#include <algorithm>
#include <atomic>
#include <unordered_map>
#include <unordered_set>

#include "base/check.hpp"

namespace matfuse::ir {
namespace {

std::vector<Scope> open_scopes(const Op& op, const Nodes& inputs) {
  if (const auto* input = std::get_if<Input>(&op)) return {input->trace};
  if (const auto* scalar = std::get_if<ScalarInput>(&op)) return {scalar->trace};
  if (const auto* parameter = std::get_if<Parameter>(&op)) return {parameter->scope};

  std::vector<Scope> open;
  for (const NodePtr& input : inputs)
    open.insert(open.end(), input->open.begin(), input->open.end());
  std::sort(open.begin(), open.end());
  open.erase(std::unique(open.begin(), open.end()), open.end());
  if (const auto* loop = std::get_if<Loop>(&op)) std::erase(open, loop->scope);
  if (const auto* scan = std::get_if<Scan>(&op)) std::erase(open, scan->scope);
  if (const auto* sweep = std::get_if<Sweep>(&op)) std::erase(open, sweep->scope);
  return open;
}

}  // namespace

Scope new_scope() {
  static std::atomic<Scope> last = 0;
  return ++last;
}

Scope* scope_in(Op& op) {
  return std::visit(
      [](auto& kind) -> Scope* {
        if constexpr (requires { kind.scope; }) return &kind.scope;
        if constexpr (requires { kind.trace; }) return &kind.trace;
        return nullptr;
      },
      op);
}

Node::~Node() {
  // The outermost destructor on a thread releases the inputs of all those that it sets off.
  thread_local Nodes* pending = nullptr;
  if (pending) {
    for (NodePtr& input : inputs) pending->push_back(std::move(input));
    return;
  }
  pending = &inputs;
  while (!inputs.empty()) {
    const NodePtr last = std::move(inputs.back());
    inputs.pop_back();
  }
  pending = nullptr;
}

NodePtr make_node(Op op, DType dtype, Shape shape, Nodes inputs, bool weak) {
  element_count(shape);
  std::vector<Scope> open = open_scopes(op, inputs);
  return NodePtr(
      new Node{std::move(op), dtype, std::move(shape), std::move(inputs), weak, std::move(open)});
}

NodePtr with_inputs(const NodePtr& node, Nodes inputs) {
  if (inputs == node->inputs) return node;
  return make_node(node->op, node->dtype, node->shape, std::move(inputs), node->weak);
}

Nodes in_order(const Nodes& roots) {
  struct Visit {
    const NodePtr* node;
    std::size_t next_input;
  };
  Nodes order;
  std::unordered_set<const Node*> seen;
  std::vector<Visit> path;
  for (const NodePtr& root : roots) {
    if (seen.insert(root.get()).second) path.push_back({&root, 0});
    while (!path.empty()) {
      const NodePtr& node = *path.back().node;
      if (path.back().next_input == node->inputs.size()) {
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const NodePtr& input = node->inputs[path.back().next_input++];
      if (seen.insert(input.get()).second) path.push_back({&input, 0});
    }
  }
  return order;
}

Nodes rewrite(const Nodes& roots,
              const std::function<NodePtr(const NodePtr& old, const NodePtr& copy)>& replace) {
  std::unordered_map<const Node*, NodePtr> replaced;
  const auto translate = [&](const Nodes& nodes) {
    Nodes result;
    for (const NodePtr& node : nodes) result.push_back(replaced.at(node.get()));
    return result;
  };
  for (const NodePtr& node : in_order(roots)) {
    poll_interrupt();
    replaced[node.get()] = replace(node, with_inputs(node, translate(node->inputs)));
  }
  return translate(roots);
}

}  // namespace matfuse::ir
