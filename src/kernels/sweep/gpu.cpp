// Sweeps on the GPU, alone or as the body of a loop. sweep.cuh has the method.
#include <algorithm>
#include <bit>
#include <numeric>

#include "base/check.hpp"
#include "codegen/kernel_builder.hpp"
#include "codegen/layout.hpp"
#include "kernels/long_loops.hpp"
#include "kernels/methods.hpp"
#include "kernels/sweep/problem.hpp"
#include "kernels/sweep/split_rule.hpp"

namespace matfuse::kernels {
namespace {

using plan::Formula;
using plan::Lowering;
using plan::Step;

constexpr int kColumnsPerBlock = 32;

// A pass cannot be cut short by the planner, so one that may last this long must be able to halt.
constexpr double kLongPassSeconds = 0.05;

struct Tiling {
  int warps;
  int rows;           // in a batch
  int largest_group;  // of sweeps; a warp has one group of each power of two up to this
  int batch_bytes;

  int most_sweeps() const { return warps * (2 * largest_group - 1); }
  int shared_bytes() const { return (warps + 2) * batch_bytes; }
};

int power_of_two_within(i64 value, int most) {
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<i64>(value, 1, most)));
}

// The size of a sweeping::Planes.
int batch_bytes(const Formula& operand, int rows) {
  i64 bytes = 8;
  for (const int result : operand.results) {
    bytes += round_up(i64{rows} * (kColumnsPerBlock + 1) * size_of(operand.code[result].dtype), 8);
  }
  return static_cast<int>(bytes);
}

// The order of axes that puts the swept one first.
std::vector<int> swept_first(const Sweeps& sweeps) {
  std::vector<int> order(sweeps.store.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + sweeps.axis, order.begin() + sweeps.axis + 1);
  return order;
}

class SweepKernel {
 public:
  SweepKernel(const Sweeps& sweeps, bool repeats, const Lowering& lowering)
      : sweeps_(sweeps),
        lowering_(lowering),
        rule_(split_rule(sweeps)),
        rows_(sweeps.store.domain[sweeps.axis]),
        columns_(element_count(sweeps.rule.domain)),
        tiling_(choose_tiling(repeats)) {}

  int most_sweeps() const { return tiling_.most_sweeps(); }

  Step pass(const Formula& input, i64 count) const {
    const Formula load = permute(input, swept_first(sweeps_));
    const Formula store = permute(sweeps_.store, swept_first(sweeps_));
    const auto updated_rows = static_cast<double>(std::max<i64>(rows_ - 2, 0) * count);
    codegen::KernelBuilder kernel(lowering_, "kernels/sweep/sweep.cuh", "sweep");
    kernel.constant("kWarps", tiling_.warps);
    kernel.constant("kRows", tiling_.rows);
    kernel.constant("kLargestGroup", tiling_.largest_group);
    kernel.constant("kBatchBytes", tiling_.batch_bytes);
    kernel.flag("kLoadsAlongRows", codegen::contiguous_axis(load) == 0);
    kernel.flag("kStoresAlongRows", codegen::contiguous_axis(store) == 0);
    kernel.flag("kCanHalt", seconds_for_pass(most_sweeps()) > kLongPassSeconds);
    kernel.intercom("intercom");
    kernel.value("sweeps", count);
    kernel.value("rows", rows_);
    kernel.value("columns", columns_);
    kernel.divisors("row_shape", sweeps_.rule.domain);
    kernel.functor("load", load);
    kernel.functor("invariants", rule_.invariants);
    kernel.functor("rule", rule_.varying, {}, rule_.arguments);
    kernel.functor("store", store, {}, {load.result_dtype()});
    return std::move(kernel).finish(
        {.kind = "sweep",
         .detail = fmt::format("{} along axis {}, {} in one pass", shape_text(input.domain),
                               sweeps_.axis, count),
         .flops = sweeps_.rule.flops() * updated_rows + load.flops() + store.flops(),
         .bytes = load.bytes() + store.bytes(),
         .seconds = seconds_for_pass(count)},
        {.grid = {ceil_div(columns_, kColumnsPerBlock), 1, 1},
         .threads = tiling_.warps * kColumnsPerBlock,
         .shared_bytes = tiling_.shared_bytes()},
        /*min_blocks_per_processor=*/2);
  }

 private:
  double seconds_for_pass(i64 count) const {
    constexpr double kMoving = 4;  // instructions that take a cell through the ring
    const plan::Target& target = lowering_.target();
    const double row = kMoving + static_cast<double>(ceil_div(count, tiling_.warps)) *
                                     instructions_in(rule_.varying, target);
    return seconds_for(row * static_cast<double>(rows_ + count),
                       round_up(columns_, kColumnsPerBlock) * tiling_.warps, target);
  }

  // It must not depend on the number of sweeps, or a new number would compile a new kernel.
  Tiling choose_tiling(bool repeats) const {
    const Formula& operand = sweeps_.first_input;
    int widest = 1;
    for (const int result : operand.results) {
      widest = std::max(widest, size_of(operand.code[result].dtype));
    }
    const int values = static_cast<int>(operand.results.size());
    const int loads = static_cast<int>(codegen::regular_accesses(operand).size() +
                                       codegen::regular_accesses(sweeps_.store).size() - 1);
    const int words = widest > 4 ? 2 : 1;
    const int cost = std::max(rule_.varying.cost(), 1);

    // A long pipeline keeps more loads in flight and takes more sweeps, but is slow to fill.
    const bool fills_device = columns_ >= 512 * i64{lowering_.target().processors};
    Tiling tiling{.warps = fills_device && (!repeats || rows_ < 256) ? 2 : 8};
    // Two blocks fit on a multiprocessor at 128 registers a thread: about 60 for what the sweeps
    // remember, 16 for a batch and 16 for the one being fetched. Dear rules are unrolled less.
    tiling.largest_group =
        repeats ? power_of_two_within(std::min(32 / ((values + 1) * words), 128 / cost), 8) : 1;
    // One sweep along memory is limited by the length of the runs that it reads and writes.
    const bool wants_long_runs =
        !repeats && rows_ >= 256 && codegen::contiguous_axis(sweeps_.store) == sweeps_.axis;
    if (wants_long_runs) tiling.warps = std::min(tiling.warps, 4);
    const int batch_registers = wants_long_runs ? 64 : 16;
    tiling.rows = power_of_two_within(
        std::min<i64>({batch_registers / (std::max(values, loads) * words),
                       std::max(512 / (cost * tiling.largest_group), 2), 2 * rows_}),
        32);
    tiling.batch_bytes = batch_bytes(operand, tiling.rows);
    while (tiling.warps > 1 && tiling.shared_bytes() > lowering_.target().shared_bytes) {
      tiling.warps /= 2;
    }
    if (tiling.shared_bytes() > lowering_.target().shared_bytes) {
      fail(ErrorKind::value,
           "sweep: a row of each array must fit in the GPU's shared memory: got {} arrays. Combine "
           "some of them before the sweep.",
           values);
    }
    return tiling;
  }

  const Sweeps& sweeps_;
  const Lowering& lowering_;
  SplitRule rule_;
  i64 rows_;
  i64 columns_;
  Tiling tiling_;
};

const std::string& source_of(const Step& step) {
  return std::get<plan::KernelLaunch>(step.action).source;
}

void emit(const Sweeps& sweeps, bool repeats, Lowering& lowering) {
  const SweepKernel kernel(sweeps, repeats, lowering);
  const i64 more_passes = (sweeps.count - 1) / kernel.most_sweeps();
  const i64 each = (sweeps.count - 1) / (more_passes + 1) + 1;
  const Step first = kernel.pass(sweeps.first_input, sweeps.count - more_passes * each);
  const Step later = kernel.pass(sweeps.later_input, each);

  lowering.emit(first);
  // A different kernel stays in the plan even if it is unused, so that any count compiles it.
  if (more_passes > 0 || source_of(later) != source_of(first)) {
    lowering.emit({.kind = "loop",
                   .reads = later.reads,
                   .writes = later.writes,
                   .action = plan::Repeat{{.count = more_passes}, {later}}});
  }
}

}  // namespace

bool sweep_on_gpu(const plan::Task& task, Lowering& lowering) {
  if (task.as<ir::Sweep>()) emit(Sweeps::of(task), false, lowering);
  return task.as<ir::Sweep>() != nullptr;
}

plan::Bids sweep_loop_on_gpu(std::span<const plan::Task> tasks, Lowering& lowering) {
  const std::optional<Sweeps> sweeps = Sweeps::of_loop(tasks[0]);
  if (!sweeps) return {};
  const i64 passes = ceil_div(sweeps->count, SweepKernel(*sweeps, true, lowering).most_sweeps());
  const double seconds = static_cast<double>(passes) *
                             seconds_for_pass({&sweeps->later_input, &sweeps->store}, lowering) +
                         static_cast<double>(sweeps->count) *
                             seconds_for_rule(sweeps->rule, sweeps->store, lowering.target());
  return {{.seconds = seconds, .emit = std::bind_front(emit, *sweeps, true)}};
}

}  // namespace matfuse::kernels
