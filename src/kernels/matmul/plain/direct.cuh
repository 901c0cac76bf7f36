// A product whose operands go straight from memory to registers. That suits every shape in which
// values are used only a few times, or in which latency rules.
//
// A block's threads are spread over columns, k, rows and the batch. Those that differ only along k
// add up their sums at the end. Every element is summed in the same order, so a symmetric product
// comes out exactly symmetric.
#pragma once

#include "device/warp.cuh"
#include "kernels/matmul/plain/common.cuh"

namespace matfuse::device {
namespace plain {

// An operand's values at a thread's lines and depths.
template <class P, class Lines, class Depths>
struct Fragment {
  SumOf<typename P::Element> at[Lines::kCount][Depths::kCount];

  template <bool kAlongDepth, bool kAtEdge, class Operand>
  MATFUSE_INLINE void load(const P& p, const Operand& operand, const Batch<P>& batch,
                           const Lines& lines, i64 line_count, const Depths& depths) {
    constexpr int V = Operand::kWidth;
    constexpr int kLineStep = kAlongDepth ? 1 : V, kDepthStep = kAlongDepth ? V : 1;
#pragma unroll
    for (int d = 0; d < Depths::kCount; d += kDepthStep) {
      const auto k = kAtEdge ? pulled_inside<kDepthStep>(depths[d], p.k) : depths[d];
#pragma unroll
      for (int i = 0; i < Lines::kCount; i += kLineStep) {
        const auto line = pulled_inside<kLineStep>(lines[i], line_count);
        const auto values = get<0>(operand.template compute<V>(batch.index(operand, line, k)));
#pragma unroll
        for (int v = 0; v < V; ++v) (kAlongDepth ? at[i][d + v] : at[i + v][d]) = values[v];
      }
    }
  }
};

// Adds one step's terms. At an edge of k or of a band, some of them are not terms.
template <bool kAtEdge, class P, class Rows, class Columns, class Depths, class Sums>
MATFUSE_INLINE void add_step(const P& p, const Batch<P>& batch, const Rows& rows,
                             const Columns& columns, const Depths& depths, const Terms<P>& terms,
                             Sums& sums) {
  Fragment<P, Rows, Depths> a;
  Fragment<P, Columns, Depths> b;
  a.template load<P::kLeftAlongDepth, kAtEdge>(p, p.left, batch, rows, p.m, depths);
  b.template load<P::kRightAlongDepth, kAtEdge>(p, p.right, batch, columns, p.n, depths);
#pragma unroll
  for (int d = 0; d < Depths::kCount; ++d) {
#pragma unroll
    for (int i = 0; i < Rows::kCount; ++i) {
#pragma unroll
      for (int j = 0; j < Columns::kCount; ++j) {
        if (!kAtEdge || terms.of_element(p, rows[i], columns[j]).has(depths[d])) {
          sums.add(i, j, a.at[i][d], b.at[j][d]);
        }
      }
    }
  }
}

// Gives the first of kThreads threads, which are kStride apart in the block, the sum of their
// tiles.
template <int kThreads, int kStride, int kBlockThreads, class Sum, int kRows, int kColumns>
MATFUSE_INLINE void add_across_threads(Sum (&tile)[kRows][kColumns], int thread) {
  constexpr int kSize = kRows * kColumns, kSpan = kThreads * kStride;
  const auto sum = [&](int e) -> Sum& { return tile[e / kColumns][e % kColumns]; };
#pragma unroll
  for (int apart = kStride; apart < kSpan && apart < kWarpSize; apart *= 2) {
#pragma unroll
    for (int e = 0; e < kSize; ++e) sum(e) += shuffle_xor(sum(e), apart);
  }

  constexpr int kWarpStride = kStride > kWarpSize ? kStride : kWarpSize;
  if constexpr (kSpan > kWarpStride) {
    constexpr int kWarps = kSpan / kWarpStride, kLanes = kThreads / kWarps;
    __shared__ Vec<Sum, kSize + kSize % 2> warp_sums[kBlockThreads / kLanes];
    const int slot = threadIdx.x / (kStride * kLanes) * kStride + threadIdx.x % kStride;
    if (thread % kLanes == 0) {
#pragma unroll
      for (int e = 0; e < kSize; ++e) warp_sums[slot][e] = sum(e);
    }
    __syncthreads();
    if (thread != 0) return;
#pragma unroll 4
    for (int warp = 1; warp < kWarps; ++warp) {
      const auto other = warp_sums[slot + warp * kStride];
#pragma unroll
      for (int e = 0; e < kSize; ++e) sum(e) += other[e];
    }
  }
}

}  // namespace plain

// `look` is shown each sum that this thread stores.
template <class P, class Look>
MATFUSE_INLINE void direct_product(const P& p, Look look) {
  using namespace plain;
  using Offset = typename P::Offset;
  using Rows = Share<Offset, P::kRows, P::kRowWidth, P::kRowThreads>;
  using Columns = Share<Offset, P::kColumns, P::kColumnWidth, P::kColumnThreads>;
  using Depths = Share<Offset, P::kDepth, P::kDepthWidth, P::kDepthThreads>;

  // Neighbouring threads differ in their columns, then along the left operand's contiguous axis.
  constexpr int kRowStride = P::kColumnThreads * (P::kLeftAlongDepth ? P::kDepthThreads : 1);
  constexpr int kDepthStride = P::kColumnThreads * (P::kLeftAlongDepth ? 1 : P::kRowThreads);
  constexpr int kProductThreads = P::kColumnThreads * P::kRowThreads * P::kDepthThreads;
  const int depth_thread = threadIdx.x / kDepthStride % P::kDepthThreads;

  const BlockPlace block(p);
  const Offset product =
      Offset(block.batch) * (P::kThreads / kProductThreads) + Offset(threadIdx.x / kProductThreads);
  const Batch<P> batch(p, pulled_inside<1>(product, p.batch_count));
  const Offset top = Offset(block.row) * Rows::kSpan, bottom = top + Rows::kSpan - 1;
  const Offset west = Offset(block.column) * Columns::kSpan, east = west + Columns::kSpan - 1;
  const Rows rows(top, threadIdx.x / kRowStride % P::kRowThreads);
  const Columns columns(west, threadIdx.x % P::kColumnThreads);

  const auto terms = Terms<P>::of(p, batch).of_some(p, top, west, bottom, east);
  const auto common_terms = terms.of_every(p, top, west, bottom, east);
  Sums<typename P::Element, P::kRows, P::kColumns> sums;

  constexpr int kChainSpan = kChainLength * P::kDepthThreads;
#pragma unroll 1
  for (Offset k = terms.begin / Depths::kSpan * Depths::kSpan; k < terms.end; k += Depths::kSpan) {
    const Depths depths(k, depth_thread);
    if (common_terms.has(k, Depths::kSpan)) {
      add_step<false>(p, batch, rows, columns, depths, terms, sums);
    } else {
      add_step<true>(p, batch, rows, columns, depths, terms, sums);
    }
    if (P::kManyChains && (k + Depths::kSpan) % kChainSpan == 0) sums.end_chain();
  }
  sums.end_chain();

  add_across_threads<P::kDepthThreads, kDepthStride, P::kThreads>(sums.total, depth_thread);
  if (depth_thread == 0 && product < Offset(p.batch_count)) {
    store_tile(p, batch, rows, columns, [&](int i, int j) {
      look(sums.total[i][j]);
      return sums.total[i][j];
    });
  }
}

template <class P>
__device__ void direct_product(const P& p) {
  direct_product(p, [](auto) {});
}

}  // namespace matfuse::device
