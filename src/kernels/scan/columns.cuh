// A scan down many columns that lie side by side. Each thread walks down a vector of them.
#pragma once

#include "kernels/scan/totals.cuh"

namespace matfuse::device {

// Adds the total of run number `earlier_runs` to a binary tree, and returns the total of all its
// runs. `subtrees` has a total for each set bit of their number, as when one is added to it.
template <class P>
MATFUSE_INLINE Item<P> add_run(const P& p, Item<P>* subtrees, u64 earlier_runs, Item<P> total) {
  int level = 0;
#pragma unroll 1
  for (; earlier_runs >> level & 1; ++level) total = join(p, subtrees[level], total);
  subtrees[level] = total;
#pragma unroll 1
  while (earlier_runs >> ++level != 0) {
    if (earlier_runs >> level & 1) total = join(p, subtrees[level], total);
  }
  return total;
}

// With kLevels above 0, the totals start again after each kRun steps, so that errors grow as in a
// pairwise sum.
template <class P>
__device__ void scan_columns(const P& p) {
  using Position = typename P::Position;
  constexpr int V = P::Load::kWidth;
  const Position column = (Position{blockIdx.x} * P::kThreads + threadIdx.x) * V;
  const Position length = p.length;
  if (column >= static_cast<Position>(p.columns)) return;

  constexpr bool kRestarts = P::kLevels > 0;
  Item<P> subtrees[V][kRestarts ? P::kLevels : 1];
  Item<P> earlier_runs[V], in_run[V], totals[V];
#pragma unroll
  for (int i = 0; i < V; ++i) earlier_runs[i] = in_run[i] = totals[i] = identity_item(p);

#pragma unroll 1
  for (Position first = 0; first < length; first += P::kUnroll) {
    typename P::Load::template Loaded<V> loaded[P::kUnroll] = {};
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) {
      if (first + u < length)
        loaded[u] = p.load.template fetch<V>(load_index(p, first + u, column));
    }
    const bool starts_run = kRestarts ? first % P::kRun == 0 : first == 0;
    if (starts_run && first > 0) {
#pragma unroll
      for (int i = 0; i < V; ++i) {
        earlier_runs[i] = add_run(p, subtrees[i], first / P::kRun - 1, in_run[i]);
      }
    }
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) {
      const Position step = first + u;
      if (step >= length) break;
      const auto results = p.load.template finish<V>(load_index(p, step, column), loaded[u]);
      store_items<V>(p, store_index(p, step, column), [&](int i) {
        const Item<P> before = totals[i];
        const Item<P> next = item_at<P>(results, i);
        in_run[i] = starts_run && u == 0 ? next : join(p, in_run[i], next);
        totals[i] = kRestarts && first >= P::kRun ? join(p, earlier_runs[i], in_run[i]) : in_run[i];
        if constexpr (P::kMends) {  // once a run has overflowed, the sum goes on as written
          const auto finite_or = [](auto a, auto b) { return scalar::is_finite(a) ? a : b; };
          totals[i] = by_member(totals[i], join(p, before, next), finite_or);
        }
        return P::kExclusive ? before : totals[i];
      });
    }
  }
}

}  // namespace matfuse::device
