// Factorisations as loops, each step of which deals with one column in a pass over the matrix.
#include "routines/matrices.hpp"

#include "matfuse/complex.hpp"
#include "ops/regions.hpp"
#include "ops/types.hpp"

namespace matfuse::routines {
namespace {

using namespace ops;

// What a step sees: its number as a vector of one, and the row and column of each element.
struct Step {
  Expr k, i, j;

  Expr row(const Expr& x) const { return take(x, k, -2, TakeMode::clip); }
  Expr column(const Expr& x) const { return take(x, k, -1, TakeMode::clip); }
  Expr corner(const Expr& x) const { return row(column(x)); }
};

Exprs each_step(const Expr& matrices, bool ascending, const Exprs& state,
                const std::function<Exprs(const Step&, const Exprs&)>& body) {
  const i64 rows = matrices.shape().end()[-2], columns = matrices.shape().back();
  const i64 count = std::min(rows, columns);
  Exprs counted = state;
  counted.push_back(full({}, ascending ? 0 : count - 1, DType::int64));
  Exprs results = iterate(
      count,
      [&](const Exprs& now, const Exprs&) {
        Exprs next = body(
            {reshape(now.back(), {1}), reshape(arange(rows), {rows, 1}), arange(columns)}, now);
        next.push_back(now.back() + (ascending ? 1 : -1));
        return next;
      },
      counted);
  results.pop_back();
  return results;
}

Exprs cholesky(const ir::Call& /*call*/, const Exprs& operands) {
  const Expr& matrices = operands[0];
  // A pivot that is not positive stays on the diagonal, where the end finds it.
  const Expr factor = each_step(matrices, true, {matrices}, [](const Step& at, const Exprs& state) {
    const auto& [k, i, j] = at;
    const Expr &a = state[0], pivot = real(at.corner(a));
    const Expr l = where(i == k, where(pivot <= 0, pivot, sqrt(pivot)), at.column(a) / sqrt(pivot));
    return Exprs{where(j < k || i < j, a, where(j == k, l, a - l * conj(l).mT()))};
  })[0];
  return {factor, !any(real(diagonal(factor, 0, -2, -1)) <= 0, -1)};
}

Exprs lu(const ir::Call& call, const Exprs& operands) {
  const Expr& matrices = operands[0];
  const i64 n = matrices.shape().back();
  const Exprs start = {
      matrices, broadcast_to(reshape(arange(n), {n, 1}), with_batch(matrices, call.batch, {n, 1})),
      ones(with_batch(matrices, call.batch, {1, 1}), DType::int32)};
  const Exprs end = each_step(matrices, true, start, [](const Step& at, const Exprs& state) {
    const Expr largest = argmax(where(at.i < at.k, -1, abs(at.column(state[0]))), -2, true);
    const auto swapped = [&](const Expr& x) {
      return where(at.i == at.k, rows_at(x, largest),
                   where(at.i > at.k && at.i == largest, at.row(x), x));
    };
    const auto& [k, i, j] = at;
    const Expr a = swapped(state[0]), u = rows_at(state[0], largest), pivot = at.column(u);
    const Expr column = at.column(state[0]);
    const Expr l = where(i == largest, at.row(column), column) / where(pivot == 0, 1, pivot);
    return Exprs{where(i <= k || j < k, a, where(j == k, l, a - l * u)), swapped(state[1]),
                 where(pivot == 0, 0, where(largest == k, state[2], -state[2]))};
  });
  return {end[0], end[1], end[2][{Ellipsis{}, 0, 0}]};
}

Exprs solve_triangular(const ir::Call& call, const Exprs& operands) {
  const Expr &b = operands[0], &a = operands[1];
  const bool lower = call.settings[0] != 0, unit_diagonal = call.settings[1] != 0;
  return each_step(a, lower, {b}, [&](const Step& at, const Exprs& state) {
    const Expr &x = state[0], found = unit_diagonal ? at.row(x) : at.row(x) / at.corner(a);
    const Expr is_later = lower ? at.i > at.k : at.i < at.k;
    return Exprs{where(is_later, x - at.column(a) * found, where(at.i == at.k, found, x))};
  });
}

// With LAPACK's signs, and as there the reflections' vectors are kept below the diagonal.
Exprs qr(const ir::Call& call, const Exprs& operands) {
  const Expr& matrices = operands[0];
  const Shape& q = call.results[0].shape;
  const auto reflected = [](const Expr& x, const Expr& v, const Expr& tau) {
    return x - tau * v * sum(conj(v) * x, -2, true);
  };
  const Exprs start = {matrices, zeros_like(span(matrices, call.batch, 0, 1))};
  const Exprs kept = each_step(matrices, true, start, [&](const Step& at, const Exprs& state) {
    const auto& [k, i, j] = at;
    const Expr &a = state[0], head = at.corner(a), tail = where(i > k, at.column(a), 0);
    const Expr largest = max(abs(tail), -2, true), scale = maximum(largest, abs(head));
    const Expr squares = square(abs(head) / scale) + sum(square(abs(tail) / scale), -2, true);
    const Expr is_done = largest == 0 && imag(head) == 0;
    const Expr beta = where(is_done, head, -copysign(scale * sqrt(squares), real(head)));
    const Expr tau = where(is_done, 0, (beta - head) / beta);
    const Expr v = where(i == k, 1, where(largest == 0, 0, tail / (head - beta)));
    return Exprs{
        where(i < k || j < k, a, where(j == k, where(i == k, beta, v), reflected(a, v, conj(tau)))),
        where(j == k, tau, state[1])};
  });
  const Expr identity = eye(q[0], q[1], 0, matrices.dtype());
  const Exprs basis =
      each_step(matrices, false, {broadcast_to(identity, with_batch(matrices, call.batch, q))},
                [&](const Step& at, const Exprs& state) {
                  const Expr v = where(at.i > at.k, at.column(kept[0]), at.i == at.k);
                  return Exprs{reflected(state[0], v, at.column(kept[1]))};
                });
  return {basis[0], triu(span(kept[0], call.batch, 0, q[1]))};
}

Exprs paired(Exprs results) {
  for (Expr& z : results) {
    if (is_complex(z.dtype())) z = stack({real(z), imag(z)}, -1);
  }
  return results;
}

std::optional<Exprs> paired(const std::optional<Exprs>& results) {
  return results ? paired(*results) : results;
}

// Gives `kForm` complex matrices as such, and pairs those that it returns.
template <auto kForm>
auto in_pairs(const ir::Call& call, const Exprs& operands) {
  const ir::Call plain = unpaired(call);
  if (plain == call) return kForm(call, operands);
  Exprs joined;
  for (const Expr& x : operands)
    joined.push_back(make_complex(x[{Ellipsis{}, 0}], x[{Ellipsis{}, 1}]));
  return paired(kForm(plain, joined));
}

template <auto kDefinition, auto kOnCpu, auto kForGpu>
ir::Routine routine(std::string_view name, ir::Graphs graphs, bool works_in_place = false,
                    decltype(ir::Routine::by_elements) by_elements = nullptr) {
  const auto on_cpu = [](const ir::Call& call, i64 items) { return kOnCpu(unpaired(call), items); };
  return {name,        in_pairs<kDefinition>, on_cpu, works_in_place,
          by_elements, in_pairs<kForGpu>,     graphs, /*takes_complex=*/true};
}

}  // namespace

ir::Call unpaired(ir::Call call) {
  for (auto* cores : {&call.operands, &call.results}) {
    for (auto& [dtype, shape] : *cores) {
      if (shape.size() < 3) continue;
      dtype = promote(dtype, DType::complex64);
      shape.pop_back();
    }
  }
  return call;
}

// The clip changes nothing, but shows that a pick stays in its matrix, which can be kept on the
// chip.
Expr rows_at(const Expr& matrices, const Expr& picks) {
  Shape shape = matrices.shape();
  Strides strides = dense_strides(shape);
  const i64 rows = std::exchange(shape.end()[-2], picks.shape().end()[-2]);
  strides.end()[-2] = 0;
  return extract(matrices, {0, shape, strides, clip(picks, 0, rows - 1) * shape.back()});
}

using enum ir::Graphs;

const ir::Routine kCholesky = routine<cholesky, cholesky_on_cpu, cholesky_for_gpu>(
    "cholesky", without_loops, true, small_cholesky);
const ir::Routine kLu = routine<lu, lu_on_cpu, lu_for_gpu>("lu", without_loops, false, small_lu);
const ir::Routine kSolveTriangular =
    routine<solve_triangular, solve_triangular_on_cpu, solve_triangular_for_gpu>(
        "solve_triangular", ir::Graphs::all, true, small_solve);
const ir::Routine kQr = routine<qr, qr_on_cpu, qr_for_gpu>("qr", without_loops);
const ir::Routine kEigh = routine<eigh_by_rotations, eigh_on_cpu, eigh_for_gpu>("eigh", none);
const ir::Routine kSvd = routine<svd_by_rotations, svd_on_cpu, svd_for_gpu>("svd", none);

}  // namespace matfuse::routines
