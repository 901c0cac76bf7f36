// Factorisations with a node for each element, which holds it for the whole batch.
#include "ops/types.hpp"
#include "routines/matrices.hpp"

namespace matfuse::routines {
namespace {

using namespace ops;

using Matrix = std::vector<Exprs>;  // each element is [batch..., 1, 1]

// view(node, map, shape), taken from the piece that holds it, beneath up to `depth` functions. So
// one factorisation hands its elements to the next, and their matrix is never put together.
Expr piece_of(const ir::NodePtr& node, const IndexMap& map, const Shape& shape, int depth = 6) {
  const ir::Nodes& inputs = node->inputs;
  if (const auto* moved = node->as<ir::View>()) {
    return piece_of(inputs[0], compose(moved->map, map), shape, depth);
  }
  if (const auto* splice = node->as<ir::Splice>()) {
    bool is_inside = true;
    for (const Affine& guard : splice->guards) {
      if (compose(guard, map).highest(shape) < 0) return piece_of(inputs[1], map, shape, depth);
      is_inside &= compose(guard, map).lowest(shape) >= 0;
    }
    if (is_inside) return piece_of(inputs[0], map, shape, depth);
  }
  const bool takes_from_vector = node->as<ir::Take>() && inputs[0]->rank() == 1;
  if (depth == 0 || !(node->is_pointwise() || takes_from_vector))
    return view(Expr(node), map, shape);
  Exprs pieces;
  for (const ir::NodePtr& input : inputs) {
    const bool is_whole = takes_from_vector && pieces.empty();
    pieces.push_back(is_whole ? Expr(input) : piece_of(input, map, shape, depth - 1));
  }
  return make(node->op, {node->dtype, node->weak}, shape, pieces);
}

// matrices[..., row:row + 1, column:column + width]
Expr part_of(const Expr& matrices, i64 row, i64 column, i64 width = 1) {
  const int batch = matrices.ndim() - 2;
  IndexMap map = IndexMap::identity(batch + 2);
  map.axes[batch].constant = row;
  map.axes[batch + 1].constant = column;
  const Expr piece = piece_of(matrices.node(), map, with_batch(matrices, batch, {1, width}));
  return astype(piece, matrices.dtype());
}

Matrix elements_of(const Expr& matrices) {
  Matrix a(matrices.shape().back());
  for (i64 i = 0; i < std::ssize(a); ++i) {
    for (i64 j = 0; j < std::ssize(a); ++j) a[i].push_back(part_of(matrices, i, j));
  }
  return a;
}

Expr joined(const Matrix& a) {
  Exprs rows;
  for (const Exprs& row : a) rows.push_back(concat(row, -1));
  return concat(rows, -2);
}

Expr one_each(const Expr& element) { return element[{Ellipsis{}, 0, 0}]; }

bool is_small(const ir::Call& call) {
  return call.operands[0].shape[0] <= kLargestWrittenOut && unpaired(call) == call;
}

void swap_where(const Expr& condition, Expr& x, Expr& y) {
  y = where(condition, std::exchange(x, where(condition, y, x)), y);
}

}  // namespace

std::optional<Exprs> small_cholesky(const ir::Call& call, const Exprs& operands) {
  if (!is_small(call)) return {};
  Matrix a = elements_of(operands[0]);
  Expr fails = zeros_like(a[0][0], DType::boolean);
  for (std::size_t k = 0; k < a.size(); ++k) {
    fails = fails || a[k][k] <= 0;
    a[k][k] = sqrt(a[k][k]);
    for (std::size_t i = k + 1; i < a.size(); ++i) {
      a[i][k] = a[i][k] / a[k][k];
      for (std::size_t j = k + 1; j <= i; ++j) a[i][j] = a[i][j] - a[i][k] * a[j][k];
    }
  }
  return Exprs{joined(a), one_each(!fails)};
}

std::optional<Exprs> small_lu(const ir::Call& call, const Exprs& operands) {
  if (!is_small(call)) return {};
  Matrix a = elements_of(operands[0]);
  const std::size_t n = a.size();
  const Shape each = a[0][0].shape();
  Exprs origins;
  for (std::size_t i = 0; i < n; ++i) origins.push_back(full(each, i, DType::int32));
  Expr sign = ones(each, DType::int32);
  for (std::size_t k = 0; k < n; ++k) {
    for (std::size_t i = k + 1; i < n; ++i) {
      const Expr is_larger = abs(a[i][k]) > abs(a[k][k]);
      for (std::size_t j = 0; j < n; ++j) swap_where(is_larger, a[k][j], a[i][j]);
      swap_where(is_larger, origins[k], origins[i]);
      sign = where(is_larger, -sign, sign);
    }
    sign = where(a[k][k] == 0, 0, sign);
    const Expr divisor = where(a[k][k] == 0, 1, a[k][k]);
    for (std::size_t i = k + 1; i < n; ++i) {
      a[i][k] = a[i][k] / divisor;
      for (std::size_t j = k + 1; j < n; ++j) a[i][j] = a[i][j] - a[i][k] * a[k][j];
    }
  }
  return Exprs{joined(a), astype(concat(origins, -2), DType::int64), one_each(sign)};
}

std::optional<Exprs> small_solve(const ir::Call& call, const Exprs& operands) {
  if (!is_small(call)) return {};
  const Expr &b = operands[0], &a = operands[1];
  const bool lower = call.settings[0] != 0, unit_diagonal = call.settings[1] != 0;
  const i64 n = a.shape().back();
  const auto nth = [&](i64 step) { return lower ? step : n - 1 - step; };
  Exprs x(n, b);
  for (i64 step = 0; step < n; ++step) {
    const i64 i = nth(step);
    x[i] = part_of(b, i, 0, b.shape().back());
    for (i64 j = 0; j < step; ++j) x[i] = x[i] - part_of(a, i, nth(j)) * x[nth(j)];
    if (!unit_diagonal) x[i] = x[i] / part_of(a, i, i);
  }
  return Exprs{concat(x, -2)};
}

}  // namespace matfuse::routines
