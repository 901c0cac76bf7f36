// The total of a stretch of items. That of a sum may overflow although no prefix does, so with
// kMends it is also kept scaled down, as in reduce/overflow.cuh.
#pragma once

#include "kernels/scan/items.cuh"

namespace matfuse::device {

template <class Values>
MATFUSE_INLINE bool all_finite(const Packed<Values>& item) {
  if constexpr (Values::kSize > 1) {
    if (!all_finite(item.rest)) return false;
  }
  return scalar::is_finite(item.first[0]);
}

template <class Values, class Function>
MATFUSE_INLINE Packed<Values> by_member(Packed<Values> a, const Packed<Values>& b, Function f) {
  a.first[0] = f(a.first[0], b.first[0]);
  if constexpr (Values::kSize > 1) a.rest = by_member(a.rest, b.rest, f);
  return a;
}

template <class Values>
MATFUSE_INLINE Packed<Values> scaled_down(const Packed<Values>& item) {
  return by_member(item, item, [](auto term, auto) { return term * scalar::kScaleDown; });
}

template <class P, bool = P::kMends>
struct Total {
  Item<P> plain;

  static MATFUSE_INLINE Total of(const Item<P>& item) { return {item}; }
  MATFUSE_INLINE Item<P> item() const { return plain; }
};

template <class P>
struct Total<P, true> {
  Item<P> plain, scaled;

  static MATFUSE_INLINE Total of(const Item<P>& item) { return {item, scaled_down(item)}; }
  MATFUSE_INLINE Item<P> item() const {
    return by_member(plain, scaled, [](auto a, auto b) { return scalar::mended(a, b); });
  }
};

template <class P>
MATFUSE_INLINE Total<P> join(const P& p, const Total<P>& earlier, const Total<P>& later) {
  Total<P> both = {join(p, earlier.plain, later.plain)};
  if constexpr (P::kMends) both.scaled = join(p, earlier.scaled, later.scaled);
  return both;
}

// An inclusive scan over the first `Lanes` lanes of a warp. A lane's result reaches back only to
// lane `first`, where its row starts. The scaled totals take part only after an overflow.
template <int Lanes = kWarpSize, class P>
MATFUSE_INLINE Total<P> scan_lanes(const P& p, const Total<P>& total, int first) {
  const int reach = lane_index() - scalar::maximum(first, 0);
  const auto scanned = [&](Item<P> item) {
#pragma unroll
    for (int distance = 1; distance < Lanes; distance *= 2) {
      const Item<P> earlier = shuffle_up(item, distance);
      if (distance <= reach) item = join(p, earlier, item);
    }
    return item;
  };
  if constexpr (Lanes == 1) return total;
  Total<P> result = Total<P>::of(scanned(total.plain));
  if constexpr (P::kMends) {
    const bool has_overflowed = __any_sync(kAllLanes, !all_finite(result.plain));
    if (__builtin_expect(has_overflowed, false)) result.scaled = scanned(total.scaled);
  }
  return result;
}

}  // namespace matfuse::device
