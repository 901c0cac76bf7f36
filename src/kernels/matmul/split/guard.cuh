// What keeps the split products accurate on any input. A sum is in doubt if it is so small that the
// bits which tiny values lost could matter, or if it is not finite. As a last resort, a warp
// computes that part of its tile again from the float32 operands, on the float64 tensor cores,
// where products are exact and nothing overflows.
#pragma once

#include "kernels/matmul/split/halves.cuh"
#include "kernels/matmul/split/sums.cuh"
#include "kernels/matmul/tensor_cores.cuh"

namespace matfuse::device::split {

// A warp's sums are judged and repaired in parts of kPart columns. Gives a bit for each part in
// which some lane has a sum that fails `is_sound(r, c)`.
template <int kPart, int kWidth, class Test>
MATFUSE_INLINE u32 doubtful_parts(const Sums<kWidth>& sums, Test is_sound) {
  u32 doubtful = 0;
  sums.each([&](int r, int c) {
    if (!is_sound(r, c)) doubtful |= 1U << 4 * c / kPart;
  });
  return __reduce_or_sync(kAllLanes, doubtful);
}

// Sums of fp16 halves, which still have their columns' scaling.
template <int kWidth>
struct ScaledSums : Sums<kWidth> {
  // For each of the thread's two rows, over the k blocks so far.
  float doubt[2];
  float largest_scale[2];

  // Takes note of the block's rows, and gives the scales of this thread's two.
  MATFUSE_INLINE void expose_to(const Line* rows, float (&scale)[2]) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const Line line = rows[this->row(r)];
      scale[r] = line.scale;
      doubt[r] = fmaf(line.doubt, line.scale, doubt[r]);
      largest_scale[r] = fmaxf(largest_scale[r], line.scale);
    }
  }

  // Returns the doubtful parts. With kIsMarked, a row that holds Inf or NaN has that for a scale.
  // None of its sums is finite then: NaN makes them all NaN, and one that is infinite is right.
  template <int kPart, bool kIsMarked = false>
  MATFUSE_INLINE u32 unscale(const Line* columns) {
    bool has_nan[2];
    float most[2];
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const bool has_infinity = kIsMarked && scalar::is_infinite(largest_scale[r]);
      has_nan[r] = kIsMarked && doubt[r] != doubt[r];
      most[r] = has_infinity ? largest_scale[r] : 0x1.fffffep126F;
      if (has_infinity) largest_scale[r] = doubt[r] = 0;
    }
    return doubtful_parts<kPart>(*this, [&](int r, int c) {
      const Line column = columns[this->column(c)];
      float& sum = (*this)(r, c);
      const float least = fmaf(largest_scale[r], column.doubt, doubt[r]);
      const bool large_enough = (fabsf(sum) >= least) | (column.scale == 0);
      sum *= column.scale;
      return (large_enough & (fabsf(sum) <= most[r])) | has_nan[r];
    });
  }
};

// A block's lines of a functor over [..., line, k]. Those past the last repeat it.
template <class Functor>
struct Lines {
  const Functor& functor;
  typename Functor::Index first;
  int count;  // in the whole matrix

  MATFUSE_INLINE int line(int i) const { return min(int(first[kRank - 2]) + i, count - 1); }

  MATFUSE_INLINE typename Functor::Index at(int i, int k = 0) const {
    auto index = first;
    index[kRank - 2] = line(i);
    index[kRank - 1] = k;
    return index;
  }

 private:
  static constexpr int kRank = Functor::kRank;
};

// The float32 operands of a block.
template <class Left, class Right>
struct Operands {
  Lines<Left> left;
  Lines<Right> right;
  int k_begin, k_end;
};

// Four values along k, V at a time. Those from `end` on are 0, and no load needs a branch.
template <int V, class Functor>
MATFUSE_INLINE Vec<float, 4> four_terms(const Functor& operand, typename Functor::Index at, int k,
                                        int end) {
  Vec<float, 4> values;
#pragma unroll
  for (int v = 0; v < 4; v += V) {
    at[Functor::kRank - 1] = min(k + v, end - V);
    const auto made = get<0>(operand.template compute<V>(at));
#pragma unroll
    for (int lane = 0; lane < V; ++lane) values[v + lane] = k + v < end ? made[lane] : 0;
  }
  return values;
}

// Adds 16 * kRepairRuns terms to a warp's 16 by 8 * kTiles sums. A lane takes four neighbours along
// k, which is not mma's order, but any order will do that both operands share.
template <class P, int kTiles, class Source>
MATFUSE_INLINE void add_exactly(const Source& source, int first_column, int first_k,
                                double (&sums)[kTiles][4]) {
  Vec<float, 4> a[P::kRepairRuns][2], b[P::kRepairRuns][kTiles];
#pragma unroll
  for (int run = 0; run < P::kRepairRuns; ++run) {
    const int k = first_k + run * 16 + lane_index() % 4 * 4;
    const auto four = [&](const auto& lines, int line) {
      return four_terms<P::kRunWidth>(lines.functor, lines.at(line), k, source.k_end);
    };
#pragma unroll
    for (int r = 0; r < 2; ++r) a[run][r] = four(source.left, Sums<8>::row(r));
#pragma unroll
    for (int t = 0; t < kTiles; ++t) {
      b[run][t] = four(source.right, first_column + t * 8 + lane_index() / 4);
    }
  }
#pragma unroll
  for (int run = 0; run < P::kRepairRuns; ++run) {
    double left[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) left[i] = a[run][i % 2][i / 2];
#pragma unroll
    for (int t = 0; t < kTiles; ++t) {
      const Vec<float, 4>& right = b[run][t];
      mma_float64(sums[t], left, {right[0], right[1], right[2], right[3]});
    }
  }
}

// Recomputes the doubtful parts. `amend(sum, i, j)` has the last word on each, before it is
// rounded.
template <class P, int kWidth, class Source, class Amend>
MATFUSE_INLINE void repair(Sums<kWidth>& sums, u32 doubtful, const Source& source, Amend amend) {
  constexpr int kPart = P::kPartColumns;
  for (; doubtful != 0; doubtful &= doubtful - 1) {
    const int first_column = (__ffs(doubtful) - 1) * kPart;
    double exact[kPart / 8][4] = {};
#pragma unroll 1
    for (int k = source.k_begin; k < source.k_end; k += 16 * P::kRepairRuns) {
      add_exactly<P>(source, first_column, k, exact);
    }

    TensorTile<kPart>::each([&](int r, int c) {
      const float sum =
          float(amend(exact[c / 2][2 * r + c % 2], sums.row(r), first_column + sums.column(c)));
      // Registers cannot be indexed at run time, so each part is offered the value.
#pragma unroll
      for (int first = 0; first < kWidth; first += kPart) {
        float& place = sums(r, first / 4 + c);
        place = first == first_column ? sum : place;
      }
    });
  }
}

}  // namespace matfuse::device::split
