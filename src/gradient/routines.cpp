#include "gradient/routines.hpp"

#include <algorithm>

#include "matfuse/complex.hpp"
#include "matfuse/fft.hpp"
#include "matfuse/scatter.hpp"
#include "matfuse/sorting.hpp"
#include "routines/fourier.hpp"
#include "routines/matrices.hpp"
#include "routines/scatter.hpp"
#include "routines/sort.hpp"

namespace matfuse::gradient {
namespace {

// The elements of each row, from the least to the greatest.
ops::Region in_order(const Expr& rows) {
  Strides strides = dense_strides(rows.shape());
  strides.back() = 0;
  return {0, rows.shape(), strides, argsort(rows)};
}

void pull_sort(const Site& at) {
  at.pass.sum_for(at.operand(0))
      .scatters.push_back(Sum::Scatter::into(in_order(at.operand(0)), *at.g[0]));
}

void pull_partition(const Site& at) {
  const ops::Region order = in_order(at.result(0));
  const Cotangents sorted = {at.g[0]->moved([&](auto& x) { return ops::extract(x, order); })};
  pull_sort({at.pass, at.node, at.call, sorted});
}

// For each of the values along axis 1, the product of those before it that have the same position.
// Equal positions must be neighbours.
Expr products_before(const Expr& values, const Expr& positions) {
  const Expr starts =
      broadcast_to(reshape(positions != roll(positions, {1}), {-1, 1}), values.shape());
  const auto restarting = [](const Exprs& earlier, const Exprs& later) -> Exprs {
    return {earlier[0] || later[0], where(later[0], later[1], earlier[1] * later[1])};
  };
  return where(starts, 1, scan(restarting, {starts, values}, {false, 1}, {1, true})[1]);
}

// The same for all the others, in any order, and with no division.
Expr products_of_others(const Expr& values, const Expr& positions) {
  const Expr order = argsort(positions), places = sort(positions);
  const Expr sorted = take(values, order, 1, TakeMode::clip);
  const Expr after = flip(products_before(flip(sorted, 1), flip(places, 0)), 1);
  return take(products_before(sorted, places) * after, argsort(order), 1, TakeMode::clip);
}

void pull_combine_at(const Site& at) {
  const auto function = static_cast<ir::Function>(at.call.settings[0]);
  const Expr target = at.operand(0), positions = at.operand(1), values = at.operand(2);
  const auto taken = [&](const Expr& x) { return take(x, positions, 1, TakeMode::clip); };
  const Cotangent& g = *at.g[0];
  if (function == ir::Function::add) {
    at.pass.add(target, g);
    return at.pass.add(values, g.moved(taken));
  }
  if (function == ir::Function::multiply) {
    const Expr all =
        combine_at("multiply", ones_like(target), positions, values, 1, TakeMode::clip);
    at.pass.add(target, g * Cotangent{all});
    return at.pass.add(
        values, g.moved(taken) * Cotangent{taken(target) * products_of_others(values, positions)});
  }
  const Expr stays = target == at.result(0) || isnan(target);
  const Expr wins = values == taken(at.result(0)) || isnan(values);
  const Expr ties = add_at(astype(stays, target.dtype()), positions, wins, 1, TakeMode::clip);
  const Cotangent share{g.value / ties, g.live};
  at.pass.add(target, share.only_where(stays));
  at.pass.add(values, share.moved(taken).only_where(wins));
}

// How many terms of a real signal's whole spectrum each one of its first half stands for.
Expr twins_along(int axis, const Expr& signal) {
  const i64 n = signal.shape()[axis];
  Shape shape(signal.ndim() - axis, 1);
  shape[0] = n / 2 + 1;
  const Expr k = reshape(arange(shape[0]), shape);
  return astype(where(k == 0 || 2 * k == n, 1, 2), signal.dtype());
}

// The matrix of a transform is symmetric.
Expr transposed_fourier(routines::Fourier kind, const Expr& x, const Expr& g,
                        const std::vector<int>& axes) {
  using enum routines::Fourier;
  if (kind == forward) return fft::fftn(g, {}, axes);
  if (kind == inverse) return fft::ifftn(g, {}, axes, fft::Norm::forward);
  if (kind == to_real) return conj(fft::rfftn(g, {}, axes)) * twins_along(axes.back(), g);
  std::vector<i64> lengths(axes.size());
  std::ranges::transform(axes, lengths.begin(), [&](int axis) { return x.shape()[axis]; });
  return fft::irfftn(conj(g) * (1 / twins_along(axes.back(), x)), lengths, axes,
                     fft::Norm::forward);
}

void pull_fourier(const Site& at) {
  const auto kind = static_cast<routines::Fourier>(at.call.settings[0]);
  std::vector<int> axes(at.call.settings.begin() + 1, at.call.settings.end());
  for (int& axis : axes) axis += at.call.batch;
  const Cotangent& g = *at.g[0];
  const Cotangent part{transposed_fourier(kind, at.operand(0), g.value, axes)};
  at.pass.add(at.operand(0), g.live ? part.only_where(any(*g.live, axes, true)) : part);
}

struct Rule {
  const ir::Routine* routine;
  void (*pull)(const Site&);
};

const Rule kRules[] = {
    {&routines::kSort, pull_sort},
    {&routines::kPartition, pull_partition},
    {&routines::kCombineAt, pull_combine_at},
    {&routines::kSolveTriangular, pull_solve_triangular},
    {&routines::kCholesky, pull_cholesky},
    {&routines::kLu, pull_lu},
    {&routines::kQr, pull_qr},
    {&routines::kEigh, pull_eigh},
    {&routines::kSvd, pull_svd},
    {&routines::kFourier, pull_fourier},
};

}  // namespace

void pull_call(Pass& pass, const Expr& y, const ir::Call& call, Cotangents g) {
  const Rule* rule = std::ranges::find(kRules, call.routine, &Rule::routine);
  if (rule == std::end(kRules)) fail_for_want_of_rule(call.routine->name);
  g.resize(call.results.size());
  rule->pull({pass, y, call, g});
}

}  // namespace matfuse::gradient
