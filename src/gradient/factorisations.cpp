// The derivatives of the routines on matrices. Solves, inverses and determinants are made of these.
#include "gradient/routines.hpp"
#include "matfuse/complex.hpp"
#include "matfuse/library.hpp"
#include "matfuse/sorting.hpp"
#include "ops/checks.hpp"
#include "ops/composing.hpp"
#include "routines/matrices.hpp"

namespace matfuse::gradient {
namespace {

using ops::adjoint;

i64 rows_in(const Expr& x) { return x.shape().end()[-2]; }
i64 columns_in(const Expr& x) { return x.shape().back(); }
Expr as_row(const Expr& v) { return v[{Ellipsis{}, NewAxis{}, Slice{}}]; }
Expr as_column(const Expr& v) { return v[{Ellipsis{}, NewAxis{}}]; }
Expr on_diagonal(i64 n) { return as_column(arange(n)) == arange(n); }

Expr columns(const Expr& x, i64 first, i64 count) {
  return ops::span(x, x.ndim() - 1, first, count);
}

// For the first `count` vectors of a complete basis. The others are an arbitrary choice, and
// whether a result uses them may be known only from the data.
Cotangent leading(const Cotangent& g, i64 count, std::string_view operation) {
  const i64 more = columns_in(g.value) - count;
  if (more == 0) return g;
  const std::string refusal = fmt::format(
      "grad: there is no rule for the vectors of `{}` after the first {}, which the matrix does "
      "not determine. Leave them out, or make them constants with stop_gradient.",
      operation, count);
  if (!g.live) fail(ErrorKind::type, "{}", refusal);
  const Expr is_used = any(columns(g.live_everywhere(), count, more), {-2, -1}, true);
  const Cotangent first = g.moved([&](const Expr& x) { return columns(x, 0, count); });
  return {ops::checked(first.value, !is_used, ErrorKind::type, refusal), first.live};
}

// The inverse of a triangular `a`, times `b`.
Expr solved(const Expr& a, const Expr& b, bool lower, bool unit_diagonal = false) {
  return ops::call(routines::kSolveTriangular, b.ndim() - 2, {b, a},
                   {{b.dtype(), {rows_in(b), columns_in(b)}}}, {lower, unit_diagonal})[0];
}

// The cotangent of a result, with zeros if it has none.
Expr value_of(const Site& at, int result) {
  return at.g[result] ? at.g[result]->value : zeros_like(at.result(result));
}

// All of one item is live if any of its results is.
Cotangent of_items(const Site& at, const Expr& value) {
  std::optional<Expr> live;
  for (const auto& g : at.g) {
    if (!g) continue;
    if (!g->live) return {value};
    Shape shape(g->live->shape().begin(), g->live->shape().begin() + at.call.batch);
    shape.insert(shape.end(), {1, -1});
    const Expr own = any(reshape(*g->live, shape), -1, true);
    live = live ? *live || own : own;
  }
  return Cotangent{value}.only_where(*live);
}

// For a routine that reads a Hermitian matrix from its lower triangle.
void add_to_lower(const Site& at, const Expr& full) {
  const Expr folded = where(on_diagonal(rows_in(full)), real(full), full + adjoint(full));
  at.pass.add(at.operand(0), of_items(at, folded).moved([](auto& x) { return tril(x); }));
}

// Element i, j is the conjugate of vectors[:, i] . g[:, j] / gaps[i, j], but 0 on the diagonal and
// for unused vectors, whose values may well be equal.
Expr rotation(const Expr& vectors, const Cotangent& g, const Expr& gaps) {
  const Expr turns = conj(matmul(vectors.mT(), g.value)) / gaps;
  const Expr counts = !on_diagonal(columns_in(vectors));
  return where(g.live ? counts && any(*g.live, -2, true) : counts, turns, 0);
}

// The same call with vectors, which the derivative of the values needs too.
Exprs with_vectors(const Site& at, const std::vector<Shape>& shapes) {
  std::vector<ir::Core> cores = at.call.results;
  for (std::size_t i = cores.size() - 2; i < shapes.size(); ++i) {
    cores.push_back({at.operand(0).dtype(), shapes[i]});
  }
  return ops::call(*at.call.routine, at.call.batch, {at.operand(0)}, cores);
}

}  // namespace

void pull_solve_triangular(const Site& at) {
  const bool lower = at.call.settings[0] != 0, unit = at.call.settings[1] != 0;
  const Expr by_right = solved(at.operand(1).mT(), value_of(at, 0), !lower, unit);
  at.pass.add(at.operand(0), of_items(at, by_right));
  at.pass.add(at.operand(1), of_items(at, -matmul(by_right, at.result(0).mT())).moved([&](auto& x) {
    return lower ? tril(x, unit ? -1 : 0) : triu(x, unit ? 1 : 0);
  }));
}

void pull_cholesky(const Site& at) {
  const Expr upper = at.result(0).mT(), inner = tril(matmul(upper, tril(value_of(at, 0))));
  const Expr halved = where(on_diagonal(rows_in(upper)), inner * 0.5, inner);
  add_to_lower(at, solved(conj(upper), solved(upper, halved, false).mT(), false).mT());
}

void pull_lu(const Site& at) {
  const Expr turned = at.result(0).mT(), g = value_of(at, 0), below = tril(g, -1);
  const Expr inner =
      tril(below + matmul(triu(turned, 1), below), -1) + triu(matmul(triu(g), tril(turned)));
  const Expr pivoted = solved(turned, solved(at.result(0), inner.mT(), false).mT(), false, true);
  at.pass.add(at.operand(0), of_items(at, take_along_axis(pivoted, argsort(at.result(1), -2), -2)));
}

void pull_qr(const Site& at) {
  const Expr a = at.operand(0);
  const i64 k = std::min(rows_in(a), columns_in(a)), more = columns_in(a) - k;
  const auto top = [&](const Expr& x) { return triu(ops::span(x, x.ndim() - 2, 0, k)); };
  const Expr q = columns(at.result(0), 0, k), r = columns(top(at.result(1)), 0, k);
  const Expr g_r = top(value_of(at, 1)), g_rest = columns(g_r, k, more);
  // The further columns of a wide R are just Q's adjoint times those of the matrix.
  const Expr g_q = (at.g[0] ? leading(*at.g[0], k, "qr").value : zeros_like(q)) +
                   conj(matmul(columns(a, k, more), g_rest.mT()));
  const Expr m = matmul(r, columns(g_r, 0, k).mT()) - matmul(g_q.mT(), q);
  const Expr hermitian = where(on_diagonal(k), real(m), tril(m) + adjoint(tril(m)));
  const Expr first = solved(r, g_q.mT() + matmul(hermitian, adjoint(q)), false).mT();
  at.pass.add(a, of_items(at, concat({first, matmul(conj(q), g_rest)}, -1)));
}

void pull_eigh(const Site& at) {
  const i64 n = rows_in(at.operand(0));
  const Exprs all = with_vectors(at, {{n, n}});
  const Expr &values = all[0], &vectors = all[2];
  Expr left = vectors * as_row(value_of(at, 0));
  if (at.g.size() > 2 && at.g[2]) {
    left = left + matmul(vectors, rotation(vectors, *at.g[2], as_row(values) - as_column(values)));
  }
  add_to_lower(at, matmul(conj(left), vectors.mT()));
}

void pull_svd(const Site& at) {
  const i64 m = rows_in(at.operand(0)), n = columns_in(at.operand(0)), k = std::min(m, n);
  const Exprs all = with_vectors(at, {{m, k}, {k, n}});
  const Expr s = as_row(all[0]), u = columns(all[2], 0, k), v = columns(all[3].mT(), 0, k);
  Expr total = conj(matmul(u * as_row(value_of(at, 0)), v.mT()));

  // What the vectors of one side give, with that side's axis first.
  const auto through = [&](const Expr& own, const Expr& other, const Cotangent& complete) {
    const Cotangent g = leading(complete, k, "svd");
    const Expr turns = rotation(own, g, (s - s.mT()) * (s + s.mT()));
    Expr part = matmul(own, (turns + adjoint(turns)) * s);
    const auto add_over_values = [&](const Expr& x) {
      part = part + (g.live ? where(any(*g.live, -2, true), x / s, 0) : x / s);
    };
    if (rows_in(own) > k)
      add_over_values(conj(g.value) - matmul(own, conj(matmul(own.mT(), g.value))));
    // A pair of vectors shares a change of phase, of which each side takes half.
    if (is_complex(own.dtype())) {
      add_over_values(own * make_complex(0.0, imag(sum(own * g.value, -2, true)) / -2));
    }
    return conj(matmul(part, other.mT()));
  };
  if (at.g.size() > 2 && at.g[2]) total = total + through(u, v, *at.g[2]);
  if (at.g.size() > 3 && at.g[3]) {
    total = total + through(v, u, at.g[3]->moved([](auto& x) { return x.mT(); })).mT();
  }
  at.pass.add(at.operand(0), of_items(at, total));
}

}  // namespace matfuse::gradient
