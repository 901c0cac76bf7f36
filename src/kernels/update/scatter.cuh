// Values that go to positions which are known only at run time.
#pragma once

#include "device/index.cuh"

namespace matfuse::device {

// Calls `use(element, value, position)` for this thread's elements, once all are loaded.
template <class P, class Use>
MATFUSE_INLINE void for_each_item(const P& p, Use use) {
  using Items = typename P::Items;
  const i64 first = i64(blockIdx.x) * (P::kThreads * P::kEach) + threadIdx.x;
  typename Items::template Results<1> items[P::kEach];
#pragma unroll
  for (int i = 0; i < P::kEach; ++i) {
    const i64 element = first + i * P::kThreads;
    if (element < p.count) items[i] = p.items.template compute<1>(unravel<Items>(element, p.shape));
  }
#pragma unroll
  for (int i = 0; i < P::kEach; ++i) {
    const i64 element = first + i * P::kThreads;
    if (element < p.count) use(element, get<0>(items[i])[0], get<1>(items[i])[0]);
  }
}

// Where positions may repeat, these two first find the last element that goes to each. They touch
// only the positions in use, so the work does not grow with the target.
template <class P>
MATFUSE_INLINE void clear_claims(const P& p) {
  for_each_item(p, [&](i64, auto, i64 position) { p.claims[position] = 0; });
}

template <class P>
MATFUSE_INLINE void claim(const P& p) {
  for_each_item(p, [&](i64 element, auto, i64 position) {
    atomicMax(p.claims + position, typename P::Claim(element));
  });
}

template <class P>
MATFUSE_INLINE void scatter(const P& p) {
  for_each_item(p, [&](i64 element, auto value, i64 position) {
    if constexpr (P::kRepeats) {
      if (p.claims[position] != element) return;
    }
    p.target[position] = value;
  });
}

}  // namespace matfuse::device
