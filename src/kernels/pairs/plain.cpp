// The tiles of plain.cuh, and how long they should take.
#include <algorithm>
#include <bit>

#include "kernels/estimate.hpp"
#include "kernels/pairs/launch.hpp"
#include "kernels/reduce/operators.hpp"

namespace matfuse::kernels::pairs {
namespace {

constexpr int kThreads = 256, kLanes = 16;
constexpr int kMostSharedBytes = 100 << 10;  // so that two blocks fit where they can
constexpr int kDeepest = 64;

// A thread's tile is unrolled, so it shrinks as its code grows.
constexpr double kMostUnrolled = 1600;

// Beside those that a thread's tiles take, for addresses and for the values of a formula.
constexpr int kSpareRegisters = 56;
constexpr int kRegisters = 240;  // for one block of a multiprocessor, less a margin

// Multiply-adds come with loads from shared memory, and an element that goes there costs this.
constexpr double kMultiplyAdd = 1.2, kFill = 10;

// Little of this kernel is indexing, which `Rates::instructions` allows half of the slots for.
constexpr double kBeyondRates = 1.3;

struct Tiles {
  int rows;  // of a thread
  int depth = 1, left_planes = 1, right_planes = 1;
  int shared_bytes = 0;
  int blocks_at_once = 1;
  Shares shares;
};

int shared_bytes(const Stream& stream, const Tiles& tiles) {
  const auto& [block_rows, columns, slab, band, parts, seconds] = tiles.shares;
  const auto panel = [&](int planes, int depth, int lines) {
    return static_cast<int>(
        round_up(i64{planes} * depth * (lines + 4) * size_of(stream.number_type()), 16));
  };
  const int multiplied = slab > 0 ? columns : 1;
  return std::max(column_bytes(stream), 1) * columns +
         (stream.scores().size() > 1 ? 2 : 1) * panel(tiles.left_planes, tiles.depth, block_rows) +
         std::max(panel(tiles.right_planes, tiles.depth, columns), panel(1, multiplied, slab)) +
         panel(1, multiplied, block_rows);
}

int registers_for(const Stream& stream, const Tiles& tiles) {
  const int held = static_cast<int>(stream.scores().size()) + (stream.find(Total::Kind::peak) >= 0);
  const int words = std::max(size_of(stream.number_type()), size_of(stream.lead_type())) / 4;
  const int of_tiles = (held * tiles.shares.tile_columns + 2 * tiles.shares.slab) / kLanes;
  return kSpareRegisters + column_bytes(stream) +
         tiles.rows * (row_bytes(stream) / 4 + words * of_tiles);
}

double term_work(const Score& score, const plan::Target& target) {
  return instructions_in(score.term, target) - 1 + kMultiplyAdd * weight_of(score.dtype(), target);
}

Tiles tiles_for(const Stream& stream, const plan::Target& target) {
  const int words = size_of(stream.number_type()) > 4 ? 2 : 1, row_words = row_bytes(stream) / 4;
  const bool multiplies = !stream.scores().empty() || stream.product();
  const double work = work_of(stream, target);
  Tiles tiles = {.rows = row_words <= (multiplies ? 24 : 8) ? 4 : row_words <= 40 ? 2 : 1};
  int columns = stream.product() || (multiplies && words == 2) ? 4
                : multiplies                                   ? 8
                                                               : 32 / tiles.rows;
  columns = std::min(columns, kThreads / kLanes);
  while (columns > (multiplies ? 4 : 2) && tiles.rows * columns * work > kMostUnrolled)
    columns /= 2;
  while (tiles.rows > 1 && (tiles.rows * columns * work > 2 * kMostUnrolled ||
                            tiles.rows * kLanes >= 2 * stream.rows())) {
    tiles.rows /= 2;
  }

  Shares& shares = tiles.shares;
  shares = {tiles.rows * kLanes, columns * kLanes, 0, stream.band(/*values_are_finite=*/false)};
  if (stream.product()) {
    const auto width = static_cast<int>(std::min<i64>(stream.width(), 128 / words));
    shares.slab = std::max(static_cast<int>(std::bit_ceil<unsigned>(width)), 2 * kLanes);
  }
  while (tiles.rows > 1 && registers_for(stream, tiles) > kRegisters) {
    tiles.rows /= 2;
    shares.block_rows /= 2;
  }
  for (const Score& score : stream.scores()) {
    const auto depth = static_cast<unsigned>(std::min<i64>(score.depth(), kDeepest));
    tiles.depth = std::max(tiles.depth, static_cast<int>(std::bit_ceil(depth)));
    tiles.left_planes = std::max(tiles.left_planes, static_cast<int>(score.left.results.size()));
    tiles.right_planes = std::max(tiles.right_planes, static_cast<int>(score.right.results.size()));
  }
  while (shared_bytes(stream, tiles) > std::min(target.shared_bytes, kMostSharedBytes)) {
    if (tiles.depth > 16 || (tiles.depth > 1 && shares.slab <= 2 * kLanes)) {
      tiles.depth /= 2;
    } else if (shares.slab > 2 * kLanes) {
      shares.slab /= 2;
    } else {
      break;
    }
  }
  tiles.shared_bytes = shared_bytes(stream, tiles);

  tiles.blocks_at_once =
      registers_for(stream, tiles) <= kRegisters / 2 && 2 * tiles.shared_bytes < target.shared_bytes
          ? 2
          : 1;
  return tiles;
}

double pair_seconds(const Stream& stream, const Tiles& tiles, const plan::Target& target) {
  const Shares& shares = tiles.shares;
  double work = work_of(stream, target);
  work += 20.0 * static_cast<double>(1 + stream.totals().size()) / shares.tile_columns * 4;
  for (const Score& score : stream.scores()) {
    const double fills =
        1.0 / shares.block_rows + (score.depth() > tiles.depth ? 1.0 / shares.tile_columns : 0);
    work += static_cast<double>(score.depth()) * (term_work(score, target) + kFill * fills);
  }
  work += shares.slab *
          (kMultiplyAdd * weight_of(stream.number_type(), target) + kFill / shares.block_rows);
  const plan::Rates rates = target.rates();
  const double bytes = stream.terms().bytes() / static_cast<double>(element_count(stream.domain()));
  return rates.seconds_to_compute(work / kBeyondRates) + rates.seconds_to_move(bytes);
}

void add_operands(codegen::KernelBuilder& kernel, const Stream& stream) {
  int along_depth = 0, bit = 1;  // a bit for each operand
  const auto add = [&](const std::string& name, const plan::Formula& operand) {
    kernel.functor(name, operand);
    if (codegen::contiguous_axis(operand) == operand.rank() - 1) along_depth |= bit;
    bit *= 2;
  };
  for (std::size_t n = 0; n < stream.scores().size(); ++n) {
    const Score& score = stream.scores()[n];
    add("left" + std::to_string(n), score.left);
    add("right" + std::to_string(n), score.right);
    kernel.type("Join" + std::to_string(n),
                device_operator(score.reduction, score.dtype(), 1).type);
    const std::size_t values = score.left.results.size() + score.right.results.size();
    kernel.functor("term" + std::to_string(n), score.term, {}, std::vector(values, score.dtype()));
  }
  const auto& product = stream.product();
  kernel.flag("kIsBanded", product && !product->band.is_full());
  if (product) {
    bit = 1 << 2 * kMostScores;
    add("values", product->values);
    kernel.value("width", stream.width());
    kernel.values("product_band", {std::max(product->band.lowest, -stream.rows()),
                                   std::min(product->band.highest, stream.columns())});
  }
  kernel.constant("kAlongDepth", along_depth);
}

void emit(const Stream& stream, const Tiles& tiles, const Doubts& doubts,
          plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  const Shares& shares = tiles.shares;
  const Launch launch(stream, shares, doubts, lowering);
  const bool multiplies = !stream.scores().empty() || stream.product();
  const auto is_cheap = [&](const Score& score) { return term_work(score, target) < 8; };

  codegen::KernelBuilder kernel(lowering, "kernels/pairs/plain.cuh", "plain_pairs");
  launch.add_to(kernel, multiplies ? 4 : 1, /*on_tensor_cores=*/false);
  add_operands(kernel, stream);
  kernel.constant("kRows", tiles.rows);
  kernel.constant("kDepth", tiles.depth);
  kernel.constant("kUnrolled", std::ranges::all_of(stream.scores(), is_cheap) ? 4 : 1);
  kernel.constant("kLeftPlanes", tiles.left_planes);
  kernel.constant("kRightPlanes", tiles.right_planes);
  kernel.constant("kSharedBytes", tiles.shared_bytes);

  // A kernel that seldom has work should have few blocks to start.
  const i64 most = doubts.heeds ? i64{target.processors} * tiles.blocks_at_once : INT32_MAX;
  plan::Step step = launch.describe("plain");
  if (!doubts.heeds) step.seconds = 2 * shares.seconds;
  lowering.emit(std::move(kernel).finish(std::move(step),
                                         {.grid = {std::min(shares.items(stream), most), 1, 1},
                                          .threads = kThreads,
                                          .shared_bytes = tiles.shared_bytes},
                                         tiles.blocks_at_once));
  launch.emit_finish();
}

}  // namespace

std::optional<Kernel> on_plain_cores(const Stream& stream, const plan::Lowering& lowering,
                                     bool is_fallback) {
  const plan::Target& target = lowering.target();
  Tiles tiles = tiles_for(stream, target);
  if (tiles.shared_bytes > target.shared_bytes) return {};
  // A fallback is split only if it would leave most of the GPU idle, since that takes a launch
  // more.
  const i64 at_once =
      is_fallback ? 1 + target.processors / 4 : target.processors * tiles.blocks_at_once;
  tiles.shares.divide(stream, at_once, pair_seconds(stream, tiles, target), target.rates());
  if (is_fallback && tiles.shares.items(stream) / tiles.shares.parts >= at_once)
    tiles.shares.parts = 1;
  return Kernel{tiles.shares.seconds, [&stream, tiles](const Doubts& doubts, plan::Lowering& into) {
                  emit(stream, tiles, doubts, into);
                }};
}

}  // namespace matfuse::kernels::pairs
