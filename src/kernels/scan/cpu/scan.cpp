// Scans on the CPU. Threads take separate lanes if there are enough. If not, they take parts of the
// axis: a first pass finds each part's total, and a second scans it from the totals before it.
//
// A stretch of a sum may overflow although no prefix does. It is the difference of two prefixes, so
// a quarter of it cannot. After an overflow the scan starts again, with one of the quarters beside
// it.
#include <atomic>
#include <cmath>
#include <cstring>

#include "base/check.hpp"
#include "kernels/methods.hpp"
#include "kernels/scan/cpu/block_scanner.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace {

using blocks::Box;
using runtime::cpu::Pieces;

struct Scanner {
  blocks::Arrangement arrangement;
  blocks::Routine input;
  blocks::Routine store;
  scan::Operator op;
  bool exclusive;
  blocks::Tiling lanes;
  blocks::Tiling axis;
  i64 parts = 1;
  plan::BufferId totals = -1;  // [tile of lanes, part, member, sum or quarter, lane]

  i64 total_bytes() const { return lanes.tile_size() * i64{sizeof(double)}; }
  int totals_in_part() const { return op.members() * (op.float_sum ? 2 : 1); }

  void operator()(const plan::Bindings& bindings) const;
  bool run(const plan::Bindings& bindings, bool with_quarters) const;  // false: it needs them
};

template <class T>
void take_quarters(std::byte* quarters, const std::byte* terms, i64 count) {
  const auto* first = reinterpret_cast<const T*>(terms);
  std::transform(first, first + count, reinterpret_cast<T*>(quarters), [](T x) { return x / 4; });
}

// The sums that are finite stand, since a quarter of a tiny term is rounded.
template <class T>
void mend_sums(std::byte* mended, const std::byte* sums, const std::byte* quarters, i64 count) {
  const auto* first = reinterpret_cast<const T*>(sums);
  std::transform(first, first + count, reinterpret_cast<const T*>(quarters),
                 reinterpret_cast<T*>(mended),
                 [](T sum, T quarter) { return std::isfinite(sum) ? sum : 4 * quarter; });
}

// One thread's part in one call.
class Worker {
 public:
  Worker(const Scanner& plan, const plan::Bindings& bindings, Pieces& pieces, bool with_quarters,
         std::atomic<bool>& needs_quarters)
      : plan_(plan),
        bindings_(bindings),
        pieces_(pieces),
        needs_quarters_(needs_quarters),
        input_(plan.input, bindings),
        store_(plan.store, bindings),
        scanner_(plan.op, bindings, plan.exclusive) {
    if (with_quarters) quarters_.emplace(plan, bindings);
  }

  void find_total(i64 tile, i64 part) {
    const Box lanes = plan_.lanes[tile];
    restart();
    scan_blocks(lanes, part, false);
    for_each_total(tile, part, [&](scan::BlockScanner& scanner, int member, std::byte* total) {
      std::memcpy(total, scanner.total(member), lanes.count() * plan_.op.bytes[member]);
    });
  }

  void scan_part(i64 tile, i64 part) {
    const Box lanes = plan_.lanes[tile];
    restart();
    for (i64 earlier = 0; earlier < part; ++earlier) {
      for_each_total(tile, earlier, [&](scan::BlockScanner& scanner, int member, std::byte* total) {
        std::memcpy(scanner.input()[member], total, plan_.total_bytes());
      });
      scanner_.absorb(lanes.count());
      if (quarters_) quarters_->scanner.absorb(lanes.count());
      if (must_start_again()) return;
    }
    scan_blocks(lanes, part, true);
  }

 private:
  struct Quarters {
    Quarters(const Scanner& plan, const plan::Bindings& bindings)
        : scanner(plan.op, bindings, plan.exclusive),
          room(blocks::padded_bytes(plan.input.capacity(), sizeof(double))),
          mended(plan.op.members() * room) {}

    scan::BlockScanner scanner;
    i64 room;  // for each member
    runtime::cpu::Scratch mended;
  };

  void restart() {
    scanner_.restart();
    if (quarters_) quarters_->scanner.restart();
  }

  bool must_start_again() {
    if (!quarters_ && scanner_.has_overflowed()) needs_quarters_ = true;
    return needs_quarters_;
  }

  template <class Visit>
  void for_each_total(i64 tile, i64 part, const Visit& visit) {
    std::byte* total = bindings_.address(plan_.totals) +
                       (tile * plan_.parts + part) * plan_.totals_in_part() * plan_.total_bytes();
    for (int member = 0; member < plan_.op.members(); ++member) {
      visit(scanner_, member, total);
      if (quarters_) visit(quarters_->scanner, member, total + plan_.total_bytes());
      total += plan_.totals_in_part() / plan_.op.members() * plan_.total_bytes();
    }
  }

  blocks::Evaluator::Blocks scan_with_quarters(const Box& box) {
    const bool is_single = plan_.op.float_sum == DType::float32;
    const blocks::Extents extents = plan_.arrangement.extents(box);
    auto& [quarters, room, mended] = *quarters_;
    for (int member = 0; member < plan_.op.members(); ++member) {
      (is_single ? take_quarters<float> : take_quarters<double>)(quarters.input()[member],
                                                                 scanner_.input()[member],
                                                                 box.count());
    }
    const auto sums = scanner_.scan(extents), sums_of_quarters = quarters.scan(extents);
    mended_.clear();
    for (int member = 0; member < plan_.op.members(); ++member) {
      std::byte* place = mended.data() + member * room;
      (is_single ? mend_sums<float> : mend_sums<double>)(place, sums[member],
                                                         sums_of_quarters[member], box.count());
      mended_.push_back(place);
    }
    return mended_;
  }

  void scan_blocks(const Box& lanes, i64 part, bool storing) {
    const i64 count = plan_.axis.count();
    for (i64 i = count * part / plan_.parts; i < count * (part + 1) / plan_.parts; ++i) {
      if (i % 64 == 63) pieces_.checkpoint();
      const Box along = plan_.axis[i];
      const Box box = lanes.with(plan_.arrangement.first_middle(), {along.start[0], along.size[0]});
      input_.run_into(scanner_.input(), box);
      const auto scanned =
          quarters_ ? scan_with_quarters(box) : scanner_.scan(plan_.arrangement.extents(box));
      if (must_start_again()) return;
      if (storing) store_.run(box, scanned);
    }
  }

  const Scanner& plan_;
  const plan::Bindings& bindings_;
  Pieces& pieces_;
  std::atomic<bool>& needs_quarters_;
  blocks::Evaluator input_;
  blocks::Evaluator store_;
  scan::BlockScanner scanner_;
  std::optional<Quarters> quarters_;
  std::vector<const std::byte*> mended_;
};

// A scan never writes what it reads, so it can start again.
void Scanner::operator()(const plan::Bindings& bindings) const {
  if (!run(bindings, false)) run(bindings, true);
}

bool Scanner::run(const plan::Bindings& bindings, bool with_quarters) const {
  std::atomic<bool> needs_quarters = false;
  const double each =
      0.5 + blocks::nanoseconds_each(input.formula()) + blocks::nanoseconds_each(store.formula());
  const i64 elements = lanes.tile_size() * axis.tile_size() * axis.count() / parts;
  const auto for_each_part = [&](i64 count, void (Worker::*task)(i64, i64)) {
    const auto work = [&](Pieces& pieces) {
      Worker worker(*this, bindings, pieces, with_quarters, needs_quarters);
      for (const i64 piece : pieces) (worker.*task)(piece / count, piece % count);
    };
    runtime::cpu::in_parallel(lanes.count() * count, each * static_cast<double>(elements), work);
  };
  for_each_part(parts - 1, &Worker::find_total);
  if (!needs_quarters) for_each_part(parts, &Worker::scan_part);
  return !needs_quarters;
}

Scanner plan_scan(const plan::Task& task, const ir::Scan& op, plan::Lowering& lowering) {
  constexpr i64 kNarrowestStrip = 256;
  constexpr i64 kFewestBlocksInPart = 32;
  constexpr i64 kFewestParts =
      3;  // with two, the extra pass costs all that the second thread gains

  const blocks::Arrangement arranged({&task.operands[0], &task.store}, {op.axis}, {});
  const plan::Formula input = arranged(task.operands[0]);
  const i64 threads = lowering.target().processors;
  Shape limits = input.domain;
  if (arranged.first_inner() < input.rank()) {
    const i64 share = round_up(ceil_div(limits.back(), threads), blocks::kChunk);
    limits.back() = std::min(limits.back(), std::max(share, kNarrowestStrip));
  }
  Shape tile = blocks::leading_tile(limits, blocks::block_capacity(input));
  // A carry passes only between blocks of one segment.
  const int middle = arranged.first_middle();
  if (tile[middle] < input.domain[middle]) std::fill_n(tile.begin(), middle, 1);
  const i64 capacity = element_count(tile);

  Scanner scanner = {
      .arrangement = arranged,
      .input = {input, capacity},
      .store = {arranged(task.store), capacity},
      .op = {task.rule, task.operands[1], capacity, input.domain[middle]},
      .exclusive = op.exclusive,
      .lanes = {arranged.lanes_of(input.domain), arranged.lanes_of(tile)},
      .axis = {arranged.middle_of(input.domain), arranged.middle_of(tile)},
  };
  const i64 parts =
      std::min(threads / scanner.lanes.count(), scanner.axis.count() / kFewestBlocksInPart);
  if (parts >= kFewestParts && scanner.op.grouping != scan::Grouping::written) {
    scanner.parts = parts;
    scanner.totals = lowering.temporary(scanner.lanes.count() * parts * scanner.totals_in_part() *
                                        scanner.total_bytes());
  }
  return scanner;
}

}  // namespace

bool scan_on_cpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto* op = task.as<ir::Scan>();
  if (!op) return false;
  const plan::Formula& input = task.operands[0];
  const Scanner scanner = plan_scan(task, *op, lowering);
  const i64 elements = element_count(input.domain);
  const i64 length = input.domain[op->axis];
  plan::Step step = {
      .kind = "scan",
      .detail = fmt::format("{} segments of {} {}{}", elements / length, length,
                            name_of(input.result_dtype()),
                            scanner.parts > 1 ? fmt::format(", in {} parts", scanner.parts) : ""),
      .flops =
          input.flops() + task.rule.flops() * static_cast<double>(elements) + task.store.flops(),
      .bytes = input.bytes() * (scanner.parts > 1 ? 2 : 1) + task.store.bytes(),
      .reads = task.reads(),
      .writes = task.store.writes(),
      .action = plan::HostCall{scanner},
  };
  if (scanner.parts > 1) step.writes.push_back(scanner.totals);
  lowering.emit(std::move(step));
  return true;
}

}  // namespace matfuse::kernels
