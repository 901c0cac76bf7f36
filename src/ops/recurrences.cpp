// Scans and sweeps, in which each element along an axis depends on the one before.
#include "ops/complex/reductions.hpp"
#include "ops/types.hpp"

namespace matfuse {

using namespace ops;

namespace {

// `products` of complex `factors`, with the Inf and NaN of the running product.
Expr with_last_factors_in_order(const Expr& products, const Expr& factors, int axis, int lag) {
  const i64 size = products.shape()[axis];
  if (size <= 1 + lag || products.size() == 0) return products;
  const auto earlier = [&](const Expr& x, i64 by) { return roll(x, {by}, axis); };
  const Expr position = make(ir::Index{Affine::axis(products.ndim(), axis, 1, -lag)},
                             {DType::int64}, products.shape());
  const Expr first = span(factors, axis, 0, 1);
  Expr product = where(position > kFactorsInOrder, earlier(products, kFactorsInOrder), first);
  for (i64 back = kFactorsInOrder; back-- > 0;) {
    product = where(position > back, product * earlier(factors, back + lag), product);
  }
  return where(position < 0, 1, product);
}

Expr cumulative(Name op, Expr (*combine)(const Expr&, const Expr&), int identity, const Expr& x,
                std::optional<int> axis, bool include_initial) {
  if (!axis && x.ndim() > 1) {
    fail(ErrorKind::value, "{}: needs an axis for more than 1 dimension: the array is {}.", op,
         shape_text(x.shape()));
  }
  Expr values = widened_to_accumulate(x.ndim() == 0 ? reshape(x, {1}) : x);
  const int along = checked_axis(op, axis.value_or(0), values.ndim());
  if (include_initial) {
    // An exclusive scan of one more element writes the whole result in one pass.
    PadWidths widths(values.ndim());
    widths[along].second = 1;
    values = pad(values, widths);
  }
  Expr totals = scan(combine, values, identity, {.axis = along, .exclusive = include_initial});
  if (identity == 0 || !is_complex(values.dtype())) return totals;
  return with_last_factors_in_order(totals, values, along, include_initial);
}

void require_count(Name what, std::size_t got, std::size_t count) {
  if (got == count) return;
  fail(ErrorKind::value, "scan: {} must have one value for each array: got {} for {}.", what, got,
       count);
}

}  // namespace

Expr cumulative_sum(const Expr& x, std::optional<int> axis, bool include_initial) {
  return cumulative("cumulative_sum", add, 0, x, axis, include_initial);
}

Expr cumulative_prod(const Expr& x, std::optional<int> axis, bool include_initial) {
  return cumulative("cumulative_prod", multiply, 1, x, axis, include_initial);
}

Expr scan(const std::function<Expr(Expr, Expr)>& op, const Expr& x, const Expr& identity,
          ScanOptions options) {
  const auto on_lists = [&](const Exprs& a, const Exprs& b) { return Exprs{op(a[0], b[0])}; };
  return scan(on_lists, Exprs{x}, Exprs{identity}, options)[0];
}

Exprs scan(const std::function<Exprs(const Exprs&, const Exprs&)>& op, const Exprs& x,
           const Exprs& identity, ScanOptions options) {
  if (x.empty()) fail(ErrorKind::value, "scan: needs at least one array: got none.");
  require_count("identity", identity.size(), x.size());
  std::vector<Shape> shapes;
  for (const Expr& array : x) shapes.push_back(array.shape());
  const Shape shape = common_shape("scan", shapes);
  const int axis = checked_axis("scan", options.axis, static_cast<int>(shape.size()));
  const int count = static_cast<int>(x.size());
  const ir::Scope scope = ir::new_scope();

  Exprs arrays = settled(x), identities, earlier, later;
  for (int i = 0; i < count; ++i) {
    if (identity[i].ndim() != 0) {
      fail(ErrorKind::value, "scan: an identity must be one number: got {}.",
           shape_text(identity[i].shape()));
    }
    arrays[i] = broadcast_to(arrays[i], shape);
    identities.push_back(convert("scan", identity[i], arrays[i].dtype()));
    earlier.push_back(parameter(scope, i, type_of(arrays[i]), {}));
    later.push_back(parameter(scope, count + i, type_of(arrays[i]), {}));
  }

  const Exprs combined = op(earlier, later);
  require_count("the operator's result", combined.size(), x.size());
  Exprs inputs = arrays;
  inputs.insert(inputs.end(), identities.begin(), identities.end());
  for (int i = 0; i < count; ++i) {
    require_elementwise("scan", combined[i], scope, {});
    inputs.push_back(convert("scan", combined[i], arrays[i].dtype()));
  }
  if (element_count(shape) == 0) return arrays;

  const Expr node =
      make(ir::Scan{scope, count, axis, options.exclusive}, type_of(arrays[0]), shape, inputs);
  for (int i = 0; i < count; ++i)
    arrays[i] = make(ir::Result{i}, type_of(arrays[i]), shape, {node});
  return arrays;
}

Expr sweep(const std::function<Expr(Expr, Expr, Expr)>& fn, const Expr& x, int axis) {
  return sweep([&](const Exprs& rows) { return fn(rows[0], rows[1], rows[2]); }, x, Exprs{}, axis);
}

Expr sweep(const std::function<Expr(const Exprs&)>& fn, const Expr& x, const Exprs& others,
           int axis) {
  axis = checked_axis("sweep", axis, x.ndim());
  Shape row = x.shape();
  row.erase(row.begin() + axis);
  Exprs inputs = {x};
  inputs.insert(inputs.end(), others.begin(), others.end());
  inputs = settled(inputs);
  const Type type = type_of(inputs[0]);

  const ir::Scope scope = ir::new_scope();
  Exprs rows = {parameter(scope, 0, type, row), parameter(scope, 1, type, row)};
  for (Expr& input : inputs) {
    if (is_complex(input.dtype())) {
      fail(ErrorKind::type, "sweep: needs real numbers: got {}. Write it as a loop over the rows.",
           name_of(input.dtype()));
    }
    input = broadcast("sweep", input, x.shape());
    rows.push_back(parameter(scope, static_cast<int>(rows.size()), type_of(input), row));
  }
  const Expr rule = fn(rows);
  require_elementwise("sweep", rule, scope, row);
  if (x.shape()[axis] < 3 || x.size() == 0) return inputs[0];
  inputs.push_back(broadcast_to(convert("sweep", rule, type.dtype), row));
  return make(ir::Sweep{scope, axis}, type, x.shape(), inputs);
}

}  // namespace matfuse
