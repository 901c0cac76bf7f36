// The routines on matrices, for a GPU: what must be done around its libraries' functions.
#include "routines/cusolver.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include "matfuse/complex.hpp"
#include "matfuse/library.hpp"
#include "ops/regions.hpp"
#include "ops/types.hpp"
#include "routines/matrices.hpp"
#include "runtime/cuda/cublas.hpp"

namespace matfuse::routines {
namespace {

using namespace ops;
using ir::Graphs;

// Up to this side, a definition is one kernel with the code around it.
constexpr i64 kLargestUnrolled = 32;
constexpr i64 kLargestByRotations = 8;

// A larger float32 matrix is factorised a panel at a time, since our products beat the library's.
constexpr i64 kLargestInOnePiece = 6144, kPanel = 1024;

i64 items_in(const ir::Call& call, const Expr& x) {
  return x.size() / element_count(call.operands[0].shape);
}

// cuSOLVER's own handle of cuBLAS cannot be told to ignore the environment.
bool suits_libraries(const ir::Call& call, const Expr& x) {
  return std::max(std::ranges::max(call.operands[0].shape), items_in(call, x)) <= INT_MAX &&
         !runtime::cuda::is_cublas_told_to_round();
}

bool is_large(const ir::Call& call, const Expr& x) {
  return call.operands[0].shape[0] > kLargestUnrolled && suits_libraries(call, x);
}

// The library takes the matrices one by one, and the definition all at once.
bool has_few_items(const ir::Call& call, const Expr& x, i64 few, i64 elements_that_fill) {
  const Shape& shape = call.operands[0].shape;
  const bool is_quicker = items_in(call, x) <= few || element_count(shape) >= elements_that_fill;
  return is_quicker && std::ranges::min(shape) > kLargestByRotations && suits_libraries(call, x);
}

ir::Core transposed(const Expr& x) { return {x.dtype(), {x.shape().back(), x.shape().end()[-2]}}; }

// LAPACK ignores the imaginary parts of a Hermitian matrix's diagonal.
Expr with_real_diagonal(const Expr& a) {
  const i64 n = a.shape().back();
  return is_complex(a.dtype()) ? where(reshape(arange(n), {n, 1}) == arange(n), real(a), a) : a;
}

Exprs factor_of(const Expr& a) {
  const Exprs results =
      call(kPotrf, a.ndim() - 2, {with_real_diagonal(a).mT()}, {transposed(a), {DType::int32}});
  return {tril(results[0].mT()), results[1] == 0};
}

Expr substituted(const Expr& a, const Expr& b, std::vector<i64> settings) {
  return call(kTrsm, b.ndim() - 2, {b.mT(), a}, {transposed(b)}, std::move(settings))[0].mT();
}

Exprs factor_in_panels(Expr rest) {
  const int rows = rest.ndim() - 2, columns = rows + 1;
  const i64 n = rest.shape().back();
  Exprs panels;
  Expr holds = true;
  for (i64 done = 0; done < n; done += kPanel) {
    const i64 width = std::min(kPanel, n - done), left = n - done - width;
    const auto block = [&](i64 row, i64 height, i64 column, i64 length) {
      return span(span(rest, rows, row, height), columns, column, length);
    };
    const Exprs corner = factor_of(block(0, width, 0, width));
    holds = holds && corner[1];
    Exprs pieces = {zeros(with_batch(rest, rows, {done, width}), rest.dtype()), corner[0]};
    if (left > 0) {
      const Expr below = substituted(corner[0], block(width, left, 0, width).mT(), {1, 0}).mT();
      const Expr trailing = block(width, left, width, left);
      rest = trailing - make(ir::Product{.symmetric = true}, type_of(trailing), trailing.shape(),
                             {below, below.mT()});
      pieces.push_back(below);
    }
    panels.push_back(concat(pieces, rows));
  }
  return {concat(panels, columns), holds};
}

// The library may overflow on the way to a result that is in range, and may never end on NaN.
struct Tamed {
  Expr matrices, scale;

  // `filler` stands in for what is all zeros, or not finite.
  static Tamed of(const Expr& x, const Axes& axes, const Expr& filler = 0) {
    const Expr largest = max(abs(x), axes, true), is_finite = isfinite(largest);
    return {where(is_finite && largest > 0, x / largest, filler), where(is_finite, largest, NAN)};
  }
  Expr values(const Expr& found) const { return found * scale[{Ellipsis{}, 0}]; }
  Expr vectors(const Expr& found) const { return where(isnan(scale), NAN, found); }
};

ir::Routine function(std::string_view name, Graphs graphs) {
  return {.name = name, .works_in_place = true, .graphs = graphs, .takes_complex = true};
}

}  // namespace

std::optional<Exprs> cholesky_for_gpu(const ir::Call& call, const Exprs& operands) {
  const Expr& a = operands[0];
  if (!is_large(call, a)) return {};
  const bool has_panels = a.dtype() == DType::float32 && a.shape().back() > kLargestInOnePiece;
  return has_panels ? factor_in_panels(a) : factor_of(a);
}

std::optional<Exprs> lu_for_gpu(const ir::Call& call, const Exprs& operands) {
  const Expr& a = operands[0];
  if (!is_large(call, a)) return {};
  const i64 n = a.shape().back();
  const Exprs lu = ops::call(kGetrf, call.batch, {a.mT()},
                             {transposed(a), {DType::int64, {n, 1}}, {DType::boolean, {n}}});
  const Expr pivots = diagonal(lu[0], 0, -2, -1);
  const Expr sign = prod(where(pivots == 0, 0, where(lu[2], -1, 1)), -1);

  // Among NaN, the library's pivots may be 0, and its choice of them is not to be trusted.
  const Expr largest = max(abs(a), {-2, -1});
  const Expr has_nan = isnan(largest) || (isinf(largest) && any(isnan(pivots), -1));
  const Strides strides = dense_strides(a.shape());
  const Region last{n * n - 1, has_nan.shape(), {strides.begin(), strides.end() - 2}};
  const Expr factors = assign(lu[0], last, where(has_nan, NAN, extract(lu[0], last)));
  return Exprs{factors.mT(), clip(lu[1], 0, n - 1), astype(where(has_nan, 1, sign), DType::int32)};
}

std::optional<Exprs> solve_triangular_for_gpu(const ir::Call& call, const Exprs& operands) {
  if (!is_large(call, operands[0])) return {};
  return Exprs{substituted(operands[1], operands[0], call.settings)};
}

std::optional<Exprs> qr_for_gpu(const ir::Call& call, const Exprs& operands) {
  const Expr& a = operands[0];
  if (!has_few_items(call, a, 8, 1 << 18)) return {};
  const i64 m = call.operands[0].shape[0], n = a.shape().back(), k = call.results[0].shape[1];
  const Tamed tamed = Tamed::of(a, -2);
  const Exprs kept = ops::call(kGeqrf, call.batch, {tamed.matrices.mT()},
                               {transposed(a), {a.dtype(), {1, std::min(m, n)}}});
  PadWidths widths(a.ndim());
  widths[call.batch].second = std::max<i64>(k - n, 0);
  const Expr vectors = pad(span(kept[0], call.batch, 0, std::min(k, n)), widths);
  const Expr q = ops::call(kOrgqr, call.batch, {vectors, kept[1]}, {{a.dtype(), {k, m}}})[0];
  // A column that is not finite spoils those after it.
  const Expr spoiled = cumulative_sum(tamed.scale * 0, -1);
  const Expr spoiled_in_q = take(spoiled, arange(k), -1, TakeMode::clip);
  return Exprs{q.mT() + spoiled_in_q,
               triu(span(kept[0].mT(), call.batch, 0, k) * (tamed.scale + spoiled))};
}

std::optional<Exprs> eigh_for_gpu(const ir::Call& call, const Exprs& operands) {
  if (call.operands[0].shape[0] <= kLargestByRotations || !suits_libraries(call, operands[0]))
    return {};
  const Tamed tamed = Tamed::of(tril(with_real_diagonal(operands[0])), {-2, -1});
  const bool has_vectors = call.results.size() > 2;
  const Exprs found = ops::call(kSyevd, call.batch, {tamed.matrices.mT()},
                                {call.operands[0], call.results[0], {DType::int32}}, {has_vectors});
  Exprs results = {tamed.values(found[1]), found[2] == 0};
  if (has_vectors) results.push_back(tamed.vectors(found[0].mT()));
  return results;
}

std::optional<Exprs> svd_for_gpu(const ir::Call& call, const Exprs& operands) {
  const auto& [dtype, shape] = call.operands[0];
  if (std::ranges::min(shape) <= kLargestUnrolled || !has_few_items(call, operands[0], 4, 1 << 16))
    return {};
  const bool is_wide = shape[0] < shape[1];
  const i64 m = std::ranges::max(shape), n = std::ranges::min(shape);
  const DType working = promote(dtype, DType::float64);  // which is as quick, and far more accurate
  const Expr tall = astype(is_wide ? operands[0].mT() : operands[0], working);
  const Tamed tamed = Tamed::of(tall, {-2, -1}, eye(m, n, 0, working));
  std::vector<ir::Core> cores = {transposed(tall), {DType::float64, {n}}, {DType::int32}};
  if (call.results.size() > 2) {
    const i64 k = is_wide ? call.results[3].shape[0] : call.results[2].shape[1];
    cores.insert(cores.end(), {{working, {k, m}}, {working, {n, n}}, {DType::boolean, {1, 1}}});
  }
  const Exprs found =
      ops::call(kGesvd, call.batch, {tamed.matrices.mT()}, cores, {working != dtype});
  Exprs results = {astype(tamed.values(found[1]), computed_in(dtype)),
                   found[2] == 0 && !any(isnan(tall), {-2, -1})};
  if (call.results.size() == 2) return results;
  const Expr u = astype(tamed.vectors(found[3].mT()), dtype);
  const Expr vh = astype(tamed.vectors(where(found[5], conj(found[4]), found[4].mT())), dtype);
  results.insert(results.end(), {is_wide ? vh.mT() : u, is_wide ? u.mT() : vh});
  return results;
}

const ir::Routine kPotrf = function("cuSOLVER potrf", Graphs::without_loops);
const ir::Routine kGetrf = function("cuSOLVER getrf", Graphs::without_loops);
const ir::Routine kTrsm = function("cuBLAS trsm", Graphs::all);
const ir::Routine kGeqrf = function("cuSOLVER geqrf", Graphs::without_loops);
const ir::Routine kOrgqr = function("cuSOLVER orgqr", Graphs::without_loops);
const ir::Routine kSyevd = function("cuSOLVER syevd", Graphs::none);
const ir::Routine kGesvd{.name = "cuSOLVER gesvd", .graphs = Graphs::none, .takes_complex = true};

}  // namespace matfuse::routines
