#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "codegen/kernel_builder.hpp"
#include "codegen/layout.hpp"
#include "kernels/map/effort.hpp"
#include "kernels/map/gpu.hpp"

namespace matfuse::kernels::map {
namespace {

using plan::Formula;

// With this much on its way for each thread, a full GPU keeps its memory busy.
constexpr int kBytesInFlight = 32;

int vector_width(const Formula& formula, const plan::Lowering& lowering) {
  constexpr int kMostBytesPerThread = 128;
  if (formula.cost() > kHeavyCost) return 1;
  int widest = 1;
  for (const plan::Access* access : codegen::regular_accesses(formula)) {
    widest = std::max(widest, size_of(access->dtype));
  }
  // Narrow types go four bytes at a time even if they are misaligned, to share the work of
  // indexing.
  int width = std::max(codegen::natural_width(formula, lowering, -1, 16 / widest), 4 / widest);

  const i64 row = formula.domain.back();
  const auto leaves_long_tails = [&] { return formula.rank() > 1 && row % width * 8 > row; };
  // A store with a stride goes an element at a time, and a warp's should still share sectors.
  const auto scatters = [&](const plan::Access& to) {
    constexpr i64 kFurthest = 8;
    const i64 step = step_of(to, formula.domain);
    return step > size_of(to.dtype) && step * width > kFurthest;
  };
  while (width > 1 && (leaves_long_tails() || std::ranges::any_of(formula.destinations, scatters) ||
                       width * loaded_bytes(formula) > kMostBytesPerThread ||
                       width * formula.cost() > 2 * kHeavyCost)) {
    width /= 2;
  }
  return width;
}

int unroll_factor(const Formula& formula, int width, const plan::Target& target) {
  constexpr int kMostUnrolled = 8, kThreadsPerProcessor = 2048;
  const i64 vectors = element_count(formula.domain) / width;
  if (vectors <= i64{target.processors} * kThreadsPerProcessor) return 1;

  const int bytes = width * std::max(loaded_bytes(formula), size_of(formula.result_dtype()));
  const int affordable = kHeavyCost / (width * std::max(formula.cost(), 1));
  return std::bit_floor<unsigned>(
      std::clamp(std::min(kBytesInFlight / bytes, affordable), 1, kMostUnrolled));
}

void emit(const Formula& formula, int width, plan::Step step, plan::Lowering& lowering) {
  const int unroll = unroll_factor(formula, width, lowering.target());
  Shape vector_shape = formula.domain, tail_shape = formula.domain;
  vector_shape.back() /= width;
  tail_shape.back() %= width;
  const i64 vectors = element_count(vector_shape), tail_elements = element_count(tail_shape);

  codegen::KernelBuilder kernel(lowering, "kernels/map/map.cuh", "map");
  kernel.constant("kThreads", kThreads);
  kernel.constant("kUnroll", unroll);
  // With one axis, allowing for a tail lets every length share a kernel.
  kernel.flag("kHasTails", width > 1 && (formula.rank() == 1 || tail_elements > 0));
  kernel.functor("formula", formula, {.width = width});
  kernel.value("vectors", vectors);
  kernel.divisors("vector_shape", vector_shape);
  kernel.value("tail_elements", tail_elements);
  kernel.value("tail_start", vector_shape.back() * width);
  kernel.divisors("tail_shape", tail_shape);

  if (width > 1) step.detail += fmt::format(", vectors of {}", width);
  const i64 blocks =
      std::max(ceil_div(vectors, kThreads * unroll), ceil_div(tail_elements, kThreads));
  lowering.emit(
      std::move(kernel).finish(std::move(step), {.grid = {blocks, 1, 1}, .threads = kThreads}));
}

}  // namespace

std::optional<plan::Bid> plain_map(const Formula& given, const plan::Lowering& lowering) {
  Formula formula = in_memory_order(given);
  const int width = vector_width(formula, lowering);
  const double seconds =
      Effort::of(formula, width, lowering.target()).seconds(given, lowering.target());
  return plan::Bid{.seconds = seconds,
                   .emit = std::bind_front(emit, std::move(formula), width, describe(given))};
}

}  // namespace matfuse::kernels::map
