// Chooses how many tasks on the same rows become one kernel, and how its threads share a row.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>

#include "kernels/axis_groups.hpp"
#include "kernels/estimate.hpp"
#include "kernels/methods.hpp"
#include "kernels/reduce/operators.hpp"
#include "kernels/reduce/rows/problem.hpp"

namespace matfuse::kernels {
namespace {

using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;
using plan::Lowering;

constexpr int kRows = 0;  // the two groups of axes
constexpr int kAlong = 1;

constexpr int kCostliestCode = 250;  // beyond this, passes over memory are not what takes the time

constexpr int kSmallestBlock = 128;
constexpr int kLargestBlock = 512;    // which leaves each thread 128 registers
constexpr int kLargestCluster = 8;    // blocks
constexpr int kBlockElements = 2048;  // with far fewer, the 1.2 ns to start a block is the limit

// For each thread.
constexpr int kUsualElements = 16;
constexpr int kClusterElements = 28;  // fewer leave too little work between the blocks' meetings
constexpr int kMostBytes = 320;
constexpr int kMostInstructions = 2048;

// A team of threads has a row, and each of its members `unroll` vectors of `width` elements.
struct Teams {
  int width;
  int unroll;
  int size;
  int blocks = 1;  // that a team spans, as a cluster

  int block_threads() const {
    if (blocks > 1) return size / blocks;
    const int enough = floor_power_of_two(kBlockElements / (width * unroll));
    return std::clamp(enough, std::max(size, kSmallestBlock), kLargestBlock);
  }
};

struct Layout : rows::Problem {
  std::span<const plan::Task> tasks;
  std::array<Axes, 2> groups;
  Teams teams;
};

// Whether no access has its neighbours in memory along another axis than the last.
bool runs_along_rows(const Formula& formula) {
  const auto is_along = [](const plan::Access& access, i64 gather_stride = 0) {
    const std::vector<i64>& strides = access.element.coefficients;
    const i64 step = std::abs(strides.back() != 0 ? strides.back() : gather_stride);
    return std::none_of(strides.begin(), strides.end(),
                        [&](i64 stride) { return stride != 0 && std::abs(stride) < step; });
  };
  for (const Instruction& instruction : formula.code) {
    if (instruction.reads_memory() && !is_along(instruction.access, instruction.stride))
      return false;
  }
  return std::all_of(formula.destinations.begin(), formula.destinations.end(), is_along);
}

// The registers that an element takes: what is loaded for it, and one value made from that.
int bytes_of_element(const Formula& formula) {
  int loaded = 0;
  int widest = 4;
  for (const Instruction& instruction : formula.code) {
    const int bytes = std::max(size_of(instruction.dtype), 4);
    if (instruction.reads_memory()) loaded += bytes;
    if (instruction.kind == Instruction::Kind::apply) widest = std::max(widest, bytes);
  }
  return loaded + widest;
}

// A multiprocessor loads one row while it reduces another only if it has several blocks. So a long
// row is spread over a cluster of the smallest blocks that can hold it.
std::optional<Teams> cluster_teams(const Formula& formula, i64 vectors, int width,
                                   int most_elements) {
  // What is loaded seldom outlives the value made from it. Functions of doubles need that room.
  const bool has_doubles = std::ranges::any_of(formula.code, [](const Instruction& next) {
    return next.kind == Instruction::Kind::apply && next.dtype == DType::float64;
  });
  const int at_a_pinch = has_doubles ? most_elements : most_elements * 8 / 5;
  for (int threads = kSmallestBlock; threads <= kLargestBlock; threads *= 2) {
    const int elements = std::min(most_elements, kClusterElements);
    const i64 wanted = ceil_div(vectors, threads * (elements / width));
    const int blocks = static_cast<int>(std::min<i64>(wanted, kLargestCluster));
    const i64 unroll = ceil_div(vectors, blocks * threads);
    if (unroll * width > (threads == kSmallestBlock ? most_elements : at_a_pinch)) continue;
    return Teams{width, static_cast<int>(unroll), blocks * threads, blocks};
  }
  return {};
}

std::optional<Teams> choose_teams(const GroupedFormula& code, const Lowering& lowering) {
  const Formula& formula = code.formula();
  const int most_elements =
      std::min(kMostBytes / bytes_of_element(formula), kMostInstructions / (formula.cost() + 1));
  if (most_elements == 0 || !runs_along_rows(formula)) return {};

  const int usual_elements = std::min(kUsualElements, most_elements);
  const int width = code.even_width(
      kAlong, code.natural_width(lowering, kAlong, floor_power_of_two(usual_elements)));
  const i64 vectors = code.count(kAlong) / width;
  // Stores that fill only part of a 32-byte sector double the time of a softmax over rows of 33.
  const int smallest = width == 1 && vectors >= 16 ? 8 : std::min(4, floor_power_of_two(vectors));
  int size = std::clamp(ceil_power_of_two(ceil_div(vectors, usual_elements / width)), smallest,
                        kLargestBlock);
  const i64 enough_threads = i64{lowering.target().processors} * kLargestBlock;
  while (size < std::min<i64>(vectors, kLargestBlock) &&
         code.count(kRows) * size < enough_threads) {
    size *= 2;
  }
  const i64 unroll = ceil_div(vectors, size);
  const bool has_clusters = lowering.target().is_hopper() && lowering.target().cooperative;
  if (has_clusters && unroll * width > usual_elements) {
    return cluster_teams(formula, vectors, width, most_elements);
  }
  if (unroll * width > most_elements) return {};
  return Teams{width, static_cast<int>(unroll), size};
}

std::optional<Layout> lay_out(std::span<const plan::Task> tasks, const Lowering& lowering) {
  const std::optional<rows::Problem> problem = rows::Problem::of(tasks, lowering);
  if (!problem) return {};
  const Formula& elements = problem->element_code;
  if (std::max(elements.cost(), problem->row_code.cost()) > kCostliestCode) return {};

  Axes rows(problem->row_axes);
  std::iota(rows.begin(), rows.end(), 0);
  const std::vector<i64> spacing = spacings(elements);
  const std::array groups = {in_memory_order(rows, spacing),
                             in_memory_order(other_axes(rows, elements.rank()), spacing)};
  const std::optional<Teams> teams = choose_teams({elements, groups}, lowering);
  if (!teams) return {};
  return Layout{*problem, tasks, groups, *teams};
}

// The loads that the reductions need. Result i is instruction i.
Formula early_loads(const rows::Problem& problem) {
  Formula loads = {.domain = problem.element_code.domain};
  for (const items::Fold& fold : problem.folds) {
    for (const Instruction& instruction : fold.terms.code) {
      const bool is_new = std::count(loads.code.begin(), loads.code.end(), instruction) == 0;
      if (instruction.kind != Instruction::Kind::load || !is_new) continue;
      loads.results.push_back(static_cast<int>(loads.code.size()));
      loads.code.push_back(instruction);
    }
  }
  return loads;
}

// Each load of `held` becomes an argument, and the totals follow those.
Formula taking_as_arguments(const Formula& code, const Formula& held) {
  FormulaBuilder builder(code.domain);
  const std::vector<int> results = FormulaBuilder::replay(code, [&](Instruction next) {
    const auto found = std::find(held.code.begin(), held.code.end(), next);
    const int slot = static_cast<int>(found - held.code.begin());
    if (found != held.code.end()) return builder.argument(slot, next.dtype);
    if (next.kind == Instruction::Kind::argument) next.slot += static_cast<int>(held.code.size());
    return builder.add(std::move(next));
  });
  return builder.finish(results, code.destinations);
}

void emit(const Layout& problem, Lowering& lowering) {
  const i64 length =
      element_count(problem.element_code.domain) / element_count(problem.row_code.domain);
  std::vector<DType> totals;
  std::vector<std::string> operators;
  std::vector<std::string_view> names;
  for (const items::Fold& fold : problem.folds) {
    totals.push_back(fold.terms.result_dtype());
    operators.push_back(shared_operator(fold.reduction, fold.terms, length));
    names.push_back(row_of(fold.reduction).name);
  }
  const Formula held = early_loads(problem);
  std::vector<DType> arguments;
  arguments.reserve(held.code.size() + totals.size());
  for (const Instruction& load : held.code) arguments.push_back(load.dtype);
  arguments.insert(arguments.end(), totals.begin(), totals.end());
  const GroupedFormula code(taking_as_arguments(problem.element_code, held), problem.groups);

  const Teams& teams = problem.teams;
  const int threads = teams.block_threads();
  const i64 rows = code.count(kRows);
  codegen::KernelBuilder kernel(lowering, "kernels/reduce/rows/rows.cuh", "reduce_rows");
  kernel.constant("kThreads", threads);
  kernel.constant("kTeam", teams.size);
  kernel.constant("kWidth", teams.width);
  kernel.constant("kUnroll", teams.unroll);
  kernel.type("Ops", fmt::format("Tuple<{}>", fmt::join(operators, ", ")));
  kernel.type("Position", position_type(rows));
  kernel.value("rows", rows);
  kernel.value("vectors", code.count(kAlong) / teams.width);
  GroupedFormula(held, problem.groups).add_to(kernel, "load", kAlong, teams.width);
  code.add_to(kernel, "code", kAlong, teams.width, arguments);
  GroupedFormula(problem.row_code, problem.groups).add_to(kernel, "store", kRows, 1, totals);

  const Shape& domain = problem.element_code.domain;
  plan::Step step = {.kind = "reduce",
                     .detail = fmt::format("{} of {}, each row held by a team of {}",
                                           fmt::join(names, ", "), shape_text(domain), teams.size),
                     .flops = static_cast<double>(element_count(domain)) * totals.size(),
                     .bytes = problem.element_code.bytes() + problem.row_code.bytes()};
  for (const plan::Task& task : problem.tasks) {
    step.flops += task.store.flops() + (task.operands.empty() ? 0 : task.operands[0].flops());
  }
  const plan::LaunchShape shape = {.grid = {ceil_div(rows * teams.size, threads), 1, 1},
                                   .threads = threads,
                                   .cluster = teams.blocks};
  lowering.emit(std::move(kernel).finish(step, shape, kLargestBlock / threads));
}

// Each stage waits for its total, and a few long rows leave most multiprocessors idle.
double seconds_for(const Layout& layout, const Lowering& lowering) {
  constexpr double kStageSeconds = 0.1e-6;
  constexpr double kMostShares = 4;  // of memory's rate, that one multiprocessor can take
  const Formula &elements = layout.element_code, &rows = layout.row_code;
  const plan::Target& target = lowering.target();
  const auto blocks = static_cast<double>(element_count(rows.domain) * layout.teams.blocks);
  const double idle = std::max(target.processors / (kMostShares * blocks) - 1, 0.0);
  return seconds_for_pass({&elements, &rows}, lowering) +
         idle * target.rates().seconds_to_move(elements.bytes()) +
         kStageSeconds * static_cast<double>(layout.folds.size());
}

}  // namespace

plan::Bids row_chain_on_gpu(std::span<const plan::Task> tasks, Lowering& lowering) {
  for (std::size_t count = rows::Problem::most_tasks(tasks); count > 1; --count) {
    if (const std::optional<Layout> layout = lay_out(tasks.first(count), lowering))
      return {{count, seconds_for(*layout, lowering), std::bind_front(emit, *layout)}};
  }
  return {};
}

}  // namespace matfuse::kernels
