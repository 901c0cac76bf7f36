// Scans and sweeps. The slopes of their rules are element-wise code on the whole arrays, and the
// cotangents obey a linear recurrence from the far end, which is itself a scan.
#include <algorithm>

#include "gradient/rules.hpp"
#include "ops/types.hpp"

namespace matfuse::gradient {
namespace {

using Matrix = std::vector<Cotangents>;

void add_to(std::optional<Cotangent>& total, const Cotangent& part) {
  total = total ? *total + part : part;
}

Cotangent cut(const Cotangent& g, int axis, i64 start, i64 length) {
  return g.moved([&](const Expr& x) { return ops::span(x, axis, start, length); });
}

// `g` from `start` on, in an axis of that length.
Cotangent placed(const Cotangent& g, int axis, i64 start, i64 length) {
  PadWidths widths(g.value.ndim());
  widths[axis] = {start, length - start - g.value.shape()[axis]};
  return g.moved([&](const Expr& x) { return pad(x, widths); });
}

// A slope is one number, which can describe only a holomorphic function of complex ones.
void require_holomorphic(const Pass& pass, ir::Scope scope, const Expr& result) {
  for (const ir::NodePtr& node : ir::in_order({result.node()})) {
    if (!ops::depends_on(*node, scope) || !pass.activity.is_active(*node)) continue;
    const auto differs = [&](const ir::NodePtr& input) {
      return pass.activity.is_active(*input) && is_complex(input->dtype) != is_complex(node->dtype);
    };
    const bool turns = is_complex(node->dtype) && node->op == ir::Op(ir::Apply{ir::Function::sign});
    if (turns || std::ranges::any_of(node->inputs, differs)) {
      fail(ErrorKind::type,
           "grad: a scan's function mixes real and complex numbers, for which there is no rule. "
           "Scan their real and imaginary parts, or use iterate.");
    }
  }
}

// The derivatives of one result of a rule, at every place where the rule is applied.
class Slopes {
 public:
  // `arguments` are the arrays that its parameters run through, by slot.
  Slopes(const Pass& outer, ir::Scope scope, const Expr& result, int axis, const Exprs& arguments)
      : by_slot(arguments.size()) {
    require_holomorphic(outer, scope, result);
    const Shape& shape = arguments[0].shape();
    const auto lifted = [&](const Expr& value) {
      return Expr(ops::rebuild(
          {value.node()},
          [&](const ir::Node& node) { return node.is_pointwise() && ops::depends_on(node, scope); },
          [&](const ir::NodePtr& node) {
            if (ops::depends_on(*node, scope)) {
              return arguments[node->as<ir::Parameter>()->slot].node();
            }
            ir::IndexMap lanes = ir::IndexMap::identity(static_cast<int>(shape.size()));
            lanes.axes.erase(lanes.axes.begin() + axis);
            lanes.axes.resize(node->rank());  // a scan's rule has no axes
            return ops::view(Expr(node), lanes, shape).node();
          },
          [&](const ir::Node& node, ir::Nodes inputs) {
            return ir::make_node(node.op, node.dtype, shape, std::move(inputs));
          })[0]);
    };
    Pass pass(outer.activity, scope, false);
    pass.add(result, {ones(result.shape(), result.dtype())});
    for (const Pass::End& end : pass.run()) {
      const Cotangent slope = end.total().moved(lifted);
      if (const auto slot = end.slot_in(scope)) {
        add_to(by_slot[*slot], slope);
      } else {
        closed_over_.emplace_back(end.node, slope);
      }
    }
  }

  // What `g`, the cotangent of the result, makes of an argument.
  static Cotangent through(const Cotangent& slope, const Cotangent& g) {
    const Cotangent typed{astype(g.value, slope.value.dtype()), g.live};
    const bool is_one = !slope.live && ops::number_in(slope.value) == ops::Number(1.0);
    return is_one ? typed : slope * typed;
  }

  void pull_closed_over(Pass& pass, int axis, const Cotangent& g) const {
    for (const auto& [value, slope] : closed_over_) {
      const std::vector<int> axes =
          value.ndim() == 0 ? ops::checked_axes("", {}, g.value.ndim()) : std::vector{axis};
      const Shape shape = value.shape();
      pass.add(value,
               through(slope, g).summed(axes).moved([&](auto& x) { return reshape(x, shape); }));
    }
  }

  Cotangents by_slot;

 private:
  std::vector<std::pair<Expr, Cotangent>> closed_over_;
};

// The maps t -> slopes t + offsets, as the arrays of a scan. Row r has the slopes and then the
// offset. Absent entries are zeros, and composition must leave them so.
class AffineMaps {
 public:
  AffineMaps(Matrix rows, const Shape& shape) : rows_(std::move(rows)) {
    const std::size_t size = rows_.size();
    for (std::size_t k = 0; k < size; ++k) {
      for (Cotangents& row : rows_) {
        for (std::size_t c = 0; c <= size; ++c) {
          if (!row[c] && row[k] && rows_[k][c])
            row[c] = Cotangent::dead(row[k]->value.dtype(), shape);
        }
      }
    }
    // An unknown that no offset reaches is zero. The others need the identity's diagonal.
    for (std::size_t k = 0; k < size; ++k) {
      const auto& offset = rows_[k][size];
      if (offset && !rows_[k][k]) rows_[k][k] = Cotangent::dead(offset->value.dtype(), shape);
      for (std::size_t i = 0; i < size && !offset; ++i) rows_[i][k] = rows_[k][i] = std::nullopt;
    }
  }

  Cotangents solve(int axis) const {
    Matrix identity = rows_;
    for (std::size_t r = 0; r < identity.size(); ++r) {
      for (std::size_t c = 0; c < identity[r].size(); ++c) {
        if (!identity[r][c]) continue;
        const DType dtype = identity[r][c]->value.dtype();
        identity[r][c] = r == c ? Cotangent{ones({}, dtype)} : Cotangent::dead(dtype, {});
      }
    }
    const auto compose = [&](const Exprs& earlier, const Exprs& later) {
      return packed(composed(unpacked(earlier), unpacked(later)));
    };
    Cotangents solution;
    for (const Cotangents& row : unpacked(scan(compose, packed(rows_), packed(identity), {axis}))) {
      solution.push_back(row.back());
    }
    return solution;
  }

 private:
  bool has_masks() const {
    return std::ranges::any_of(rows_, [](const Cotangents& row) {
      return std::ranges::any_of(row, [](const auto& entry) { return entry && entry->live; });
    });
  }

  Exprs packed(const Matrix& rows) const {
    Exprs values;
    for (const Cotangents& row : rows) {
      for (const auto& entry : row) {
        if (entry) values.push_back(entry->value);
        if (entry && has_masks()) values.push_back(entry->live_everywhere());
      }
    }
    return values;
  }

  Matrix unpacked(const Exprs& values) const {
    Matrix rows = rows_;
    auto next = values.begin();
    for (Cotangents& row : rows) {
      for (auto& entry : row) {
        if (entry) entry = Cotangent{*next++};
        if (entry && has_masks()) entry->live = *next++;
      }
    }
    return rows;
  }

  static Matrix composed(const Matrix& first, const Matrix& then) {
    const std::size_t size = first.size();
    Matrix both(size, Cotangents(size + 1));
    for (std::size_t r = 0; r < size; ++r) {
      both[r][size] = then[r][size];
      for (std::size_t c = 0; c <= size; ++c) {
        for (std::size_t k = 0; k < size; ++k) {
          if (then[r][k] && first[k][c]) {
            add_to(both[r][c], Slopes::through(*then[r][k], *first[k][c]));
          }
        }
      }
    }
    return both;
  }

  Matrix rows_;
};

// t[r][i] = g[r][i] + the sum over c of slopes[c][r][i] * t[c][i + 1]. The slopes have one element
// fewer along the axis.
Cotangents solve_backwards(const Matrix& slopes, Cotangents g, int axis) {
  const std::size_t size = g.size();
  const Shape shape =
      (*std::ranges::find_if(g, [](auto& x) { return x.has_value(); }))->value.shape();
  const auto flipped = [&](const Cotangent& x) {
    return x.moved([&](const Expr& v) { return flip(v, axis); });
  };
  const auto is_sum = [&](std::size_t r) {
    const auto& slope = slopes[r][r];
    return slope && !slope->live && ops::number_in(slope->value) == ops::Number(1.0);
  };
  if (size == 1 && is_sum(0)) {
    return {flipped(flipped(*g[0]).moved([&](const Expr& x) {
      const bool is_mask = x.dtype() == DType::boolean;
      return is_mask && !g[0]->live ? x : scan(add, x, false, {axis});
    }))};
  }

  Matrix rows(size, Cotangents(size + 1));
  for (std::size_t r = 0; r < size; ++r) {
    if (g[r]) rows[r][size] = flipped(*g[r]);
    for (std::size_t c = 0; c < size; ++c) {
      if (!slopes[c][r]) continue;
      // The first map's slopes meet nothing, so any will do.
      PadWidths widths(shape.size());
      widths[axis].first = 1;
      rows[r][c] = flipped(*slopes[c][r]).moved([&](auto& x) { return pad(x, widths, {}, true); });
    }
  }
  g = AffineMaps(std::move(rows), shape).solve(axis);
  for (auto& total : g) {
    if (total) total = flipped(*total);
  }
  return g;
}

}  // namespace

void pull_scan(Pass& pass, const Expr& y, const ir::Scan& scan, Cotangents g) {
  const int count = scan.count, axis = scan.axis, skipped = scan.exclusive ? 1 : 0;
  const i64 length = y.shape()[axis], used = length - skipped;
  g.resize(count);
  for (int i = 0; i < count && scan.exclusive; ++i) {
    if (!g[i]) continue;
    const Cotangent first = cut(*g[i], axis, 0, 1).summed(ops::checked_axes("", {}, y.ndim()));
    pass.add(input_of(y, count + i), first.moved([](auto& x) { return reshape(x, {}); }));
    g[i] = cut(*g[i], axis, 1, used);
  }
  if (used == 0) return;

  // From here on it is an inclusive scan, whose first result is its first element.
  Cotangents later(count);
  if (used > 1) {
    Exprs arguments;
    for (int i = 0; i < count; ++i) {
      const Expr all = ops::make(ir::Result{i}, {input_of(y, i).dtype()}, y.shape(), {y});
      arguments.push_back(ops::span(all, axis, skipped, used - 1));
    }
    for (int i = 0; i < count; ++i)
      arguments.push_back(ops::span(input_of(y, i), axis, 1, used - 1));
    std::vector<Slopes> slopes;
    Matrix by_earlier;
    for (int i = 0; i < count; ++i) {
      slopes.emplace_back(pass, scan.scope, input_of(y, 2 * count + i), axis, arguments);
      by_earlier.push_back(slopes[i].by_slot);
    }
    g = solve_backwards(by_earlier, g, axis);
    for (int r = 0; r < count; ++r) {
      if (!g[r]) continue;
      const Cotangent rest = cut(*g[r], axis, 1, used - 1);
      slopes[r].pull_closed_over(pass, axis, rest);
      for (int i = 0; i < count; ++i) {
        const auto& slope = slopes[r].by_slot[count + i];
        if (slope) add_to(later[i], Slopes::through(*slope, rest));
      }
    }
  }
  for (int i = 0; i < count; ++i) {
    if (g[i]) pass.add(input_of(y, i), placed(cut(*g[i], axis, 0, 1), axis, 0, length));
    if (later[i]) pass.add(input_of(y, i), placed(*later[i], axis, 1, length));
  }
}

void pull_sweep(Pass& pass, const Expr& y, const ir::Sweep& sweep, const Cotangent& g) {
  const int axis = sweep.axis;
  const i64 length = y.shape()[axis], inner = length - 2;
  const std::size_t arrays = y.node()->inputs.size() - 1;
  const Expr x = input_of(y, 0);
  // The array that each parameter reads, and from where.
  std::vector<std::pair<Expr, i64>> reads = {{y, 0}, {x, 1}, {x, 2}};
  for (std::size_t i = 1; i < arrays; ++i) reads.emplace_back(input_of(y, i), 1);
  Exprs arguments;
  for (const auto& [array, start] : reads)
    arguments.push_back(ops::span(array, axis, start, inner));
  const Slopes slopes(pass, sweep.scope, input_of(y, arrays), axis, arguments);

  const Cotangent all = *solve_backwards({slopes.by_slot}, {cut(g, axis, 0, inner + 1)}, axis)[0];
  const Cotangent rest = cut(all, axis, 1, inner);
  pass.add(x, placed(cut(all, axis, 0, 1), axis, 0, length));
  pass.add(x, placed(cut(g, axis, length - 1, 1), axis, length - 1, length));
  slopes.pull_closed_over(pass, axis, rest);
  for (std::size_t slot = 1; slot < reads.size(); ++slot) {
    if (!slopes.by_slot[slot]) continue;
    const Cotangent part = Slopes::through(*slopes.by_slot[slot], rest);
    pass.add(reads[slot].first, placed(part, axis, reads[slot].second, length));
  }
}

}  // namespace matfuse::gradient
