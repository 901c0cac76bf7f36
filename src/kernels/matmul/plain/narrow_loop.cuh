// A whole loop of `state = after(state, before(state) @ fixed)` in one kernel.
//
// Rows never mix, so a team of threads takes a few rows through every step without waiting for any
// other. Each thread holds one column of their state. Four neighbours share four columns of the
// fixed matrix, a quarter of k each, so that a value read from shared memory serves four terms.
#pragma once

#include "device/warp.cuh"
#include "kernels/matmul/plain/common.cuh"

namespace matfuse::device {
namespace plain {

constexpr int kQuad = 4;

// Each thread of a quad has part of four sums. Thread i gets the whole of sum i.
template <class Sum>
MATFUSE_INLINE Sum add_across_quad(const Sum (&sums)[kQuad]) {
  const bool odd = threadIdx.x & 1, high = threadIdx.x & 2;
  const Sum first = (odd ? sums[1] : sums[0]) + shuffle_xor(odd ? sums[0] : sums[1], 1);
  const Sum second = (odd ? sums[3] : sums[2]) + shuffle_xor(odd ? sums[2] : sums[3], 1);
  return (high ? second : first) + shuffle_xor(high ? first : second, 2);
}

// A thread's part of the fixed matrix, as pieces of P::kPieceDepth rows by four columns. What the
// registers cannot hold is in shared memory.
template <class P>
struct FixedPart {
  using Run = Vec<SumOf<typename P::Element>, P::kPieceDepth>;
  static constexpr int kSpilled = P::kPieces - P::kHeldPieces;

  Run held[P::kHeldPieces][kQuad];
  Run* spilled;

  static MATFUSE_INLINE int depth(int piece) {
    return (piece * kQuad + threadIdx.x % kQuad) * P::kPieceDepth;
  }
  MATFUSE_INLINE Run& at(int piece, int column) {
    if (piece < P::kHeldPieces) return held[piece][column];
    return spilled[((piece - P::kHeldPieces) * kQuad + column) * P::kThreads + threadIdx.x];
  }

  MATFUSE_INLINE void load(const P& p, const Batch<P>& batch, int first_column) {
#pragma unroll
    for (int piece = 0; piece < P::kPieces; ++piece) {
#pragma unroll
      for (int d = 0; d < P::kPieceDepth; ++d) {
        constexpr int V = P::Fixed::kWidth;
        const int k = depth(piece) + d;
#pragma unroll
        for (int j = 0; j < kQuad; j += V) {
          const auto index = batch.index(p.fixed, pulled_inside<1>(k, p.n),
                                         pulled_inside<V>(first_column + j, p.n));
          const auto values = get<0>(p.fixed.template compute<V>(index));
#pragma unroll
          for (int v = 0; v < V; ++v) at(piece, j + v)[d] = k < int(p.n) ? values[v] : 0;
        }
      }
    }
  }
};

// Takes P::kRows rows from `top` on through the loop.
template <class P, class Operands>
MATFUSE_INLINE void run_rows(const P& p, const Batch<P>& batch, FixedPart<P>& fixed,
                             Operands& operands, typename P::Offset top, bool is_wanted) {
  using T = typename P::Element;
  using Run = typename FixedPart<P>::Run;
  const int column = threadIdx.x % P::kTeamThreads;
  const bool is_inside = column < int(p.n);
  const auto index = [&](const auto& functor, int row, auto... step) {
    return batch.index(functor, step..., pulled_inside<1>(top + row, p.m),
                       pulled_inside<1>(column, p.n));
  };

  typename P::Initial::template Results<1> state[P::kRows];
#pragma unroll
  for (int i = 0; i < P::kRows; ++i) state[i] = p.initial.template compute<1>(index(p.initial, i));

  for (i64 step = 0; step < p.count; ++step) {
    // With two copies, a thread may write the next while another still reads this one.
    auto& operand = operands[step & 1];
    typename P::After::template Loaded<1> loaded[P::kRows];
#pragma unroll
    for (int i = 0; i < P::kRows; ++i) {
      loaded[i] = p.after.template fetch<1>(index(p.after, i, step));
      const auto before = [&](auto... values) {
        return get<0>(p.before.template compute<1>(index(p.before, i, step), values...))[0];
      };
      operand[i][threadIdx.x] = is_inside ? spread(before, state[i]) : T(0);
    }
    __syncthreads();

    SumOf<T> sums[P::kRows][kQuad] = {};
#pragma unroll
    for (int piece = 0; piece < P::kPieces; ++piece) {
      const Run b[kQuad] = {fixed.at(piece, 0), fixed.at(piece, 1), fixed.at(piece, 2),
                            fixed.at(piece, 3)};
#pragma unroll
      for (int i = 0; i < P::kRows; ++i) {
        const Run a =
            reinterpret_cast<const Run&>(operand[i][threadIdx.x - column + fixed.depth(piece)]);
#pragma unroll
        for (int d = 0; d < P::kPieceDepth; ++d) {
#pragma unroll
          for (int j = 0; j < kQuad; ++j) add_term<T>(sums[i][j], a[d], b[j][d]);
        }
      }
    }

#pragma unroll
    for (int i = 0; i < P::kRows; ++i) {
      const Vec<T, 1> sum = {T(add_across_quad(sums[i]))};
      const auto after = [&](auto... values) {
        return p.after.template finish<1>(index(p.after, i, step), loaded[i], values..., sum);
      };
      state[i] = spread(after, state[i]);
    }
  }

#pragma unroll
  for (int i = 0; i < P::kRows; ++i) {
    if (is_wanted && is_inside && top + i < p.m) {
      p.initial.template store<1>(index(p.initial, i), state[i]);
    }
  }
}

}  // namespace plain

template <class P>
__device__ void narrow_loop(const P& p) {
  using namespace plain;
  using Offset = typename P::Offset;
  struct Shared {
    alignas(16) SumOf<typename P::Element> operands[2][P::kRows][P::kThreads];
  };
  Shared& shared = dynamic_shared<Shared>();

  Offset product =
      Offset(blockIdx.x) * (P::kThreads / P::kTeamThreads) + threadIdx.x / P::kTeamThreads;
  const Offset team = p.teams.split(product);
  const Batch<P> batch(p, pulled_inside<1>(product, p.batch_count));

  FixedPart<P> fixed;
  fixed.spilled = reinterpret_cast<typename FixedPart<P>::Run*>(&shared + 1);
  fixed.load(p, batch, threadIdx.x % P::kTeamThreads / kQuad * kQuad);

  for (Offset first = 0; first < Offset(p.m); first += Offset(p.teams.size) * P::kRows) {
    run_rows(p, batch, fixed, shared.operands, first + team * P::kRows, product < p.batch_count);
    __syncthreads();
  }
}

}  // namespace matfuse::device
