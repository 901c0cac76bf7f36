#pragma once

#include "device/core.cuh"

namespace matfuse::device {

// Finishes a functor at one index, with another functor's results as its arguments.
template <class Functor, class Values>
MATFUSE_INLINE auto finish_with(const Functor& functor, typename Functor::Index at,
                                const typename Functor::template Loaded<1>& loaded,
                                const Values& values) {
  return spread([&](const auto&... all) { return functor.template finish<1>(at, loaded, all...); },
                values);
}

// The same index, for a functor whose offsets may have another width.
template <class Functor, class Index>
MATFUSE_INLINE typename Functor::Index index_for(const Index& at) {
  typename Functor::Index converted = {};
#pragma unroll
  for (int axis = 0; axis < Functor::kRank; ++axis) converted[axis] = at[axis];
  return converted;
}

}  // namespace matfuse::device
