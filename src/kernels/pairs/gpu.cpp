// Values for all pairs of two sets of rows, streamed through the chip if that should beat storing
// them, or if they are too many to store.
#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "base/environment.hpp"
#include "kernels/long_loops.hpp"
#include "kernels/methods.hpp"
#include "kernels/pairs/arrangement.hpp"
#include "kernels/pairs/launch.hpp"
#include "plan/powers.hpp"

namespace matfuse::kernels {
namespace pairs {
namespace {

using plan::Task;

constexpr i64 kFewestPairs = 1 << 20;
constexpr i64 kShallowest = 16;  // of the products that tensor cores repay

// Streaming must take less than this share of the time. It may take longer than storing an array
// that is large, and any time in place of one that is enormous.
constexpr double kClearGain = 0.8;
constexpr double kLargeBytes = 0x1p28, kBearableLoss = 2, kEnormousBytes = 0x1p32;

// A product that is not fused, with its packing if Hopper's tensor cores take it.
double product_seconds(const Task& task, const plan::Lowering& lowering) {
  constexpr double kSplitFlops = 210e12, kFlopsByInstruction = 3.2;
  constexpr double kHalfGain = 4, kHalfGainOnHopper = 12;
  constexpr i64 kNarrowest = 32;
  const plan::Target& target = lowering.target();
  const Shape& shape = task.store.domain;
  const i64 depth = task.operands[0].domain.back();
  const DType dtype = task.operands[0].result_dtype();
  const auto* product = task.as<ir::Product>();
  const double flops = (*product == ir::Product{} ? 2 : 1) * static_cast<double>(depth) *
                       static_cast<double>(element_count(shape));
  const double weight = weight_of(dtype, target);
  const bool has_tensor_cores = dtype == DType::float64 && weight < 8;
  const double plain = target.rates().seconds_to_compute(flops / kFlopsByInstruction *
                                                         (has_tensor_cores ? 1 : weight));
  if (task.half) return plain / (target.is_hopper() ? kHalfGainOnHopper : kHalfGain);
  if (!target.is_hopper() || lowering.precision() != Precision::automatic ||
      dtype == DType::float64 || depth < kShallowest ||
      std::min(shape.back(), shape.end()[-2]) < kNarrowest) {
    return plain;
  }
  const double packed = 4.0 * static_cast<double>(element_count(task.operands[0].domain) +
                                                  element_count(task.operands[1].domain));
  return std::min(plain, flops / kSplitFlops + target.rates().seconds_to_move(2 * packed));
}

// If the pairs go to memory. Reductions in a row are taken to share a kernel.
double seconds_if_stored(const Region& region, const plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  const plan::Rates rates = target.rates();
  double seconds = 0;
  for (auto next = region.replaced.begin(); next != region.replaced.end();) {
    double bytes = 0, work = 0, multiplying = 0;
    plan::FormulaBuilder shared((*next)->operands.empty() ? Shape{} : (*next)->operands[0].domain);
    const auto count = [&](const plan::Formula& formula) {
      const double each = instructions_in(expand_powers(formula), target) +
                          2 * static_cast<double>(formula.affines().size());
      work += each * static_cast<double>(element_count(formula.domain));
      return formula.bytes();
    };
    const Task& first = **next;
    const auto is_alike = [&](const Task* task) {
      return task->as<ir::Reduce>() &&
             task->as<ir::Reduce>()->axes == first.as<ir::Reduce>()->axes &&
             task->operands[0].domain == first.operands[0].domain;
    };
    if (first.as<ir::Reduce>()) {
      std::vector<int> terms;
      for (; next != region.replaced.end() && is_alike(*next); ++next) {
        terms.push_back(shared.inline_code((*next)->operands[0])[0]);
        bytes += count((*next)->store);
      }
      bytes += count(shared.finish(terms));
    } else {
      for (const plan::Formula& operand : first.operands) bytes += count(operand);
      bytes += count(first.store);
      if (first.as<ir::Product>()) multiplying = product_seconds(first, lowering);
      ++next;
    }
    seconds += rates.step_seconds +
               std::max(rates.seconds_to_move(bytes), multiplying + rates.seconds_to_compute(work));
  }
  return seconds;
}

// An arrangement with a kernel for each stream, and the same for its fallback if it needs one.
struct Choice {
  Arrangement fast;
  std::optional<Arrangement> fallback;
  std::vector<Bid> bids, fallback_bids;  // which refer to those
  std::vector<bool> marks_doubts;
  double seconds = 0;
};

// Programs compare a score with its row's maximum, so it must have the same bits in every stream.
// Either all scores are on the tensor cores, in chunks of one depth, or none is.
bool choose_kernels(Choice& choice, bool uses_tensor_cores, Rules rules,
                    const plan::Lowering& lowering) {
  i64 deepest = 0;
  bool has_product = false;
  for (const Stream* stream : choice.fast.streams()) {
    for (const Score& score : stream->scores()) deepest = std::max(deepest, score.depth());
    has_product |= stream->product().has_value();
  }
  if (uses_tensor_cores && deepest < kShallowest && !has_product) return false;
  for (const Stream* stream : choice.fast.streams()) {
    std::optional<Bid> bid;
    if (uses_tensor_cores) bid = on_tensor_cores(*stream, chunk_depth(deepest), lowering);
    choice.marks_doubts.push_back(bid || stream->may_doubt());
    if (!bid && (!uses_tensor_cores || stream->scores().empty())) {
      bid = on_plain_cores(*stream, lowering, /*is_fallback=*/false);
    }
    if (!bid) return false;
    choice.seconds += bid->seconds;
    choice.bids.push_back(std::move(*bid));
  }
  if (std::ranges::count(choice.marks_doubts, true) == 0) return true;

  choice.fallback = choice.fast.fallback(rules);
  if (!choice.fallback) return false;
  for (const Stream* stream : choice.fallback->streams()) {
    const std::optional<Bid> bid = on_plain_cores(*stream, lowering, /*is_fallback=*/true);
    if (!bid) return false;
    choice.fallback_bids.push_back(*bid);
    choice.seconds += lowering.target().rates().step_seconds;
  }
  return true;
}

// Tasks in a row are lowered together, for the sake of other joint methods.
void emit(const Arrangement& arrangement, const std::function<void(std::size_t)>& emit_stream,
          plan::Lowering& lowering) {
  std::vector<Task> tasks = arrangement.before;
  std::size_t streams = 0;
  for (const Arrangement::Unit& unit : arrangement.core) {
    if (const auto* task = std::get_if<Task>(&unit)) {
      tasks.push_back(*task);
      continue;
    }
    lowering.lower(std::exchange(tasks, {}));
    emit_stream(streams++);
  }
}

// One stream is done again only for the rows in doubt. Where there are several, rows and columns
// depend on each other, and any doubt has all done again.
void emit(const Choice& choice, plan::Lowering& lowering) {
  Doubts doubts;
  if (choice.fallback) {
    const Stream& first = *choice.fast.streams()[0];
    doubts.are_by_row = choice.bids.size() == 1;
    doubts.buffer =
        lowering.temporary(1 + (doubts.are_by_row ? first.matrices() * first.rows() : 0));
  }
  bool is_clear = false;
  const auto emit_fast = [&](std::size_t n) {
    doubts.marks = choice.marks_doubts[n];
    doubts.clears = doubts.marks && !std::exchange(is_clear, true);
    choice.bids[n].emit(doubts, lowering);
  };
  emit(choice.fast, emit_fast, lowering);
  if (choice.fallback) {
    const Doubts heeded = {.buffer = doubts.buffer, .are_by_row = doubts.are_by_row, .heeds = true};
    emit(
        *choice.fallback, [&](std::size_t n) { choice.fallback_bids[n].emit(heeded, lowering); },
        lowering);
    lowering.lower(choice.fallback->after);
  }
  lowering.lower(choice.fast.after);
}

bool repays(const Choice& choice, const Region& region, const plan::Lowering& lowering) {
  const double stored = seconds_if_stored(region, lowering);
  if (region.unstored_bytes > kEnormousBytes) return true;
  return choice.seconds <
         stored * (region.unstored_bytes > kLargeBytes ? kBearableLoss : kClearGain);
}

}  // namespace
}  // namespace pairs

std::size_t pairs_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  using namespace pairs;
  const bool is_forced = word_setting("MATFUSE_PAIRS", {"always"}) == "always";
  const std::optional<Region> region =
      Region::at_front(tasks, is_forced ? 2 : kFewestPairs, lowering);
  if (!region) return 0;

  const Rules allowed = tasks[0].may_reorder ? Rules::all : Rules::none;
  std::unique_ptr<Choice> best;
  for (const Rules rules : std::set{allowed, std::min(allowed, Rules::exact)}) {
    for (const bool uses_tensor_cores : {true, false}) {
      auto choice = std::make_unique<Choice>(Choice{Arrangement::of(region->parts, rules)});
      if (choice->fast.core.empty()) return 0;
      if (!choose_kernels(*choice, uses_tensor_cores, rules, lowering)) continue;
      if (!best || is_forced || choice->seconds < best->seconds) best = std::move(choice);
      if (is_forced) break;
    }
  }
  if (!best || !(is_forced || repays(*best, *region, lowering))) return 0;
  emit(*best, lowering);
  return region->tasks;
}

}  // namespace matfuse::kernels
