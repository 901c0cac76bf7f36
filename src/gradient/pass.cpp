#include "gradient/pass.hpp"

#include <algorithm>

#include "base/visit.hpp"
#include "gradient/rules.hpp"
#include "ops/labels.hpp"

namespace matfuse::gradient {
namespace {

// Whether its elements are its input's, in the same row-major order.
bool is_relabelling(const Expr& x) {
  const auto* view = x.node()->as<ir::View>();
  if (!view) return x.node()->as<ir::Reshape>() != nullptr;
  const Expr source = input_of(x, 0);
  const ir::Affine place = compose(ir::Affine{0, dense_strides(source.shape())}, view->map);
  return source.size() == x.size() && place.constant == 0 &&
         is_dense(x.shape(), place.coefficients);
}

}  // namespace

void fail_for_want_of_rule(std::string_view operation) {
  fail(ErrorKind::type,
       "grad: `{}` has no rule for its derivative. Write it with other operations, or make its "
       "operands constants with stop_gradient.",
       operation);
}

std::optional<int> Pass::End::slot_in(ir::Scope scope) const {
  const auto* parameter = node.node()->as<ir::Parameter>();
  return parameter && parameter->scope == scope ? std::optional(parameter->slot) : std::nullopt;
}

Pass::Pending& Pass::pending(const Expr& x) {
  return pending_.try_emplace(activity.position(*x.node()), Pending{{x}}).first->second;
}

void Pass::add(const Expr& x, const Cotangent& part) {
  invariant(part.value.shape() == x.shape() && part.value.dtype() == x.dtype(),
            "a cotangent is unlike its value");
  if (wants(x)) sum_for(x).add(part);
}

bool Pass::ends_at(const Pending& at) const {
  const ir::Node& node = *at.node.node();
  if (activity.is_variable(node) || node.as<ir::Parameter>()) return true;
  // A loop would rather total the sources of a broadcast, or of pairs, than carry it at full size.
  const bool is_spread = compact(at.node).size() < at.node.size() || activity.is_of_pairs(node);
  const bool goes_on = is_loop_ && is_spread && at.sum.scatters.empty();
  return body_ && !ops::depends_on(node, *body_) && !goes_on;
}

std::vector<Pass::End> Pass::run() {
  std::vector<End> ends;
  while (!pending_.empty()) {
    poll_interrupt();
    const Pending at = std::move(pending_.extract(std::prev(pending_.end())).mapped());
    if (!at.sum.dense && at.sum.scatters.empty() && at.results.empty()) continue;
    ends_at(at) ? ends.push_back({at.node, at.sum}) : pull(at);
  }
  return ends;
}

void Pass::pull(const Pending& at) {
  using namespace ir;
  const Expr& y = at.node;
  const auto relabel = [&] {
    const Expr x = input_of(y, 0);
    Sum sum{{}, at.sum.scatters};
    if (at.sum.dense) sum.add(at.sum.dense->moved([&](auto& g) { return reshape(g, x.shape()); }));
    sum_for(x).add(sum);
  };
  std::visit(
      Overloaded{
          [](const OneOf<Input, Captured, ScalarInput, Constant, Index, Parameter> auto&) {
            invariant(false, "a cotangent has reached a constant");
          },
          [&](const Apply& apply) { pull_function(*this, y, apply.function, at.total()); },
          [&](const Check& check) {
            sum_for(input_of(y, ops::followed_input(check).value())).add(at.sum);
          },
          [&](const View& view) {
            const bool keeps_scatters = !at.sum.scatters.empty() && is_relabelling(y);
            keeps_scatters ? relabel() : pull_view(*this, input_of(y, 0), view.map, at.total());
          },
          [&](const Reshape&) { relabel(); },
          [&](const Splice& splice) { pull_splice(*this, y, splice, at.total()); },
          [&](const Take& take) { pull_take(*this, y, take, at.total()); },
          [&](const Update&) { pull_update(*this, y, at.total()); },
          [&](const Product&) { pull_product(*this, y, at.total()); },
          [&](const Reduce& reduce) { pull_reduction(*this, y, reduce, at.total()); },
          [&](const Scan& scan) { pull_scan(*this, y, scan, at.results); },
          [&](const Sweep& sweep) { pull_sweep(*this, y, sweep, at.total()); },
          [&](const Call& call) { pull_call(*this, y, call, at.results); },
          [&](const Loop& loop) { pull_loop(*this, y, loop, at.results); },
          [&](const Result& result) {
            Cotangents& all = pending(input_of(y, 0)).results;
            all.resize(std::max<std::size_t>(all.size(), result.slot + 1));
            all[result.slot] = all[result.slot] ? *all[result.slot] + at.total() : at.total();
          },
      },
      y.node()->op);
}

Cotangents pull_back(const Exprs& results, const Cotangents& seeds, const Exprs& variables) {
  const Activity activity(results, variables);
  Pass pass(activity);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (seeds[i]) pass.add(results[i], *seeds[i]);
  }
  Cotangents found(variables.size());
  for (const Pass::End& end : pass.run()) {
    const auto variable = std::ranges::find(variables, end.node.node(), &Expr::node);
    found.at(variable - variables.begin()) = end.total();
  }
  return found;
}

}  // namespace matfuse::gradient
