// A stencil is no node of its own. It becomes element-wise code over shifted views, which is also
// what a user's slices become, so both spellings get the same kernel.
#include <algorithm>

#include "ops/types.hpp"

namespace matfuse {

using namespace ops;

namespace {

using Offsets = std::vector<i64>;

constexpr std::size_t kMostClampedReads = 49;

struct Read {
  std::size_t grid;
  Offsets offsets;
};

// The function, traced once with a parameter in place of each neighbour that it reads.
struct Rule {
  ir::Scope scope = ir::new_scope();
  std::vector<Read> reads;
};

Expr record(Rule& rule, const Expr& grid, Read read) {
  if (static_cast<int>(read.offsets.size()) != grid.ndim()) {
    fail(ErrorKind::index, "stencil: a neighbour needs one offset for each axis: got {} for {}.",
         read.offsets.size(), shape_text(grid.shape()));
  }
  rule.reads.push_back(std::move(read));
  return parameter(rule.scope, static_cast<int>(rule.reads.size()) - 1, type_of(grid),
                   grid.shape());
}

// The rule's `result` on the cells of a box, where `neighbour` gives each read.
Expr instantiate(const Rule& rule, const Expr& result, const Offsets& corner, const Shape& box,
                 const std::function<Expr(const Read&)>& neighbour) {
  return Expr(rebuild(
      {result.node()},
      [&](const ir::Node& node) { return node.is_pointwise() && depends_on(node, rule.scope); },
      [&](const ir::NodePtr& node) {
        if (!depends_on(*node, rule.scope)) return window(Expr(node), corner, box).node();
        return neighbour(rule.reads[node->as<ir::Parameter>()->slot]).node();
      },
      [&](const ir::Node& node, ir::Nodes inputs) {
        return ir::make_node(node.op, node.dtype, box, std::move(inputs), node.weak);
      })[0]);
}

Expr shifted(Expr grid, const Offsets& offsets, Boundary boundary) {
  if (boundary == Boundary::pad) return window_over(grid, offsets, zeros_like(grid));
  for (int axis = 0; axis < grid.ndim(); ++axis) {
    const i64 size = grid.shape()[axis];
    if (boundary == Boundary::wrap) {
      grid = roll(grid, {-(offsets[axis] % size)}, axis);
    } else {
      const i64 offset = std::clamp(offsets[axis], 1 - size, size - 1);
      PadWidths widths(grid.ndim());
      widths[axis] = {std::max<i64>(-offset, 0), std::max<i64>(offset, 0)};
      const Expr rest = span(grid, axis, widths[axis].second, size - std::abs(offset));
      grid = pad(rest, widths, PadMode::edge);
    }
  }
  return grid;
}

// A large box shares one padded grid, since the tests of each read would fill the registers.
Expr on_padded(const Rule& rule, const Expr& result, const Exprs& grids) {
  const Shape& shape = result.shape();
  const auto offset = [&](const Read& read, std::size_t axis) {
    return std::clamp(read.offsets[axis], 1 - shape[axis], shape[axis] - 1);
  };
  PadWidths widths(shape.size());
  for (const Read& read : rule.reads) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      widths[axis].first = std::max(widths[axis].first, -offset(read, axis));
      widths[axis].second = std::max(widths[axis].second, offset(read, axis));
    }
  }
  Exprs padded;
  for (const Expr& grid : grids) padded.push_back(pad(grid, widths, PadMode::edge));
  return instantiate(rule, result, Offsets(shape.size()), shape, [&](const Read& read) {
    Offsets start(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      start[axis] = widths[axis].first + offset(read, axis);
    }
    return window(padded[read.grid], start, shape);
  });
}

// Computes only the cells that have all their neighbours, so no read needs a test of its own.
Expr on_interior(const Rule& rule, const Expr& result, const Exprs& grids, const Expr& border) {
  Offsets corner, back;
  Shape box;
  for (int axis = 0; axis < result.ndim(); ++axis) {
    const i64 size = result.shape()[axis];
    i64 lowest = 0, highest = 0;
    for (const Read& read : rule.reads) {
      lowest = std::clamp(read.offsets[axis], -size, lowest);
      highest = std::clamp(read.offsets[axis], highest, size);
    }
    if (highest - lowest >= size) return border;
    corner.push_back(-lowest);
    back.push_back(lowest);
    box.push_back(size - (highest - lowest));
  }
  const Expr interior = instantiate(rule, result, corner, box, [&](const Read& read) {
    Offsets start = corner;
    for (std::size_t axis = 0; axis < start.size(); ++axis) start[axis] += read.offsets[axis];
    return window(grids[read.grid], start, box);
  });
  return window_over(interior, back, border);
}

}  // namespace

Expr stencil(const std::function<Expr(const Neighbours&)>& fn, const Expr& grid,
             Boundary boundary) {
  return stencil([&](const std::vector<Neighbours>& u) { return fn(u[0]); }, Exprs{grid}, boundary);
}

Expr stencil(const std::function<Expr(const std::vector<Neighbours>&)>& fn, const Exprs& grids,
             Boundary boundary) {
  if (grids.empty()) fail(ErrorKind::value, "stencil: needs at least one grid: got none.");
  const Shape& shape = grids[0].shape();
  // Shared, because the function may keep its arguments.
  const auto rule = std::make_shared<Rule>();
  std::vector<Neighbours> arguments;
  for (std::size_t i = 0; i < grids.size(); ++i) {
    if (grids[i].shape() != shape) {
      fail(ErrorKind::value, "stencil: all grids must have one shape: got {} and {}.",
           shape_text(shape), shape_text(grids[i].shape()));
    }
    arguments.push_back({[rule, i, grid = grids[i]](const Offsets& offsets) {
      return record(*rule, grid, {i, offsets});
    }});
  }

  Expr result = fn(arguments);
  require_elementwise("stencil", result, rule->scope, shape);
  result = broadcast_to(result, shape);
  if (boundary == Boundary::keep) {
    const Type type = common_type({result, grids[0]});
    const auto typed = [&](const Expr& x) {
      return type.weak ? cast(x, type.dtype)
                       : astype(convert("stencil", x, type.dtype), type.dtype);
    };
    return on_interior(*rule, typed(result), grids, typed(grids[0]));
  }
  if (boundary == Boundary::clear || result.size() == 0) {
    return on_interior(*rule, result, grids, zeros_like(result));
  }
  if (boundary == Boundary::edge && shape.size() > 1 && rule->reads.size() > kMostClampedReads) {
    return on_padded(*rule, result, grids);
  }
  return instantiate(*rule, result, Offsets(shape.size()), shape, [&](const Read& read) {
    return shifted(grids[read.grid], read.offsets, boundary);
  });
}

}  // namespace matfuse
