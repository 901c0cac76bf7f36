#include "gradient/pairs.hpp"

#include <algorithm>

#include "base/environment.hpp"

namespace matfuse::gradient {
namespace {

// As for the planner, which makes such values again in a loop: a large one if that is cheap, and an
// enormous one in any case.
constexpr double kLargeBytes = 0x1p28, kEnormousBytes = 0x1p32, kLargeIfForced = 0x1p16;
constexpr i64 kFewTerms = 16, kFarLarger = 8;

double bytes_in(const ir::Node& node) {
  return static_cast<double>(element_count(node.shape)) * size_of(node.dtype);
}

bool has_many_terms(const ir::Node& node) {
  if (node.as<ir::Product>()) return node.inputs[0]->shape.back() > kFewTerms;
  return node.as<ir::Reduce>() &&
         element_count(node.inputs[0]->shape) / kFewTerms > element_count(node.shape);
}

}  // namespace

NodeSet pairs_among(const ir::Nodes& order, const std::function<bool(const ir::Node&)>& counts) {
  const bool is_forced = word_setting("MATFUSE_PAIRS", {"always"}) == "always";
  const double large = is_forced ? kLargeIfForced : kLargeBytes;
  NodeSet found;
  for (const ir::NodePtr& node : order) {
    const bool is_formula = node->is_pointwise() || node->as<ir::View>() ||
                            node->as<ir::Reshape>() || node->as<ir::Splice>() ||
                            node->as<ir::Product>() || node->as<ir::Reduce>();
    if (!is_formula || !counts(*node)) continue;
    if (bytes_in(*node) <= (has_many_terms(*node) && !is_forced ? kEnormousBytes : large)) continue;
    const auto is_counted = [&](const ir::NodePtr& input) { return counts(*input); };
    const auto leads_to_points = [&](const ir::NodePtr& input) {
      return !is_counted(input) || found.contains(input.get()) ||
             bytes_in(*input) <= std::min(large, bytes_in(*node) / kFarLarger);
    };
    if (std::ranges::any_of(node->inputs, is_counted) &&
        std::ranges::all_of(node->inputs, leads_to_points)) {
      found.insert(node.get());
    }
  }
  return found;
}

}  // namespace matfuse::gradient
