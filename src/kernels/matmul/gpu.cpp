#include "kernels/matmul/gpu.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "kernels/matmul/plain/common.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace {

constexpr NamedMethod<matmul::Problem> kMethods[] = {
    {"cuBLAS", matmul::library_product}, {"digits", matmul::digit_product},
    {"direct", matmul::direct_product},  {"float64", matmul::float64_product},
    {"halves", matmul::half_product},    {"packed", matmul::packed_product},
    {"tiled", matmul::tiled_product},    {"unpacked", matmul::unpacked_product},
};

plan::Task store_zeros(const matmul::Problem& problem) {
  plan::FormulaBuilder builder(problem.store.domain);
  const int zero = builder.add({.kind = plan::Instruction::Kind::constant, .dtype = problem.dtype});
  return plan::Task::map(plan::chain(builder.finish({zero}), problem.store));
}

// A batch of matrices times one matrix is a single taller product, where the addresses allow.
std::optional<matmul::Problem> stacked(matmul::Problem problem) {
  if (problem.batch.empty() || problem.structure != ir::Product{}) return std::nullopt;
  const int axis = static_cast<int>(problem.batch.size()) - 1;
  for (const ir::Affine* affine : problem.right.affines()) {
    if (affine->coefficients[axis] != 0) return std::nullopt;
  }
  problem.m *= problem.batch.back();
  problem.batch.pop_back();
  const auto domain = [&](i64 rows, i64 columns) {
    Shape shape = problem.batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const auto left = plan::reshape(problem.left, domain(problem.m, problem.k));
  const auto store = plan::reshape(problem.store, domain(problem.m, problem.n));
  if (!left || !store) return std::nullopt;

  ir::IndexMap first = ir::IndexMap::identity(axis + 2);
  first.axes.insert(first.axes.begin() + axis, ir::Affine::fixed(axis + 2, 0));
  problem.right = plan::reindex(problem.right, domain(problem.k, problem.n), first);
  problem.left = *left;
  problem.store = *store;
  return problem;
}

void materialize_long_operands(matmul::Problem& problem, plan::Lowering& lowering) {
  if (matmul::is_long(problem.left)) {
    problem.left = matmul::materialized(problem.left, lowering);
    if (problem.structure.symmetric) problem.right = problem.transposed().right;
  }
  if (matmul::is_long(problem.right)) {
    problem.right = matmul::materialized(problem.right, lowering);
  }
}

plan::Bid best_method(const matmul::Problem& problem, const plan::Lowering& lowering) {
  if (is_thin(problem, lowering)) return direct_product(problem, lowering).value();
  return least_bid<matmul::Problem>(
      kMethods, problem, lowering, [&](const char* name) { return problem.describe(name).detail; });
}

}  // namespace

// Sums are stored straight from registers, so such rows are written in parts. That is dearest for
// single values, in a result too large for the L2 cache.
double matmul::seconds_for_ragged_rows(const Problem& problem, const plan::Target& target) {
  constexpr int kSectorValues = 8;
  if (problem.n % kSectorValues == 0) return 0;
  const double bytes = problem.store.bytes();
  const bool is_dearest = problem.n % 2 != 0 && 2 * bytes > static_cast<double>(target.l2_bytes);
  return (is_dearest ? 3 : 1) * target.rates().seconds_to_move(bytes);
}

double matmul::Speed::seconds(const Problem& problem, double stored,
                              const plan::Target& target) const {
  const plan::Rates rates = target.rates();
  const double summing =
      rates.seconds_to_compute(problem.padded_flops(side) / flops) + rates.seconds_to_move(stored);
  return launches * rates.step_seconds + std::max(summing, rates.seconds_to_move(problem.bytes()));
}

void matmul::lower(Problem problem, plan::Lowering& lowering) {
  if (problem.k == 0) {
    lowering.lower(store_zeros(problem));
    return;
  }
  materialize_long_operands(problem, lowering);
  if (auto taller = stacked(problem)) {
    problem = std::move(*taller);
  } else if (auto wider = stacked(problem.transposed())) {
    problem = wider->transposed();
  }
  best_method(problem, lowering).emit(lowering);
}

bool matmul_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto problem = matmul::Problem::of(task);
  if (problem) matmul::lower(*problem, lowering);
  return problem.has_value();
}

}  // namespace matfuse::kernels
