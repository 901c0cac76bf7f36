#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "codegen/kernel_builder.hpp"
#include "codegen/layout.hpp"
#include "kernels/map/effort.hpp"
#include "kernels/map/gpu.hpp"

namespace matfuse::kernels::map {
namespace {

using plan::Formula;
using plan::Instruction;

// In shorter rows or smaller planes, a warp's loads lie close together anyway.
constexpr i64 kShortestRow = 16;
constexpr i64 kSmallestTile = 1024;
constexpr size_t kMostCrossingLoads = 4;

int commonest_crossing_axis(const Formula& formula) {
  std::vector<int> bytes(formula.rank());
  for (const Instruction& instruction : formula.code) {
    const int axis = crossing_axis(instruction, formula.domain);
    if (axis >= 0) bytes[axis] += size_of(instruction.dtype);
  }
  const auto most = std::max_element(bytes.begin(), bytes.end());
  return *most > 0 ? static_cast<int>(most - bytes.begin()) : -1;
}

Formula with_axis_second_to_last(const Formula& formula, int moved) {
  std::vector<int> order;
  for (int axis = 0; axis < formula.rank(); ++axis) {
    if (axis != moved) order.push_back(axis);
  }
  order.insert(order.end() - 1, moved);
  return plan::permute(formula, order);
}

struct Tile {
  int rows, columns;
};

// As large as the threads' registers can hold, which with its extra column is within the 48 KiB of
// shared memory that every GPU gives a block. Long rows matter more than long columns, since a
// misaligned write costs more than a misaligned read: on an H100, an odd-sized float32 transpose
// moves 2.65 TB/s in 32x128 tiles, and 1.84 in 128x32.
Tile tile_for(i64 rows, i64 columns, int loaded_bytes, int stored_bytes) {
  constexpr i64 kFewestRows = 32, kRowBytes = 512;
  const i64 elements = loaded_bytes <= 8 ? 4096 : loaded_bytes <= 16 ? 2048 : kSmallestTile;
  const i64 tallest = std::bit_ceil<std::uint64_t>(rows);
  const i64 widest = std::bit_ceil<std::uint64_t>(columns);
  // The kernel needs both sides to be powers of two.
  const i64 bytes = std::bit_ceil<unsigned>(std::clamp(loaded_bytes, stored_bytes, 8));
  const i64 preferred = std::min(elements / kFewestRows, kRowBytes / bytes);
  const i64 width = std::min(widest, std::max(preferred, elements / tallest));
  return {static_cast<int>(std::min(tallest, elements / width)), static_cast<int>(width)};
}

// Left alone, the compiler spends 64 registers on even a plain transpose, which fits in 40 and then
// moves 2.83 TB/s instead of 2.69.
int blocks_per_processor(const Formula& formula, const plan::Target& target) {
  constexpr int kLightCost = 8;
  const bool is_light = codegen::regular_accesses(formula).size() == 2 &&
                        loaded_bytes(formula) <= 4 && formula.cost() <= kLightCost &&
                        codegen::fits_32_bits(formula);
  return is_light && target.architecture >= 80 ? 6 : 1;
}

// The crossing loads as a formula of their own, whose results are arguments of the rest.
struct Parts {
  Formula crossing, rest;
  std::vector<DType> types;

  Parts(const Formula& formula, int axis) : rest(with_axis_second_to_last(formula, axis)) {
    crossing.domain = rest.domain;
    for (Instruction& instruction : rest.code) {
      if (crossing_axis(instruction, rest.domain) != rest.rank() - 2) continue;
      const int slot = static_cast<int>(types.size());
      crossing.code.push_back(instruction);
      crossing.results.push_back(slot);
      types.push_back(instruction.dtype);
      instruction = {.kind = Instruction::Kind::argument, .dtype = types.back(), .slot = slot};
      if (types.size() == kMostCrossingLoads) break;
    }
  }

  Effort effort(const plan::Target& target) const {
    const Formula turned = with_axis_second_to_last(crossing, rest.rank() - 1);
    const Effort through_shared{.words = 2 * words_of(turned, 1)};
    return Effort::of(turned, 1, target) + through_shared + Effort::of(rest, 1, target);
  }
};

void emit(const Formula& formula, const Parts& parts, plan::Step step, plan::Lowering& lowering) {
  const auto& [crossing, rest, types] = parts;
  const i64 rows = rest.domain.end()[-2], columns = rest.domain.back();
  const Tile tile = tile_for(rows, columns, loaded_bytes(formula), size_of(formula.result_dtype()));
  Shape tiles = rest.domain;
  tiles.end()[-2] = ceil_div(rows, tile.rows);
  tiles.end()[-1] = ceil_div(columns, tile.columns);

  codegen::KernelBuilder kernel(lowering, "kernels/map/transposing_map.cuh", "transposing_map");
  kernel.constant("kThreads", kThreads);
  kernel.constant("kRows", tile.rows);
  kernel.constant("kColumns", tile.columns);
  kernel.functor("crossing", crossing);
  kernel.functor("rest", rest, {}, types);
  kernel.value("rows", rows);
  kernel.value("columns", columns);
  kernel.divisors("tiles", tiles);

  step.detail += fmt::format(", transposed in {}x{} tiles", tile.rows, tile.columns);
  lowering.emit(std::move(kernel).finish(
      std::move(step), {.grid = {element_count(tiles), 1, 1}, .threads = kThreads},
      blocks_per_processor(formula, lowering.target())));
}

}  // namespace

std::optional<plan::Bid> transposing_map(const Formula& given, const plan::Lowering& lowering) {
  if (given.cost() > kHeavyCost) return {};
  Formula formula = in_memory_order(given);
  const int axis = commonest_crossing_axis(formula);
  if (axis < 0) return {};
  const i64 rows = formula.domain[axis], columns = formula.domain.back();
  if (columns < kShortestRow || rows * columns < kSmallestTile) return {};
  Parts parts(formula, axis);
  if (parts.types.empty()) return {};
  const double seconds = parts.effort(lowering.target()).seconds(given, lowering.target());
  return plan::Bid{
      .seconds = seconds,
      .emit = std::bind_front(emit, std::move(formula), std::move(parts), describe(given))};
}

}  // namespace matfuse::kernels::map
