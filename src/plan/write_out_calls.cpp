#include <algorithm>
#include <unordered_map>

#include "base/environment.hpp"
#include "ops/call.hpp"
#include "plan/passes.hpp"
#include "plan/sorts.hpp"

namespace matfuse::plan {
namespace {

using ir::NodePtr;

bool has_host_code(const ir::Node& node, const ir::Call& call) {
  const ir::Routine& routine = *call.routine;
  if (!routine.on_cpu) return false;
  const Shape batch(node.shape.begin(), node.shape.begin() + call.batch);
  return routine.on_cpu(call, element_count(batch)).has_value();
}

// Leaves the calls that the definitions themselves make.
ir::Nodes write_out_once(const ir::Nodes& results, bool gpu) {
  const bool keeps_none = word_setting("MATFUSE_ROUTINES", {"none"}) == "none";
  const auto sorts = sorts_for_kernels(results);  // a GPU has code for no other routine
  const auto is_kept = [&](const ir::Node& node, const ir::Call& call) {
    return !keeps_none && (gpu ? sorts.contains(&node) : has_host_code(node, call));
  };
  std::unordered_map<const ir::Node*, Exprs> written;
  return ir::rewrite(results, [&](const NodePtr& old, const NodePtr& node) {
    const auto* call = node->as<ir::Call>();
    if (call && !is_kept(*old, *call)) {
      const ir::Routine& routine = *call->routine;
      const Exprs operands(node->inputs.begin(), node->inputs.end());
      const std::optional<Exprs> small =
          !gpu && routine.by_elements ? routine.by_elements(*call, operands) : std::nullopt;
      written[old.get()] = small ? *small : routine.definition(*call, operands);
    }
    const auto* result = node->as<ir::Result>();
    const auto found = result ? written.find(old->inputs[0].get()) : written.end();
    if (found == written.end()) return node;
    const Expr& value = found->second[result->slot];
    invariant(value.dtype() == node->dtype && value.shape() == node->shape,
              "a routine's definition does not give the results that it promises");
    return astype(value, node->dtype).node();
  });
}

}  // namespace

bool has_calls(const ir::Nodes& results) {
  return std::ranges::any_of(ir::in_order(results),
                             [](const NodePtr& node) { return node->as<ir::Call>() != nullptr; });
}

ir::Nodes write_out_calls(const ir::Nodes& results, bool gpu) {
  if (!has_calls(results)) return results;
  const ir::Nodes written = write_out_once(results, gpu);
  if (written == results) return results;
  return drop_needless_checks(share_subexpressions(prune_loops(write_out_calls(written, gpu))));
}

}  // namespace matfuse::plan
