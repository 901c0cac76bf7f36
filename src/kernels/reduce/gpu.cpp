// Chooses a reduction's kernel, and how its threads share the segments.
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/check.hpp"
#include "kernels/axis_groups.hpp"
#include "kernels/estimate.hpp"
#include "kernels/methods.hpp"
#include "kernels/reduce/operators.hpp"
#include "kernels/stencil/gpu.hpp"
#include "plan/fold.hpp"

namespace matfuse::kernels {
namespace {

using codegen::KernelBuilder;
using ir::Reduction;
using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;
using plan::Lowering;

constexpr int kKept = 0;  // the two groups of axes
constexpr int kReduced = 1;

constexpr int kThreads = 256;
constexpr int kWarpSize = 32;
constexpr int kTileBytes = 32 << 10;      // of shared memory, at most
constexpr int kLongestChain = 16;         // of plain additions, as in NumPy's pairwise sum
constexpr int kBlocksPerProcessor = 8;    // what a split aims for: as many as can run at once
constexpr int kFewestBatchesToSplit = 4;  // fewer take less time than the blocks' meeting
constexpr int kCacheLineBytes = 128;
constexpr int kMostTotalBytes = 48;  // that a thread keeps, unless one segment has more

// Moments take more instructions than their terms show, and a division at each level of a join.
constexpr double kMomentWork = 10, kMomentSeconds = 0.5e-6;

// A reduction of one element or of none is a map.
Formula as_map(const plan::Task& task, Reduction reduction, i64 length) {
  const Formula& input = task.operands[0];
  const bool gives_position = row_of(reduction).gives_position;
  if (length == 1 && !gives_position) return plan::chain(input, task.store);

  const DType dtype = gives_position ? DType::int64 : input.result_dtype();
  const bool is_one = reduction == Reduction::prod || reduction == Reduction::all;
  const auto value =
      with_type(dtype, [&](auto zero) { return ir::Constant::of<decltype(zero)>(is_one); });
  FormulaBuilder builder(task.store.domain);
  const int result = builder.add({.dtype = dtype, .constant = value});
  return plan::chain(builder.finish({result}), task.store);
}

// The row-major position of an index among `axes`.
ir::Affine position_among(const Shape& domain, const Axes& axes) {
  ir::Affine position = ir::Affine::fixed(static_cast<int>(domain.size()), 0);
  i64 stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    position.coefficients[*axis] = stride;
    stride *= domain[*axis];
  }
  return position;
}

int add_index(FormulaBuilder& builder, const ir::Affine& index) {
  return builder.add({.kind = Instruction::Kind::index, .dtype = DType::int64, .index = index});
}

// For argmax and argmin the input gives each value's position too, so the kernels may visit the
// values in any order. Counting from the start of the first segment, and not of each, lets the
// segments still merge into one run; the store takes the difference off again.
void track_positions(Formula& input, Formula& store, const plan::Fold& fold, const Axes& kept,
                     DType position_dtype, std::vector<DType>& answers) {
  Axes all = kept;
  all.insert(all.end(), fold.axes().begin(), fold.axes().end());
  const ir::Affine position = position_among(input.domain, all);

  FormulaBuilder load(input.domain);
  std::vector<int> values = load.inline_code(input);
  values.push_back(load.apply(ir::Function::cast, position_dtype, {add_index(load, position)}));
  input = load.finish(values);

  FormulaBuilder answer(store.domain);
  std::vector<int> given;
  for (const plan::Accumulator& accumulator : fold.accumulators()) {
    for (int i = 0; i < accumulator.answers(); ++i) {
      const int slot = static_cast<int>(given.size());
      if (accumulator.gives_position()) answers[slot] = position_dtype;
      given.push_back(answer.argument(slot, answers[slot]));
    }
    if (!accumulator.gives_position()) continue;
    const int found = answer.apply(ir::Function::cast, DType::int64, {given.back()});
    given.back() =
        answer.apply(ir::Function::subtract, DType::int64, {found, add_index(answer, position)});
  }
  store = plan::chain(answer.finish(given), store);
}

struct Problem {
  GroupedFormula load;
  GroupedFormula store;
  std::optional<GroupedFormula> flat_load;  // if the segments lie end to end
  bool across = false;                      // memory runs across the segments
  std::string op;
  std::vector<DType> answers;
  int value_bytes = 0;  // of what the operator combines
  bool mends = false;   // as overflow.cuh describes
  plan::Step step;

  i64 segments() const { return load.count(kKept); }
  i64 length() const { return load.count(kReduced); }
};

bool needs_mending(const plan::Fold& fold) {
  for (int i = 0; i < std::ssize(fold.accumulators()); ++i) {
    const auto [kind, reduction] = fold.accumulators()[i];
    if (kind == plan::Accumulator::Kind::plain && shares_may_overflow(reduction, fold.input(), i))
      return true;
  }
  return false;
}

Problem describe(const plan::Fold& fold) {
  Formula input = fold.input();
  Formula store = fold.store();
  const std::vector<i64> spacing = spacings(input);
  const Axes kept = in_memory_order(other_axes(fold.axes(), input.rank()), spacing);
  const Axes reduced = in_memory_order(fold.axes(), spacing);

  const plan::Step step = {
      .kind = "reduce",
      .detail = fmt::format("{} of {} to {}", fmt::join(names_of(fold), ", "),
                            shape_text(input.domain), shape_text(without_unit_axes(store.domain))),
      .flops = fold.flops(),
      .bytes = input.bytes() + store.bytes()};

  const DType position_dtype =
      element_count(input.domain) < i64{1} << 31 ? DType::int32 : DType::int64;
  DeviceOperator op = operator_of(fold, position_dtype);
  std::vector<DType> answers = fold.answer_types();
  if (fold.gives_position()) track_positions(input, store, fold, kept, position_dtype, answers);

  Axes all = kept;
  all.insert(all.end(), reduced.begin(), reduced.end());
  GroupedFormula flat(input, {Axes{}, all});
  return {.load = {input, {kept, reduced}},
          .store = {store, {kept, Axes{}}},
          .flat_load = flat.is_one_axis(kReduced) ? std::optional(std::move(flat)) : std::nullopt,
          .across = !kept.empty() && kept.back() == closest_axis(spacing),
          .op = std::move(op.type),
          .answers = std::move(answers),
          .value_bytes = op.value_bytes,
          .mends = needs_mending(fold),
          .step = step};
}

void add_basics(KernelBuilder& kernel, const Problem& problem) {
  kernel.constant("kThreads", kThreads);
  kernel.type("Op", problem.op);
  kernel.flag("kMends", problem.mends);
  kernel.value("segments", problem.segments());
  kernel.value("length", problem.length());
}

bool reduce_in_tiles(const Problem& problem, Lowering& lowering) {
  if (!problem.flat_load || problem.across || problem.segments() == 1) return false;
  const GroupedFormula& load = *problem.flat_load;
  const i64 length = problem.length();
  const int values = kTileBytes / kThreads / problem.value_bytes;  // that a thread has room for
  if (values == 0) return false;
  const int width = load.natural_width(lowering, kReduced, floor_power_of_two(values));
  const int piece = std::min(width, alignment_of(length));
  const int pieces_per_load = width / piece;
  const int unroll = std::min(loads_in_flight(load.formula(), width), values / pieces_per_load);

  // Tiles start at aligned addresses if they hold a multiple of `pieces_per_load` segments. With
  // too few such groups in a tile, much of it would stand empty.
  constexpr int kFewestGroups = 4;
  const i64 groups = kThreads * unroll * width / (length * pieces_per_load);
  if (groups < kFewestGroups) return false;
  const i64 per_tile = groups * pieces_per_load;
  const i64 pieces = length / piece;
  const int team = std::min({kWarpSize, floor_power_of_two(pieces),
                             std::max(floor_power_of_two(ceil_div(kThreads, per_tile)),
                                      ceil_power_of_two(ceil_div(pieces, kLongestChain)))});

  KernelBuilder kernel(lowering, "kernels/reduce/tiles.cuh", "reduce_tiles");
  add_basics(kernel, problem);
  kernel.type("Position", position_type(load.count(kReduced)));
  kernel.constant("kWidth", width);
  kernel.constant("kPiece", piece);
  kernel.constant("kUnroll", unroll);
  kernel.constant("kTeam", team);
  kernel.constant("kTurns", ceil_power_of_two(ceil_div(pieces, team)));
  kernel.value("segments_per_tile", per_tile);
  load.add_to(kernel, "load", kReduced, width);
  problem.store.add_to(kernel, "store", kKept, 1, problem.answers);

  plan::Step step = problem.step;
  step.detail += fmt::format(", tiles of {} segments", per_tile);
  lowering.emit(std::move(kernel).finish(
      step, {.grid = {ceil_div(problem.segments(), per_tile), 1, 1}, .threads = kThreads}));
  return true;
}

// How reduce_teams is to share out the work.
struct Teams {
  int width = 1;
  int unroll = 1;
  int size = 1;         // threads
  i64 loads = 0;        // vectors that a team reads
  i64 needed = 0;       // teams
  bool ragged = false;  // a segment ends inside a vector

  i64 blocks() const { return ceil_div(needed, kThreads / size); }
  i64 batches() const { return ceil_div(loads, size * unroll); }
};

Teams teams_along(const Problem& problem, const Lowering& lowering) {
  const GroupedFormula& load = problem.load;
  Teams teams = {.needed = problem.segments()};
  teams.width =
      load.natural_width(lowering, kReduced, std::min(16, floor_power_of_two(problem.length())));
  if (!load.is_one_axis(kReduced)) teams.width = load.even_width(kReduced, teams.width);
  teams.ragged = problem.length() % teams.width != 0;
  teams.loads = problem.length() / teams.width;
  teams.unroll = loads_in_flight(load.formula(), teams.width);

  const int smallest = std::min(4, floor_power_of_two(teams.loads));  // to use whole sectors
  teams.size =
      std::clamp(floor_power_of_two(ceil_div(teams.loads, teams.unroll)), smallest, kThreads);
  return teams;
}

Teams teams_across(const Problem& problem, const Lowering& lowering) {
  const int most_segments =  // each takes registers for its totals
      floor_power_of_two(std::clamp(kMostTotalBytes / problem.value_bytes, 1, 4));
  Teams teams = {.loads = problem.length()};
  teams.width = problem.load.natural_width(lowering, kKept, most_segments);
  teams.width = problem.store.even_width(kKept, problem.load.even_width(kKept, teams.width));
  teams.needed = problem.segments() / teams.width;
  teams.unroll = loads_in_flight(problem.load.formula(), teams.width);

  // Teams grow until the blocks fill the GPU, or a block's rows are down to one cache line.
  const int largest = kThreads / std::max(kCacheLineBytes / (teams.width * 4), 1);
  const i64 enough = lowering.target().processors * kBlocksPerProcessor;
  teams.size = kThreads / std::min(kThreads, ceil_power_of_two(teams.needed));
  while (teams.size < largest && teams.blocks() < enough && teams.batches() > 1) teams.size *= 2;
  return teams;
}

void reduce_in_teams(const Problem& problem, Lowering& lowering) {
  Teams teams = problem.across ? teams_across(problem, lowering) : teams_along(problem, lowering);
  teams.unroll = std::min(teams.unroll, ceil_power_of_two(ceil_div(teams.loads, teams.size)));
  const i64 enough = lowering.target().processors * kBlocksPerProcessor;
  const i64 parts = teams.batches() < kFewestBatchesToSplit
                        ? 1
                        : std::clamp<i64>(enough / teams.blocks(), 1, teams.batches());

  KernelBuilder kernel(lowering, "kernels/reduce/teams.cuh", "reduce_teams");
  add_basics(kernel, problem);
  kernel.type("Position", position_type(std::max(problem.segments(), problem.length())));
  kernel.constant("kWidth", teams.width);
  kernel.constant("kUnroll", teams.unroll);
  kernel.constant("kTeam", teams.size);
  kernel.flag("kAcross", problem.across);
  kernel.flag("kRagged", teams.ragged);
  kernel.flag("kSplit", parts > 1);
  problem.load.add_to(kernel, "load", problem.across ? kKept : kReduced, teams.width);
  problem.store.add_to(kernel, "store", kKept, problem.across ? teams.width : 1, problem.answers);

  plan::Step step = problem.step;
  step.detail +=
      fmt::format(", {} in teams of {}", problem.across ? "columns" : "rows", teams.size);
  if (parts > 1) {
    const i64 copies = problem.mends ? 2 : 1;  // the second is scaled down
    const i64 partial_bytes = copies * parts * problem.segments() * problem.value_bytes;
    kernel.writes("partials", "Op::Value", lowering.temporary(partial_bytes));
    kernel.updates("arrivals", "u32", lowering.persistent(teams.blocks() * 4));
    step.detail += fmt::format(", split {} ways", parts);
  }
  lowering.emit(
      std::move(kernel).finish(step, {.grid = {teams.blocks(), parts, 1}, .threads = kThreads}));
}

void emit(const plan::Fold& fold, Lowering& lowering) {
  const Problem problem = describe(fold);
  if (!reduce_in_tiles(problem, lowering)) reduce_in_teams(problem, lowering);
}

}  // namespace

bool reduce_on_gpu(const plan::Task& task, Lowering& lowering) {
  const auto* reduce = task.as<ir::Reduce>();
  if (reduce == nullptr) return false;

  const i64 length = element_count(task.operands[0].domain) / element_count(task.store.domain);
  if (length <= 1) {
    lowering.lower(plan::Task::map(as_map(task, reduce->reduction, length)));
  } else if (const plan::Formula& terms = task.operands[0];
             stencil::is_sooner_stored(terms, lowering)) {
    plan::Task rest = task;
    rest.operands[0] = plan::Formula::loading(terms.domain, lowering.materialize(terms));
    lowering.lower(rest);
  } else {
    emit(plan::Fold(task), lowering);
  }
  return true;
}

plan::Bids fold_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  const std::optional<plan::Fold> fold = plan::Fold::to_lower(tasks, lowering);
  if (!fold) return {};
  double seconds = seconds_for_pass({&fold->input(), &fold->store()}, lowering);
  if (fold->has(plan::Accumulator::Kind::moments)) {
    const auto elements = static_cast<double>(element_count(fold->input().domain));
    seconds +=
        kMomentSeconds + lowering.target().rates().seconds_to_compute(kMomentWork * elements);
  }
  return {plan::Bid{fold->tasks(), seconds, std::bind_front(emit, *fold)}};
}

}  // namespace matfuse::kernels
