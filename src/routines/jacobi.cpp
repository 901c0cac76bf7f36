// Singular values and eigenvalues in ordinary nodes, by Jacobi's rotations of pairs of columns.
#include <cmath>

#include "matfuse/complex.hpp"
#include "matfuse/library.hpp"
#include "matfuse/sorting.hpp"
#include "ops/types.hpp"
#include "routines/matrices.hpp"

namespace matfuse::routines {
namespace {

using namespace ops;

constexpr i64 kMostSweeps = 60;  // ten are usual

// What to divide a matrix by, so that no square overflows.
Expr scale_of(const Expr& matrices) {
  const Expr largest = max(abs(matrices), {-2, -1}, true);
  return where(largest == 0, 1, largest);
}

struct Rotated {
  Expr columns;  // of x times `rotation`; they are orthogonal
  Expr rotation;
  Expr converged;  // for the whole batch

  // In round r, column j meets column r - j, so n rounds make a sweep over all pairs.
  static Rotated of(const Expr& x) {
    const i64 n = x.shape().back();
    const double epsilon = std::ldexp(1.0, 1 - facts_of(computed_in(x.dtype())).digits);
    const double slant = epsilon * std::sqrt(static_cast<double>(x.shape().end()[-2]));
    const auto step = [&](const Exprs& state, const Exprs&) -> Exprs {
      const Expr &a = state[0], &round = state[2], &idle_rounds = state[3];
      const Expr own = arange(n), other = (round - own) % n;
      const auto at = [](const Expr& y, const Expr& j) { return take(y, j, -1, TakeMode::clip); };
      const Expr alpha = sum(real(conj(a) * a), -2, true), beta = at(alpha, other);
      const Expr gamma = at(sum(conj(a) * at(a, other), -2, true), minimum(own, other));
      const Expr turns = own != other && minimum(alpha, beta) > epsilon * epsilon &&
                         abs(gamma) > slant * sqrt(alpha) * sqrt(beta);
      const Expr zeta = (beta - alpha) / (2 * abs(gamma));
      const Expr size = 1 / (abs(zeta) + hypot(zeta, 1));
      const Expr tangent =
          where(turns, where(zeta > 0 || (zeta == 0 && own < other), size, -size), 0);
      const Expr phase = where(turns, sign(where(own < other, conj(gamma), gamma)), 0);
      const auto turned = [&](const Expr& y) {
        return (y - tangent * phase * at(y, other)) / hypot(tangent, 1);
      };
      return {turned(a), turned(state[1]), round + 1, where(any(turns), 0, idle_rounds + 1)};
    };
    const Expr none = zeros({}, DType::int64);
    const Expr identity =
        broadcast_to(eye(n, n, 0, x.dtype()), with_batch(x, x.ndim() - 2, {n, n}));
    const Exprs end = iterate(kMostSweeps * n, step, {x, identity, none, none}, {},
                              [&](const Exprs& state) { return state[3] >= n; });
    return {end[0], end[1], end[3] >= n};
  }
};

// The values come as a row, and the flag may be the whole batch's.
Exprs wanted(const ir::Call& call, Exprs results) {
  results[0] = results[0][{Ellipsis{}, 0, Slice{}}];
  results[1] = broadcast_to(results[1], with_batch(results[0], call.batch, {}));
  results.erase(results.begin() + std::ssize(call.results), results.end());
  return results;
}

}  // namespace

// A shift makes the matrix positive definite, and its singular vectors are then its eigenvectors.
Exprs eigh_by_rotations(const ir::Call& call, const Exprs& operands) {
  const i64 n = operands[0].shape().back();
  const Expr rows = reshape(arange(n), {n, 1});
  const Expr &x = operands[0], lower = where(rows == arange(n), real(x), x);
  const Expr whole = where(rows >= arange(n), lower, conj(x).mT());
  const Expr scale = scale_of(whole), a = whole / scale;
  const Expr shift = 2 * max(sum(abs(a), -1, true), -2, true);
  const Rotated rotated = Rotated::of(where(rows == arange(n), a + shift, a));
  const Expr values = sum(real(conj(rotated.rotation) * matmul(a, rotated.rotation)), -2, true);
  const Expr order = argsort(values);
  return wanted(call, {take_along_axis(values, order) * scale, rotated.converged,
                       take_along_axis(rotated.rotation, order)});
}

Exprs svd_by_rotations(const ir::Call& call, const Exprs& operands) {
  const bool is_wide = call.operands[0].shape[0] < call.operands[0].shape[1];
  const Expr tall = is_wide ? operands[0].mT() : operands[0], scale = scale_of(tall);
  const Rotated rotated = Rotated::of(tall / scale);
  const Expr lengths = sqrt(sum(square(abs(rotated.columns)), -2, true));
  const Expr order = argsort(lengths, -1, true);
  Exprs results = {take_along_axis(lengths, order) * scale,
                   rotated.converged && !any(isnan(tall), {-2, -1})};
  if (call.results.size() == 2) return wanted(call, results);

  // QR gives the columns unit length, and makes up those that are zero or missing.
  const i64 m = tall.shape().end()[-2], n = tall.shape().back();
  const i64 k = is_wide ? call.results[3].shape[0] : call.results[2].shape[1];
  const Exprs qr = ops::call(kQr, call.batch, {take_along_axis(rotated.columns, order)},
                             {{tall.dtype(), {m, k}}, {tall.dtype(), {k, n}}});
  const Expr is_reversed = (real(diagonal(qr[1], 0, -2, -1)) < 0)[{Ellipsis{}, NewAxis{}, Slice{}}];
  const Expr v = take_along_axis(rotated.rotation, order), right = conj(where(is_reversed, -v, v));
  results.push_back(is_wide ? right : qr[0]);
  results.push_back((is_wide ? qr[0] : right).mT());
  return wanted(call, results);
}

}  // namespace matfuse::routines
