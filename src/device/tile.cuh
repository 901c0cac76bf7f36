// A thread's share of a matrix that is spread over the registers of many.
#pragma once

#include "device/warp.cuh"

namespace matfuse::device {

// The values lie in the order of wgmma's sums: by pairs of columns, then by row.
template <class T, int kRows, int kColumns>
struct Tile {
  T values[kRows * kColumns];

  MATFUSE_INLINE T& operator()(int r, int c) { return values[place(r, c)]; }
  MATFUSE_INLINE T operator()(int r, int c) const { return values[place(r, c)]; }

  // Calls fn(r, c) for every kStep-th column, from left to right.
  template <int kStep = 1, class Fn>
  static MATFUSE_INLINE void each(Fn fn) {
#pragma unroll
    for (int c = 0; c < kColumns; c += kStep) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) fn(r, c);
    }
  }

  MATFUSE_INLINE void scale_row(int r, T factor) {
#pragma unroll
    for (int c = 0; c < kColumns; ++c) (*this)(r, c) *= factor;
  }

 private:
  static MATFUSE_INLINE constexpr int place(int r, int c) {
    return (c / 2 * kRows + r) * 2 + c % 2;
  }
};

// kLanes neighbouring threads share kRows rows, and take kWidth columns each, by turns.
template <int Rows, int Columns, int Lanes, int Width>
struct Interleaved {
  static constexpr int kRows = Rows, kColumns = Columns, kLanes = Lanes, kWidth = Width;

  static MATFUSE_INLINE int lane() { return threadIdx.x % kLanes; }
  static MATFUSE_INLINE int column(int c) {
    return c / kWidth * kLanes * kWidth + lane() * kWidth + c % kWidth;
  }
};

// Where wgmma leaves its sums, with 64 rows for each warpgroup.
template <int kAllColumns>
struct TensorLayout : Interleaved<2, kAllColumns / 4, 4, 2> {
  static MATFUSE_INLINE int row(int r) { return warp_index() * 16 + lane_index() / 4 + r * 8; }
};

template <int kAllColumns>
using TensorTile = Tile<float, 2, kAllColumns / 4>;

}  // namespace matfuse::device
