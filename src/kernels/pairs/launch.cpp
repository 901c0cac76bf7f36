#include "kernels/pairs/launch.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "kernels/estimate.hpp"
#include "kernels/pairs/division.hpp"
#include "kernels/reduce/operators.hpp"
#include "plan/halves.hpp"
#include "plan/powers.hpp"

namespace matfuse::kernels::pairs {
namespace {

using codegen::KernelBuilder;
using codegen::type_name;
using plan::Formula;

constexpr i64 kMostParts = 512;
constexpr double kMostPartBytes = 24 << 20;  // for the totals of all parts but one
constexpr double kShareSeconds = 2e-6;       // for a block to start on its rows, and to leave them
constexpr double kJoinSeconds = 0.1e-6;      // for each part, which a thread joins in turn

// A store is written out for each of a thread's sums, so a costly one is left to its own kernel.
constexpr int kCostliestOwnStore = 150;

// The size of a struct of a formula's results, at most.
int result_bytes(const Formula& formula) {
  int widest = 1;
  for (const int result : formula.results) {
    widest = std::max(widest, size_of(formula.code[result].dtype));
  }
  return widest * static_cast<int>(formula.results.size());
}

// Of a device::pairs::Totals, at most.
int totals_bytes(const Stream& stream) {
  int bytes = 2 * size_of(stream.lead_type());  // the base and the doubt
  if (stream.totals().empty()) bytes += 4;
  for (const Total& total : stream.totals()) bytes += 2 * std::max(size_of(total.dtype), 4);
  return bytes;
}

i64 pitch_of(const Stream& stream) { return round_up(stream.width(), 4); }

double part_bytes(const Stream& stream) {
  return static_cast<double>(stream.matrices() * stream.rows()) *
         static_cast<double>(totals_bytes(stream) +
                             pitch_of(stream) * size_of(stream.number_type()));
}

double stored_bytes(const Stream& stream) {
  return stream.row_store().bytes() + (stream.product() ? stream.product()->store.bytes() : 0);
}

// One kernel cannot clear the doubts and then mark them. So a stream that marks takes a second
// launch either way, and finishes itself only where that keeps a product's sums out of memory.
bool finishes_itself(const Stream& stream, const Shares& shares, const Doubts& doubts) {
  if (shares.parts > 1) return false;
  return stream.product() ? stream.product()->store.cost() <= kCostliestOwnStore : !doubts.marks;
}

// The share of the tiles that meet the band, roughly.
double share_in_band(const Stream& stream, const Shares& shares) {
  constexpr i64 kSamples = 16;
  double total = 0;
  for (i64 n = 0; n < kSamples; ++n) {
    const i64 row = (2 * n + 1) * stream.rows() / (2 * kSamples);
    const i64 margin = (shares.block_rows + shares.tile_columns) / 2;
    const i64 first = std::max<i64>(row + shares.band.lowest - margin, 0);
    const i64 end = std::min(row + shares.band.highest + margin, stream.columns());
    total += static_cast<double>(std::max<i64>(end - first, 0));
  }
  return total / static_cast<double>(kSamples * stream.columns());
}

std::string operator_of(const Total& total) {
  return fmt::format("{}<{}>", row_of(total.reduction).device_operator, type_name(total.dtype));
}

std::string device_type(const Total& total) {
  constexpr std::string_view kKinds[] = {"plain", "peak", "decaying", "ties", "rest"};
  if (row_of(total.reduction).gives_position) {
    return fmt::format("pairs::ExtremeAt<{}>", operator_of(total));
  }
  const std::string_view kind = kKinds[static_cast<int>(total.kind)];
  return total.reduction == ir::Reduction::sum
             ? fmt::format("pairs::Sum<{}, pairs::Kind::{}>", type_name(total.dtype), kind)
             : fmt::format("pairs::Extreme<{}, pairs::Kind::{}>", operator_of(total), kind);
}

void append_types(std::vector<DType>& types, const Formula& formula) {
  for (const int result : formula.results) types.push_back(formula.code[result].dtype);
}

void clear(plan::BufferId flags, plan::Lowering& lowering) {
  const Shape shape = {lowering.buffer(flags).bytes};
  plan::FormulaBuilder code(shape);
  const plan::Access all = plan::Access::dense(flags, DType::boolean, shape);
  lowering.lower(plan::Task::map(code.finish({number(code, DType::boolean, 0)}, {all})));
}

}  // namespace

void Shares::divide(const Stream& stream, i64 at_once, double pair_seconds,
                    const plan::Rates& rates) {
  const double in_band = share_in_band(stream, *this);
  const double tile_seconds =
      pair_seconds * block_rows * tile_columns * static_cast<double>(at_once);
  parts = 1;
  const i64 whole_items = items(stream);
  for (i64 count = 1; count <= std::min(tiles(stream), kMostParts); ++count) {
    const double bytes = static_cast<double>(count) * part_bytes(stream);
    if (bytes - part_bytes(stream) > kMostPartBytes) break;
    const double each =
        in_band * static_cast<double>(ceil_div(tiles(stream), count)) * tile_seconds +
        kShareSeconds;
    // Shares of unequal lengths leave about half of the longest over.
    const double waves =
        band.is_full()
            ? static_cast<double>(ceil_div(whole_items * count, at_once))
            : static_cast<double>(whole_items * count) / static_cast<double>(at_once) + 1;
    const double time = waves * each + rates.seconds_to_move(2 * bytes) + 2 * rates.step_seconds +
                        static_cast<double>(count) * kJoinSeconds;
    if (count > 1 && time > 0.95 * seconds) continue;
    seconds = time;
    parts = count;
  }
}

Sides sides_of(const Stream& stream) {
  return Sides::of(stream.terms(), stream.row_axis(), Stream::kSums, /*keeps_scalars=*/false);
}

double work_of(const Stream& stream, const plan::Target& target) {
  const Sides sides = sides_of(stream);
  double work = instructions_in(expand_powers(sides.of_pair), target) +
                column_bytes(stream) / 16.0 +
                2 * static_cast<double>(sides.of_pair.affines().size());
  for (const Total& total : stream.totals()) {
    work += (row_of(total.reduction).gives_position ? 5 : 1.3) * weight_of(total.dtype, target);
  }
  return work;
}

int row_bytes(const Stream& stream) {
  return totals_bytes(stream) + result_bytes(sides_of(stream).of_row);
}

int column_bytes(const Stream& stream) {
  const int bytes = result_bytes(sides_of(stream).of_column);
  if (bytes == 0) return 0;
  return static_cast<int>(bytes < 16 ? std::bit_ceil<unsigned>(bytes) : round_up(bytes, 16));
}

Launch::Launch(const Stream& stream, const Shares& shares, const Doubts& doubts,
               plan::Lowering& lowering)
    : stream_(stream),
      shares_(shares),
      doubts_(doubts),
      lowering_(lowering),
      finishes_(finishes_itself(stream, shares, doubts)) {
  if (finishes_) {
    if (doubts.clears) clear(doubts.buffer, lowering);
    return;
  }
  const i64 rows = shares.parts * stream.matrices() * stream.rows();
  totals_ = lowering.temporary(rows * totals_bytes(stream));
  sums_ = lowering.temporary(rows * pitch_of(stream) * size_of(stream.number_type()));
}

int Launch::store_width() const {
  const int widest = finishes_ ? 2 : 4;
  return stream_.width() > 0 && stream_.width() % widest == 0 ? widest : 1;
}

void Launch::add_totals(KernelBuilder& kernel, bool writes) const {
  const Shape& domain = stream_.domain();
  const int peak = stream_.find(Total::Kind::peak);
  std::vector<std::string> types;
  for (const Total& total : stream_.totals()) types.push_back(device_type(total));
  kernel.type("Number", stream_.number_type());
  kernel.type("Lead", stream_.lead_type());
  kernel.type("Peak", operator_of(peak < 0 ? Total{ir::Reduction::max} : stream_.totals()[peak]));
  kernel.type("Totals", fmt::format("pairs::Together<{}>", fmt::join(types, ", ")));
  kernel.constant("kPeak", peak);
  kernel.constant("kTies", stream_.find(Total::Kind::ties));
  kernel.constant("kSlab", shares_.slab);
  kernel.constant("kBatchRank", stream_.row_axis());
  kernel.flag("kWeightsDecay", stream_.product() && stream_.product()->decays);
  kernel.flag("kHeedsDoubts", doubts_.heeds);
  kernel.flag("kDoubtsByRow", doubts_.are_by_row);
  kernel.divisors("batch_shape", {domain.begin(), domain.end() - 2});
  kernel.divisor("rows", stream_.rows());
  kernel.divisor("parts", shares_.parts);
  kernel.value("all_rows", stream_.matrices() * stream_.rows());
  kernel.value("pitch", pitch_of(stream_));
  kernel.functor("decay", stream_.decay(), {}, {stream_.lead_type(), stream_.lead_type()});

  if (doubts_.heeds) kernel.reads("doubts", "bool", doubts_.buffer);
  if (writes && !finishes_ ? doubts_.clears : doubts_.marks) {
    kernel.updates("doubts", "bool", doubts_.buffer);
  }
  if (finishes_) return;
  const auto add = writes ? &KernelBuilder::writes : &KernelBuilder::reads;
  (kernel.*add)("part_totals", "u8", totals_, 0);
  if (stream_.product()) (kernel.*add)("part_sums", type_name(stream_.number_type()), sums_, 0);
}

void Launch::add_to(KernelBuilder& kernel, int width, bool on_tensor_cores) const {
  constexpr int kMostBytesFetched = 4;  // for each pair, which a thread holds during the scores
  add_totals(kernel, /*writes=*/true);
  const Sides sides = sides_of(stream_);
  int fetched = 0;
  for (const plan::Instruction& it : sides.of_pair.code) {
    if (it.kind == plan::Instruction::Kind::load) fetched += std::max(size_of(it.dtype), 4);
  }
  kernel.flag("kFetchesEarly", on_tensor_cores && fetched > 0 && fetched <= kMostBytesFetched &&
                                   stream_.scores().size() == 1 && shares_.slab <= 64);
  kernel.flag("kWeightIsDecay", stream_.weight_is_decay());
  kernel.flag("kIsRagged", stream_.columns() % shares_.tile_columns != 0);
  kernel.flag("kSkips", !shares_.band.is_full());
  kernel.flag("kClearsDoubts", doubts_.clears);
  kernel.constant("kScores", static_cast<int>(stream_.scores().size()));
  kernel.constant("kBlockRows", shares_.block_rows);
  kernel.constant("kTileColumns", shares_.tile_columns);
  kernel.constant("kTotalsBytes", totals_bytes(stream_));
  kernel.constant("kColumnAlignment", std::clamp(column_bytes(stream_), 1, 16));
  kernel.value("columns", stream_.columns());
  kernel.value("tiles", shares_.tiles(stream_));
  kernel.value("items", shares_.items(stream_));
  kernel.value("lowest", shares_.band.lowest);
  kernel.value("highest", shares_.band.highest);
  kernel.divisor("blocks", shares_.blocks(stream_));
  kernel.divisor("slabs", shares_.slabs(stream_));
  std::vector<i64> depths;
  for (const Score& score : stream_.scores()) depths.push_back(score.depth());
  kernel.values("depths", depths);

  const DType number = stream_.number_type(), lead = stream_.lead_type();
  std::vector<DType> arguments = {number, number, lead, lead, lead};
  append_types(arguments, sides.of_row);
  append_types(arguments, sides.of_column);
  kernel.functor("of_row", sides.of_row);
  kernel.functor("of_column", sides.of_column);
  kernel.flag("kDividesQuickly", on_tensor_cores);
  if (on_tensor_cores) {
    std::vector<std::optional<DType>> halves(Stream::kSums);
    for (const Formula* side : {&sides.of_row, &sides.of_column}) {
      for (const int result : side->results) halves.push_back(plan::half_of(*side, result));
    }
    kernel.functor("terms", with_quick_divisions(sides.of_pair), {.width = width, .halves = halves},
                   arguments);
  } else {
    kernel.functor("terms", sides.of_pair, {.width = width}, arguments);
  }
  kernel.flag("kFinishes", finishes_);
  if (finishes_) add_stores(kernel);
}

void Launch::add_stores(KernelBuilder& kernel) const {
  const std::vector<DType> arguments = stream_.store_arguments();
  kernel.flag("kMarksDoubts", doubts_.marks);
  kernel.constant("kStoreWidth", store_width());
  kernel.divisor("pieces", pieces());
  kernel.functor("store_row", stream_.row_store(), {}, arguments);
  if (!stream_.product()) return;
  kernel.functor("store_sums", stream_.product()->store, {.width = store_width()}, arguments);
}

plan::Step Launch::describe(std::string_view method) const {
  const Formula terms = stream_.terms();
  const auto pairs = static_cast<double>(element_count(stream_.domain()));
  double by_pair = static_cast<double>(stream_.totals().size());
  plan::Step step{.kind = "pairs", .bytes = terms.bytes()};
  std::vector<std::string> work;
  for (const Score& score : stream_.scores()) {
    work.push_back(fmt::format("scores {} deep", score.depth()));
    by_pair += (2 + score.term.flops()) * static_cast<double>(score.depth());
    step.bytes += score.left.bytes() + score.right.bytes();
  }
  for (const Total& total : stream_.totals()) {
    const bool is_online = total.kind != Total::Kind::plain && total.kind != Total::Kind::peak;
    work.push_back(fmt::format("{}{}", is_online ? "online " : "", row_of(total.reduction).name));
  }
  if (const auto& product = stream_.product()) {
    work.push_back(
        fmt::format("{}product {} wide", product->decays ? "online " : "", stream_.width()));
    by_pair += 2 * static_cast<double>(stream_.width());
    step.bytes += product->values.bytes();
  }
  step.flops = share_in_band(stream_, shares_) * (terms.flops() + pairs * by_pair);
  step.bytes +=
      finishes_ ? stored_bytes(stream_) : static_cast<double>(shares_.parts) * part_bytes(stream_);
  step.detail =
      fmt::format("{} of {}: {}, {}x{} tiles", fmt::join(work, ", "), shape_text(stream_.domain()),
                  method, shares_.block_rows, shares_.tile_columns);
  if (!shares_.band.is_full()) step.detail += " in a band";
  if (shares_.parts > 1) step.detail += fmt::format(", split {} ways", shares_.parts);
  if (!doubts_.heeds) return step;
  return {.kind = step.kind, .detail = "only if in doubt: " + step.detail};
}

void Launch::emit_finish() const {
  if (finishes_) return;
  constexpr int kThreads = 128, kMostBlocksOfProcessor = 64, kMostIfIdle = 4;
  KernelBuilder kernel(lowering_, "kernels/pairs/finish.cuh", "finish_pairs");
  add_totals(kernel, /*writes=*/false);
  add_stores(kernel);
  const i64 rows = stream_.matrices() * stream_.rows();
  plan::Step step{.kind = "pairs", .detail = fmt::format("the totals of {} rows", rows)};
  if (doubts_.heeds) {
    step.detail = "only if in doubt: " + step.detail;
  } else {
    step.bytes = static_cast<double>(shares_.parts) * part_bytes(stream_) + stored_bytes(stream_);
  }
  const i64 blocks = std::min<i64>(
      ceil_div(rows * pieces(), kThreads),
      lowering_.target().processors * (doubts_.heeds ? kMostIfIdle : kMostBlocksOfProcessor));
  lowering_.emit(
      std::move(kernel).finish(std::move(step), {.grid = {blocks, 1, 1}, .threads = kThreads}));
}

}  // namespace matfuse::kernels::pairs
