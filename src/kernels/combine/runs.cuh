// Combining rows whose positions have been sorted. A thread walks a chunk of them, for a few
// columns. It combines each run of one position into the target, but for a run that began in an
// earlier chunk. Those are left as a shorter list of the same kind, in which -1 is no position.
#pragma once

#include "device/index.cuh"

namespace matfuse::device {

template <class P>
MATFUSE_INLINE void combine_runs(const P& p) {
  constexpr int kWidth = P::kWidth, kBatch = P::kBatch;
  i64 slice = i64(blockIdx.x) * P::kThreads + threadIdx.x;
  if (slice >= p.threads) return;
  const i64 column = p.vectors.split(slice) * kWidth, chunk = p.chunks.split(slice);
  const i64 first = chunk * P::kChunk, end = min(first + P::kChunk, p.count);

  const auto entry = [&](i64 i) {  // a position, and the row of values for it
    return p.entries.template compute<1>({typename P::Entries::Offset(i)});
  };
  const auto at = [&]<class Functor>(const Functor&, i64 row) {
    using Offset = typename Functor::Offset;
    return typename Functor::Index{Offset(slice), Offset(row), Offset(column)};
  };
  const auto read = [&](const auto& functor, i64 row) {
    return get<0>(functor.template compute<kWidth>(at(functor, row)));
  };
  Vec<typename P::Value, kWidth> total = {};
  const auto write = [&](const auto& functor, i64 row) {
    const auto place = at(functor, row);
    functor.template store<kWidth>(place, functor.template compute<kWidth>(place, total));
  };

  i64 open = get<0>(entry(first))[0];
  bool continues = first > 0 && open >= 0 && open == get<0>(entry(first - 1))[0];
  if (slice == 0 && column == 0) p.left_positions[chunk] = continues ? open : -1;
  const auto close = [&] {
    if (open >= 0) continues ? write(p.left_values, chunk) : write(p.store, open);
    continues = false;
  };
  for (i64 start = first; start < end; start += kBatch) {
    i64 positions[kBatch];
    decltype(total) values[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const auto found = entry(min(start + i, end - 1));
      positions[i] = get<0>(found)[0];
      values[i] = read(p.values, get<1>(found)[0]);
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (start + i >= end) break;
      const bool is_first = start + i == first;
      if (is_first && continues) {
        total = values[i];
        continue;
      }
      if (is_first || positions[i] != open) {
        if (!is_first) close();
        open = positions[i];
        if (open >= 0) total = read(p.target, open);
      }
      total = get<0>(p.rule.template compute<kWidth>({}, total, values[i]));
    }
  }
  close();
}

}  // namespace matfuse::device
