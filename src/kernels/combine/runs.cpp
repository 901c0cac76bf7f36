// Scatters that accumulate in the order of their sorted positions.
#include <algorithm>
#include <numeric>

#include "codegen/kernel_builder.hpp"
#include "kernels/methods.hpp"
#include "kernels/update/scatter.hpp"
#include "routines/scatter.hpp"

namespace matfuse::kernels {
namespace {

using plan::Access;
using plan::Formula;

constexpr int kThreads = 128, kChunk = 32, kBatch = 8, kLightCost = 30;

Formula side_by_side(const Formula& first, const Formula& second) {
  plan::FormulaBuilder builder(first.domain);
  return builder.finish({builder.inline_code(first)[0], builder.inline_code(second)[0]});
}

Formula counting(i64 count) {
  plan::FormulaBuilder builder({count});
  return builder.finish({builder.add({.kind = plan::Instruction::Kind::index,
                                      .dtype = DType::int64,
                                      .index = ir::Affine::axis(1, 0)})});
}

Formula rule_of(ir::Function function, DType dtype) {
  plan::FormulaBuilder builder({1});
  const int a = builder.argument(0, dtype), b = builder.argument(1, dtype);
  return builder.finish({builder.apply(function, dtype, {a, b})});
}

}  // namespace

bool runs_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto* call = task.as<ir::Call>();
  if (!call || call->routine != &routines::kCombineRuns) return false;
  const auto function = static_cast<ir::Function>(call->settings[0]);
  const auto& [dtype, shape] = call->results[0];
  const Access target = Access::dense(task.store.destinations[0].buffer, dtype, shape);
  const auto apart = [&](int operand) {
    return apart_from(target, task.operands[operand], lowering);
  };
  Formula values = apart(1), entries = side_by_side(apart(2), apart(3));
  lowering.lower(plan::Task::map(task.operands[0].into({target})));

  const int width = static_cast<int>(std::gcd<i64>(shape[2], std::min(16 / size_of(dtype), 4)));
  const codegen::Vectorization vectors{.width = width};
  for (i64 count = entries.domain[0], chunks = 0; chunks != 1; count = chunks) {
    chunks = ceil_div(count, kChunk);
    const Shape left_shape = {shape[0], chunks, shape[2]};
    const Access left = Access::dense(
        lowering.temporary(element_count(left_shape) * size_of(dtype)), dtype, left_shape);
    const Access positions = Access::dense(lowering.temporary(8 * chunks), DType::int64, {chunks});
    const i64 threads = element_count(left_shape) / width;

    codegen::KernelBuilder kernel(lowering, "kernels/combine/runs.cuh", "combine_runs");
    kernel.constant("kThreads", kThreads);
    kernel.constant("kChunk", kChunk);
    kernel.constant("kBatch", values.cost() <= kLightCost ? kBatch : 1);
    kernel.constant("kWidth", width);
    kernel.type("Value", dtype);
    kernel.value("count", count);
    kernel.value("threads", threads);
    kernel.divisor("vectors", shape[2] / width);
    kernel.divisor("chunks", chunks);
    kernel.functor("entries", entries);
    kernel.functor("values", values, vectors);
    kernel.functor("rule", rule_of(function, dtype), vectors, {dtype, dtype});
    kernel.functor("target", Formula::loading(shape, target), vectors);
    kernel.functor("store", Formula::storing(shape, {target}), vectors, {dtype});
    kernel.functor("left_values", Formula::storing(left_shape, {left}), vectors, {dtype});
    kernel.writes("left_positions", "i64", positions.buffer);
    const i64 touched = shape[0] * std::min(shape[1], count) * shape[2] * size_of(dtype);
    lowering.emit(std::move(kernel).finish(
        {.kind = "combine",
         .detail = fmt::format("{}.at of {} {}: in sorted runs", ir::row_of(function).name,
                               shape_text(values.domain), name_of(dtype)),
         .flops = values.flops(),
         .bytes = values.bytes() + entries.bytes() + 2 * static_cast<double>(touched)},
        {.grid = {ceil_div(threads, kThreads), 1, 1}, .threads = kThreads}));

    values = Formula::loading(left_shape, left);
    entries = side_by_side(Formula::loading({chunks}, positions), counting(chunks));
  }
  return true;
}

}  // namespace matfuse::kernels
