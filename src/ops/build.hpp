// What the operations are built from: nodes in their simplest form.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/check.hpp"
#include "ir/node.hpp"
#include "matfuse/ops.hpp"

namespace matfuse::ops {

using ir::Affine;
using ir::IndexMap;

struct Type {
  DType dtype;
  bool weak = false;
  bool operator==(const Type&) const = default;
};

inline Type type_of(const Expr& x) { return {x.dtype(), x.node()->weak}; }

ir::Nodes nodes_of(const Exprs& values);
Expr make(ir::Op op, Type type, Shape shape, const Exprs& inputs = {});
Expr zero(Type type, const Shape& shape);

// A view of a view is one view, and a view that moves nothing is none.
Expr view(const Expr& x, const IndexMap& map, const Shape& shape);

// The box of `shape` whose first element is x[corner]. It may reach outside `x`, under a Splice.
Expr window(const Expr& x, const std::vector<i64>& corner, const Shape& shape);

// x[start:start + length] along one axis.
Expr span(const Expr& x, int axis, i64 start, i64 length);

// Both values have one dtype and shape. Guards that always hold are dropped.
Expr splice(ir::Guards guards, const Expr& inside, const Expr& outside);

// As `window`, but `outside` gives the shape, and the values where the box leaves `x`.
Expr window_over(const Expr& x, const std::vector<i64>& corner, const Expr& outside);

// Copies the nodes that `descend` accepts, from `roots` down, on their inputs' replacements. `leaf`
// replaces the first nodes that it refuses.
ir::Nodes rebuild(ir::Nodes roots, const std::function<bool(const ir::Node&)>& descend,
                  const std::function<ir::NodePtr(const ir::NodePtr&)>& leaf,
                  const std::function<ir::NodePtr(const ir::Node&, ir::Nodes)>& copy);

// A loop whose body has been built on parameters of one scope, which may have any distinct slots.
struct LoopParts {
  struct State {
    Expr parameter, initial, next;  // of one dtype and shape
  };
  struct Slices {
    Expr parameter, array;
  };
  ir::Scope scope;
  i64 count;
  std::vector<State> states;
  std::vector<Slices> slices;
  std::optional<Expr> stop;  // only without slices
  bool is_fallback = false;  // as in ir::Loop
};

// The value of each state at the end.
Exprs close_loop(const LoopParts& parts);

// An argument of a function that a user passes, and whether a value is made from any of them.
Expr parameter(ir::Scope scope, int slot, Type type, const Shape& shape);
bool depends_on(const ir::Node& node, ir::Scope scope);

}  // namespace matfuse::ops
