// Chooses a scan's kernel and the shape of its tiles.
#include <algorithm>

#include "base/check.hpp"
#include "kernels/axis_groups.hpp"
#include "kernels/estimate.hpp"
#include "kernels/methods.hpp"
#include "kernels/reduce/overflow.hpp"
#include "kernels/scan/rule.hpp"

namespace matfuse::kernels {
namespace {

using codegen::KernelBuilder;
using plan::Formula;
using plan::Lowering;
using scan::Grouping;
using scan::kLongestRun;

constexpr int kSteps = 0;  // the two groups of axes
constexpr int kColumns = 1;

constexpr int kThreads = 256;
constexpr int kWarpSize = 32;
constexpr int kSharedBytes = 40 << 10;  // for a tile of 32 KiB; half that is a tenth slower
constexpr int kLargestItemBytes = 80;   // a tile of larger ones would not fit in shared memory

struct Problem {
  const plan::Task& task;
  const ir::Scan& scan;
  Grouping grouping;
  std::vector<DType> dtypes;
  int item_bytes = 0;  // at most, with padding
  std::vector<i64> load_spacings;
  std::vector<i64> store_spacings;

  Problem(const plan::Task& task, const ir::Scan& scan)
      : task(task),
        scan(scan),
        grouping(kernels::scan::grouping_for(task.rule)),
        load_spacings(spacings(input())),
        store_spacings(spacings(task.store)) {
    for (int i = 0; i < scan.count; ++i) {
      dtypes.push_back(input().result_dtype(i));
      item_bytes = std::max(item_bytes, scan.count * size_of(dtypes[i]));
    }
    if (is_wide_in_tiles()) item_bytes *= 2;
  }

  // Tiles cannot keep to the written order, so their items have exponents of their own.
  bool is_wide_in_tiles() const { return grouping == Grouping::written; }

  // Whether it is a sum of which a stretch may overflow although no prefix does.
  bool mends() const {
    return kernels::scan::is_float_sum(task.rule) &&
           (scan.count > 1 || shares_may_overflow(ir::Reduction::sum, input()));
  }

  const Formula& input() const { return task.operands[0]; }
  i64 length() const { return input().domain[scan.axis]; }
  i64 elements() const { return element_count(input().domain); }

  // Whether neighbours along `axis` are closer in memory than neighbours in a row are.
  bool is_inner(int axis, const std::vector<i64>& spacings) const {
    if (axis < 0 || axis == scan.axis || spacings[axis] == 0) return false;
    return spacings[axis] < spacings[scan.axis] || axis == closest_axis(spacings);
  }
  bool loads_across() const { return is_inner(closest_axis(load_spacings), load_spacings); }
  bool stores_across() const { return is_inner(closest_axis(store_spacings), store_spacings); }

  // The other axes that are inner for the load or the store, or else those that are not.
  Axes other_axes(bool inner) const {
    Axes axes;
    for (int axis = 0; axis < input().rank(); ++axis) {
      const bool is = is_inner(axis, load_spacings) || is_inner(axis, store_spacings);
      if (axis != scan.axis && is == inner) axes.push_back(axis);
    }
    return in_memory_order(axes, loads_across() ? load_spacings : store_spacings);
  }

  KernelBuilder start(const Lowering& lowering, std::string_view name) const {
    KernelBuilder kernel(lowering, fmt::format("kernels/scan/{}.cuh", name),
                         fmt::format("scan_{}", name));
    std::vector<DType> both = dtypes;
    both.insert(both.end(), dtypes.begin(), dtypes.end());
    kernel.flag("kExclusive", scan.exclusive);
    kernel.type("Position", position_type(elements()));
    kernel.value("length", length());
    kernel.functor("identity", task.operands[1]);
    kernel.functor("rule", task.rule, {}, both);
    return kernel;
  }

  plan::Step step(std::string_view method) const {
    return {.kind = "scan",
            .detail = fmt::format("{} of {} along axis {}, {}",
                                  scan.exclusive ? "exclusive" : "inclusive",
                                  shape_text(input().domain), scan.axis, method),
            .flops = input().flops() + task.rule.flops() * static_cast<double>(elements()) +
                     task.store.flops(),
            .bytes = input().bytes() + task.store.bytes()};
  }
};

// A thread for each column needs no cooperation, but many columns to keep memory busy.
bool suits_columns(const Problem& problem, const Lowering& lowering) {
  constexpr int kColumnsPerProcessor = 256;
  constexpr int kShortRow = 64;
  constexpr int kCoalescedColumns = 32;
  if (problem.item_bytes > kLargestItemBytes) return true;
  if (!problem.stores_across() || problem.load_spacings[problem.scan.axis] == 1) return false;
  i64 side_by_side = 1;
  for (const int axis : problem.other_axes(true)) side_by_side *= problem.input().domain[axis];
  const i64 columns = problem.elements() / problem.length();
  return side_by_side >= kCoalescedColumns &&
         (problem.length() <= kShortRow ||
          columns >= lowering.target().processors * kColumnsPerProcessor);
}

void scan_in_columns(const Problem& problem, Lowering& lowering) {
  std::array<Axes, 2> groups = {Axes{problem.scan.axis}, problem.other_axes(false)};
  for (const int axis : problem.other_axes(true)) groups[kColumns].push_back(axis);
  const GroupedFormula load(problem.input(), groups);
  const GroupedFormula store(problem.task.store, groups);
  const i64 columns = load.count(kColumns);

  // Wider vectors leave fewer threads.
  constexpr int kThreadsPerProcessor = 1024;
  const i64 spare = ceil_div(columns, lowering.target().processors * kThreadsPerProcessor);
  int width = load.natural_width(lowering, kColumns, std::min(4, floor_power_of_two(spare)));
  width = store.even_width(kColumns, load.even_width(kColumns, width));

  KernelBuilder kernel = problem.start(lowering, "columns");
  const int unroll = std::min(loads_in_flight(load.formula(), width), kLongestRun);
  const bool restarts =
      problem.grouping == Grouping::pairwise && problem.length() > 2 * kLongestRun;
  const int levels = std::bit_width<std::uint64_t>(problem.length() / kLongestRun);
  kernel.flag("kWide", false);
  kernel.flag("kMends", restarts && problem.mends());
  kernel.constant("kUnroll", unroll);
  kernel.constant("kRun", kLongestRun);
  kernel.constant("kLevels", restarts ? static_cast<int>(round_up(levels, 16)) : 0);
  kernel.constant("kThreads", kThreads);
  kernel.value("columns", columns);
  load.add_to(kernel, "load", kColumns, width);
  store.add_to(kernel, "store", kColumns, width, problem.dtypes);
  lowering.emit(std::move(kernel).finish(
      problem.step("a thread down each column"),
      {.grid = {ceil_div(columns / width, kThreads), 1, 1}, .threads = kThreads}));
}

struct Tiling {
  i64 length = 0;  // of a row
  i64 steps = 0;   // in each sequence
  i64 sequences = 0;
  int columns = 1;  // sequences in a tile
  int chunk = 1;

  int threads() const { return std::max(kThreads, columns * kWarpSize); }
  int team() const { return threads() / columns; }
  int span() const { return team() * chunk; }
  i64 tiles() const { return ceil_div(steps, span()); }
  i64 strips() const { return ceil_div(sequences, columns); }
  i64 blocks() const { return tiles() * strips(); }
  bool is_chained() const { return tiles() > 1 && span() % length != 0; }

  i64 tree_nodes() const {
    i64 nodes = 0;
    for (i64 level = tiles(); level > 0; level /= kWarpSize) nodes += level;
    return nodes;
  }
};

Tiling choose_tiling(const Problem& problem, const GroupedFormula& load, const Lowering& lowering) {
  constexpr int kShortChunk = 8;
  constexpr int kLongestChunk = 64;
  Tiling tiling = {
      .length = problem.length(), .steps = load.count(kSteps), .sequences = load.count(kColumns)};
  // Strips two sectors wide are a fifth faster than strips of one.
  const int most_columns = problem.item_bytes <= 4 ? 16 : 8;
  tiling.columns = std::min(most_columns, ceil_power_of_two(tiling.sequences));
  const int items_per_thread = kSharedBytes / (tiling.threads() * problem.item_bytes);
  const int fitting = floor_power_of_two(items_per_thread - 1);  // one is the chunk's prefix
  const int whole_sequence = ceil_power_of_two(ceil_div(tiling.steps, tiling.team()));
  tiling.chunk = std::min({kLongestChunk, fitting, whole_sequence});

  // Smaller tiles put more of the GPU to work, which pays unless they start to wait for each other.
  while (tiling.chunk > kShortChunk && 2 * tiling.blocks() <= lowering.target().processors) {
    Tiling smaller = tiling;
    smaller.chunk /= 2;
    if (smaller.is_chained() && !tiling.is_chained()) break;
    tiling = smaller;
  }
  return tiling;
}

// The more tiles a multiprocessor holds, the better it hides their waits. Six fit in its shared
// memory, but only the simplest code fits in the 40 registers that this leaves a thread.
int blocks_per_processor(const Problem& problem, const Tiling& tiling, const Lowering& lowering) {
  const plan::Task& task = problem.task;
  const int cost = problem.input().cost() + task.rule.cost() + task.store.cost();
  int threads = cost <= 32 && problem.item_bytes <= 8 ? 1024 : 512;
  const bool is_simplest = problem.item_bytes == 4 && cost <= 3;
  if (is_simplest && lowering.target().is_hopper()) threads = 1536;
  return threads / tiling.threads();
}

// How many of the first loads, up to two, read one unbroken run that the kernel can fetch ahead.
int prefetchable_loads(const GroupedFormula& load, const Tiling& tiling, const Lowering& lowering) {
  if (!lowering.target().is_hopper() || !tiling.is_chained()) return 0;
  if (tiling.columns > 1 || !load.is_one_axis(kSteps)) return 0;
  int count = 0;
  for (const plan::Instruction& instruction : load.formula().code) {
    if (!instruction.reads_memory()) continue;
    if (instruction.kind != plan::Instruction::Kind::load || !instruction.guards.empty()) break;
    if (instruction.access.element.coefficients[0] != 1 || ++count == 2) break;
  }
  return count;
}

int access_width(const GroupedFormula& formula, bool across, const Tiling& tiling,
                 const Lowering& lowering) {
  const int group = across ? kColumns : kSteps;
  const int limit = std::min({16, tiling.chunk, across ? tiling.columns : tiling.chunk});
  const int width = formula.natural_width(lowering, group, limit);
  const bool may_be_ragged = tiling.columns == 1 && formula.is_one_axis(kSteps);
  return may_be_ragged ? width : formula.even_width(group, width);
}

void scan_in_tiles(const Problem& problem, Lowering& lowering) {
  std::array<Axes, 2> groups = {problem.other_axes(false), problem.other_axes(true)};
  groups[kSteps].push_back(problem.scan.axis);
  const GroupedFormula load(problem.input(), groups);
  const GroupedFormula store(problem.task.store, groups);
  const Tiling tiling = choose_tiling(problem, load, lowering);
  const bool loads_across = problem.loads_across();
  const bool stores_across = problem.stores_across();
  const int load_width = access_width(load, loads_across, tiling, lowering);
  const int store_width = access_width(store, stores_across, tiling, lowering);
  const bool is_rule_cheap = problem.task.rule.cost() <= 8;
  const int resident = blocks_per_processor(problem, tiling, lowering);
  const bool has_later_tiles = tiling.blocks() > i64{resident} * lowering.target().processors;

  KernelBuilder kernel = problem.start(lowering, "tiles");
  kernel.flag("kWide", problem.is_wide_in_tiles());
  kernel.flag("kMends", problem.mends());
  kernel.type("Element", problem.dtypes[0]);
  kernel.constant("kThreads", tiling.threads());
  kernel.constant("kColumns", tiling.columns);
  kernel.constant("kChunk", tiling.chunk);
  kernel.constant("kChunkUnroll", !is_rule_cheap ? 2 : tiling.columns > 1 ? 8 : 32);
  kernel.constant("kPrefetched", has_later_tiles ? prefetchable_loads(load, tiling, lowering) : 0);
  kernel.constant("kUnroll",
                  std::min(tiling.chunk / load_width, loads_in_flight(load.formula(), load_width)));
  kernel.flag("kLoadAcross", loads_across);
  kernel.flag("kStoreAcross", stores_across);
  kernel.flag("kManyRows", tiling.steps > problem.length());
  kernel.flag("kChained", tiling.is_chained());
  kernel.value("steps", tiling.steps);
  kernel.value("columns", tiling.sequences);
  kernel.value("strips", tiling.strips());
  load.add_to(kernel, "load", loads_across ? kColumns : kSteps, load_width);
  store.add_to(kernel, "store", stores_across ? kColumns : kSteps, store_width, problem.dtypes);
  if (tiling.is_chained()) {
    const i64 mailbox_bytes =
        round_up((problem.mends() ? 4 : 2) * problem.item_bytes, kSectorBytes);
    kernel.value("tiles", tiling.tiles());
    kernel.value("tree_nodes", tiling.tree_nodes());
    kernel.updates("tickets", "u64", lowering.persistent(8));
    kernel.updates("trees", "u64",
                   lowering.persistent(tiling.sequences * tiling.tree_nodes() * mailbox_bytes));
  }
  lowering.emit(std::move(kernel).finish(
      problem.step(fmt::format("one pass in tiles of {}x{}", tiling.span(), tiling.columns)),
      {.grid = {tiling.blocks(), 1, 1}, .threads = tiling.threads()}, resident));
}

}  // namespace

bool scan_on_gpu(const plan::Task& task, Lowering& lowering) {
  const auto* scan = task.as<ir::Scan>();
  if (scan == nullptr) return false;

  const Problem problem(task, *scan);
  if (suits_columns(problem, lowering)) {
    scan_in_columns(problem, lowering);
  } else {
    scan_in_tiles(problem, lowering);
  }
  return true;
}

}  // namespace matfuse::kernels
