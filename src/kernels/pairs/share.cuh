// How the pairs are shared out: by matrix of the batch, block of rows, part of the columns, and
// slab of a second product's columns.
#pragma once

#include "device/index.cuh"

namespace matfuse::device::pairs {

// One matrix of the batch. Every functor's domain is the batch and two more axes.
template <class P>
struct Matrix {
  Coord<int, P::kBatchRank> position;

  MATFUSE_INLINE Matrix(const P& p, int number) {
    unravel_into<0, P::kBatchRank>(position, number, p.batch_shape);
  }

  template <class Functor>
  MATFUSE_INLINE typename Functor::Index index(const Functor&, int first, int second) const {
    typename Functor::Index at;
#pragma unroll
    for (int axis = 0; axis < P::kBatchRank; ++axis) at[axis] = position[axis];
    at[P::kBatchRank] = first;
    at[P::kBatchRank + 1] = second;
    return at;
  }

  MATFUSE_INLINE i64 offset(const i64* strides) const {
    i64 total = 0;
#pragma unroll
    for (int axis = 0; axis < P::kBatchRank; ++axis) total += position[axis] * strides[axis];
    return total;
  }
};

template <class P>
struct Share {
  int block, slab, part, number;  // the last is the matrix's
  int band_begin, band_end;       // the tiles of columns that matter to the block's rows
  int begin, end;                 // this part of those

  MATFUSE_INLINE Share(const P& p, int item) : number(item) {
    block = p.blocks.split(number);
    slab = p.slabs.split(number);
    part = p.parts.split(number);
    band_begin = 0, band_end = int(p.tiles);
    if constexpr (P::kSkips) {
      if (p.highest < p.columns) block = int(p.blocks.size) - 1 - block;  // the longest go first
      const i64 first = max(first_row() + p.lowest, i64(0));
      const i64 last = min(first_row() + P::kBlockRows - 1 + p.highest, p.columns - 1);
      band_begin = first <= last ? int(first / P::kTileColumns) : 0;
      band_end = first <= last ? int(last / P::kTileColumns) + 1 : 0;
    }
    const i64 count = band_end - band_begin;
    begin = band_begin + int(p.parts.quotient(count * part));
    end = band_begin + int(p.parts.quotient(count * (part + 1)));
  }

  MATFUSE_INLINE int first_row() const { return block * P::kBlockRows; }

  // Counted through all the matrices, and then through all the parts too.
  MATFUSE_INLINE i64 flat_row(const P& p, int row) const { return number * p.rows.size + row; }
  MATFUSE_INLINE i64 part_row(const P& p, int row) const {
    return part * p.all_rows + flat_row(p, row);
  }
};

}  // namespace matfuse::device::pairs
