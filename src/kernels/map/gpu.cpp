#include "kernels/map/gpu.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "kernels/methods.hpp"
#include "plan/pieces.hpp"

namespace matfuse::kernels {
namespace map {
namespace {

using plan::Formula;

constexpr NamedMethod<Formula> kMethods[] = {
    {"plain", plain_map}, {"stencil", stencil_map}, {"transposing", transposing_map}};

plan::Bid best_method(const Formula& formula, const plan::Lowering& lowering) {
  return least_bid<Formula>(kMethods, formula, lowering, [&](const char* name) {
    return fmt::format("a map of {}: {}", shape_text(formula.domain), name);
  });
}

}  // namespace

int loaded_bytes(const Formula& formula) {
  int bytes = 0;
  for (const plan::Instruction& instruction : formula.code) {
    if (instruction.kind == plan::Instruction::Kind::load) bytes += size_of(instruction.dtype);
  }
  return bytes;
}

Formula in_memory_order(const Formula& formula) {
  const std::vector<i64>& strides = formula.destinations.front().element.coefficients;
  std::vector<int> order(formula.rank());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return std::abs(strides[a]) > std::abs(strides[b]); });
  return plan::collapse(plan::permute(formula, order));
}

plan::Step describe(const Formula& formula) {
  return {.kind = "map",
          .detail = shape_text(formula.domain),
          .flops = formula.flops(),
          .bytes = formula.bytes()};
}

}  // namespace map

bool map_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  if (!task.as<plan::Map>()) return false;
  const auto seconds = [&](const plan::Formula& it) {
    return map::best_method(it, lowering).seconds;
  };
  for (plan::Formula& piece : plan::pieces_of(task.store, lowering.target(), seconds)) {
    piece == task.store ? map::best_method(piece, lowering).emit(lowering)
                        : lowering.lower(plan::Task::map(std::move(piece)));
  }
  return true;
}

}  // namespace matfuse::kernels
