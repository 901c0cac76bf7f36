// Products of matrices that are in memory, on one thread. Each adds a @ b to a row-major c, with
// BLAS if it is given.
#pragma once

#include "ir/node.hpp"
#include "kernels/matmul/cpu/matrix.hpp"
#include "runtime/cpu/blas.hpp"

namespace matfuse::kernels::matmul::cpu {

// Whether a float result of this shape, from a row-major left operand, needs no BLAS.
bool suits_tiles(i64 rows, i64 columns);

using runtime::cpu::Blas;

void add_product(const Matrix& a, const Matrix& b, const Matrix& c, const Blas* blas);

// For b = a.T. It may leave out what lies below c's diagonal.
void add_gram_product(const Matrix& a, const Matrix& c, const Blas* blas);

// Nothing outside its band takes part, whatever it is and whatever it would meet.
struct Banded {
  Matrix matrix;
  ir::Band band;
};
void add_banded_product(Banded a, Banded b, Matrix c, const Blas* blas);

// A band as it is seen from the part of its matrix that starts at this row and column.
inline ir::Band seen_from(ir::Band band, i64 row, i64 column) {
  return {band.lowest + row - column, band.highest + row - column};
}

}  // namespace matfuse::kernels::matmul::cpu
