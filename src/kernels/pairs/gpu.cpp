// Values for all pairs of two sets of rows, streamed through the chip and never stored.
#include <algorithm>
#include <limits>
#include <memory>
#include <set>
#include <utility>

#include "ir/footprint.hpp"
#include "kernels/estimate.hpp"
#include "kernels/methods.hpp"
#include "kernels/pairs/arrangement.hpp"
#include "kernels/pairs/launch.hpp"
#include "kernels/reduce/overflow.hpp"

namespace matfuse::kernels {
namespace pairs {
namespace {

using plan::Task;

constexpr i64 kFewestPairs = 1 << 20;
constexpr i64 kShallowest = 16;  // of the products that tensor cores repay

// Other kernels are made for deeper products, such as a network's layers, and for matrices that are
// narrower than a tile. Such pairs must be kDiscount times larger before memory outweighs time.
constexpr i64 kDeepest = 256, kNarrowest = 64;
constexpr double kDiscount = 8;

// An arrangement with a kernel for each stream, and the same for its fallback if it needs one.
struct Choice {
  Arrangement fast;
  std::optional<Arrangement> fallback;
  std::vector<Kernel> kernels, fallback_kernels;  // which refer to those
  std::vector<bool> marks_doubts;
  double seconds = 0;
};

i64 deepest_score(const Arrangement& arrangement) {
  i64 deepest = 0;
  for (const Stream* stream : arrangement.streams()) {
    for (const Score& score : stream->scores()) deepest = std::max(deepest, score.depth());
  }
  return deepest;
}

bool is_well_suited(const Arrangement& arrangement) {
  const Stream& first = *arrangement.streams()[0];
  return deepest_score(arrangement) <= kDeepest &&
         std::min(first.rows(), first.columns()) >= kNarrowest;
}

// Programs compare a score with its row's maximum, so it must have the same bits in every stream.
// Either all scores are on the tensor cores, in chunks of one depth, or none is.
bool choose_kernels(Choice& choice, bool uses_tensor_cores, Rules rules,
                    const plan::Lowering& lowering) {
  const i64 deepest = deepest_score(choice.fast);
  const Scoring scoring = Scoring::of(choice.fast.streams());
  bool has_product = false;
  for (const Stream* stream : choice.fast.streams()) has_product |= stream->product().has_value();
  if (uses_tensor_cores && deepest < kShallowest && !has_product) return false;
  for (const Stream* stream : choice.fast.streams()) {
    std::optional<Kernel> kernel;
    if (uses_tensor_cores) kernel = on_tensor_cores(*stream, scoring, lowering);
    choice.marks_doubts.push_back(kernel || stream->may_doubt());
    if (!kernel && (!uses_tensor_cores || stream->scores().empty())) {
      kernel = on_plain_cores(*stream, lowering, /*is_fallback=*/false);
    }
    if (!kernel) return false;
    choice.seconds += kernel->seconds;
    choice.kernels.push_back(std::move(*kernel));
  }
  if (std::ranges::count(choice.marks_doubts, true) == 0) return true;

  choice.fallback = choice.fast.fallback(rules);
  if (!choice.fallback) return false;
  for (const Stream* stream : choice.fallback->streams()) {
    const std::optional<Kernel> kernel = on_plain_cores(*stream, lowering, /*is_fallback=*/true);
    if (!kernel) return false;
    choice.fallback_kernels.push_back(*kernel);
    choice.seconds += lowering.target().rates().step_seconds;
  }
  return true;
}

// Tasks in a row are lowered together, for the sake of other groups.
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
    doubts.are_by_row = choice.kernels.size() == 1;
    doubts.buffer =
        lowering.temporary(1 + (doubts.are_by_row ? first.matrices() * first.rows() : 0));
  }
  bool is_clear = false;
  const auto emit_fast = [&](std::size_t n) {
    doubts.marks = choice.marks_doubts[n];
    doubts.clears = doubts.marks && !std::exchange(is_clear, true);
    choice.kernels[n].emit(doubts, lowering);
  };
  emit(choice.fast, emit_fast, lowering);
  if (choice.fallback) {
    const Doubts heeded = {.buffer = doubts.buffer, .are_by_row = doubts.are_by_row, .heeds = true};
    emit(
        *choice.fallback, [&](std::size_t n) { choice.fallback_kernels[n].emit(heeded, lowering); },
        lowering);
    lowering.lower(choice.fallback->after);
  }
  lowering.lower(choice.fast.after);
}

// A lone stream uses its totals where they are. Its fallback stores those of the rows that it
// needs.
void drop_unread_totals(Arrangement& fast, std::span<const Task> tasks,
                        const plan::Lowering& lowering) {
  if (fast.core.size() > 1) return;
  std::get<Stream>(fast.core[0]).drop_row_stores([&](plan::BufferId buffer) {
    const auto reads_it = [&](const Task& task) { return plan::contains(task.reads(), buffer); };
    return !lowering.is_needed_beyond(tasks, buffer) && std::ranges::none_of(fast.after, reads_it);
  });
}

bool may_overflow(const Region::Part& part) {
  const auto* reader = std::get_if<Reader>(&part);
  return reader && !reader->values && shares_may_overflow(reader->reduction, reader->term);
}

// The tasks that only lie among those of the pairs run as they would have.
double seconds_beside(const Region& region, const plan::Lowering& lowering) {
  double seconds = 0;
  for (const Region::Part& part : region.parts) {
    if (const auto* task = std::get_if<Task>(&part))
      seconds += seconds_alone_on_gpu(*task, lowering);
  }
  return seconds;
}

}  // namespace
}  // namespace pairs

plan::Bids pairs_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  using namespace pairs;
  const bool is_forced = ir::pairs_are_forced();
  const std::optional<Region> region =
      Region::at_front(tasks, is_forced ? 2 : kFewestPairs, lowering);
  if (!region) return {};

  const Rules allowed = tasks[0].may_reorder ? Rules::all : Rules::none;
  std::shared_ptr<Choice> best;
  const Rules exact = std::min(allowed, Rules::exact);
  const bool may_mend = std::ranges::any_of(region->parts, may_overflow);
  for (const auto& [rules, mends] :
       std::set<std::pair<Rules, bool>>{{exact, false}, {exact, may_mend}, {allowed, false}}) {
    for (const bool uses_tensor_cores : {true, false}) {
      auto choice = std::make_shared<Choice>(Choice{Arrangement::of(region->parts, rules, mends)});
      if (choice->fast.core.empty()) return {};
      if (!choose_kernels(*choice, uses_tensor_cores, rules, lowering)) continue;
      if (!best || is_forced || choice->seconds < best->seconds) best = std::move(choice);
      if (is_forced) break;
    }
  }
  if (!best) return {};
  drop_unread_totals(best->fast, tasks.first(region->tasks), lowering);
  const double spared = region->unstored_bytes / (is_well_suited(best->fast) ? 1 : kDiscount);
  return {{.tasks = region->tasks,
           .seconds = best->seconds + seconds_beside(*region, lowering),
           .emit = [best](plan::Lowering& into) { emit(*best, into); },
           .spared_bytes = is_forced ? std::numeric_limits<double>::infinity() : spared}};
}

}  // namespace matfuse::kernels
