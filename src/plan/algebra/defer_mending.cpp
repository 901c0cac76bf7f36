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
  if (loop.conditional || heavy.size() != 1) return nullptr;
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
  const ir::Nodes next = ops::rebuild({node.inputs.end() - loop.carried, node.inputs.end()},
                                      is_inside, std::identity(), copy);
  return Exprs(next.begin(), next.end());
}

// The results of a copy of the loop. With `stop` it is a fallback, and counts its way through
// slices.
Exprs run(const Node& node, ir::Range range, const std::optional<Expr>& stop) {
  const ir::Loop& loop = *node.as<ir::Loop>();
  ops::LoopParts copy = {
      .scope = ir::new_scope(), .count = loop.count, .stop = stop, .is_fallback = stop.has_value()};
  const int slots = loop.carried + loop.sliced;
  const Expr counter = ops::parameter(copy.scope, slots, {DType::int64}, {});
  Exprs parameters;
  for (int slot = 0; slot < slots; ++slot) {
    const Expr input(node.inputs[slot]);
    const bool is_sliced = slot >= loop.carried;
    const Shape shape(input.shape().begin() + is_sliced, input.shape().end());
    parameters.push_back(is_sliced && stop
                             ? take(input, counter, 0, TakeMode::clip)
                             : ops::parameter(copy.scope, slot, {input.dtype()}, shape));
    if (is_sliced && !stop) copy.slices.push_back({parameters.back(), input});
  }
  const Exprs next = step_of(node, parameters, range);
  for (int i = 0; i < loop.carried; ++i) {
    copy.states.push_back({parameters[i], Expr(node.inputs[i]), next[i]});
  }
  if (stop && loop.sliced > 0)
    copy.states.push_back({counter, zeros({}, DType::int64), counter + 1});
  return ops::close_loop(copy);
}

Exprs with_fallback(const Node& loop, const Node& product) {
  const Exprs quick = run(loop, ir::Range::plain, {});
  const int fixed = ops::depends_on(*product.inputs[0], loop.as<ir::Loop>()->scope) ? 1 : 0;
  Expr is_trusted = all(isfinite(without_repeats(Expr(product.inputs[fixed]))));
  for (const Expr& result : quick) is_trusted = logical_and(is_trusted, all(isfinite(result)));

  Exprs results = run(loop, ir::Range::mended, is_trusted);
  for (std::size_t i = 0; i < quick.size(); ++i) {
    results[i] = where(is_trusted, quick[i], results[i]);
  }
  return results;
}

}  // namespace

ir::Nodes defer_mending(const ir::Nodes& results) {
  std::map<ir::Scope, ir::Nodes> heavy;  // by the innermost loop that they depend on
  std::map<const Node*, Exprs> deferred;
  return ir::rewrite(results, [&](const NodePtr&, const NodePtr& node) {
    // A check counts too, since it could fail on what the unmended loop makes of a spill.
    const bool counts = is_heavy(*node) || node->as<ir::Check>();
    if (counts && !node->open.empty()) heavy[node->open.back()].push_back(node);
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
