#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/environment.hpp"
#include "ops/call.hpp"
#include "plan/native_types.hpp"
#include "plan/passes.hpp"
#include "plan/sorts.hpp"

namespace matfuse::plan {
namespace {

using ir::NodePtr;

bool has_calls(const ir::Nodes& results) {
  return std::ranges::any_of(ir::in_order(results),
                             [](const NodePtr& node) { return node->as<ir::Call>() != nullptr; });
}

// Each gives what stands for a call's results, or nothing if the call stays.
class Writer {
 public:
  Writer(const ir::Nodes& results, bool for_capture)
      : uses_libraries_(word_setting("MATFUSE_ROUTINES", {"none"}) != "none"),
        for_capture_(for_capture),
        sorts_(sorts_for_kernels(results)) {
    for (const NodePtr& node : ir::in_order(results)) {
      if (const auto* loop = node->as<ir::Loop>()) loops_.insert(loop->scope);
    }
  }

  std::optional<Exprs> for_cpu(const ir::Node& node, const ir::Call& call,
                               const Exprs& operands) const {
    const ir::Routine& routine = *call.routine;
    const i64 items = element_count({node.shape.begin(), node.shape.begin() + call.batch});
    if (uses_libraries_ && routine.on_cpu && routine.on_cpu(call, items)) return {};
    const auto small = routine.by_elements ? routine.by_elements(call, operands) : std::nullopt;
    return small ? *small : routine.definition(call, operands);
  }

  std::optional<Exprs> for_gpu(const ir::Node& node, const ir::Call& call,
                               const Exprs& operands) const {
    const ir::Routine& routine = *call.routine;
    if (!routine.definition || (uses_libraries_ && sorts_.contains(&node))) return {};
    const bool has_own = uses_libraries_ && routine.for_gpu && fits_graph(node, routine);
    const auto own = has_own ? routine.for_gpu(call, operands) : std::nullopt;
    return own ? *own : routine.definition(call, operands);
  }

 private:
  bool fits_graph(const ir::Node& node, const ir::Routine& routine) const {
    if (!for_capture_ || routine.graphs == ir::Graphs::all) return true;
    const bool is_in_loop = !node.open.empty() && loops_.contains(node.open.back());
    return routine.graphs == ir::Graphs::without_loops && !is_in_loop;
  }

  bool uses_libraries_, for_capture_;
  std::unordered_set<const ir::Node*> sorts_;
  std::set<ir::Scope> loops_;
};

// Leaves the calls that it has itself written.
ir::Nodes write_out_once(const ir::Nodes& results, bool gpu, bool for_capture) {
  const Writer writer(results, for_capture);
  std::unordered_map<const ir::Node*, Exprs> written;
  return ir::rewrite(results, [&](const NodePtr& old, const NodePtr& node) {
    if (const auto* call = node->as<ir::Call>()) {
      const Exprs operands(node->inputs.begin(), node->inputs.end());
      const std::optional<Exprs> values =
          gpu ? writer.for_gpu(*old, *call, operands) : writer.for_cpu(*old, *call, operands);
      if (values) written[old.get()] = *values;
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

ir::Nodes write_out_calls(const ir::Nodes& results, bool gpu, bool for_capture) {
  if (!has_calls(results)) return results;
  const ir::Nodes written = use_native_types(write_out_once(results, gpu, for_capture));
  if (written == results) return results;
  return drop_needless_checks(
      share_subexpressions(prune_loops(write_out_calls(written, gpu, for_capture))));
}

}  // namespace matfuse::plan
