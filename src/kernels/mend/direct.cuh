// A thin product takes little longer than a launch, so each block mends its own tile.
#pragma once

#include "kernels/matmul/plain/direct.cuh"
#include "kernels/mend/mend.cuh"

namespace matfuse::device {

// Apart, so that the product keeps its own choice of registers.
template <class P>
__noinline__ __device__ void mend_tile(const P& p) {
  MendedTile<P>(p).run();
}

template <class P>
__device__ void mended_product(const P& p) {
  using T = typename P::Element;
  bool in_doubt = P::kAlwaysStores;
  direct_product(p, [&](T sum) { in_doubt |= mending::is_in_doubt(sum, T(p.depth), P::kSpills); });
  if (__syncthreads_or(in_doubt)) mend_tile(p);
}

}  // namespace matfuse::device
