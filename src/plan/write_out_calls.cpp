#include <algorithm>
#include <unordered_map>

#include "base/environment.hpp"
#include "ops/call.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

using ir::NodePtr;

// No routine calls a GPU's libraries yet. One that does needs a field beside `on_cpu`, a test of it
// here, and a method in kernels/call/ that emits a LibraryCall.
bool has_library(const ir::Node& node, const ir::Call& call, bool gpu) {
  const ir::Routine& routine = *call.routine;
  if (gpu || !routine.on_cpu || word_setting("MATFUSE_ROUTINES", {"none"}) == "none") return false;
  const Shape batch(node.shape.begin(), node.shape.begin() + call.batch);
  return routine.on_cpu(call, element_count(batch)).has_value();
}

// Leaves the calls that the definitions themselves make.
ir::Nodes write_out_once(const ir::Nodes& results, bool gpu) {
  std::unordered_map<const ir::Node*, Exprs> written;
  return ir::rewrite(results, [&](const NodePtr& old, const NodePtr& node) {
    const auto* call = node->as<ir::Call>();
    if (call && !has_library(*node, *call, gpu)) {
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
