// Joins the parts of each row in order, runs the program's stores on its totals, and marks the rows
// that must be done again.
#pragma once

#include "device/vector.cuh"
#include "kernels/pairs/share.cuh"
#include "kernels/pairs/totals.cuh"

namespace matfuse::device {
namespace pairs {

// A kernel that heeds doubts works only where there are some. The first flag stands for any row.
template <class P>
MATFUSE_INLINE bool has_work(const P& p) {
  if constexpr (P::kHeedsDoubts) return p.doubts[0];
  return true;
}

template <class P>
MATFUSE_INLINE bool has_work(const P& p, i64 row) {
  if constexpr (P::kHeedsDoubts && P::kDoubtsByRow) return p.doubts[1 + row];
  return true;
}

// Runs a store on a second product's sums and on the totals. Its last result is the doubt.
template <class P, class Store, class T, int V>
MATFUSE_INLINE bool store_answers(const Store& store, typename Store::Index at, Vec<T, V> sums,
                                  const Totals<P>& totals) {
  const auto results = call_with<Totals<P>::kCount>(
      [&](const auto&... answers) { return store.template compute<V>(at, sums, answers...); },
      [&](auto n) { return splat<V>(get<n.kValue>(totals.all).answer()); });
  store.template store<V>(at, results);
  bool is_doubtful = false;
#pragma unroll
  for (int v = 0; v < V; ++v) is_doubtful |= get<decltype(results)::kSize - 1>(results)[v];
  return is_doubtful;
}

template <class P>
MATFUSE_INLINE void mark_doubt(const P& p, i64 flat_row) {
  if constexpr (P::kMarksDoubts) p.doubts[0] = p.doubts[P::kDoubtsByRow ? 1 + flat_row : 0] = true;
}

// A piece is a few neighbours in a row of the second product, or the row if there is none.
template <class P>
MATFUSE_INLINE void finish_piece(const P& p, i64 piece) {
  using T = typename P::Number;
  constexpr int V = P::kStoreWidth;
  const int column = int(p.pieces.split(piece)) * V;
  const i64 flat_row = piece;
  if (!has_work(p, flat_row)) return;
  const int row = int(p.rows.split(piece));
  const Matrix<P> matrix(p, int(piece));
  const Decay<P> decay = {p.decay, matrix.index(p.decay, row, 0)};
  const auto* parts = reinterpret_cast<const Totals<P>*>(p.part_totals) + flat_row;

  auto top = P::Peak::identity();
  if constexpr (P::kPeak >= 0) {
    for (int n = 0; n < p.parts.size; ++n) top = P::Peak::combine(top, parts[n * p.all_rows].top());
  }
  Totals<P> totals;
  Sum<T> sums[V];
#pragma unroll(Totals<P>::kCount <= 4 ? 4 : 1)
  for (int n = 0; n < p.parts.size; ++n) {
    Totals<P> part = parts[n * p.all_rows];
    T factor = 1;
    if constexpr (P::kPeak >= 0) {
      part.raise_top(top, decay);
      const auto moved = part.move_base(top, decay);
      if constexpr (P::kWeightsDecay) factor = moved;
    }
    totals.merge(part);
    if constexpr (P::kSlab > 0) {
      const auto own = load_vector<V>(p.part_sums + (n * p.all_rows + flat_row) * p.pitch + column);
#pragma unroll
      for (int v = 0; v < V; ++v) sums[v].add(own[v], factor), sums[v].settle();
    }
  }

  bool is_doubtful = totals.is_doubtful;
  if (column == 0) {
    is_doubtful |=
        store_answers(p.store_row, matrix.index(p.store_row, row, 0), Vec<T, 1>{}, totals);
  }
  if constexpr (P::kSlab > 0) {
    is_doubtful |= store_answers(p.store_sums, matrix.index(p.store_sums, row, column),
                                 vector_of<V>([&](int v) { return sums[v].answer(); }), totals);
  }
  if (is_doubtful) mark_doubt(p, flat_row);
}

}  // namespace pairs

template <class P>
__device__ void finish_pairs(const P& p) {
  if (!pairs::has_work(p)) return;
  const i64 count = p.all_rows * p.pieces.size, threads = i64(gridDim.x) * blockDim.x;
  for (i64 piece = i64(blockIdx.x) * blockDim.x + threadIdx.x; piece < count; piece += threads) {
    pairs::finish_piece(p, piece);
  }
}

}  // namespace matfuse::device
