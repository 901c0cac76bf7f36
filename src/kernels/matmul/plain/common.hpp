// The set-up that the kernels with ordinary multiply-adds share.
#pragma once

#include <bit>
#include <optional>
#include <string>

#include "codegen/kernel_builder.hpp"
#include "kernels/matmul/gpu.hpp"

namespace matfuse::kernels::matmul {

// What a thin product would launch, for another kernel that starts as direct.cuh's does.
struct ThinKernel {
  codegen::KernelBuilder builder;
  plan::Step step;
  plan::LaunchShape shape;
  i64 rows, columns;  // of a block's tile. Blocks take the tiles in row-major order.

  // Nothing for a batch, or where several blocks share a sum.
  static std::optional<ThinKernel> of(const Problem& problem, plan::Lowering& lowering,
                                      std::string header, std::string name);
};

// The least power of two that is at least `wanted`, or `limit` if that is less.
constexpr int power_of_two_for(i64 wanted, int limit) {
  return wanted >= limit ? limit : static_cast<int>(std::bit_ceil(static_cast<unsigned>(wanted)));
}

// A kernel holds many copies of each operand's code, so one with hundreds of addresses and guards
// would take minutes to compile. Beside those, a pass through memory costs little.
inline bool is_long(const plan::Formula& operand) { return operand.affines().size() > 64; }

// The bytes of a register that holds an operand or a sum.
constexpr int sum_bytes(DType dtype) { return size_of(dtype) == 8 ? 8 : 4; }

// How many multiply-adds of float32 take the time of one of this type.
double multiply_add_weight(DType dtype, const plan::Target& target);

// A formula over [batch..., rows, columns], and how to call it.
struct Matrix {
  Matrix(plan::Formula formula, DType dtype, const plan::Lowering& lowering);

  plan::Formula formula;
  bool along_last;  // whether neighbours in memory are in one row
  int width;        // how many neighbours to take at once
};

// How one axis is shared out: each of `threads` takes `count` indices, `width` neighbours at a
// time.
struct Share {
  int count = 1;
  int width = 1;
  int threads = 1;

  int span() const { return count * threads; }
};

// A kernel that is built on common.cuh.
class PlainKernel {
 public:
  PlainKernel(Problem problem, plan::Lowering& lowering);

  const Problem problem;
  Matrix left;   // over [batch..., m, k]
  Matrix right;  // over [batch..., n, k]
  Matrix store;

  Share rows;
  Share columns;
  int threads = 256;
  int products_per_block = 1;

  // If less than k, slices of this depth go to different blocks, and a second step adds them up.
  i64 slice_depth;

  i64 slices() const { return ceil_div(problem.k, slice_depth); }
  i64 blocks() const;

  // The caller adds its own constants between these two calls.
  codegen::KernelBuilder begin(std::string header, std::string name);
  void emit(codegen::KernelBuilder kernel, plan::Step step, int min_blocks_per_processor = 1);

 private:
  plan::Lowering& lowering_;
  plan::Formula partial_sums_;  // over [slices, batch..., m, n]
};

// Describes a batch to the kernel's `Batch`, and chooses a type for indices up to `largest_size`.
void add_batch(codegen::KernelBuilder& kernel, const Shape& batch, i64 largest_size);

// The formula, repeated along a new axis.
plan::Formula repeated(const plan::Formula& formula, i64 count, int axis = 0);

}  // namespace matfuse::kernels::matmul
