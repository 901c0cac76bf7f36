#include "kernels/matmul/plain/common.hpp"

#include <algorithm>
#include <numeric>

namespace matfuse::kernels::matmul {
namespace {

// Sums of a few indices below this still fit an int.
constexpr i64 kSmallSize = i64{1} << 29;

Shape with_first(i64 size, Shape shape) {
  shape.insert(shape.begin(), size);
  return shape;
}

void add_share(codegen::KernelBuilder& kernel, const std::string& axis, const Share& share) {
  kernel.constant("k" + axis + "s", share.count);
  kernel.constant("k" + axis + "Width", share.width);
  kernel.constant("k" + axis + "Threads", share.threads);
}

// Line i has the terms from i + range[0] up to, but not including, i + range[1].
std::vector<i64> term_range(const ir::Band& band, i64 lines, i64 k) {
  return {std::clamp(band.lowest, -lines, k), std::clamp(band.highest + 1, -lines, k)};
}

}  // namespace

// Integers multiply at half the rate. Of a float64, only the arithmetic is slower, not the
// indexing.
double multiply_add_weight(DType dtype, const plan::Target& target) {
  const double weight = weight_of(dtype, target);
  if (dtype == DType::float64) return weight / 2;
  return is_float(dtype) ? weight : 2 * weight;
}

Matrix::Matrix(plan::Formula source, DType dtype, const plan::Lowering& lowering)
    : formula(std::move(source)) {
  const int first = formula.rank() - 2, last = first + 1;
  along_last = formula.domain[first] == 1 ||
               (formula.domain[last] > 1 && codegen::contiguous_axis(formula) != first);
  const int axis = along_last ? last : first;
  const i64 aligned = codegen::natural_width(formula, lowering, axis, 16 / sum_bytes(dtype));
  width = static_cast<int>(std::gcd(aligned, formula.domain[axis]));
}

PlainKernel::PlainKernel(Problem given, plan::Lowering& lowering)
    : problem(std::move(given)),
      left(problem.left, problem.dtype, lowering),
      right(problem.transposed().left, problem.dtype, lowering),
      store(problem.store, problem.dtype, lowering),
      slice_depth(problem.k),
      lowering_(lowering) {}

i64 PlainKernel::blocks() const {
  return ceil_div(slices() * problem.batch_count(), products_per_block) *
         ceil_div(problem.m, rows.span()) * ceil_div(problem.n, columns.span());
}

codegen::KernelBuilder PlainKernel::begin(std::string header, std::string name) {
  codegen::KernelBuilder kernel(lowering_, std::move(header), std::move(name));
  Shape batch = problem.batch;
  kernel.flag("kSliced", slices() > 1);
  if (slices() > 1) {
    batch = with_first(slices(), batch);
    const Shape domain = with_first(slices(), problem.store.domain);
    const plan::BufferId buffer =
        lowering_.temporary(element_count(domain) * size_of(problem.dtype));
    const auto place = plan::Access::dense(buffer, problem.dtype, domain);
    partial_sums_ = plan::Formula::loading(domain, place);
    left.formula = repeated(left.formula, slices());
    right.formula = repeated(right.formula, slices());
    store = Matrix(plan::Formula::storing(domain, {place}), problem.dtype, lowering_);
    kernel.value("slice_depth", slice_depth);
  }

  kernel.type("Element", problem.dtype);
  kernel.constant("kThreads", threads);
  add_share(kernel, "Row", rows);
  add_share(kernel, "Column", columns);
  add_batch(kernel, batch, std::max({problem.m, problem.n, problem.k}));
  kernel.value("m", problem.m);
  kernel.value("n", problem.n);
  kernel.value("k", problem.k);
  kernel.divisor("row_blocks", ceil_div(problem.m, rows.span()));
  kernel.divisor("column_blocks", ceil_div(problem.n, columns.span()));
  kernel.flag("kBanded", problem.is_banded());
  if (problem.is_banded()) {
    kernel.values("row_band", term_range(problem.structure.left, problem.m, problem.k));
    kernel.values("column_band",
                  term_range(problem.structure.right.transposed(), problem.n, problem.k));
  }

  const auto vectors = [](const Matrix& matrix) {
    return codegen::Vectorization{matrix.along_last ? -1 : -2, matrix.width};
  };
  store.width = std::min(store.width, (store.along_last ? columns : rows).width);
  kernel.flag("kLeftAlongDepth", left.along_last);
  kernel.flag("kRightAlongDepth", right.along_last);
  kernel.flag("kStoreAlongColumns", store.along_last);
  kernel.functor("left", left.formula, vectors(left));
  kernel.functor("right", right.formula, vectors(right));
  kernel.functor("store", store.formula, vectors(store), {problem.dtype});
  return kernel;
}

void PlainKernel::emit(codegen::KernelBuilder kernel, plan::Step step,
                       int min_blocks_per_processor) {
  if (slices() > 1) step.detail += ", k in " + std::to_string(slices()) + " slices";
  lowering_.emit(std::move(kernel).finish(
      std::move(step), {.grid = {blocks(), 1, 1}, .threads = threads}, min_blocks_per_processor));
  if (slices() == 1) return;

  const auto sum = problem.dtype == DType::boolean ? ir::Reduction::any : ir::Reduction::sum;
  lowering_.lower({.op = ir::Reduce{sum, {0}},
                   .operands = {partial_sums_},
                   .store = repeated(problem.store, 1)});
}

void add_batch(codegen::KernelBuilder& kernel, const Shape& batch, i64 largest_size) {
  const i64 count = element_count(batch);
  kernel.type("Offset", std::max(count, largest_size) < kSmallSize ? "int" : "i64");
  kernel.constant("kBatchRank", static_cast<int>(batch.size()));
  kernel.value("batch_count", count);
  kernel.divisors("batch_shape", batch);
}

plan::Formula repeated(const plan::Formula& formula, i64 count, int axis) {
  Shape domain = formula.domain;
  domain.insert(domain.begin() + axis, count);
  ir::IndexMap map = ir::IndexMap::identity(formula.rank() + 1);
  map.axes.erase(map.axes.begin() + axis);
  return plan::reindex(formula, std::move(domain), map);
}

}  // namespace matfuse::kernels::matmul
