// Prepares a product for the CPU: its arithmetic, its pieces, and where its operands are read.
#include "base/check.hpp"
#include "kernels/matmul/cpu/multiply.hpp"
#include "kernels/matmul/cpu/product.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels::matmul::cpu {
namespace {

using plan::Formula;

// Loading BLAS takes milliseconds, and each call to it takes a lock that all threads share.
bool repays_blas(const Problem& problem, double runs) {
  if (is_float(problem.dtype) && !problem.structure.symmetric && !prefers_columns(problem.left) &&
      suits_tiles(problem.m, problem.n)) {
    return false;
  }
  constexpr double kFewestFlops = 1 << 19;
  // A product with a vector takes no lock, and our own loops for it are not vectorised.
  const double fewest_in_matrix = std::min(problem.m, problem.n) == 1 ? 1 << 11 : 1 << 17;
  const double flops = problem.flops();
  return flops * runs >= kFewestFlops &&
         flops >= fewest_in_matrix * static_cast<double>(problem.batch_count());
}

Formula cast_result(const Formula& formula, DType dtype) {
  plan::FormulaBuilder builder(formula.domain);
  return builder.finish({builder.apply(ir::Function::cast, dtype, builder.inline_code(formula))});
}

// Narrow integers are summed in 32 bits, whose low bits are the same. Bools are counted in floats,
// which never wrap round to zero.
void widen(Problem& problem) {
  if (size_of(problem.dtype) >= 4) return;
  const DType wide = problem.dtype == DType::boolean ? DType::float32 : DType::int32;
  plan::FormulaBuilder store(problem.store.domain);
  const int sum = store.apply(ir::Function::cast, problem.dtype, {store.argument(0, wide)});
  problem.store = store.finish(store.inline_code(problem.store, {sum}), problem.store.destinations);
  problem.left = cast_result(problem.left, wide);
  problem.right = cast_result(problem.right, wide);
  problem.dtype = wide;
}

bool is_usable(const std::optional<plan::Access>& access, const Shape& domain,
               const plan::Lowering& lowering) {
  return access && suits_blas(*access, domain) &&
         lowering.alignment(*access) >= size_of(access->dtype);
}

// An operand that BLAS cannot read is evaluated a panel at a time, unless several tiles need the
// same panel.
void prepare_operands(Problem& problem, const Partition& cut, plan::Lowering& lowering) {
  const auto prepare = [&](Formula& operand, bool is_reused) {
    if (problem.k == 0 || !is_reused) return;
    if (is_usable(operand.as_plain_load(), operand.domain, lowering)) return;
    operand = prefers_columns(operand) ? transposed(materialized(transposed(operand), lowering))
                                       : materialized(operand, lowering);
  };
  prepare(problem.left, cut.columns < problem.n);
  if (problem.structure.symmetric) problem.right = transposed(problem.left);
  prepare(problem.right, cut.rows < problem.m);
}

void lower(Problem problem, const Formula& rule, plan::Lowering& lowering) {
  const Problem as_written = problem;
  decltype(Product::corner) corner;
  for (std::size_t axis = 0; axis < rule.results.size(); ++axis) {
    const plan::Instruction& start = rule.code[rule.results[axis]];
    if (start.reads_memory()) corner[axis] = start.access;
  }
  if (prefers_columns(problem.store)) {
    problem = problem.transposed();
    std::swap(corner[0], corner[1]);
  }
  widen(problem);
  const Partition cut = partition(problem, lowering.target().processors);
  prepare_operands(problem, cut, lowering);

  const bool is_grouped = cut.group > 1;
  const auto source = [&](const Formula& operand) {
    return Source(operand,
                  !is_grouped && is_usable(operand.as_plain_load(), operand.domain, lowering));
  };
  std::optional<plan::Access> destination = problem.store.as_plain_store();
  if (is_grouped || !is_usable(destination, problem.store.domain, lowering) ||
      destination->element.coefficients.back() != 1 || problem.structure.symmetric) {
    destination.reset();
  }
  const i64 partial_bytes =
      cut.slices * element_count(problem.store.domain) * size_of(problem.dtype);
  const Product product = {
      .problem = problem,
      .cut = cut,
      .wants_blas = !rule.results.empty() || repays_blas(problem, lowering.runs()),
      .left = source(problem.left),
      .right = source(problem.right),
      .store = {problem.store, blocks::block_capacity(problem.store)},
      .destination = destination,
      .partial_sums = cut.slices > 1 ? lowering.temporary(partial_bytes) : -1,
      .corner = corner,
  };

  plan::Step step = as_written.describe(fmt::format(
      "{} on {}x{} tiles{}",
      !product.wants_blas       ? "our own loops"
      : is_float(problem.dtype) ? "BLAS"
                                : "BLAS where floats are exact",
      cut.rows, cut.columns, cut.slices > 1 ? fmt::format(", k in {} slices", cut.slices) : ""));
  for (const Formula* formula : {&problem.left, &problem.right, &problem.store}) {
    for (const plan::BufferId buffer : formula->reads()) step.reads.push_back(buffer);
  }
  step.writes = problem.store.writes();
  if (cut.slices > 1) step.writes.push_back(product.partial_sums);
  step.action = plan::HostCall{product};
  lowering.emit(std::move(step));
}

}  // namespace
}  // namespace matfuse::kernels::matmul::cpu

namespace matfuse::kernels {

bool matmul_on_cpu(const plan::Task& task, plan::Lowering& lowering) {
  const std::optional<matmul::Problem> problem = matmul::Problem::of(task);
  if (problem) matmul::cpu::lower(*problem, task.rule, lowering);
  return problem.has_value();
}

}  // namespace matfuse::kernels
