// Picks the method for a product on the GPU.
#include "kernels/matmul/plain/common.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace {

using Method = bool (*)(const matmul::Problem&, plan::Lowering&);

// Shapes that no tile suits, then tensor cores, then what is left.
constexpr Method kMethods[] = {
    matmul::thin_product,    matmul::half_product,    matmul::split_product,  matmul::digit_product,
    matmul::float64_product, matmul::library_product, matmul::direct_product, matmul::tiled_product,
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

}  // namespace

bool matmul_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  auto problem = matmul::Problem::of(task);
  if (!problem) return false;
  if (problem->k == 0) {
    lowering.lower(store_zeros(*problem));
    return true;
  }
  materialize_long_operands(*problem, lowering);
  if (auto taller = stacked(*problem)) {
    problem = std::move(taller);
  } else if (auto wider = stacked(problem->transposed())) {
    problem = wider->transposed();
  }
  for (const Method method : kMethods) {
    if (method(*problem, lowering)) return true;
  }
  return false;
}

}  // namespace matfuse::kernels
