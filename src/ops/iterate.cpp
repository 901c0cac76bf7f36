#include <map>

#include "ops/regions.hpp"
#include "ops/types.hpp"

namespace matfuse {

using namespace ops;

namespace {

using Body = std::function<Exprs(const Exprs& state, const Exprs& slices)>;
using Condition = std::function<Expr(const Exprs&)>;

void require_steps(i64 n, const Exprs& over) {
  if (n < 0) fail(ErrorKind::value, "iterate: the count cannot be negative: got {}.", n);
  for (const Expr& array : over) {
    if (array.ndim() > 0 && array.shape()[0] >= n) continue;
    fail(ErrorKind::value,
         "iterate: `over` needs a slice for each step: it is {}, and the count is {}.",
         shape_text(array.shape()), n);
  }
}

// One tracing of a loop's body.
struct Tracing {
  LoopParts loop;
  Expr step = parameter(loop.scope, 0, {DType::int64}, {});
  int slots = 1;
  Exprs state, next;

  Expr new_parameter(Type type, const Shape& shape) {
    return parameter(loop.scope, slots++, type, shape);
  }
};

Tracing trace_body(i64 n, const Body& body, const Exprs& state, const std::vector<Type>& types,
                   const Exprs& over, bool conditional, bool collects) {
  Tracing traced{{ir::new_scope(), n}};
  for (std::size_t i = 0; i < state.size(); ++i) {
    traced.state.push_back(traced.new_parameter(types[i], state[i].shape()));
  }
  Exprs slices;
  for (const Expr& array : over) {
    const Shape shape(array.shape().begin() + 1, array.shape().end());
    if (array.size() == 0) {
      slices.push_back(zero(type_of(array), shape));
    } else if (conditional) {
      slices.push_back(
          make(ir::Take{0}, type_of(array), shape, {array, broadcast_to(traced.step, shape)}));
    } else {
      slices.push_back(traced.new_parameter(type_of(array), shape));
      traced.loop.slices.push_back({slices.back(), array});
    }
  }
  traced.next = body(traced.state, slices);
  if (collects ? traced.next.size() < state.size() : traced.next.size() != state.size()) {
    fail(ErrorKind::value,
         "iterate: the body must return the whole state: it gave {} of {} values.",
         traced.next.size(), state.size());
  }
  return traced;
}

// One more state, whose row t is `output` at step t.
void collect(Tracing& traced, const Expr& output) {
  Shape shape = output.shape();
  shape.insert(shape.begin(), traced.loop.count);
  require_shape("iterate", shape);
  const Expr rows = traced.new_parameter({output.dtype()}, shape);
  const Region row{0, output.shape(), dense_strides(output.shape()), traced.step * output.size()};
  traced.loop.states.push_back({rows, zero(type_of(rows), shape), assign(rows, row, output)});
}

// A weak state takes the type that the body gives it. Returns whether any type changed.
bool adopt_types(std::vector<Type>& types, const Exprs& next) {
  const std::vector<Type> before = types;
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i].weak) types[i] = common_type(types[i], type_of(next[i]));
  }
  return types != before;
}

Expr conformed(const Expr& next, const Expr& state) {
  if (!broadcasts_to(next.shape(), state.shape())) {
    fail(ErrorKind::value,
         "iterate: the body must keep the state's shape: it turns {} into {}. Start from a state "
         "of the final shape.",
         shape_text(state.shape()), shape_text(next.shape()));
  }
  const DType given = type_of(next).weak ? common_type({state, next}).dtype : next.dtype();
  if (given != state.dtype()) {
    fail(ErrorKind::type,
         "iterate: the body must keep the state's dtype: it turns {} into {}. Convert one of them "
         "with astype.",
         name_of(state.dtype()), name_of(given));
  }
  return broadcast_to(convert("iterate", next, given), state.shape());
}

Expr ending(const Condition& until, const Exprs& state) {
  const Expr done = until(state);
  if (done.size() != 1 || done.dtype() != DType::boolean) {
    fail(ErrorKind::value,
         "iterate: `until` must give one bool: got {} of {}. Compare, and reduce with all or any.",
         shape_text(done.shape()), name_of(done.dtype()));
  }
  return reshape(done, {});
}

Condition on_first(const std::function<Expr(Expr)>& until) {
  if (!until) return {};
  return [&until](const Exprs& state) { return until(state[0]); };
}

Exprs build_loop(i64 n, const Body& body, const Exprs& state, const Exprs& over,
                 const Condition& until, bool collects) {
  if (state.empty())
    fail(ErrorKind::value, "iterate: the state needs at least one value: got none.");
  require_steps(n, over);
  std::vector<Type> types;
  for (const Expr& value : state) types.push_back(type_of(value));
  const auto trace = [&] {
    return trace_body(n, body, state, types, over, static_cast<bool>(until), collects);
  };
  Tracing traced = trace();
  while (adopt_types(types, traced.next)) traced = trace();

  LoopParts& loop = traced.loop;
  for (std::size_t i = 0; i < state.size(); ++i) {
    const Expr value = convert("iterate", state[i], types[i].dtype);
    loop.states.push_back({traced.state[i], types[i].weak ? value : astype(value, types[i].dtype),
                           conformed(traced.next[i], traced.state[i])});
  }
  for (std::size_t i = state.size(); i < traced.next.size(); ++i) collect(traced, traced.next[i]);
  loop.states.push_back({traced.step, zeros({}, DType::int64), traced.step + 1});
  if (until) loop.stop = ending(until, traced.state);
  Exprs results = close_loop(loop);
  results.pop_back();
  return results;
}

}  // namespace

Exprs ops::close_loop(const LoopParts& parts) {
  Exprs inputs, body;
  std::map<int, int> slots;  // the states come first
  const auto add_input = [&](const Expr& parameter, const Expr& value) {
    invariant(!depends_on(*value.node(), parts.scope), "a loop starts from its own parameter");
    slots[parameter.node()->as<ir::Parameter>()->slot] = static_cast<int>(inputs.size());
    inputs.push_back(value);
  };
  for (const LoopParts::State& state : parts.states) {
    add_input(state.parameter, state.initial);
    body.push_back(state.next);
  }
  if (parts.count == 0) return inputs;
  for (const LoopParts::Slices& slices : parts.slices) add_input(slices.parameter, slices.array);
  if (parts.stop) body.push_back(*parts.stop);

  const ir::Nodes renumbered = rebuild(
      nodes_of(body), [&](const ir::Node& node) { return depends_on(node, parts.scope); },
      [](const ir::NodePtr& node) { return node; },
      [&](const ir::Node& node, ir::Nodes operands) {
        ir::Op op = node.op;
        if (auto* own = std::get_if<ir::Parameter>(&op)) own->slot = slots.at(own->slot);
        return ir::make_node(std::move(op), node.dtype, node.shape, std::move(operands), node.weak);
      });
  for (const ir::NodePtr& node : renumbered) inputs.emplace_back(node);

  const ir::Loop loop{parts.scope,
                      parts.count,
                      static_cast<int>(parts.states.size()),
                      static_cast<int>(parts.slices.size()),
                      parts.stop.has_value(),
                      parts.is_fallback};
  const Expr node = make(loop, type_of(inputs[0]), inputs[0].shape(), inputs);
  Exprs results;
  for (int i = 0; i < loop.carried; ++i) {
    const Expr& state = parts.states[i].parameter;
    results.push_back(make(ir::Result{i}, type_of(state), state.shape(), {node}));
  }
  return results;
}

Expr iterate(std::int64_t n, const std::function<Expr(Expr)>& body, const Expr& state,
             const std::function<Expr(Expr)>& until) {
  const Body on_lists = [&](const Exprs& x, const Exprs&) { return Exprs{body(x[0])}; };
  return iterate(n, on_lists, Exprs{state}, Exprs{}, on_first(until))[0];
}

Expr iterate(std::int64_t n, const std::function<Expr(Expr, Expr)>& body, const Expr& state,
             const Expr& over, const std::function<Expr(Expr)>& until) {
  const Body on_lists = [&](const Exprs& x, const Exprs& s) { return Exprs{body(x[0], s[0])}; };
  return iterate(n, on_lists, Exprs{state}, Exprs{over}, on_first(until))[0];
}

Exprs iterate(std::int64_t n, const Body& body, const Exprs& state, const Exprs& over,
              const Condition& until) {
  return build_loop(n, body, state, over, until, false);
}

Exprs iterate_and_collect(std::int64_t n, const Body& body, const Exprs& state, const Exprs& over,
                          const Condition& until) {
  return build_loop(n, body, state, over, until, true);
}

}  // namespace matfuse
