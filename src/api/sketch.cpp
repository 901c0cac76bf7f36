#include "api/sketch.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/check.hpp"
#include "base/hash.hpp"

namespace matfuse::api {
namespace {

// The planner gains from knowing where zeros are.
bool is_liftable(const ir::Node& node) {
  const auto* constant = node.as<ir::Constant>();
  return node.as<ir::Captured>() || (constant && is_inexact(node.dtype) && constant->bits != 0);
}

}  // namespace

ir::Nodes graph_of(const Exprs& results, ir::Scope trace) {
  ir::Nodes graph;
  for (const Expr& result : results) {
    if (std::ranges::any_of(result.node()->open, [&](ir::Scope scope) { return scope != trace; })) {
      fail(ErrorKind::value,
           "a traced value of shape {} has escaped from the function or loop body that it belongs "
           "to. Return it from there instead of keeping it.",
           shape_text(result.shape()));
    }
    graph.push_back(result.node());
  }
  return graph;
}

Sketch::Sketch(const Exprs& results, ir::Scope trace, Values* lifted) {
  const ir::Nodes order = ir::in_order(graph_of(results, trace));
  std::unordered_map<const ir::Node*, int> positions;
  positions.reserve(order.size());
  entries_.reserve(order.size());
  for (const ir::NodePtr& node : order) {
    Entry entry{node->op, node->dtype, node->shape, node->weak};
    for (const ir::NodePtr& input : node->inputs) entry.inputs.push_back(positions.at(input.get()));
    positions[node.get()] =
        lifted && is_liftable(*node) ? add_lifted(*node, *lifted) : add(std::move(entry));
  }
  for (const Expr& result : results) results_.push_back(positions.at(result.node().get()));

  std::set<ir::Scope> inner;
  for (Entry& entry : entries_) {
    ir::Scope* scope = ir::scope_in(entry.op);
    if (scope && *scope == trace) *scope = 0;
    if (scope && *scope != 0) inner.insert(*scope);
  }
  const std::vector<ir::Scope> ranked(inner.begin(), inner.end());
  for (Entry& entry : entries_) {
    ir::Scope* scope = ir::scope_in(entry.op);
    if (scope) *scope = std::ranges::upper_bound(ranked, *scope) - ranked.begin();
  }
  scopes_ = ranked.size();
}

int Sketch::add(Entry entry) {
  hash_ = mix(hash_, entry.op.index());
  for (const int input : entry.inputs) hash_ = mix(hash_, input);
  for (const i64 size : entry.shape) hash_ = mix(hash_, size);
  if (const auto* constant = std::get_if<ir::Constant>(&entry.op)) {
    hash_ = mix(hash_, constant->bits);
  }
  entries_.push_back(std::move(entry));
  return static_cast<int>(entries_.size()) - 1;
}

int Sketch::add_lifted(const ir::Node& node, Values& values) {
  if (const auto* held = node.as<ir::Captured>()) {
    // One array that is captured twice must be one input, for `a.T @ a` to be seen as symmetric.
    const auto is_it = [&](const Array& array) { return *held == ir::Captured{array}; };
    const auto slot =
        static_cast<int>(std::ranges::find_if(values.arrays, is_it) - values.arrays.begin());
    if (slot == std::ssize(values.arrays)) values.arrays.push_back(held->array);
    return add({ir::Input{0, values.own_arrays + slot}, node.dtype, node.shape});
  }
  const ir::Constant& constant = *node.as<ir::Constant>();
  const bool is_wide = computed_in(node.dtype) == DType::float64;
  const int slot = values.own_floats + static_cast<int>(values.floats.size());
  const int scalar = add({ir::ScalarInput{0, slot}, DType::float64});
  values.floats.push_back(is_wide ? constant.as<double>() : constant.as<float>());
  if (node.dtype == DType::float64) return scalar;
  return add({ir::Apply{ir::Function::cast}, node.dtype, {}, false, {scalar}});
}

Program Sketch::plan(std::span<const ArraySpec> inputs, int scalars, Device home,
                     const Options& options, std::vector<int> updates) const {
  Trace trace(home);
  Exprs arrays, floats;
  for (const ArraySpec& spec : inputs) arrays.push_back(trace.input(spec));
  while (std::ssize(floats) < scalars) floats.push_back(trace.scalar());
  std::vector<ir::Scope> scopes(scopes_);
  std::ranges::generate(scopes, ir::new_scope);

  ir::Nodes nodes;
  for (Entry entry : entries_) {
    if (const auto* input = std::get_if<ir::Input>(&entry.op)) {
      nodes.push_back(arrays.at(input->slot).node());
    } else if (const auto* scalar = std::get_if<ir::ScalarInput>(&entry.op)) {
      nodes.push_back(floats.at(scalar->slot).node());
    } else {
      if (ir::Scope* scope = ir::scope_in(entry.op)) *scope = scopes[*scope - 1];
      ir::Nodes operands;
      for (const int operand : entry.inputs) operands.push_back(nodes[operand]);
      nodes.push_back(ir::make_node(entry.op, entry.dtype, entry.shape, operands, entry.weak));
    }
  }
  Exprs results;
  for (const int result : results_) results.emplace_back(nodes[result]);
  return trace.finish(results, options, std::move(updates));
}

}  // namespace matfuse::api
