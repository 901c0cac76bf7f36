#include "ops/build.hpp"

#include <algorithm>
#include <unordered_map>

namespace matfuse::ops {
namespace {

// An axis of size 1 has only the index 0, so maps that differ there alone are the same map.
IndexMap canonical(IndexMap map, const Shape& domain) {
  for (Affine& source : map.axes) {
    for (int axis = 0; axis < map.rank; ++axis) {
      if (domain[axis] == 1) source.coefficients[axis] = 0;
    }
  }
  return map;
}

}  // namespace

ir::Nodes nodes_of(const Exprs& values) {
  ir::Nodes nodes;
  for (const Expr& value : values) nodes.push_back(value.node());
  return nodes;
}

Expr make(ir::Op op, Type type, Shape shape, const Exprs& inputs) {
  return Expr(
      ir::make_node(std::move(op), type.dtype, std::move(shape), nodes_of(inputs), type.weak));
}

Expr zero(Type type, const Shape& shape) {
  return view(make(ir::Constant{}, type, {}), {.rank = static_cast<int>(shape.size())}, shape);
}

Expr view(const Expr& x, const IndexMap& map, const Shape& shape) {
  const auto* inner = x.node()->as<ir::View>();
  Expr source = inner ? Expr(x.node()->inputs[0]) : x;
  IndexMap whole = canonical(inner ? compose(inner->map, map) : map, shape);
  if (source.shape() == shape && type_of(source) == type_of(x) &&
      whole == canonical(IndexMap::identity(whole.rank), shape)) {
    return source;
  }
  return make(ir::View{std::move(whole)}, type_of(x), shape, {source});
}

Expr window(const Expr& x, const std::vector<i64>& corner, const Shape& shape) {
  IndexMap map = IndexMap::identity(x.ndim());
  for (int axis = 0; axis < x.ndim(); ++axis) map.axes[axis].constant = corner[axis];
  return view(x, map, shape);
}

Expr span(const Expr& x, int axis, i64 start, i64 length) {
  std::vector<i64> corner(x.ndim());
  Shape shape = x.shape();
  corner[axis] = start;
  shape[axis] = length;
  return window(x, corner, shape);
}

Expr splice(ir::Guards guards, const Expr& inside, const Expr& outside) {
  const Type type{inside.dtype(), type_of(inside).weak && type_of(outside).weak};
  const Shape& shape = inside.shape();
  if (inside.size() == 0) return zero(type, shape);
  std::erase_if(guards, [&](const Affine& guard) { return guard.lowest(shape) >= 0; });
  if (guards.empty()) return inside;
  return make(ir::Splice{std::move(guards)}, type, shape, {inside, outside});
}

Expr window_over(const Expr& x, const std::vector<i64>& corner, const Expr& outside) {
  ir::Guards guards;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const i64 size = x.shape()[axis];
    if (size == 0 || corner[axis] >= size || corner[axis] <= -outside.shape()[axis]) return outside;
    guards.push_back(Affine::axis(x.ndim(), axis, 1, corner[axis]));
    guards.push_back(Affine::axis(x.ndim(), axis, -1, size - 1 - corner[axis]));
  }
  return splice(std::move(guards), window(x, corner, outside.shape()), outside);
}

ir::Nodes rebuild(ir::Nodes roots, const std::function<bool(const ir::Node&)>& descend,
                  const std::function<ir::NodePtr(const ir::NodePtr&)>& leaf,
                  const std::function<ir::NodePtr(const ir::Node&, ir::Nodes)>& copy) {
  std::unordered_map<const ir::Node*, ir::NodePtr> done;
  for (ir::Nodes pending = roots; !pending.empty();) {
    const ir::NodePtr node = pending.back();
    if (done.contains(node.get())) {
      pending.pop_back();
    } else if (!descend(*node)) {
      done[node.get()] = leaf(node);
    } else {
      ir::Nodes inputs;
      for (const ir::NodePtr& input : node->inputs) {
        const auto found = done.find(input.get());
        found == done.end() ? pending.push_back(input) : inputs.push_back(found->second);
      }
      if (inputs.size() == node->inputs.size()) done[node.get()] = copy(*node, std::move(inputs));
    }
  }
  for (ir::NodePtr& root : roots) root = done.at(root.get());
  return roots;
}

Expr parameter(ir::Scope scope, int slot, Type type, const Shape& shape) {
  return make(ir::Parameter{scope, slot}, type, shape);
}

bool depends_on(const ir::Node& node, ir::Scope scope) {
  return std::binary_search(node.open.begin(), node.open.end(), scope);
}

}  // namespace matfuse::ops
