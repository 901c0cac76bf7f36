// Products of floats and halves through cuBLAS. It fuses nothing, so fused code runs as maps before
// and after it.
#include <algorithm>
#include <climits>

#include "base/check.hpp"
#include "kernels/matmul/float64/product.hpp"
#include "plan/halves.hpp"
#include "runtime/cuda/cublas.hpp"

namespace matfuse::kernels::matmul {
namespace {

using plan::Access;
using plan::Formula;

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

bool fits_int(const Problem& problem, i64 margin = 0) {
  return std::max({problem.batch_count(), problem.m, problem.n, problem.k}) <= INT_MAX - margin;
}

bool fills_one_triangle(const Problem& problem) {
  return problem.structure.symmetric && problem.batch.empty() && problem.n >= kLeastTriangle;
}

// Gives the sums that cuBLAS has left in memory to the product's store.
void store_sums(const Problem& problem, const Access& sums, plan::Lowering& lowering) {
  const Shape& domain = problem.store.domain;
  Formula loaded =
      problem.structure.symmetric ? mirrored(sums, domain) : Formula::loading(domain, sums);
  if (sums.dtype != problem.dtype) {
    plan::FormulaBuilder builder(domain);
    loaded = builder.finish({builder.apply(plan::functions_of(*problem.half).unpack, problem.dtype,
                                           builder.inline_code(loaded))});
  }
  lowering.lower(plan::Task::map(plan::chain(loaded, problem.store)));
}

// A destination where the sums can wait for their store. They then take half as much of the L2
// cache. A stencil's kernel could not work in place.
std::optional<Access> place_in_store(const Problem& problem, DType dtype) {
  const Formula& store = problem.store;
  const Access& place = store.destinations[0];
  const bool is_free = place.dtype == dtype && !plan::contains(store.reads(), place.buffer) &&
                       std::ranges::count_if(store.code, &plan::Instruction::reads_memory) <= 2;
  return is_free && !problem.structure.symmetric ? std::optional(place) : std::nullopt;
}

Stored copy_of(const Formula& operand, plan::Lowering& lowering) {
  return *in_place(lowering.materialize(operand), operand.domain, lowering);
}

Stored new_sums(const Shape& domain, DType dtype, plan::Lowering& lowering) {
  const plan::BufferId buffer = lowering.temporary(element_count(domain) * size_of(dtype));
  return *in_place(Access::dense(buffer, dtype, domain), domain, lowering);
}

// cuBLAS is column-major, so it is asked for result.T = right.T @ left.T.
template <class T>
struct Call {
  Stored left, right, result;
  int count, m, n, k;
  bool triangle;
  std::optional<DType> half;  // of both operands and the result. The sums are of T.

  int operator()(const plan::Bindings& bindings, void* handle) const {
    using runtime::cuda::for_type, runtime::cuda::Operand;
    const runtime::cuda::CublasApi& api = runtime::cuda::cublas();
    const auto gemm = for_type<T>(api.cublasSgemm_v2, api.cublasDgemm_v2);
    const auto syrk = for_type<T>(api.cublasSsyrk_v2, api.cublasDsyrk_v2);
    const auto batched_gemm =
        for_type<T>(api.cublasSgemmStridedBatched, api.cublasDgemmStridedBatched);
    const T one = 1, zero = 0;
    const T* const a = bindings.origin<T>(left.access);
    const T* const b = bindings.origin<T>(right.access);
    T* const c = bindings.origin<T>(result.access);
    const Operand transpose_a = left.row_major ? Operand::as_is : Operand::transposed;
    const Operand transpose_b = right.row_major ? Operand::as_is : Operand::transposed;

    int status = 0;
    if (half) {
      using runtime::cuda::Element;
      const Element type = half == DType::float16 ? Element::float16 : Element::bfloat16;
      status = api.cublasGemmStridedBatchedEx(
          handle, transpose_b, transpose_a, n, m, k, &one, b, type, right.leading, right.spacing, a,
          type, left.leading, left.spacing, &zero, c, type, result.leading, result.spacing, count,
          runtime::cuda::Arithmetic::float32, runtime::cuda::Algorithm::standard);
    } else if (triangle) {
      status = syrk(handle, runtime::cuda::Triangle::upper, transpose_b, n, k, &one, b,
                    right.leading, &zero, c, result.leading);
    } else if (count == 1) {
      status = gemm(handle, transpose_b, transpose_a, n, m, k, &one, b, right.leading, a,
                    left.leading, &zero, c, result.leading);
    } else {
      status = batched_gemm(handle, transpose_b, transpose_a, n, m, k, &one, b, right.leading,
                            right.spacing, a, left.leading, left.spacing, &zero, c, result.leading,
                            result.spacing, count);
    }
    return status;
  }
};

template <class T>
void emit(plan::Step step, const Call<T>& call, plan::Lowering& lowering) {
  step.reads = {call.left.access.buffer, call.right.access.buffer};
  step.writes = {call.result.access.buffer};
  step.action = runtime::cuda::cublas_call("matmul", call);
  lowering.emit(std::move(step));
}

void emit_call(const Problem& problem, const Stored& left, const Stored& right,
               const Stored& result, plan::Lowering& lowering) {
  const bool triangle = fills_one_triangle(problem);
  const auto emit_for = [&]<class T>(T) {
    emit(problem.describe(triangle ? "cuBLAS syrk" : "cuBLAS gemm"),
         Call<T>{left, right, result, static_cast<int>(problem.batch_count()),
                 static_cast<int>(problem.m), static_cast<int>(problem.n),
                 static_cast<int>(problem.k), triangle},
         lowering);
  };
  problem.dtype == DType::float32 ? emit_for(float{}) : emit_for(double{});
}

// cuBLAS's best kernels for halves need each line of each matrix to be whole pieces of this size.
constexpr int kPieceBytes = 16, kHalvesInPiece = kPieceBytes / 2;

std::optional<Stored> in_pieces(const std::optional<Access>& access, const Shape& domain,
                                const plan::Lowering& lowering) {
  const std::optional<Stored> stored = in_place(access, domain, lowering);
  if (!stored || lowering.alignment(*access) < kPieceBytes) return std::nullopt;
  const i64 line = domain[domain.size() - (stored->row_major ? 1 : 2)];
  const i64 piece = kPieceBytes / size_of(access->dtype);
  const bool is_whole = (line | stored->leading | stored->spacing) % piece == 0;
  return is_whole ? stored : std::nullopt;
}

// Whether all that a product's store does is to round its sums to their half.
bool only_rounds(const Formula& store, DType half) {
  if (store.results.size() != 1) return false;
  const plan::HalfFunctions functions = plan::functions_of(half);
  const plan::Instruction* value = &store.code[store.results[0]];
  for (const ir::Function function : {functions.pack, functions.round}) {
    if (value->kind != plan::Instruction::Kind::apply || value->function != function) return false;
    value = &store.code[value->operands[0]];
  }
  return value->kind == plan::Instruction::Kind::argument;
}

// The formula over larger matrices, which are zero beyond its own.
Formula padded(const Formula& formula, i64 rows, i64 columns) {
  using Kind = plan::Instruction::Kind;
  const int rank = formula.rank();
  Shape domain = formula.domain;
  ir::Guards inside;
  for (const auto& [axis, size] : {std::pair(rank - 2, rows), std::pair(rank - 1, columns)}) {
    inside.push_back(ir::Affine::fixed(rank, domain[axis] - 1) + ir::Affine::axis(rank, axis, -1));
    domain[axis] = size;
  }
  plan::FormulaBuilder builder(domain);
  const int value = plan::FormulaBuilder::replay(formula, [&](plan::Instruction instruction) {
    if (instruction.reads_memory() || instruction.kind == Kind::check) {
      instruction.guards.insert(instruction.guards.end(), inside.begin(), inside.end());
    }
    return builder.add(std::move(instruction));
  })[0];
  const DType dtype = formula.result_dtype();
  const int is_own = builder.add({.kind = Kind::inside, .dtype = DType::boolean, .guards = inside});
  const int zero = builder.add({.kind = Kind::constant, .dtype = dtype});
  return builder.finish({builder.apply(ir::Function::where, dtype, {is_own, value, zero})});
}

double bytes_as(DType dtype, const Formula& formula) {
  return static_cast<double>(element_count(formula.domain) * size_of(dtype));
}

// Of a map to or from a matrix that cuBLAS can use.
double seconds_for_map(const Formula& formula, DType dtype, const plan::Target& target) {
  return seconds_to_pass_over(2 * bytes_as(dtype, formula), target);
}

// A loop copies a fixed operand just once.
double seconds_to_copy(const Formula& operand, DType dtype, const plan::Lowering& lowering) {
  return varies(operand, lowering) ? seconds_for_map(operand, dtype, lowering.target()) : 0;
}

// On Hopper, cuBLAS has float64 tiles whose sides are powers of two, with a main loop that is
// quicker than the grid's cycles say. It loses that where it shares out a deep product, starts many
// shallow tiles, fills a triangle, or streams rows of odd length. The figures were measured on an
// H100.
std::optional<double> seconds_on_float64_cores(Problem problem, const plan::Target& target) {
  constexpr double kAtBest = 0.87, kAtWorst = 1.1;
  constexpr i64 kShallow = 64;
  if (problem.dtype != DType::float64 || !target.is_hopper()) return {};
  const double moving = seconds_to_pass_over(problem.bytes(), target);
  problem.structure.symmetric = fills_one_triangle(problem);
  const std::optional<TileGrid> grid = float64_grid_in_powers_of_two(problem, target);
  if (!grid) return {};
  const bool is_shallow = problem.k <= kShallow && grid->tiling.items() > target.processors;
  const bool is_odd = problem.n % 2 != 0 && problem.bytes() > static_cast<double>(target.l2_bytes);
  const bool is_slow = problem.batch.empty() &&
                       (grid->shares > 1 || is_shallow || is_odd || problem.structure.symmetric);
  return seconds_overlapping(moving, (is_slow ? kAtWorst : kAtBest) * grid->cycles / kHertz);
}

double seconds_for_call(const Problem& problem, const plan::Target& target) {
  if (const auto seconds = seconds_on_float64_cores(problem, target)) return *seconds;
  const double flops =
      ProductRates::of(problem.dtype, target).plain * (fills_one_triangle(problem) ? 2 : 1);
  const Speed speed = problem.dtype == DType::float32
                          ? Speed{.launches = 3, .flops = flops, .side = 64}
                          : Speed{.launches = 2.25, .flops = flops, .side = 32};
  return speed.seconds(problem, bytes_as(problem.dtype, problem.store), target);
}

}  // namespace

std::optional<plan::Bid> library_product(const Problem& problem, const plan::Lowering& lowering) {
  // Its zeros would add terms, against Inf and NaN too.
  if (!is_float(problem.dtype) || problem.is_banded() || !fits_int(problem)) return {};

  const bool symmetric = problem.structure.symmetric;
  const Shape& domain = problem.store.domain;
  const auto left = in_place(problem.left.as_plain_load(), problem.left.domain, lowering);
  const auto right = in_place(problem.right.as_plain_load(), problem.right.domain, lowering);
  const auto result = in_place(place_in_store(problem, problem.dtype), domain, lowering);
  const bool is_direct = result && problem.store.as_plain_store();
  if (is_direct && !result->row_major) return library_product(problem.transposed(), lowering);
  const bool has_place = result && result->row_major;

  const auto emit_all = [=](plan::Lowering& into) {
    const Stored a = left ? *left : copy_of(problem.left, into);
    const Stored b = symmetric ? Stored{a.access, !a.row_major, a.leading, a.spacing}
                     : right   ? *right
                               : copy_of(problem.right, into);
    const Stored sums = has_place ? *result : new_sums(domain, problem.dtype, into);
    emit_call(problem, a, b, sums, into);
    if (!is_direct) store_sums(problem, sums.access, into);
  };
  const plan::Target& target = lowering.target();
  double seconds = seconds_for_call(problem, target);
  if (!left) seconds += seconds_to_copy(problem.left, problem.dtype, lowering);
  if (!right && !symmetric) seconds += seconds_to_copy(problem.right, problem.dtype, lowering);
  if (!is_direct) seconds += seconds_for_map(problem.store, problem.dtype, target);
  return plan::Bid{.seconds = seconds, .emit = emit_all};
}

std::optional<plan::Bid> half_product(const Problem& problem, const plan::Lowering& lowering) {
  if (!problem.half || lowering.precision() == Precision::plain || problem.is_banded() ||
      !fits_int(problem, kHalvesInPiece) ||
      (problem.half == DType::bfloat16 && lowering.target().architecture < 80)) {
    return {};
  }
  const i64 k = round_up(problem.k, kHalvesInPiece), n = round_up(problem.n, kHalvesInPiece);
  const Formula left_bits = padded(plan::packed(problem.left, *problem.half), problem.m, k);
  const Formula right_bits = padded(plan::packed(problem.right, *problem.half), k, n);
  Shape domain = problem.store.domain;
  domain.back() = n;
  const auto left = in_pieces(left_bits.as_plain_load(), left_bits.domain, lowering);
  const auto right = in_pieces(right_bits.as_plain_load(), right_bits.domain, lowering);
  const auto result = in_pieces(place_in_store(problem, DType::uint16), domain, lowering);
  const bool has_place = result && result->row_major && n == problem.n;
  const bool is_direct = has_place && only_rounds(problem.store, *problem.half);

  const auto emit_all = [=](plan::Lowering& into) {
    const Call<float> call{.left = left ? *left : copy_of(left_bits, into),
                           .right = right ? *right : copy_of(right_bits, into),
                           .result = has_place ? *result : new_sums(domain, DType::uint16, into),
                           .count = static_cast<int>(problem.batch_count()),
                           .m = static_cast<int>(problem.m),
                           .n = static_cast<int>(n),
                           .k = static_cast<int>(k),
                           .half = problem.half};
    emit(problem.describe("cuBLAS gemm of halves"), call, into);
    if (!is_direct) store_sums(problem, call.result.access, into);
  };
  const plan::Target& target = lowering.target();
  const Speed speed{
      .launches = 2, .flops = ProductRates::of(problem.dtype, target).halves, .side = 128};
  double seconds = speed.seconds(problem, bytes_as(DType::uint16, problem.store), target);
  if (!left) seconds += seconds_to_copy(left_bits, DType::uint16, lowering);
  if (!right) seconds += seconds_to_copy(right_bits, DType::uint16, lowering);
  if (!is_direct) seconds += seconds_for_map(problem.store, DType::uint16, target);
  return plan::Bid{.seconds = seconds, .emit = emit_all};
}

}  // namespace matfuse::kernels::matmul
