// Float64 products on the tensor cores, with any structure and with fused code.
#include "kernels/matmul/float64/product.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/matmul/float64/operand.hpp"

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
    const auto grid = TileGrid::of(problem, config.tile, costs_of(config), target);
    if (grid && (!best || grid->cycles < best->grid.cycles)) best = {config, *grid};
  }
  return best;
}

double seconds_to_materialize(const Float64Operand& operand, const plan::Target& target) {
  return operand.access ? 0 : seconds_to_pass_over(operand.bytes_to_materialize(), target);
}

// What it adds to compute an operand inside the product.
double seconds_to_fuse(const Float64Operand& operand, int tile_rows, const Choice& choice) {
  const int depth = choice.config.tile.k;
  if (operand.access || !operand.can_fuse(tile_rows, depth)) return INFINITY;
  const double k_blocks = choice.grid.cycles / costs_of(choice.config).k_block;
  return k_blocks * tile_rows * depth * kCyclesPerFusedElement / kHertz;
}

// At most one stays a functor: the loads of two would take turns to be waited for.
enum class Fused { neither, right, left };

struct Operands {
  Float64Operand left, right;
  Fused fused = Fused::neither;
  double seconds;  // that they add to the product

  // Takes the quickest way.
  Operands(const Problem& problem, const Choice& choice, const plan::Target& target)
      : left(problem.left, problem.structure.left),
        right(problem.transposed().left, problem.structure.right.transposed()),
        seconds(seconds_to_materialize(left, target)) {
    if (problem.structure.symmetric) return;
    const double left_pass = seconds, right_pass = seconds_to_materialize(right, target);
    const TileShape& tile = choice.config.tile;
    std::tie(seconds, fused) =
        std::min({std::pair(left_pass + right_pass, Fused::neither),
                  std::pair(seconds_to_fuse(left, tile.m, choice) + right_pass, Fused::left),
                  std::pair(seconds_to_fuse(right, tile.n, choice) + left_pass, Fused::right)});
  }
};

// Tiles are best summed towards a triangle's edge. They then start on the same k, and share their
// first reads; and the edge, which is slow to copy, comes when the stages are full.
bool descends(const Problem& problem) {
  const ir::Product& structure = problem.structure;
  return problem.is_banded() && structure.left.highest == ir::Band::kUnbounded &&
         structure.right.lowest == -ir::Band::kUnbounded;
}

void emit(const Problem& problem, const Choice& choice, Operands operands,
          plan::Lowering& lowering) {
  Float64Operand &left = operands.left, &right = operands.right;
  if (operands.fused != Fused::left) left.materialize(lowering);
  if (problem.structure.symmetric) right.access = left.access;
  if (operands.fused != Fused::right) right.materialize(lowering);

  const plan::Target& target = lowering.target();
  const Config& config = choice.config;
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
  choice.grid.emit(
      problem, std::move(kernel), "float64 tensor cores",
      {.threads = 32 * warps, .shared_bytes = stages * stage_bytes + kBookkeepingBytes}, lowering);
}

}  // namespace

std::optional<TileGrid> float64_grid_in_powers_of_two(const Problem& problem,
                                                      const plan::Target& target) {
  const std::optional<Choice> choice = choose(problem, target, /*only_powers_of_two=*/true);
  return choice ? std::optional(choice->grid) : std::nullopt;
}

std::optional<plan::Bid> float64_product(const Problem& problem, const plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  if (!target.is_hopper() || problem.dtype != DType::float64) return {};
  if (std::min({problem.m, problem.n, problem.k}) < kSmallestSide) return {};
  if (!has_int_sizes(problem)) return {};
  const std::optional<Choice> choice = choose(problem, target);
  if (!choice) return {};
  const Operands operands(problem, *choice, target);
  const double seconds = seconds_overlapping(seconds_to_pass_over(problem.bytes(), target),
                                             choice->grid.cycles / kHertz);
  // Its launch overlaps the maps before it.
  const double waiting = std::max(operands.seconds - target.rates().step_seconds, 0.0);
  return plan::Bid{.seconds = waiting + seconds,
                   .emit = std::bind_front(emit, problem, *choice, operands)};
}

}  // namespace matfuse::kernels::matmul
