#include "kernels/matmul/cpu/loops.hpp"

#include <algorithm>

#include "device/scalar.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::kernels::matmul::cpu {
namespace {

using i64 = std::int64_t;
using runtime::cpu::vectorised;

// Summing in such runs keeps float errors from growing with the whole depth.
constexpr i64 kDepth = 256;

template <class Fn>
void with_integer_and_float(DType integer, DType real, const Fn& fn) {
  const auto with_float = [&](auto whole) {
    real == DType::float32 ? fn(whole, float{}) : fn(whole, double{});
  };
  size_of(integer) == 4 ? with_float(std::int32_t{}) : with_float(i64{});
}

// For products too small or thin to fill a register tile. A size that is known unrolls its loop.
template <class T, int kKnownDepth>
inline void add_dot_products(Matrix a, Matrix b, Matrix c, i64 count) {
  const i64 depth = kKnownDepth > 0 ? kKnownDepth : a.columns;
  for (; count > 0; --count, a.data += a.bytes(), b.data += b.bytes(), c.data += c.bytes()) {
    for (i64 first = 0; first < depth; first += kDepth) {
      const i64 end = std::min(first + kDepth, depth);
      for (i64 i = 0; i < c.rows; ++i) {
        for (i64 j = 0; j < c.columns; ++j) {
          T sum = 0;
          for (i64 p = first; p < end; ++p) sum += a.at<T>(i, p) * b.at<T>(p, j);
          c.at<T>(i, j) += sum;
        }
      }
    }
  }
}

template <class T>
void add_products(Matrix a, Matrix b, Matrix c, i64 count) {
  if (c.rows * c.columns <= 16 || (c.columns <= 2 && a.columns < 16)) {
    if (a.columns == 2) return add_dot_products<T, 2>(a, b, c, count);
    if (a.columns == 3) return add_dot_products<T, 3>(a, b, c, count);
    if (a.columns == 4) return add_dot_products<T, 4>(a, b, c, count);
    return add_dot_products<T, 0>(a, b, c, count);
  }
  for (; count > 0; --count, a.data += a.bytes(), b.data += b.bytes(), c.data += c.bytes()) {
    add_tiled_product(a, b, c);
  }
}

template <class T>
inline bool all_finite(Matrix matrix) {
  int exceptions = 0;
  for (i64 i = 0; i < matrix.rows; ++i) {
    const T* row = &matrix.at<T>(i, 0);
#pragma omp simd reduction(| : exceptions)
    for (i64 j = 0; j < matrix.columns; ++j) exceptions |= !scalar::is_finite(row[j]);
  }
  return exceptions == 0;
}

template <class Integer>
inline double bound_of(Matrix matrix) {
  Integer largest = 0;
  for (i64 i = 0; i < matrix.rows; ++i) {
    const Integer* row = &matrix.at<Integer>(i, 0);
    for (i64 j = 0; j < matrix.columns; ++j) {
      const Integer magnitude = row[j] < 0 ? ~row[j] : row[j];  // negating could overflow
      largest = std::max(largest, magnitude);
    }
  }
  return static_cast<double>(largest) + 1;
}

template <class Integer, class Float>
inline void convert(Matrix from, Matrix to) {
  for (i64 i = 0; i < from.rows; ++i) {
    const Integer* in = &from.at<Integer>(i, 0);
    Float* out = &to.at<Float>(i, 0);
#pragma omp simd
    for (i64 j = 0; j < from.columns; ++j) out[j] = static_cast<Float>(in[j]);
  }
}

template <class Integer, class Float>
inline void accumulate(Matrix from, Matrix to) {
  using Exact = std::conditional_t<sizeof(Float) == 4, std::int32_t, i64>;
  using Wrapping = std::make_unsigned_t<Integer>;
  for (i64 i = 0; i < from.rows; ++i) {
    const Float* in = &from.at<Float>(i, 0);
    Wrapping* out = &to.at<Wrapping>(i, 0);
#pragma omp simd
    for (i64 j = 0; j < from.columns; ++j) out[j] += static_cast<Exact>(in[j]);
  }
}

}  // namespace

void add_plain_products(const Matrix& a, const Matrix& b, const Matrix& c, i64 count) {
  with_arithmetic(c.dtype, [&]<class T>(T) { add_products<T>(a, b, c, count); });
}

void add_scaled_row(const std::byte* scale, const Matrix& row, const Matrix& c) {
  with_arithmetic(c.dtype, [&]<class T>(T) {
    const T factor = *reinterpret_cast<const T*>(scale);
    for (i64 j = 0; j < c.columns; ++j) c.at<T>(0, j) += factor * row.at<T>(0, j);
  });
}

void add_matrix(const Matrix& terms, const Matrix& c) {
  with_arithmetic(c.dtype, [&]<class T>(T) {
    for (i64 i = 0; i < c.rows; ++i) {
      const T* in = &terms.at<T>(i, 0);
      T* out = &c.at<T>(i, 0);
#pragma omp simd
      for (i64 j = 0; j < c.columns; ++j) out[j] += in[j];
    }
  });
}

bool is_finite(const Matrix& floats) {
  const auto check = floats.dtype == DType::float32 ? vectorised<&all_finite<float>>()
                                                    : vectorised<&all_finite<double>>();
  return check(floats.by_rows());
}

double magnitude_bound(const Matrix& integers) {
  const auto bound = size_of(integers.dtype) == 4 ? vectorised<&bound_of<std::int32_t>>()
                                                  : vectorised<&bound_of<i64>>();
  return bound(integers.by_rows());
}

void convert_to_floats(const Matrix& integers, const Matrix& floats) {
  const bool as_is = integers.is_row_major();
  with_integer_and_float(integers.dtype, floats.dtype, [&]<class I, class F>(I, F) {
    vectorised<&convert<I, F>>()(integers.by_rows(), as_is ? floats : floats.transposed());
  });
}

void add_whole_numbers(const Matrix& floats, const Matrix& integers) {
  with_integer_and_float(integers.dtype, floats.dtype, [&]<class I, class F>(I, F) {
    vectorised<&accumulate<I, F>>()(floats, integers);
  });
}

}  // namespace matfuse::kernels::matmul::cpu
