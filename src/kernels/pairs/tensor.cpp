// The tiles and rings of tensor.cuh, and how long it should take.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "kernels/matmul/problem.hpp"
#include "kernels/pairs/launch.hpp"
#include "kernels/pairs/packing.hpp"

namespace matfuse::kernels::pairs {
namespace {

using codegen::KernelBuilder;
using matmul::varies;
using plan::Formula;

constexpr int kLinesOfWarpgroup = 64, kDeepest = 64, kColumnStages = 4, kMostStages = 6;
constexpr int kMostKeptChunks = 4, kMostOverlappedChunks = 2;
constexpr int kSlabs[] = {32, 48, 64, 96, 128};
constexpr int kOtherSharedBytes = 1024, kOtherBesideHalves = 4096;  // barriers and alignment

// The warpgroups that consume. While one waits for its products, the others have work to issue. A
// third gains nothing where the pairs have loads of their own, or where it would narrow the tiles.
struct Crew {
  int size;
  int registers_for_tiles;  // the others are for addresses and for the values of a formula
  double most_work;
  double exposed;  // the share of the shorter of multiplying and the rest that is not overlapped
};
constexpr Crew kCrews[] = {{2, 204, 250, 0.5}, {3, 144, 50, 0.4}};

// Two warpgroups take turns, so that one multiplies while the other runs the element-wise code.
// Between two products the turns are for that code, unless it is so long that both had better run
// it.
constexpr double kMostWorkByTurns = 40;

// Rows that a loop never changes are packed ahead of it, unless they meet more tiles than this.
constexpr i64 kMostTilesOfPackedRows = 8;

// Flops each second, and instructions for each sum of a split chunk and for each split weight.
constexpr double kSplitFlops = 230e12, kHalfFlops = 3 * kSplitFlops;
constexpr double kNarrowScores = 1.25;  // shared memory cannot keep up with tiles of 64 columns
constexpr double kScaleWork = 3.5, kSplitWork = 6;
constexpr double kBeyondRates = 1.5;  // little of this kernel is indexing

struct Rings {
  const Stream* stream;
  Scoring scoring;
  Crew crew;
  int chunks[kMostScores] = {};
  bool keeps_rows = false;
  int score_stages = 0, value_stages = 0, column_stages = 0;
  Shares shares;

  int all_chunks() const { return chunks[0] + chunks[1]; }

  Chunk left() const {
    return {Chunk::Role::rows, scoring.half, kLinesOfWarpgroup, scoring.depth, crew.size};
  }
  Chunk right() const {
    return {Chunk::Role::columns, scoring.half, shares.tile_columns, scoring.depth};
  }
  Chunk values() const {
    const auto& product = stream->product();
    return product && product->half
               ? Chunk{Chunk::Role::values, product->half, shares.tile_columns, shares.slab}
               : Chunk{Chunk::Role::values, std::nullopt, shares.slab, shares.tile_columns};
  }

  // Over the lines and the depth of its chunks.
  Formula value_lines() const {
    const Formula& all = stream->product()->values;
    std::vector<int> axes(all.rank());
    std::iota(axes.begin(), axes.end(), 0);
    if (values().half) std::swap(axes.end()[-1], axes.end()[-2]);
    return with_axes(all, axes);
  }

  // Halves that lie as their chunks would need no packing.
  bool copies_rights(const plan::Lowering& lowering) const {
    return keeps_rows && std::ranges::all_of(stream->scores(), [&](const Score& score) {
             return can_copy(score.right, right(), lowering);
           });
  }

  // Only packing finds the values that may not be skipped.
  bool copies_values(const plan::Lowering& lowering) const {
    return stream->product() && shares.band.is_full() &&
           can_copy(value_lines(), values(), lowering);
  }

  bool overlaps() const {
    return scoring.half && values().half && stream->scores().size() == 1 &&
           chunks[0] <= std::min(kMostOverlappedChunks, score_stages);
  }

  int shared_bytes() const {
    return (scoring.half || values().half ? kOtherBesideHalves : kOtherSharedBytes) +
           (keeps_rows ? all_chunks() : score_stages) * left().bytes() +
           score_stages * right().bytes() + value_stages * values().bytes() +
           column_stages * shares.tile_columns * column_bytes(*stream);
  }

  // Gives each ring two stages, and then more to whichever holds fewer tiles, while they fit.
  bool fit(const plan::Target& target) {
    score_stages = all_chunks() > 0 ? 2 : 0;
    value_stages = stream->product() ? 2 : 0;
    column_stages = column_bytes(*stream) > 0 ? kColumnStages : 0;
    if (shared_bytes() > target.shared_bytes) return false;
    const auto grow = [&](int& stages) {
      if (stages == 0 || stages == kMostStages) return false;
      ++stages;
      return shared_bytes() <= target.shared_bytes || --stages < 0;
    };
    while (score_stages <= value_stages * all_chunks() ? grow(score_stages) || grow(value_stages)
                                                       : grow(value_stages) || grow(score_stages)) {
    }
    return true;
  }

  // For tiles of this many columns: the sums of a chunk and the scores, or the second product's.
  bool has_registers_for(int columns, int slab) const {
    const int tile = columns / 2, scores = static_cast<int>(stream->scores().size());
    const bool loads = !sides_of(*stream).of_pair.reads().empty();
    const int of_chunk = scoring.half ? 0 : 2 - (chunks[std::max(scores - 1, 0)] == 1);
    const int to_score = tile * (of_chunk + scores + loads);
    const int of_product = values().half ? tile / 2 + tile * loads
                           : slab > 64   ? slab / 2
                                         : slab + tile * loads;
    const int to_multiply = slab == 0 ? 0 : tile + of_product;
    return std::max(to_score, to_multiply) + slab / 2 + row_bytes(*stream) / 2 <=
           crew.registers_for_tiles;
  }
};

std::optional<Rings> rings_for(const Stream& stream, const Scoring& scoring, const Crew& crew,
                               const plan::Lowering& lowering) {
  const double work = work_of(stream, lowering.target());
  const bool loads = !sides_of(stream).of_pair.reads().empty();
  if (work > crew.most_work || (loads && crew.size > 2)) return {};
  Rings rings = {&stream, scoring, crew};
  bool rows_vary = false;
  for (std::size_t n = 0; n < stream.scores().size(); ++n) {
    rings.chunks[n] = static_cast<int>(ceil_div(stream.scores()[n].depth(), scoring.depth));
    rows_vary |= varies(stream.scores()[n].left, lowering);
  }
  Shares& shares = rings.shares;
  shares = {crew.size * kLinesOfWarpgroup, kDeepest, 0, stream.band(/*values_are_finite=*/true)};
  if (stream.product()) {
    for (const int slab : kSlabs) {
      const auto slabs = [&](int it) { return ceil_div(stream.width(), it); };
      if (shares.slab == 0 ||
          (rings.has_registers_for(kDeepest, slab) && slabs(slab) < slabs(shares.slab))) {
        shares.slab = slab;
      }
    }
  }
  const bool may_widen = stream.product() ? rings.values().half.has_value() : crew.size == 2;
  if (may_widen && rings.has_registers_for(2 * kDeepest, shares.slab) && work < kMostWorkByTurns &&
      stream.columns() > kDeepest && !loads) {
    shares.tile_columns = 2 * kDeepest;
  }
  if (!rings.has_registers_for(shares.tile_columns, shares.slab)) return {};

  rings.keeps_rows = rings.all_chunks() > 0 && rings.all_chunks() <= kMostKeptChunks &&
                     (rows_vary || shares.tiles(stream) > kMostTilesOfPackedRows);
  if (rings.fit(lowering.target())) return rings;
  rings.keeps_rows = false;
  if (rings.fit(lowering.target())) return rings;
  return {};
}

double pair_seconds(const Rings& rings, const plan::Target& target) {
  const Stream& stream = *rings.stream;
  const int slab = rings.shares.slab;
  const auto seconds_for = [](int depth, const Chunk& chunk) {
    return 2 * depth / (chunk.half ? kHalfFlops : kSplitFlops);
  };
  const double narrowness = rings.shares.tile_columns == kDeepest ? kNarrowScores : 1;
  const double multiplying =
      narrowness * seconds_for(rings.all_chunks() * rings.scoring.depth, rings.right()) +
      seconds_for(slab, rings.values());
  double work = work_of(stream, target);
  if (!rings.scoring.half) work += kScaleWork * rings.all_chunks();
  if (slab > 0 && !rings.values().half) work += kScaleWork * slab / kDeepest + kSplitWork;

  const plan::Rates rates = target.rates();
  const double bytes = stream.terms().bytes() / static_cast<double>(element_count(stream.domain()));
  const double rest = rates.seconds_to_compute(work / kBeyondRates) + rates.seconds_to_move(bytes);
  return std::max(multiplying, rest) + rings.crew.exposed * std::min(multiplying, rest);
}

double packing_seconds(const Rings& rings, const plan::Lowering& lowering) {
  const Stream& stream = *rings.stream;
  const plan::Rates rates = lowering.target().rates();
  const auto seconds = [&](const Formula& operand, bool is_copied = false) {
    return varies(operand, lowering) && !is_copied
               ? rates.step_seconds + rates.seconds_to_move(2.5 * operand.bytes())
               : 0;
  };
  double total =
      stream.product() ? seconds(stream.product()->values, rings.copies_values(lowering)) : 0;
  for (const Score& score : stream.scores()) {
    total += seconds(score.left) + seconds(score.right, rings.copies_rights(lowering));
  }
  return total;
}

void emit(const Rings& rings, const Doubts& doubts, plan::Lowering& lowering) {
  const Stream& stream = *rings.stream;
  const Shares& shares = rings.shares;
  const Launch launch(stream, shares, doubts, lowering);
  KernelBuilder kernel(lowering, "kernels/pairs/tensor.cuh", "tensor_pairs");
  const bool copies_rights = rings.copies_rights(lowering),
             copies_values = rings.copies_values(lowering);
  int swapped = 0;
  for (std::size_t n = 0; n < stream.scores().size(); ++n) {
    const Score& score = stream.scores()[n];
    const std::string left = fmt::format("left{}", n);
    swapped |= int{score.is_swapped} << n;
    if (rings.keeps_rows) {
      kernel.functor(left, score.left, {.width = 4});
    } else {
      pack(left, score.left, rings.left(), kernel, lowering);
    }
    (copies_rights ? lend : pack)(fmt::format("right{}", n), score.right, rings.right(), kernel,
                                  lowering);
  }
  if (stream.product()) {
    (copies_values ? lend : pack)("values", rings.value_lines(), rings.values(), kernel, lowering);
  }

  launch.add_to(kernel, 2, /*on_tensor_cores=*/true);
  const bool has_both = stream.product() && !stream.scores().empty();
  const bool is_brief = work_of(stream, lowering.target()) <= kMostWorkByTurns;
  kernel.flag("kMultipliesByTurns",
              (rings.crew.size == 2 && !has_both) || (rings.overlaps() && is_brief));
  kernel.flag("kFoldsByTurns", rings.crew.size == 2 && has_both && is_brief && !rings.overlaps());
  kernel.flag("kOverlaps", rings.overlaps());
  kernel.flag("kCopiesRights", copies_rights);
  kernel.flag("kCopiesValues", copies_values);
  kernel.flag("kKeepsRows", rings.keeps_rows);
  kernel.constant("kScoreFormat", rings.right().format());
  kernel.constant("kValueFormat", rings.values().format());
  kernel.constant("kSwapped", swapped);
  kernel.constant("kDepth", rings.scoring.depth);
  kernel.constant("kChunks0", rings.chunks[0]);
  kernel.constant("kChunks1", rings.chunks[1]);
  kernel.constant("kScoreStages", rings.score_stages);
  kernel.constant("kValueStages", rings.value_stages);
  kernel.constant("kColumnStages", rings.column_stages);
  kernel.constant("kSharedBytes", rings.shared_bytes());

  // A block takes share after share if they are alike, so that its rings never run dry.
  const i64 items = shares.items(stream), processors = lowering.target().processors;
  const i64 blocks = shares.band.is_full() ? std::min(items, processors) : items;
  const bool is_split = stream.scores().empty() ? !rings.values().half : !rings.scoring.half;
  plan::Step step = launch.describe(is_split ? "split fp16 wgmma" : "wgmma of halves");
  step.seconds = 2 * shares.seconds;
  lowering.emit(std::move(kernel).finish(std::move(step), {.grid = {blocks, 1, 1},
                                                           .threads = 128 * (rings.crew.size + 1),
                                                           .shared_bytes = rings.shared_bytes()}));
  launch.emit_finish();
}

}  // namespace

Scoring Scoring::of(const std::vector<const Stream*>& streams) {
  i64 deepest = 1;
  std::set<std::optional<DType>> halves;
  for (const Stream* stream : streams) {
    for (const Score& score : stream->scores()) {
      deepest = std::max(deepest, score.depth());
      halves.insert(score.half);
    }
  }
  return {static_cast<int>(round_up(ceil_div(deepest, ceil_div(deepest, kDeepest)), 16)),
          halves.size() == 1 ? *halves.begin() : std::nullopt};
}

std::optional<Kernel> on_tensor_cores(const Stream& stream, const Scoring& scoring,
                                      const plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  if (!target.is_hopper() || lowering.precision() != Precision::automatic) return {};
  if (stream.scores().empty() && !stream.product()) return {};
  if (stream.number_type() != DType::float32) return {};
  if (!std::ranges::all_of(stream.scores(), &Score::is_product)) return {};
  std::optional<Rings> best;
  for (const Crew& crew : kCrews) {
    std::optional<Rings> rings = rings_for(stream, scoring, crew, lowering);
    if (!rings) continue;
    rings->shares.divide(stream, target.processors, pair_seconds(*rings, target), target.rates());
    if (!best || rings->shares.seconds < best->shares.seconds) best = rings;
    if (!stream.product() && best->shares.tile_columns > kDeepest) break;
  }
  if (!best) return {};
  return Kernel{
      best->shares.seconds + packing_seconds(*best, lowering),
      [rings = *best](const Doubts& doubts, plan::Lowering& into) { emit(rings, doubts, into); }};
}

}  // namespace matfuse::kernels::pairs
