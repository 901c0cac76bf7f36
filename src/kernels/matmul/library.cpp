// Float products through cuBLAS. It fuses nothing, so fused code runs as maps before and after it.
#include <algorithm>
#include <climits>

#include "base/check.hpp"
#include "kernels/matmul/plain/common.hpp"
#include "runtime/cuda/cublas.hpp"

namespace matfuse::kernels::matmul {
namespace {

using plan::Access;
using plan::Formula;

// Writing an element and reading it back takes about as long as cuBLAS gains on this many of
// tiled.cuh's multiply-adds, and a launch takes as long as that does for this many elements.
constexpr double kWorkPerElement = 96;
constexpr double kElementsPerLaunch = 1 << 18;

// From this size, filling one triangle beats the better kernels that cuBLAS has for the whole.
constexpr i64 kLeastTriangle = 2048;

// Evenly spaced matrices, each with one axis whose elements are neighbours.
struct Stored {
  Access access;
  bool row_major;
  int leading;  // the stride of the other axis
  i64 spacing;
};

std::optional<Stored> in_place(const std::optional<Access>& access, const Shape& domain,
                               const plan::Lowering& lowering) {
  if (!access || lowering.alignment(*access) < size_of(access->dtype)) return std::nullopt;
  const std::vector<i64>& strides = access->element.coefficients;
  const int row = static_cast<int>(domain.size()) - 2, column = row + 1;
  for (int axis = 0; axis + 1 < row; ++axis) {
    if (strides[axis] != strides[axis + 1] * domain[axis + 1]) return std::nullopt;
  }
  const i64 spacing = row > 0 ? strides[row - 1] : 0;
  for (const auto& [outer, inner] : {std::pair(row, column), std::pair(column, row)}) {
    const i64 leading = domain[outer] == 1 ? domain[inner] : strides[outer];
    if ((domain[inner] == 1 || strides[inner] == 1) && leading >= domain[inner] &&
        leading <= INT_MAX && spacing >= 0) {
      return Stored{*access, outer == row, static_cast<int>(leading), spacing};
    }
  }
  return std::nullopt;
}

// Loads a row-major symmetric result from its lower triangle.
Formula mirrored(const Access& result, const Shape& domain) {
  const int rank = static_cast<int>(domain.size()), row = rank - 2, column = rank - 1;
  const ir::Affine lower = ir::Affine::axis(rank, row) + ir::Affine::axis(rank, column, -1);
  Access transposed = result;
  std::swap(transposed.element.coefficients[row], transposed.element.coefficients[column]);

  using Kind = plan::Instruction::Kind;
  plan::FormulaBuilder builder(domain);
  const auto load = [&](const Access& access, const ir::Affine& guard) {
    return builder.add(
        {.kind = Kind::load, .dtype = access.dtype, .access = access, .guards = {guard}});
  };
  const int is_lower =
      builder.add({.kind = Kind::inside, .dtype = DType::boolean, .guards = {lower}});
  return builder.finish(
      {builder.apply(ir::Function::where, result.dtype,
                     {is_lower, load(result, lower), load(transposed, ir::opposite(lower))})});
}

// cuBLAS is column-major, so it is asked for result.T = right.T @ left.T.
template <class T>
struct Call {
  Stored left, right, result;
  int count, m, n, k;
  bool triangle;

  void operator()(const plan::Bindings& bindings, const plan::LibraryCall::Context& context) const {
    using runtime::cuda::Operand;
    const runtime::cuda::CublasApi& api = runtime::cuda::cublas();
    const auto for_type = [](auto* float32, auto* float64) {
      return std::get<std::is_same_v<T, double>>(std::pair(float32, float64));
    };
    const auto gemm = for_type(api.cublasSgemm_v2, api.cublasDgemm_v2);
    const auto syrk = for_type(api.cublasSsyrk_v2, api.cublasDsyrk_v2);
    const auto batched_gemm =
        for_type(api.cublasSgemmStridedBatched, api.cublasDgemmStridedBatched);
    const T one = 1, zero = 0;
    const T* const a = bindings.origin<T>(left.access);
    const T* const b = bindings.origin<T>(right.access);
    T* const c = bindings.origin<T>(result.access);
    const Operand transpose_a = left.row_major ? Operand::as_is : Operand::transposed;
    const Operand transpose_b = right.row_major ? Operand::as_is : Operand::transposed;

    int status = 0;
    if (triangle) {
      status = syrk(context.cublas, runtime::cuda::Triangle::upper, transpose_b, n, k, &one, b,
                    right.leading, &zero, c, result.leading);
    } else if (count == 1) {
      status = gemm(context.cublas, transpose_b, transpose_a, n, m, k, &one, b, right.leading, a,
                    left.leading, &zero, c, result.leading);
    } else {
      status = batched_gemm(context.cublas, transpose_b, transpose_a, n, m, k, &one, b,
                            right.leading, right.spacing, a, left.leading, left.spacing, &zero, c,
                            result.leading, result.spacing, count);
    }
    if (status != 0) {
      fail(ErrorKind::device,
           "matmul: cuBLAS reports status {} for {}x{} @ {}x{}. Check that it suits the driver, "
           "and that the GPU has memory free.",
           status, m, k, k, n);
    }
  }
};

void emit_call(const Problem& problem, const Stored& left, const Stored& right,
               const Stored& result, plan::Lowering& lowering) {
  const bool triangle =
      problem.structure.symmetric && problem.batch.empty() && problem.n >= kLeastTriangle;
  plan::Step step = problem.describe(triangle ? "cuBLAS syrk" : "cuBLAS gemm");
  step.reads = {left.access.buffer, right.access.buffer};
  step.writes = {result.access.buffer};
  const auto call = [&]<class T>(T) {
    return plan::LibraryCall{Call<T>{left, right, result, static_cast<int>(problem.batch_count()),
                                     static_cast<int>(problem.m), static_cast<int>(problem.n),
                                     static_cast<int>(problem.k), triangle}};
  };
  step.action = problem.dtype == DType::float32 ? call(float{}) : call(double{});
  lowering.emit(std::move(step));
}

}  // namespace

bool library_product(const Problem& problem, plan::Lowering& lowering) {
  // Its zeros would add terms, against Inf and NaN too.
  if (!is_float(problem.dtype) || problem.is_banded()) return false;
  if (std::max({problem.batch_count(), problem.m, problem.n, problem.k}) > INT_MAX) return false;

  const bool symmetric = problem.structure.symmetric;
  const Shape& domain = problem.store.domain;
  auto left = in_place(problem.left.as_plain_load(), problem.left.domain, lowering);
  auto right = in_place(problem.right.as_plain_load(), problem.right.domain, lowering);
  auto result =
      symmetric ? std::nullopt : in_place(problem.store.as_plain_store(), domain, lowering);
  if (result && !result->row_major) return library_product(problem.transposed(), lowering);

  const auto cost_of_map = [](bool is_spared, const Formula& formula) {
    return is_spared ? 0 : kElementsPerLaunch + static_cast<double>(element_count(formula.domain));
  };
  const double detour = cost_of_map(left.has_value(), problem.left) +
                        cost_of_map(right || symmetric, problem.right) +
                        cost_of_map(result.has_value(), problem.store);
  if (kWorkPerElement * detour > problem.flops() / 2) return false;

  const auto materialized = [&](const Formula& formula) {
    return in_place(lowering.materialize(formula), formula.domain, lowering);
  };
  if (!left) left = materialized(problem.left);
  if (symmetric) right = Stored{left->access, !left->row_major, left->leading, left->spacing};
  if (!right) right = materialized(problem.right);
  if (result) {
    emit_call(problem, *left, *right, *result, lowering);
    return true;
  }

  const plan::BufferId buffer = lowering.temporary(element_count(domain) * size_of(problem.dtype));
  const Access sums = Access::dense(buffer, problem.dtype, domain);
  emit_call(problem, *left, *right, *in_place(sums, domain, lowering), lowering);
  const Formula loaded = symmetric ? mirrored(sums, domain) : Formula::loading(domain, sums);
  lowering.lower(plan::Task::map(plan::chain(loaded, problem.store)));
  return true;
}

}  // namespace matfuse::kernels::matmul
