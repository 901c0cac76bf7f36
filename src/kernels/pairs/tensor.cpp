// The tiles and rings of tensor.cuh, its packed operands, and how long it should take.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/matmul/problem.hpp"
#include "kernels/pairs/launch.hpp"

namespace matfuse::kernels::pairs {
namespace {

using codegen::KernelBuilder;
using plan::Formula;

constexpr int kBlockRows = 128, kDeepest = 64, kColumnStages = 4, kMostStages = 6;
constexpr int kMostKeptChunks = 4;
constexpr int kSlabs[] = {32, 48, 64, 96, 128};
constexpr int kOtherSharedBytes = 1024;  // barriers and alignment

// Of a consumer's 232. The others are for addresses and for the values of a formula.
constexpr int kRegistersForTiles = 204;
constexpr double kMostWork = 250;

// The warpgroups take turns, so that one multiplies while the other runs the element-wise code.
// Between two products the turns are for that code, unless it is so long that both had better run
// it.
constexpr double kMostWorkByTurns = 40;

// Rows that a loop never changes are packed ahead of it, unless they meet more tiles than this.
constexpr i64 kMostTilesOfPackedRows = 8;

// A block takes share after share if they are short, so that its rings never run dry.
constexpr double kShortShareSeconds = 20e-6;

// Float32 flops each second, and instructions for each sum of a chunk and for each weight.
constexpr double kSplitFlops = 230e12, kScaleWork = 3.5, kSplitWork = 6;
constexpr double kBeyondRates = 1.5;  // little of this kernel is indexing

int chunk_bytes(int lines, int depth) {
  return static_cast<int>(round_up(lines * (4 * depth + 8) + 8, 128));
}

using matmul::varies;

// Evaluates an operand over [batch..., line, k] into chunks, once for matrices that a batch
// repeats, and gives the streaming kernel `name`_packed and `name`_strides.
void pack(const std::string& name, const Formula& operand, int lines, int depth,
          KernelBuilder& reader, plan::Lowering& lowering) {
  const int batch_rank = operand.rank() - 2;
  Shape shape = operand.domain;
  for (int axis = 0; axis < batch_rank; ++axis) {
    if (!varies_along(operand, axis)) shape[axis] = 1;
  }
  const Formula source = reindex(operand, shape, ir::IndexMap::identity(operand.rank()));
  shape[batch_rank] = ceil_div(shape[batch_rank], lines);
  shape.back() = ceil_div(shape.back(), depth);
  std::vector<i64> strides = dense_strides(shape);
  strides.resize(batch_rank);
  for (int axis = 0; axis < batch_rank; ++axis) strides[axis] *= shape[axis] > 1;
  const i64 bytes = element_count(shape) * chunk_bytes(lines, depth);
  const plan::BufferId packed = lowering.temporary(bytes);
  reader.reads(name + "_packed", "u8", packed);
  reader.values(name + "_strides", strides);

  KernelBuilder kernel(lowering, "kernels/pairs/chunk.cuh", "pack_pairs");
  kernel.constant("kBatchRank", batch_rank);
  kernel.constant("kLines", lines);
  kernel.constant("kDepth", depth);
  kernel.constant("kChunkBytes", chunk_bytes(lines, depth));
  kernel.flag("kMeetsWeights", name == "values");
  kernel.divisors("batch_shape", {shape.begin(), shape.end() - 2});
  kernel.divisor("blocks", shape[batch_rank]);
  kernel.divisor("chunks", shape.back());
  kernel.value("lines", source.domain[batch_rank]);
  kernel.value("depth", source.domain.back());
  kernel.functor("operand", source, {.width = 4});
  kernel.writes("packed", "u8", packed);
  lowering.emit(std::move(kernel).finish(
      {.kind = "pack",
       .detail = fmt::format("{} as chunks of fp16 pairs", shape_text(source.domain)),
       .bytes = source.bytes() + static_cast<double>(bytes)},
      {.grid = {element_count(shape), 1, 1}, .threads = 2 * lines}));
}

struct Rings {
  int depth = 0;
  int chunks[kMostScores] = {};
  bool keeps_rows = false;
  int score_stages = 0, value_stages = 0, column_stages = 0;
  Shares shares;

  int all_chunks() const { return chunks[0] + chunks[1]; }

  int shared_bytes(const Stream& stream) const {
    const int left = chunk_bytes(kBlockRows, depth);
    return kOtherSharedBytes + (keeps_rows ? all_chunks() * left : 0) +
           score_stages * (chunk_bytes(shares.tile_columns, depth) + (keeps_rows ? 0 : left)) +
           value_stages * chunk_bytes(shares.slab, kDeepest) +
           column_stages * shares.tile_columns * column_bytes(stream);
  }

  // Gives each ring two stages, and then more to whichever holds fewer tiles, while they fit.
  bool fit(const Stream& stream, const plan::Target& target) {
    score_stages = all_chunks() > 0 ? 2 : 0;
    value_stages = stream.product() ? 2 : 0;
    column_stages = column_bytes(stream) > 0 ? kColumnStages : 0;
    if (shared_bytes(stream) > target.shared_bytes) return false;
    const auto grow = [&](int& stages) {
      if (stages == 0 || stages == kMostStages) return false;
      ++stages;
      return shared_bytes(stream) <= target.shared_bytes || --stages < 0;
    };
    while (score_stages <= value_stages * all_chunks() ? grow(score_stages) || grow(value_stages)
                                                       : grow(value_stages) || grow(score_stages)) {
    }
    return true;
  }
};

// For tiles of this many columns: the sums of a chunk and the scores, or the second product's.
int registers_for(const Stream& stream, const Rings& rings, int columns, int slab) {
  const int tile = columns / 2, scores = static_cast<int>(stream.scores().size());
  const bool loads = !sides_of(stream).of_pair.reads().empty();
  const int scoring = tile * (2 + scores - (rings.chunks[std::max(scores - 1, 0)] == 1) + loads);
  const int multiplying = slab == 0 ? 0 : tile + (slab > 64 ? slab / 2 : slab + tile * loads);
  return std::max(scoring, multiplying) + slab / 2 + row_bytes(stream) / 2;
}

std::optional<Rings> rings_for(const Stream& stream, int depth, const plan::Lowering& lowering) {
  Rings rings = {.depth = depth};
  bool rows_vary = false;
  for (std::size_t n = 0; n < stream.scores().size(); ++n) {
    rings.chunks[n] = static_cast<int>(ceil_div(stream.scores()[n].depth(), depth));
    rows_vary |= varies(stream.scores()[n].left, lowering);
  }
  Shares& shares = rings.shares;
  shares = {kBlockRows, kDeepest, 0, stream.band(/*values_are_finite=*/true)};
  const auto fits = [&](int columns, int slab) {
    return registers_for(stream, rings, columns, slab) <= kRegistersForTiles;
  };
  if (stream.product()) {
    for (const int slab : kSlabs) {
      const auto slabs = [&](int it) { return ceil_div(stream.width(), it); };
      if (shares.slab == 0 || (fits(kDeepest, slab) && slabs(slab) < slabs(shares.slab))) {
        shares.slab = slab;
      }
    }
  } else if (fits(2 * kDeepest, 0) && work_of(stream, lowering.target()) < kMostWork / 6 &&
             stream.columns() > kDeepest && sides_of(stream).of_pair.reads().empty()) {
    shares.tile_columns = 2 * kDeepest;
  }
  if (!fits(shares.tile_columns, shares.slab)) return {};

  rings.keeps_rows = rings.all_chunks() > 0 && rings.all_chunks() <= kMostKeptChunks &&
                     (rows_vary || shares.tiles(stream) > kMostTilesOfPackedRows);
  if (rings.fit(stream, lowering.target())) return rings;
  rings.keeps_rows = false;
  if (rings.fit(stream, lowering.target())) return rings;
  return {};
}

// While one warpgroup multiplies, the other mostly runs the element-wise code.
double pair_seconds(const Stream& stream, const Rings& rings, const plan::Target& target) {
  const int slab = rings.shares.slab;
  const plan::Rates rates = target.rates();
  const double multiplying = 2 * (rings.all_chunks() * rings.depth + slab) / kSplitFlops;
  const double work = work_of(stream, target) + kScaleWork * (rings.all_chunks() + slab / 64.0) +
                      (slab > 0 ? kSplitWork : 0);
  const double bytes = stream.terms().bytes() / static_cast<double>(element_count(stream.domain()));
  const double rest = rates.seconds_to_compute(work / kBeyondRates) + rates.seconds_to_move(bytes);
  return std::max(multiplying, rest) + 0.5 * std::min(multiplying, rest);
}

double packing_seconds(const Stream& stream, const plan::Lowering& lowering) {
  const plan::Rates rates = lowering.target().rates();
  const auto seconds = [&](const Formula& operand) {
    return varies(operand, lowering)
               ? rates.step_seconds + rates.seconds_to_move(2.5 * operand.bytes())
               : 0;
  };
  double total = stream.product() ? seconds(stream.product()->values) : 0;
  for (const Score& score : stream.scores()) total += seconds(score.left) + seconds(score.right);
  return total;
}

void emit(const Stream& stream, const Rings& rings, const Doubts& doubts,
          plan::Lowering& lowering) {
  const Shares& shares = rings.shares;
  KernelBuilder kernel(lowering, "kernels/pairs/tensor.cuh", "tensor_pairs");
  int swapped = 0;
  for (std::size_t n = 0; n < stream.scores().size(); ++n) {
    const Score& score = stream.scores()[n];
    const std::string left = fmt::format("left{}", n);
    swapped |= int{score.is_swapped} << n;
    if (rings.keeps_rows) {
      kernel.functor(left, score.left, {.width = 4});
    } else {
      pack(left, score.left, kBlockRows, rings.depth, kernel, lowering);
    }
    pack(fmt::format("right{}", n), score.right, shares.tile_columns, rings.depth, kernel,
         lowering);
  }
  if (stream.product()) {
    pack("values", stream.product()->values, shares.slab, kDeepest, kernel, lowering);
  }

  const Launch launch(stream, shares, doubts, lowering);
  launch.add_to(kernel, 2, /*on_tensor_cores=*/true);
  const bool has_both = stream.product() && !stream.scores().empty();
  kernel.flag("kMultipliesByTurns", !has_both);
  kernel.flag("kFoldsByTurns", has_both && work_of(stream, lowering.target()) <= kMostWorkByTurns);
  kernel.flag("kKeepsRows", rings.keeps_rows);
  kernel.constant("kSwapped", swapped);
  kernel.constant("kDepth", rings.depth);
  kernel.constant("kChunks0", rings.chunks[0]);
  kernel.constant("kChunks1", rings.chunks[1]);
  kernel.constant("kScoreStages", rings.score_stages);
  kernel.constant("kValueStages", rings.value_stages);
  kernel.constant("kColumnStages", rings.column_stages);
  kernel.constant("kSharedBytes", rings.shared_bytes(stream));

  const i64 items = shares.items(stream), processors = lowering.target().processors;
  const bool is_short =
      shares.seconds < kShortShareSeconds * static_cast<double>(ceil_div(items, processors));
  const i64 blocks = is_short && shares.band.is_full() ? std::min(items, processors) : items;
  plan::Step step = launch.describe("split fp16 wgmma");
  step.seconds = 2 * shares.seconds;
  lowering.emit(std::move(kernel).finish(
      std::move(step),
      {.grid = {blocks, 1, 1}, .threads = 384, .shared_bytes = rings.shared_bytes(stream)}));
  launch.emit_finish();
}

}  // namespace

int chunk_depth(i64 deepest) {
  deepest = std::max<i64>(deepest, 1);
  return static_cast<int>(round_up(ceil_div(deepest, ceil_div(deepest, kDeepest)), 16));
}

std::optional<Kernel> on_tensor_cores(const Stream& stream, int depth,
                                      const plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  if (!target.is_hopper() || lowering.precision() != Precision::automatic) return {};
  if (stream.scores().empty() && !stream.product()) return {};
  if (stream.number_type() != DType::float32 || work_of(stream, target) > kMostWork) return {};
  if (!std::ranges::all_of(stream.scores(), &Score::is_product)) return {};
  std::optional<Rings> rings = rings_for(stream, depth, lowering);
  if (!rings) return {};
  rings->shares.divide(stream, target.processors, pair_seconds(stream, *rings, target),
                       target.rates());
  return Kernel{rings->shares.seconds + packing_seconds(stream, lowering),
                [&stream, chosen = *rings](const Doubts& doubts, plan::Lowering& into) {
                  emit(stream, chosen, doubts, into);
                }};
}

}  // namespace matfuse::kernels::pairs
