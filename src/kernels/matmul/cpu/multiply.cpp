#include "kernels/matmul/cpu/multiply.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/matmul/cpu/loops.hpp"
#include "runtime/cpu/memory.hpp"

namespace matfuse::kernels::matmul::cpu {
namespace {

using runtime::cpu::Scratch;

// An operand as row-major CBLAS wants it. Tiles keep sizes, and lowering keeps strides, within int.
template <class T>
struct BlasOperand {
  explicit BlasOperand(const Matrix& matrix)
      : data(&matrix.at<T>(0, 0)),
        flag(matrix.is_row_major() ? Blas::as_is : Blas::transposed),
        rows(static_cast<int>(matrix.by_rows().rows)),
        columns(static_cast<int>(matrix.by_rows().columns)),
        pitch(static_cast<int>(matrix.by_rows().row_stride)) {}

  T* data;
  Blas::Flag flag;
  int rows, columns, pitch;
};

template <class T>
void add_by_blas(const Matrix& a, const Matrix& b, const Matrix& c, const Blas& blas) {
  const Blas::Routines<T>& call = blas.routines<T>();
  if (c.columns == 1) {
    const BlasOperand<T> left(a);
    call.gemv(Blas::row_major, left.flag, left.rows, left.columns, 1, left.data, left.pitch,
              &b.at<T>(0, 0), b.row_stride, 1, &c.at<T>(0, 0), c.row_stride);
  } else if (c.rows == 1) {
    add_by_blas<T>(b.transposed(), a.transposed(), c.transposed(), blas);
  } else {
    const BlasOperand<T> left(a);
    const BlasOperand<T> right(b);
    call.gemm(Blas::row_major, left.flag, right.flag, c.rows, c.columns, a.columns, 1, left.data,
              left.pitch, right.data, right.pitch, 1, &c.at<T>(0, 0), c.row_stride);
  }
}

template <class T>
void add_gram_by_blas(const Matrix& a, const Matrix& c, const Blas& blas) {
  const BlasOperand<T> left(a);
  blas.routines<T>().syrk(Blas::row_major, Blas::upper, left.flag, c.rows, a.columns, 1, left.data,
                          left.pitch, 1, &c.at<T>(0, 0), c.row_stride);
}

// Floats multiply whole numbers exactly while every partial sum fits their mantissa. So integers
// go through BLAS, in runs as deep as their magnitudes allow. It declines if those are too short.
bool add_through_floats(const Matrix& a, const Matrix& b, const Matrix& c, const Blas& blas) {
  constexpr i64 kThinnest = 8;  // converting an operand must be repaid by using it several times
  if (std::min({c.rows, c.columns, a.columns}) < kThinnest) return false;

  const double term = magnitude_bound(a) * magnitude_bound(b);
  const auto whole_depth = static_cast<double>(a.columns);
  const DType real =
      0x1p24 / term >= std::min(whole_depth, 128.0) ? DType::float32 : DType::float64;
  const double exact_depth = (real == DType::float32 ? 0x1p24 : 0x1p53) / term;
  if (exact_depth < std::min(whole_depth, 32.0)) return false;
  const auto run = static_cast<i64>(std::min(exact_depth, whole_depth));

  const Scratch left_memory(a.rows * run * size_of(real));
  const Scratch right_memory(run * b.columns * size_of(real));
  const Scratch sum_memory(c.rows * c.columns * size_of(real));
  const Matrix sums = Matrix::dense(sum_memory.data(), real, c.rows, c.columns);
  const auto as_floats = [&](const Matrix& integers, const Scratch& memory) {
    const Matrix floats = integers.packed_at(memory.data(), real);
    convert_to_floats(integers, floats);
    return floats;
  };
  for (i64 first = 0; first < a.columns; first += run) {
    const i64 depth = std::min(run, a.columns - first);
    std::memset(sums.data, 0, sums.bytes());
    add_product(as_floats(a.part(0, a.rows, first, depth), left_memory),
                as_floats(b.part(first, depth, 0, b.columns), right_memory), sums, &blas);
    add_whole_numbers(sums, c);
  }
  return true;
}

}  // namespace

bool suits_tiles(i64 rows, i64 columns) { return tiles_beat_blas() && rows > 1 && columns > 2; }

void add_product(const Matrix& a, const Matrix& b, const Matrix& c, const Blas* blas) {
  if (is_float(c.dtype) && a.is_row_major() && suits_tiles(c.rows, c.columns)) blas = nullptr;
  if (blas && c.dtype == DType::float32) return add_by_blas<float>(a, b, c, *blas);
  if (blas && c.dtype == DType::float64) return add_by_blas<double>(a, b, c, *blas);
  if (!blas || !add_through_floats(a, b, c, *blas)) add_plain_products(a, b, c);
}

void add_gram_product(const Matrix& a, const Matrix& c, const Blas* blas) {
  if (blas && c.dtype == DType::float32) return add_gram_by_blas<float>(a, c, *blas);
  if (blas && c.dtype == DType::float64) return add_gram_by_blas<double>(a, c, *blas);
  add_product(a, a.transposed(), c, blas);
}

}  // namespace matfuse::kernels::matmul::cpu
