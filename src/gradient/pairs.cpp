#include "gradient/pairs.hpp"

#include <algorithm>

#include "ir/footprint.hpp"

namespace matfuse::gradient {
namespace {

// In a loop, the planner makes a large value again if that is cheap, and an enormous one always.
constexpr i64 kFewTerms = 16;

bool has_many_terms(const ir::Node& node) {
  if (node.as<ir::Product>()) return node.inputs[0]->shape.back() > kFewTerms;
  return node.as<ir::Reduce>() &&
         element_count(node.inputs[0]->shape) / kFewTerms > element_count(node.shape);
}

}  // namespace

NodeSet pairs_among(const ir::Nodes& order, const std::function<bool(const ir::Node&)>& counts) {
  const bool is_forced = ir::pairs_are_forced();
  const double large = is_forced ? ir::kLargeIfForced : ir::kLargeBytes;
  NodeSet found;
  for (const ir::NodePtr& node : order) {
    const bool is_formula = node->is_pointwise() || node->as<ir::View>() ||
                            node->as<ir::Reshape>() || node->as<ir::Splice>() ||
                            node->as<ir::Product>() || node->as<ir::Reduce>();
    if (!is_formula || !counts(*node)) continue;
    if (bytes_in(*node) <= (has_many_terms(*node) && !is_forced ? ir::kEnormousBytes : large))
      continue;
    const auto is_counted = [&](const ir::NodePtr& input) { return counts(*input); };
    const auto leads_to_points = [&](const ir::NodePtr& input) {
      return !is_counted(input) || found.contains(input.get()) ||
             bytes_in(*input) <= std::min(large, bytes_in(*node) / ir::kFarLarger);
    };
    if (std::ranges::any_of(node->inputs, is_counted) &&
        std::ranges::all_of(node->inputs, leads_to_points)) {
      found.insert(node.get());
    }
  }
  return found;
}

}  // namespace matfuse::gradient
