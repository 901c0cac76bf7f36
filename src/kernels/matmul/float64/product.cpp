// Float64 products on the tensor cores, where structure or fusion gives them an edge over cuBLAS.
#include <algorithm>
#include <bit>

#include "kernels/matmul/float64/operand.hpp"
#include "kernels/matmul/fragments.hpp"

namespace matfuse::kernels::matmul {
namespace {

struct Config {
  TileShape tile;
  int warp_rows, warp_columns;
  double efficiency;  // the share of the tensor cores' peak that its main loop reached on an H100
  bool only_for_bands = false;
};

// A lone warp keeps its tensor core only 60% busy, so each has two at least, and more when a
// warp's part is small. Sides of 48 and 96 fill the device at sizes where powers of two do not,
// and narrow tiles follow a triangle's edge more closely.
constexpr Config kConfigs[] = {
    {{128, 128, 16}, 2, 4, 0.93},       //
    {{256, 64, 16}, 4, 2, 0.90, true},  //
    {{64, 256, 16}, 1, 8, 0.90, true},  //
    {{96, 96, 32}, 3, 4, 0.90},         //
    {{64, 128, 32}, 4, 4, 0.88},        //
    {{48, 96, 32}, 3, 4, 0.84},         //
    {{64, 64, 32}, 4, 4, 0.83},         //
    {{32, 64, 32}, 2, 4, 0.66},         //
    {{32, 32, 32}, 2, 4, 0.48},
};

constexpr double kMultipliesPerCycle = 128;
constexpr double kSumsStoredPerCycle = 4;
constexpr double kCyclesToStartATile = 500;

// Float64 arithmetic on an operand interrupts the tensor cores, in every tile that reads it.
constexpr double kCyclesPerFusedElement = 0.28;

constexpr i64 kSmallestSide = 24;
constexpr int kMostStages = 6;
constexpr int kBookkeepingBytes = 128;
constexpr int kProducerWarps = 4;

TileCosts costs_of(const Config& config) {
  const double area = config.tile.m * config.tile.n;
  return {.k_block = area * config.tile.k / kMultipliesPerCycle / config.efficiency,
          .tile = kCyclesToStartATile + area / kSumsStoredPerCycle};
}

struct Choice {
  Config config;
  TileGrid grid;
};

std::optional<Choice> choose(const Problem& problem, const plan::Target& target,
                             bool only_powers_of_two = false) {
  std::optional<Choice> best;
  for (const Config& config : kConfigs) {
    if (config.only_for_bands && !problem.is_banded()) continue;
    if (only_powers_of_two && !std::has_single_bit(static_cast<unsigned>(config.tile.m))) continue;
    const auto grid = TileGrid::of(problem, config.tile, costs_of(config), target.processors);
    if (grid && (!best || grid->cycles < best->grid.cycles)) best = {config, *grid};
  }
  return best;
}

// With no structure and nothing to fuse, cuBLAS is up to a tenth faster on most shapes. It loses on
// deep products (1.1x at 32x500000x32), on shallow ones (1.3x at 3000x64x3000), and where its tiles
// leave a wave half empty (1.2x at 768 and 1500).
bool is_better_in_cublas(const Problem& problem, const Choice& choice, const plan::Target& target) {
  constexpr i64 kShallow = 64;
  constexpr double kClearlyFuller = 0.87;
  if (problem.structure != ir::Product{} || !problem.left.as_plain_load() ||
      !problem.right.as_plain_load() || !problem.store.as_plain_store()) {
    return false;
  }
  if (!problem.batch.empty()) return true;
  if (choice.grid.shares > 1) return false;
  if (problem.k <= kShallow && choice.grid.tiling.items() > target.processors) return false;
  const auto usual = choose(problem, target, /*only_powers_of_two=*/true);
  return usual && choice.grid.cycles > kClearlyFuller * usual->grid.cycles;
}

// The cycles saved by computing an operand inside the product, instead of in a pass of its own.
double gain_from_fusing(const Float64Operand& operand, int tile_rows, const Choice& choice) {
  const int depth = choice.config.tile.k;
  if (operand.access || !operand.can_fuse(tile_rows, depth)) return 0;
  const double k_blocks = choice.grid.cycles / costs_of(choice.config).k_block;
  return cycles_for_a_pass(operand.bytes_to_materialize()) -
         k_blocks * tile_rows * depth * kCyclesPerFusedElement;
}

// At most one stays a functor: the loads of two would take turns to be waited for.
void materialize_operands(Float64Operand& left, Float64Operand& right, const Problem& problem,
                          const Choice& choice, plan::Lowering& lowering) {
  if (problem.structure.symmetric) {
    left.materialize(lowering);
    right.access = left.access;
    return;
  }
  const double left_gain = gain_from_fusing(left, choice.config.tile.m, choice);
  const double right_gain = gain_from_fusing(right, choice.config.tile.n, choice);
  if (left_gain <= std::max(right_gain, 0.0)) left.materialize(lowering);
  if (right_gain <= 0 || right_gain < left_gain) right.materialize(lowering);
}

// Tiles are best summed towards a triangle's edge. They then start on the same k, and share their
// first reads; and the edge, which is slow to copy, comes when the stages are full.
bool descends(const Problem& problem) {
  const ir::Product& structure = problem.structure;
  return problem.is_banded() && structure.left.highest == ir::Band::kUnbounded &&
         structure.right.lowest == -ir::Band::kUnbounded;
}

}  // namespace

bool float64_product(const Problem& problem, plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  if (!target.is_hopper() || problem.dtype != DType::float64) return false;
  if (std::min({problem.m, problem.n, problem.k}) < kSmallestSide) return false;
  if (!has_int_sizes(problem)) return false;
  const std::optional<Choice> choice = choose(problem, target);
  if (!choice || is_better_in_cublas(problem, *choice, target)) return false;

  Float64Operand left(problem.left, problem.structure.left);
  Float64Operand right(problem.transposed().left, problem.structure.right.transposed());
  materialize_operands(left, right, problem, *choice, lowering);

  const Config& config = choice->config;
  const TileShape& tile = config.tile;
  const int stage_bytes = left.tile_bytes(tile.m, tile.k) + right.tile_bytes(tile.n, tile.k);
  const int stages = std::min(kMostStages, (target.shared_bytes - kBookkeepingBytes) / stage_bytes);
  const int warps = config.warp_rows * config.warp_columns + kProducerWarps;

  codegen::KernelBuilder kernel(lowering, "kernels/matmul/float64/product.cuh", "float64_product");
  kernel.constant("kWarpRows", config.warp_rows);
  kernel.constant("kWarpColumns", config.warp_columns);
  kernel.constant("kStages", stages);
  kernel.flag("kDescends", descends(problem));
  left.add_to(kernel, "left", "kLeft", lowering);
  right.add_to(kernel, "right", "kRight", lowering);
  choice->grid.emit(
      problem, std::move(kernel), "float64 tensor cores",
      {.threads = 32 * warps, .shared_bytes = stages * stage_bytes + kBookkeepingBytes}, lowering);
  return true;
}

}  // namespace matfuse::kernels::matmul
