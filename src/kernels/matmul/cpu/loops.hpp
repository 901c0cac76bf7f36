// The loops that products need besides BLAS. Elements are floats, or integers of 32 or 64 bits.
// Those wrap, so their sign means nothing, and they are read as signed to make them small.
#pragma once

#include "kernels/matmul/cpu/matrix.hpp"

namespace matfuse::kernels::matmul::cpu {

// c += a @ b, for a row-major c. With a `count`, each view is the first of that many, end to end.
void add_plain_products(const Matrix& a, const Matrix& b, const Matrix& c, std::int64_t count = 1);

// c += scale * row, for one row of c.
void add_scaled_row(const std::byte* scale, const Matrix& row, const Matrix& c);

// c += terms, both row-major.
void add_matrix(const Matrix& terms, const Matrix& c);

bool is_finite(const Matrix& floats);

// At least as large as any element's magnitude, and at most 1 larger than the largest.
double magnitude_bound(const Matrix& integers);

// Both take matrices that are in the same order.
void convert_to_floats(const Matrix& integers, const Matrix& floats);
void add_whole_numbers(const Matrix& floats, const Matrix& integers);

// The same for one product that is not tiny. With AVX-512 and a row-major `a`, it is quicker
// than OpenBLAS's, which packs both operands.
void add_tiled_product(const Matrix& a, const Matrix& b, const Matrix& c);
bool tiles_beat_blas();

// Calls `fn` with a value of the type that sums are made in.
template <class Fn>
decltype(auto) with_arithmetic(DType dtype, const Fn& fn) {
  if (dtype == DType::float32) return fn(float{});
  if (dtype == DType::float64) return fn(double{});
  return size_of(dtype) == 4 ? fn(std::uint32_t{}) : fn(std::uint64_t{});
}

}  // namespace matfuse::kernels::matmul::cpu
