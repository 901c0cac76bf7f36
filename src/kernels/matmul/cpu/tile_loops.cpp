// The product of two matrices, a tile of sums in registers at a time. A block of the right operand
// is packed into the second cache, and the left is read where it lies.
#include <algorithm>
#include <cstring>

#include "blocks/copy.hpp"
#include "kernels/matmul/cpu/loops.hpp"
#include "runtime/cpu/memory.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::kernels::matmul::cpu {
namespace {

using runtime::cpu::Simd;

constexpr int kRows = 6;

// Summing in runs of this many bytes also keeps float errors from growing with the whole depth.
constexpr i64 kDepthBytes = 2048;

// `b` has whole vectors in each row. A short tile repeats its last row, and drops those sums.
template <class T, int kBytes, int kVectors>
inline void add_tile(const Matrix& a, const Matrix& b, const Matrix& c) {
  using Vector [[gnu::vector_size(kBytes), gnu::aligned(alignof(T)), gnu::may_alias]] = T;
  constexpr int kWidth = kVectors * kBytes / sizeof(T);
  const T* rows[kRows];
  for (int i = 0; i < kRows; ++i) {
    rows[i] = &a.at<T>(std::min<i64>(i, a.rows - 1), 0);
    const T* place = &c.at<T>(std::min<i64>(i, a.rows - 1), 0);
    for (int j = 0; j < kWidth; j += 64 / sizeof(T)) __builtin_prefetch(place + j, 1, 2);
  }
  Vector sums[kRows][kVectors] = {};
  const T* factors = &b.at<T>(0, 0);
  for (i64 left = a.columns, p = 0; left > 0;
       --left, p += a.column_stride, factors += b.row_stride) {
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j)
        sums[i][j] += rows[i][p] * reinterpret_cast<const Vector*>(factors)[j];
    }
  }
  const bool is_whole = c.rows == kRows && c.columns == kWidth;
  T spare[kRows][kWidth];
  if (!is_whole) std::memset(spare, 0, sizeof spare);
  T* const target = is_whole ? &c.at<T>(0, 0) : spare[0];
  const i64 pitch = is_whole ? c.row_stride : kWidth;
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j)
      reinterpret_cast<Vector*>(target + i * pitch)[j] += sums[i][j];
  }
  for (i64 i = 0; !is_whole && i < c.rows; ++i) {
    T* row = &c.at<T>(i, 0);
#pragma omp simd
    for (i64 j = 0; j < c.columns; ++j) row[j] += spare[i][j];
  }
}

// The tiles that this processor's registers hold, by their count of vectors less one.
template <class T>
struct Tiles {
  i64 lanes;
  i64 vectors;
  i64 block_bytes;  // of the right operand
  void (*add[4])(const Matrix&, const Matrix&, const Matrix&);

  template <int kBytes, int kVectors>
  using Versions = runtime::cpu::Versions<&add_tile<T, kBytes, kVectors>>;

  static Tiles best() {
    constexpr i64 kSize = sizeof(T);
#ifdef __x86_64__
    if (runtime::cpu::simd_level() == Simd::avx512) {
      return {64 / kSize,
              4,
              384 << 10,
              {Versions<64, 1>::avx512, Versions<64, 2>::avx512, Versions<64, 3>::avx512,
               Versions<64, 4>::avx512}};
    }
    if (runtime::cpu::simd_level() == Simd::avx2) {
      return {32 / kSize, 2, 192 << 10, {Versions<32, 1>::avx2, Versions<32, 2>::avx2}};
    }
#endif
    return {16 / kSize, 2, 192 << 10, {Versions<16, 1>::baseline, Versions<16, 2>::baseline}};
  }
};

void copy_matrix(const Matrix& from, const Matrix& to) {
  const i64 shape[] = {from.rows, from.columns};
  const i64 from_strides[] = {from.row_stride, from.column_stride},
            to_strides[] = {to.row_stride, 1};
  blocks::copy({to.data, to_strides}, {from.data, from_strides}, shape, 2, size_of(from.dtype));
}

// `b` is one block. A few rows do not repay packing it.
template <class T>
void add_block(const Tiles<T>& tiles, const Matrix& a, const Matrix& b, const Matrix& c,
               std::byte* packed) {
  constexpr i64 kFewRows = 2 * kRows;
  const i64 width = tiles.lanes * tiles.vectors;
  const auto strip_at = [&](i64 column) {
    const i64 columns = std::min(width, b.columns - column);
    const bool stays = b.column_stride == 1 && a.rows <= kFewRows && columns % tiles.lanes == 0;
    if (stays) return b.part(0, b.rows, column, columns);
    return Matrix{packed + column * b.rows * sizeof(T), b.dtype, b.rows, columns,
                  round_up(columns, tiles.lanes),       1};
  };
  for (i64 column = 0; column < b.columns; column += width) {
    const Matrix strip = strip_at(column), source = b.part(0, b.rows, column, strip.columns);
    if (strip.data == source.data) continue;
    if (strip.columns < strip.row_stride)
      std::memset(strip.data, 0, b.rows * strip.row_stride * sizeof(T));
    copy_matrix(source, strip);
  }
  for (i64 row = 0; row < a.rows; row += kRows) {
    const i64 height = std::min<i64>(kRows, a.rows - row);
    for (i64 column = 0; column < b.columns; column += width) {
      const Matrix strip = strip_at(column);
      tiles.add[(strip.columns - 1) / tiles.lanes](a.part(row, height, 0, a.columns), strip,
                                                   c.part(row, height, column, strip.columns));
    }
  }
}

template <class T>
void add_blocks(const Matrix& a, const Matrix& b, const Matrix& c) {
  const Tiles<T> tiles = Tiles<T>::best();
  constexpr i64 kSize = sizeof(T);
  const i64 depth = ceil_div(a.columns, ceil_div(a.columns * kSize, kDepthBytes));
  const i64 width = tiles.lanes * tiles.vectors;
  const i64 columns =
      std::min(round_up(b.columns, width), tiles.block_bytes / (depth * kSize) / width * width);
  const runtime::cpu::Scratch memory(columns * depth * kSize);
  for (i64 column = 0; column < b.columns; column += columns) {
    const i64 across = std::min(columns, b.columns - column);
    for (i64 first = 0; first < a.columns; first += depth) {
      const i64 deep = std::min(depth, a.columns - first);
      add_block(tiles, a.part(0, a.rows, first, deep), b.part(first, deep, column, across),
                c.part(0, c.rows, column, across), memory.data());
    }
  }
}

}  // namespace

void add_tiled_product(const Matrix& a, const Matrix& b, const Matrix& c) {
  if (a.columns > 0) with_arithmetic(c.dtype, [&]<class T>(T) { add_blocks<T>(a, b, c); });
}

bool tiles_beat_blas() { return runtime::cpu::simd_level() == Simd::avx512; }

}  // namespace matfuse::kernels::matmul::cpu
