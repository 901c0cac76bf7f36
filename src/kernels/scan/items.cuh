// A scan's values. An item holds one element of each array that is scanned.
//
// The identity is only ever stored, never given to the rule: a rule such as a * h + b would turn
// its 0 into NaN beside an Inf, and a sum would lose the sign of -0.
#pragma once

#include "device/warp.cuh"
#include "kernels/axis_groups.cuh"

namespace matfuse::device {

// A Tuple without its empty last member, which would double the size of a lone float.
template <class Values>
struct Packed {
  static constexpr int kSize = Values::kSize;
  decltype(Values::first) first;
  Packed<decltype(Values::rest)> rest;
};

template <class T>
struct Packed<Tuple<T>> {
  static constexpr int kSize = 1;
  T first;
};

template <class P, bool = P::kWide>
struct ItemFor {
  using Type = Packed<typename P::Load::template Results<1>>;
};

// The product of a stretch of floats may be out of range while no prefix's is.
template <class P>
struct ItemFor<P, true> {
  using Type = scalar::Wide<typename P::Element>;
};

template <class P>
using Item = typename ItemFor<P>::Type;

// to[target] = from[source], in each member of two tuples of vectors.
template <class To, class From>
MATFUSE_INLINE void copy_lane(To& to, int target, const From& from, int source) {
  to.first[target] = from.first[source];
  if constexpr (To::kSize > 1) copy_lane(to.rest, target, from.rest, source);
}

template <class P, class Results>
MATFUSE_INLINE Item<P> item_at(const Results& results, int lane) {
  if constexpr (P::kWide) {
    return Item<P>(results.first[lane]);
  } else {
    Item<P> item;
    copy_lane(item, 0, results, lane);
    return item;
  }
}

template <class P>
MATFUSE_INLINE Item<P> identity_item(const P& p) {
  return item_at<P>(p.identity.template compute<1>({}), 0);
}

template <class P>
MATFUSE_INLINE Item<P> join(const P& p, const Item<P>& earlier, const Item<P>& later) {
  if constexpr (P::kWide) {
    const Item<P> product = earlier * later;
    return {product.significand, scalar::held_within(product.exponent, scalar::kFurthestExponent)};
  } else {
    const auto rule = [&](const auto&... all) {
      return item_at<P>(p.rule.template compute<1>({}, all...), 0);
    };
    return spread([&](const auto&... rest) { return spread(rule, earlier, rest...); }, later);
  }
}

// Stores item_of(0) to item_of(V - 1), which are neighbours, through the fused code.
template <int V, class P, class ItemOf>
MATFUSE_INLINE void store_items(const P& p, typename P::Store::Index at, ItemOf item_of) {
  typename P::Load::template Results<V> items;
#pragma unroll
  for (int i = 0; i < V; ++i) {
    if constexpr (P::kWide) {
      items.first[i] = item_of(i).rounded();
    } else {
      copy_lane(items, i, item_of(i), 0);
    }
  }
  const auto rest = [&](const auto&... all) { return p.store.template compute<V>(at, all...); };
  p.store.template store<V>(at, spread(rest, items));
}

}  // namespace matfuse::device
