// The order in which a product's tiles are visited. The host compiles this file too, to estimate.
//
//   const TileOrder order = TileOrder::of(p);
//   for (int round = 0, item; (item = order.item(round, blockIdx.x, gridDim.x)) >= 0; ++round) {
//     const WorkTile tile = order.tile(item);
//
// A grid with a block for each item can simply take `order.tile(blockIdx.x)`.
#pragma once

#include "device/scalar.hpp"

namespace matfuse::device {

struct WorkTile {
  int batch;
  int row, column;     // counted in tiles
  int k_begin, k_end;  // counted in k blocks; equal if the bands leave the tile no term

  MATFUSE_INLINE int k_blocks() const { return k_end - k_begin; }
};

// Tiles are taken in panels of a few rows, column by column, so that those in flight share their
// operands in L2.
//
// A symmetric product has only the tiles that touch the lower triangle. Its kernel stores each sum
// with i >= j at both (i, j) and (j, i), and drops the rest, so the result is exactly symmetric.
struct TileOrder {
  int tile_m, tile_n, tile_k;  // if symmetric, tile_n is a multiple of tile_m
  bool symmetric, banded;
  int rows, columns;
  int tiles;        // in one matrix
  int items;        // in the whole batch
  int panel;        // its height; if symmetric, in squares of tile_n
  bool by_columns;  // panels run down the matrix instead of across it
  bool backwards;
  long long k;
  long long left_lowest, left_highest;    // bounds on k - i
  long long right_lowest, right_highest;  // bounds on j - k

  // Reads what Tiling::add_to gave a kernel.
  template <class P>
  MATFUSE_INLINE static TileOrder of(const P& p) {
    const auto& word = p.tile_order;
    return {P::kTileM,
            P::kTileN,
            P::kTileK,
            P::kSymmetric,
            P::kBanded,
            int(word[0]),
            int(word[1]),
            int(word[2]),
            int(word[3]),
            int(word[4]),
            P::kBanded && word[5] != 0,
            P::kBanded && word[6] != 0,
            word[7],
            word[8],
            word[9],
            word[10],
            word[11]};
  }

  // The item for one of a persistent grid's blocks, or -1 once it has had all of its own. Items are
  // dealt back and forth, so the block that got the longest of one round gets the next's shortest.
  MATFUSE_INLINE int item(int round, int block, int blocks) const {
    const int dealt = round * blocks + (banded && round % 2 == 1 ? blocks - 1 - block : block);
    return dealt < items ? dealt : -1;
  }

  MATFUSE_INLINE WorkTile tile(int item) const {
    WorkTile tile{};
    tile.batch = item / tiles;
    const int index = backwards ? tiles - 1 - item % tiles : item % tiles;
    if (symmetric) {
      place_in_triangle(index, tile.row, tile.column);
    } else if (by_columns) {
      place_in_rectangle(index, columns, rows, tile.column, tile.row);
    } else {
      place_in_rectangle(index, rows, columns, tile.row, tile.column);
    }
    find_k_blocks(tile);
    return tile;
  }

  // The tiles in the first `squares` rows of squares of a symmetric product.
  MATFUSE_INLINE int tiles_above(int squares) const {
    return tile_n / tile_m * int(squares * (squares + 1LL) / 2);
  }

 private:
  template <class T>
  MATFUSE_INLINE static T least(T a, T b) {
    return a < b ? a : b;
  }
  template <class T>
  MATFUSE_INLINE static T greatest(T a, T b) {
    return a < b ? b : a;
  }

  MATFUSE_INLINE void place_in_rectangle(int index, int majors, int minors, int& major,
                                         int& minor) const {
    const int top = index / (panel * minors) * panel;
    const int height = least(panel, majors - top);
    index -= top * minors;
    major = top + index % height;
    minor = index / height;
  }

  MATFUSE_INLINE void place_in_triangle(int index, int& row, int& column) const {
    const int per_square = tile_n / tile_m;
    // The square root is off by at most one row.
    int square = int(sqrtf(2.0F * float(index / per_square)));
    while (tiles_above(square) > index) --square;
    while (tiles_above(square + 1) <= index) ++square;
    square -= square % panel;

    index -= tiles_above(square);
    int top = square * per_square;
    int height = least(panel * per_square, rows - top);
    column = least(index / height, square);
    index -= column * height;
    // From the diagonal on, each column is a square shorter than the one before.
    for (; index >= height; ++column) {
      index -= height;
      top += per_square;
      height -= per_square;
    }
    row = top + index;
  }

  MATFUSE_INLINE void find_k_blocks(WorkTile& tile) const {
    long long begin = 0;
    long long end = k;
    if (banded) {
      const long long i = 1LL * tile.row * tile_m;
      const long long j = 1LL * tile.column * tile_n;
      begin = greatest(begin, greatest(i + left_lowest, j - right_highest));
      end = least(end, least(i + tile_m + left_highest, j + tile_n - right_lowest));
      if (end <= begin) begin = end = 0;
    }
    tile.k_begin = int(begin / tile_k);
    tile.k_end = int((end + tile_k - 1) / tile_k);
  }
};

#ifdef __CUDACC__
// The index [batch..., row, column] into one of a product's functors.
template <class Functor, class P>
MATFUSE_INLINE typename Functor::Index matrix_index(const P& p, int batch, long long row,
                                                    long long column) {
  typename Functor::Index at;
#pragma unroll
  for (int axis = Functor::kRank - 3; axis >= 0; --axis) {
    const int size = int(p.batch_shape[axis]);
    at[axis] = axis == 0 ? batch : batch % size;
    batch /= size;
  }
  at[Functor::kRank - 2] = typename Functor::Offset(row);
  at[Functor::kRank - 1] = typename Functor::Offset(column);
  return at;
}
#endif

}  // namespace matfuse::device
