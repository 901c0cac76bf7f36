#include "plan/sorts.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "plan/halves.hpp"
#include "plan/ranges.hpp"
#include "routines/sort.hpp"

namespace matfuse::plan {
namespace {

using ir::NodePtr;
using routines::KeyBounds;

constexpr i64 kLongestRow = i64{1} << 31;  // the kernels count a row's keys in 32 bits

// A network is ordinary nodes, so the loop around it can still be one kernel.
constexpr i64 kLongestNetwork = 8;

bool is_sort(const NodePtr& node) {
  return node->as<ir::Call>() && routines::is_sort(*node->as<ir::Call>());
}

KeyBounds of_integers(Range range) {
  const auto span = static_cast<std::uint64_t>(range.highest - range.lowest);
  const i64 least = range.lowest < 0 ? static_cast<i64>(range.lowest)
                                     : static_cast<i64>(static_cast<std::uint64_t>(range.lowest));
  return {.least = least, .bits = static_cast<int>(std::bit_width(span | 1))};
}

KeyBounds of_floats(const ir::Node& keys, const Halves& halves) {
  int spare = 0;  // the last bits of the fraction, which a half does not have
  if (keys.dtype == DType::float32) {
    spare = halves.fits(keys, DType::bfloat16) ? 16 : halves.fits(keys, DType::float16) ? 13 : 0;
  }
  return {.first_bit = spare, .bits = 8 * size_of(keys.dtype) - spare};
}

}  // namespace

std::unordered_set<const ir::Node*> sorts_for_kernels(const ir::Nodes& results) {
  const ir::Nodes order = ir::in_order(results);
  std::set<ir::Scope> loops;
  for (const NodePtr& node : order) {
    if (const auto* loop = node->as<ir::Loop>()) loops.insert(loop->scope);
  }
  std::unordered_set<const ir::Node*> sorts;
  for (const NodePtr& node : order) {
    if (!is_sort(node)) continue;
    const i64 length = node->shape.back();
    const bool is_in_loop = !node->open.empty() && loops.contains(node->open.back());
    if (length <= kLongestRow && !(is_in_loop && length <= kLongestNetwork)) {
      sorts.insert(node.get());
    }
  }
  return sorts;
}

ir::Nodes bound_sort_keys(const ir::Nodes& results) {
  const ir::Nodes order = ir::in_order(results);
  if (std::ranges::none_of(order, is_sort)) return results;
  const Ranges ranges = find_ranges(order);
  const Halves halves(results);
  return ir::rewrite(results, [&](const NodePtr& old, const NodePtr& node) {
    if (!is_sort(node)) return node;
    const ir::Node& keys = *old->inputs[0];
    ir::Call call = *node->as<ir::Call>();
    call.settings = (is_float(keys.dtype) ? of_floats(keys, halves) : of_integers(ranges.at(&keys)))
                        .as_settings();
    return ir::make_node(std::move(call), node->dtype, node->shape, node->inputs);
  });
}

}  // namespace matfuse::plan
