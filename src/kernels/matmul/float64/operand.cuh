// Brings tiles of a float64 product's operands into shared memory.
//
// Both operands are seen as [batch..., row, k], so a row of the right one is a column of the
// result. Each is either plain memory, which is copied asynchronously, or a functor.
#pragma once

#include "kernels/matmul/tensor_cores.cuh"
#include "kernels/matmul/tiling.cuh"

namespace matfuse::device {

// A tile is kept as lines that run the way its operand does in memory, along k or across it.
// kWidth is the number of doubles that one copy can move, or 0 for a functor.
template <int kRowCount, int kDepthCount, bool kLinesAlongK, int kCopyWidth>
struct OperandTile {
  static constexpr int kRows = kRowCount, kDepth = kDepthCount, kWidth = kCopyWidth;
  static constexpr bool kAlongK = kLinesAlongK;
  static constexpr int kLines = kAlongK ? kRows : kDepth;
  static constexpr int kLength = kAlongK ? kDepth : kRows;

  // Half a warp reads 4 doubles from each of 4 lines, and the padding puts those in all the banks.
  alignas(16) double lines[kLines][kLength + 4];

  MATFUSE_INLINE double at(int row, int k) const { return kAlongK ? lines[row][k] : lines[k][row]; }
};

// The values of k from `first` to `last`.
struct Depths {
  int first, last;

  MATFUSE_INLINE Depths operator&(Depths other) const {
    return {max(first, other.first), min(last, other.last)};
  }
  MATFUSE_INLINE bool contains(int k) const { return first <= k && k <= last; }
};

// An operand is zero, and is not read, except where lowest <= k - row <= highest.
struct OperandBand {
  int lowest, highest;

  MATFUSE_INLINE static OperandBand of(const i64 (&bounds)[2]) {
    return {int(bounds[0]), int(bounds[1])};
  }

  MATFUSE_INLINE bool holds(int row, int k) const { return wholly_holds(row, 1, 1).contains(k); }

  // Where a block of `rows` by `depth` can start, to lie wholly or partly in the band.
  MATFUSE_INLINE Depths wholly_holds(int row, int rows, int depth) const {
    return {row + lowest + rows - 1, row + highest - (depth - 1)};
  }
  MATFUSE_INLINE Depths partly_holds(int row, int rows, int depth) const {
    return {row + lowest - (depth - 1), row + highest + rows - 1};
  }
};

// The part of an operand that goes into one tile.
struct OperandPart {
  int batch;
  int row, k;       // where it starts
  int rows, depth;  // how much of the operand is left from there
};

// What is worked out from this stays in the loop over k, instead of being hoisted and then spilled.
MATFUSE_INLINE u32 fresh_thread_index() {
  u32 thread = threadIdx.x;
  pin(thread);
  return thread;
}

// A warpgroup covers a tile in passes, with neighbouring threads on a 128-byte segment of a line.
template <int V>
struct Pass {
  static constexpr int kSegment = 16;
  static constexpr int kLines = kWarpgroupSize * V / kSegment;

  u32 thread = fresh_thread_index() % kWarpgroupSize;
  int line = thread * V / kSegment;
  int offset = thread * V % kSegment;
};

// `count_at(line, offset)` says how many of the V doubles there are wanted.
template <int V, class Tile, class Count>
MATFUSE_INLINE void copy_lines(const double* from, i64 line_stride, i64 stride, Count count_at,
                               Tile& tile) {
  const Pass<V> pass;
  from += pass.line * line_stride + pass.offset * stride;
#pragma unroll 2
  for (int first = 0; first < Tile::kLines; first += pass.kLines) {
#pragma unroll
    for (int segment = 0; segment < Tile::kLength; segment += pass.kSegment) {
      const int line = first + pass.line;
      const int offset = segment + pass.offset;
      copy_async<8 * V>(&tile.lines[line][offset], from + segment * stride,
                        8 * count_at(line, offset));
    }
    from += pass.kLines * line_stride;
  }
}

template <int Rank>
struct PlainIndexing {
  static constexpr int kRank = Rank;
  using Offset = i64;
  using Index = Coord<i64, Rank>;
};

// `strides` are those of [batch..., row, k].
template <class Tile, class P, int kRank>
MATFUSE_INLINE void copy_tile(const P& p, const double* origin, const i64 (&strides)[kRank],
                              OperandBand band, OperandPart part, Tile& tile) {
  const auto corner = matrix_index<PlainIndexing<kRank>>(p, part.batch, part.row, part.k);
#pragma unroll
  for (int axis = 0; axis < kRank; ++axis) origin += corner[axis] * strides[axis];

  constexpr int V = Tile::kWidth;
  const i64 line_stride = strides[kRank - (Tile::kAlongK ? 2 : 1)];
  const i64 stride = V > 1 ? 1 : strides[kRank - (Tile::kAlongK ? 1 : 2)];
  const int lines = Tile::kAlongK ? part.rows : part.depth;
  const int length = Tile::kAlongK ? part.depth : part.rows;

  const auto in_band = [&](int line, int offset) -> int {
    return line < lines && offset < length &&
           band.holds(part.row + (Tile::kAlongK ? line : offset),
                      part.k + (Tile::kAlongK ? offset : line));
  };
  const auto in_operand = [&](int line, int offset) {
    return line < lines ? max(0, min(V, length - offset)) : 0;
  };
  if (P::kBanded && !band.wholly_holds(part.row, Tile::kRows, Tile::kDepth).contains(part.k)) {
    copy_lines<1>(origin, line_stride, stride, in_band, tile);
  } else if (lines < Tile::kLines || length < Tile::kLength) {
    copy_lines<V>(origin, line_stride, stride, in_operand, tile);
  } else {
    copy_lines<V>(origin, line_stride, stride, [](int, int) { return V; }, tile);
  }
}

// Every load goes out before any arithmetic: that waits for a gap in the tensor cores' work, and so
// would a load behind it. Indices are clamped rather than tested, so that the compiler sees which
// loads of a vector are the same.
template <class Tile, class P, class Functor>
MATFUSE_INLINE void compute_tile(const P& p, const Functor& functor, OperandPart part, Tile& tile) {
  const Pass<1> pass;
  constexpr int kSegments = Tile::kLength / pass.kSegment;
  constexpr int kValues = Tile::kLines / pass.kLines * kSegments;
  const auto line = [&](int i) { return i / kSegments * pass.kLines + pass.line; };
  const auto offset = [&](int i) { return i % kSegments * pass.kSegment + pass.offset; };
  const auto row = [&](int i) { return Tile::kAlongK ? line(i) : offset(i); };
  const auto k = [&](int i) { return Tile::kAlongK ? offset(i) : line(i); };
  const auto index = [&](int i) {
    return matrix_index<Functor>(p, part.batch, part.row + min(row(i), part.rows - 1),
                                 part.k + min(k(i), part.depth - 1));
  };

  typename Functor::template Loaded<1> loaded[kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) loaded[i] = functor.template fetch<1>(index(i));
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kValues; ++i) {
    const double value = get<0>(functor.template finish<1>(index(i), loaded[i]))[0];
    tile.lines[line(i)][offset(i)] = k(i) < part.depth ? value : 0;
  }
}

}  // namespace matfuse::device
