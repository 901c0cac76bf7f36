// What the front end builds `grad`, and the frameworks' derivatives, from.
#include "matfuse/gradients.hpp"

#include <nanobind/stl/map.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "bindings.hpp"
#include "gradient/pass.hpp"
#include "gradient/substitute.hpp"

namespace matfuse::python {
namespace {

using Pairs = std::vector<std::optional<std::pair<Expr, std::optional<Expr>>>>;

// Each cotangent is None, or its value and its mask.
Pairs pull_back(const Exprs& results, const Pairs& given, const Exprs& variables) {
  gradient::Cotangents seeds(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (given.at(i)) seeds[i] = gradient::seed(results[i], given[i]->first);
    if (seeds[i]) seeds[i]->live = given[i]->second;
  }
  Pairs found;
  for (const auto& g : gradient::pull_back(results, seeds, variables)) {
    found.push_back(g ? std::optional(std::pair(g->value, g->live)) : std::nullopt);
  }
  return found;
}

std::vector<bool> are_active(const Exprs& values, const Exprs& variables) {
  const gradient::Activity activity(values, variables);
  std::vector<bool> found;
  for (const Expr& value : values) found.push_back(activity.is_active(*value.node()));
  return found;
}

// The arrays of one trace that some values are made from, by slot.
std::map<int, Expr> inputs_of(const Exprs& values) {
  std::map<int, Expr> found;
  for (const ir::NodePtr& node : ir::in_order(ops::nodes_of(values))) {
    if (const auto* input = node->as<ir::Input>()) found.emplace(input->slot, node);
  }
  return found;
}

// The same values, from other arrays and floats. The arrays are in the order of their slots.
Exprs rebind(const Exprs& values, ir::Scope trace, const Exprs& arrays, const Exprs& floats) {
  std::map<int, Expr> by_slot;
  for (const auto& [slot, old] : inputs_of(values)) {
    by_slot.emplace(slot, astype(arrays.at(by_slot.size()), old.dtype()));
  }
  return gradient::substitute(values, trace, [&](const ir::NodePtr& node) -> std::optional<Expr> {
    if (const auto* input = node->as<ir::Input>()) return by_slot.at(input->slot);
    if (const auto* scalar = node->as<ir::ScalarInput>()) return floats.at(scalar->slot);
    return {};
  });
}

// Whether each value is made from one of `sources` other than itself.
std::vector<bool> are_made_from(const Exprs& values, const Exprs& sources) {
  std::unordered_set<ir::NodePtr> reached, later;
  for (const Expr& source : sources) reached.insert(source.node());
  for (const ir::NodePtr& node : ir::in_order(ops::nodes_of(values))) {
    if (std::ranges::none_of(node->inputs, [&](auto& x) { return reached.contains(x); })) continue;
    reached.insert(node);
    later.insert(node);
  }
  std::vector<bool> found;
  for (const Expr& value : values) found.push_back(later.contains(value.node()));
  return found;
}

// The same values, with the second of each pair in place of the first.
Exprs replaced(const Exprs& values, ir::Scope trace,
               const std::vector<std::pair<Expr, Expr>>& pairs) {
  std::unordered_map<ir::NodePtr, Expr> by_node;
  for (const auto& [old, fresh] : pairs) by_node.emplace(old.node(), fresh);
  return gradient::substitute(values, trace, [&](const ir::NodePtr& node) {
    const auto found = by_node.find(node);
    return found == by_node.end() ? std::nullopt : std::optional(found->second);
  });
}

}  // namespace

void bind_gradients(nb::module_& module) {
  // The number only tells variables of one value apart, for those who remember calls.
  module.def("variable", [](const Expr& x, int /*number*/) { return detail::variable(x); });
  module.def("stop_gradient", &stop_gradient);
  module.def("require_loss", &gradient::require_loss);
  module.def("pull_back", &pull_back);
  module.def("are_active", &are_active);
  module.def("inputs_of", &inputs_of);
  module.def("rebind", &rebind);
  module.def("are_made_from", &are_made_from);
  module.def("replaced", &replaced);
}

}  // namespace matfuse::python
