// Exact sums in one table, which has a plane for each limb. A sample decides where the limbs begin,
// so that most terms fall in the fewest, and their planes come first.
#pragma once

#include "kernels/combine/limbs.cuh"
#include "kernels/combine/table.cuh"

namespace matfuse::device {

struct Planes {
  int exponent;  // the sample's greatest
  LimbsInUse in_use;
};

// The usual limb is first, then the lower ones, and then the highest.
template <class P>
MATFUSE_INLINE i64 slot_of(const P& p, const Limbs<P>& limbs, int limb, i64 position) {
  const int plane = limbs.usual - limb + (limb > limbs.usual ? P::kLimbs : 0);
  return (limb == limbs.kInfinities ? limb : plane) * p.elements + position;
}

// The first planes are cleared last, to leave them in the cache.
template <class P>
MATFUSE_INLINE void clear_limbs(const P& p) {
  using L = Limbs<P>;
  const i64 start = (gridDim.x - 1 - blockIdx.x) * i64(P::kThreads * P::kEach) + threadIdx.x;
#pragma unroll
  for (int i = 0; i < P::kEach; ++i) {
    if (start + i * P::kThreads < p.words) p.table[start + i * P::kThreads] = 0;
  }
  if (blockIdx.x > 0) return;

  const auto at = unravel<typename P::Terms>(threadIdx.x * p.spacing % p.count, p.shape);
  const int top = L::exponent_among(get<0>(p.terms.template compute<1>(at))[0]);
  if (threadIdx.x == 0) *p.state = {top, L::up_to(top).at_first()};
}

template <class P>
MATFUSE_INLINE void add_to_limbs(const P& p) {
  const auto limbs = Limbs<P>::up_to(p.state->exponent);
  LimbsInUse in_use = limbs.at_first();
  const Table<P> table(p);
  for_each_term(p, [&](typename P::Float x, i64 position) {
    limbs.split(x, in_use, [&](int limb, u64 word) {
      table.combine(slot_of(p, limbs, limb, position), word);
    });
  });
  table.flush();
  p.state->in_use.include(in_use);
}

template <class P>
MATFUSE_INLINE void round_limbs(const P& p) {
  const i64 element = i64(blockIdx.x) * P::kThreads + threadIdx.x;
  if (element >= p.elements) return;
  const Planes state = *p.state;
  const auto limbs = Limbs<P>::up_to(state.exponent);
  p.target[element] = limbs.added(p.target[element], state.in_use, [&](int limb) {
    return p.table[slot_of(p, limbs, limb, element)];
  });
}

}  // namespace matfuse::device
