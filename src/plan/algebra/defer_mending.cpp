// A loop around one product can run as one kernel, but not if that product is mended at each step.
// So it runs unmended, and a mended copy of it takes steps only if the first cannot be trusted.
#include <algorithm>
#include <map>

#include "plan/algebra/rules.hpp"
#include "plan/fusion.hpp"

namespace matfuse::plan::algebra {
namespace {

using ir::Node;
using ir::NodePtr;

// The loop's only heavy operation, if that is a mended product with a fixed spilled operand.
const Node* only_product(const Node& node, const ir::Nodes& heavy) {
  const ir::Loop& loop = *node.as<ir::Loop>();
  if (loop.conditional || loop.sliced > 0 || heavy.size() != 1) return nullptr;
  const auto* product = heavy[0]->as<ir::Product>();
  if (!product || product->range != ir::Range::mended) return nullptr;
  const auto varies = [&](const NodePtr& x) { return ops::depends_on(*x, loop.scope); };
  const ir::Nodes& inputs = heavy[0]->inputs;
  return std::none_of(inputs.begin() + 2, inputs.end(), varies) ? heavy[0].get() : nullptr;
}

// The loop's next state, from other parameters and with its product in another range.
Exprs step_of(const Node& node, const Exprs& parameters, ir::Range range) {
  const ir::Loop& loop = *node.as<ir::Loop>();
  const auto is_inside = [&](const Node& x) { return ops::depends_on(x, loop.scope); };
  const auto copy = [&](const Node& x, ir::Nodes inputs) {
    if (const auto* parameter = x.as<ir::Parameter>()) return parameters[parameter->slot].node();
    ir::Op op = x.op;
    if (auto* product = std::get_if<ir::Product>(&op)) {
      product->range = range;
      if (range == ir::Range::plain) inputs.resize(2);
    }
    return ir::make_node(op, x.dtype, x.shape, std::move(inputs), x.weak);
  };
  Exprs next;
  for (int i = 0; i < loop.carried; ++i) {
    next.emplace_back(
        ops::rebuild({node.inputs[loop.carried + i]}, is_inside, std::identity(), copy)[0]);
  }
  return next;
}

// The results of a copy of the loop. With `stop`, it is a fallback.
Exprs run(const Node& node, ir::Range range, const std::optional<Expr>& stop) {
  ir::Loop loop = *node.as<ir::Loop>();
  const int carried = loop.carried;
  loop.scope = ir::new_scope();
  Exprs inputs(node.inputs.begin(), node.inputs.begin() + carried), parameters;
  for (int i = 0; i < carried; ++i) {
    parameters.push_back(ops::parameter(loop.scope, i, {inputs[i].dtype()}, inputs[i].shape()));
  }
  const Exprs next = step_of(node, parameters, range);
  inputs.insert(inputs.end(), next.begin(), next.end());
  if (stop) {
    loop.conditional = loop.is_fallback = true;
    inputs.push_back(*stop);
  }
  const Expr copy = ops::make(loop, {node.dtype}, node.shape, inputs);
  Exprs results;
  for (int i = 0; i < carried; ++i) {
    results.push_back(ops::make(ir::Result{i}, {inputs[i].dtype()}, inputs[i].shape(), {copy}));
  }
  return results;
}

Exprs with_fallback(const Node& loop, const Node& product) {
  const Exprs quick = run(loop, ir::Range::plain, {});
  const int fixed = ops::depends_on(*product.inputs[0], loop.as<ir::Loop>()->scope) ? 1 : 0;
  Expr is_trusted = all(isfinite(without_repeats(Expr(product.inputs[fixed]))));
  for (const Expr& result : quick) is_trusted = logical_and(is_trusted, all(isfinite(result)));

  Exprs results = run(loop, ir::Range::mended, is_trusted);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = where(is_trusted, quick[i], results[i]);
  }
  return results;
}

}  // namespace

ir::Nodes defer_mending(const ir::Nodes& results) {
  std::map<ir::Scope, ir::Nodes> heavy;  // by the innermost loop that they depend on
  std::map<const Node*, Exprs> deferred;
  return ir::rewrite(results, [&](const NodePtr&, const NodePtr& node) {
    if (is_heavy(*node) && !node->open.empty()) heavy[node->open.back()].push_back(node);
    if (const auto* loop = node->as<ir::Loop>()) {
      if (const Node* product = only_product(*node, heavy[loop->scope])) {
        deferred[node.get()] = with_fallback(*node, *product);
      }
    }
    const auto* result = node->as<ir::Result>();
    const auto found = result ? deferred.find(node->inputs[0].get()) : deferred.end();
    return found == deferred.end() ? node : found->second[result->slot].node();
  });
}

}  // namespace matfuse::plan::algebra
