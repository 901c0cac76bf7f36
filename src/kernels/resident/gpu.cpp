// Work around fixed matrices as one cooperative kernel.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/methods.hpp"
#include "kernels/resident/estimate.hpp"
#include "kernels/resident/schedule.hpp"
#include "kernels/resident/source.hpp"
#include "kernels/resident/storage.hpp"

namespace matfuse::kernels {
namespace resident {
namespace {

using plan::Task;
using Rows = Choices::Rows;

constexpr int kLeastLaunches = 8;  // since most sizes cost a compilation
constexpr int kMostTeams = 16;
constexpr i64 kMostCopied[] = {8192, 1024, 64};
constexpr int kRoundWords[] = {64, 32};
constexpr i64 kLongestAxis = i64{1} << 30;  // indices are 32 bits wide

struct Layout {
  items::Group group;
  Program program;
  double seconds;
};

// Beside so much arithmetic a launch is nothing, and the products' own kernels do it better.
bool is_bound_by_arithmetic(const Job& fold) {
  constexpr i64 kManyTerms = i64{1} << 29, kManyUses = 256;  // of each element of the matrix
  const Shape& domain = fold.formula.domain;
  i64 uses = element_count(domain);
  if (uses < kManyTerms) return false;
  for (const int axis : fold.rows) uses /= domain[axis];
  for (const int axis : fold.columns) uses /= domain[axis];
  return uses >= kManyUses;
}

std::vector<Choices> choices_for(const items::Group& group) {
  std::vector<Choices> all;
  std::vector<std::vector<std::vector<int>>> tried;
  for (const Rows rows : {Rows::outermost, Rows::longest, Rows::kept}) {
    const std::optional<Jobs> jobs = Jobs::of(group, {.rows = rows});
    if (!jobs) break;
    std::vector<std::vector<int>> cuts;
    for (const Job* fold : jobs->over_matrices()) {
      if (std::ranges::max(fold->formula.domain) > kLongestAxis) return {};
      if (is_bound_by_arithmetic(*fold)) return {};
      cuts.push_back(fold->rows);
    }
    if (std::ranges::count(tried, cuts) > 0) continue;
    tried.push_back(cuts);
    for (int teams = 1; teams <= std::min<i64>(jobs->items, kMostTeams); teams *= 2) {
      for (const i64 most_copied : kMostCopied) {
        for (const i64 period : periods_of(*jobs))
          all.push_back({teams, rows, period, most_copied});
        for (const int words : kRoundWords) {
          if (teams == 1) all.push_back({teams, rows, 0, most_copied, words});
        }
      }
    }
  }
  return all;
}

std::optional<Layout> best_layout(std::span<const items::Group> groups,
                                  const plan::Target& target) {
  std::optional<Layout> best;
  for (const items::Group& group : groups) {
    for (const Choices& choices : choices_for(group)) {
      const std::optional<Jobs> jobs = Jobs::of(group, choices);
      std::optional<Program> program =
          jobs ? schedule(*jobs, choices, target.processors) : std::nullopt;
      if (!program || !find_room(*program, target)) continue;
      const std::optional<double> seconds = seconds_for(*program, target);
      if (seconds && (!best || *seconds < best->seconds)) {
        best = {group, std::move(*program), *seconds};
      }
    }
  }
  return best;
}

// Only what does not come from the chip, or go to it.
double bytes_in_memory(const Program& program) {
  double total = 0;
  const auto times = [&](bool is_repeated) {
    return is_repeated ? static_cast<double>(program.steps) : 1;
  };
  for (const std::vector<Action>* actions : {&program.opening, &program.step, &program.closing}) {
    for (const std::span<const Action> batch : in_batches(*actions)) {
      std::vector<int> streamed;
      for (const Action& action : batch) {
        plan::Formula formula = action.pass.formula;
        std::erase_if(formula.destinations, items::is_on_chip);
        std::erase_if(formula.code, [&](const plan::Instruction& load) {
          const std::optional<int> tile = program.find_tile(action.pass, load);
          if (!tile) return items::is_on_chip(load.access);
          const bool is_counted = program.tiles[*tile].life == Tile::Life::kernel ||
                                  std::ranges::count(streamed, *tile) > 0;
          streamed.push_back(*tile);
          return is_counted;
        });
        total += times(actions == &program.step) * formula.bytes();
      }
    }
  }
  for (const Tile& tile : program.tiles) {
    if (tile.life == Tile::Life::kernel) total += tile.pass.formula.bytes();
  }
  return total;
}

plan::Step describe(const Layout& layout) {
  constexpr double kGenerous = 2;
  const Program& program = layout.program;
  const auto meetings = std::ranges::count(program.steps > 0 ? program.step : program.opening,
                                           Action::Kind::meeting, &Action::kind);
  plan::Step step{.kind = "resident",
                  .bytes = bytes_in_memory(program),
                  .seconds = kGenerous * layout.seconds,
                  .reads = program.updated};
  step.detail = fmt::format(
      "{} by {}{} blocks, with {} and {} grid barrier{}{}",
      program.steps > 0 ? fmt::format("{} steps", program.steps)
                        : fmt::format("{} stages", layout.group.tasks),
      program.teams > 1 ? fmt::format("{} teams of ", program.teams) : "", program.blocks,
      program.streamed_extent > 0 ? fmt::format("{} rows streamed", program.streamed_extent)
                                  : "the matrices held",
      meetings, meetings == 1 ? "" : "s", program.steps > 0 ? " a step" : "");
  program.for_each_pass([&](const Pass& pass, bool is_in_loop) {
    const i64 terms = element_count(pass.formula.domain) * std::ssize(pass.formula.results);
    step.flops += (pass.formula.flops() + static_cast<double>(pass.reduction ? terms : 0)) *
                  static_cast<double>(is_in_loop ? program.steps : 1);
  });
  return step;
}

void emit(const Layout& layout, plan::Lowering& lowering) {
  const Program& program = layout.program;
  for (const Task& map : layout.group.opening) lowering.lower(map);
  codegen::KernelBuilder kernel(lowering, "kernels/resident/resident.cuh", "resident");
  kernel.constant("kThreads", kThreads);
  kernel.constant("kBoxBytes", static_cast<int>(program.exchange_bytes));
  kernel.updates("arrivals", "u32", lowering.persistent(sizeof(std::uint32_t)));
  kernel.writes("boxes", "char", lowering.temporary(2 * program.exchange_bytes * program.teams));
  add_code(kernel, program, layout.seconds);
  lowering.emit(std::move(kernel).finish(describe(layout),
                                         {.grid = {program.blocks, program.teams, 1},
                                          .threads = kThreads,
                                          .shared_bytes = static_cast<int>(program.shared_bytes),
                                          .cooperative = true}));
}

plan::Bids bid_for(std::span<const items::Group> groups, const plan::Target& target) {
  std::optional<Layout> layout = best_layout(groups, target);
  if (!layout) return {};
  return {{.tasks = layout->group.tasks,
           .seconds = layout->seconds,
           .emit = std::bind_front(emit, std::move(*layout)),
           .least_launches = kLeastLaunches}};
}

// An input of a product or a reduction that is too large for the cache.
std::optional<plan::BufferId> streamed_by(const Task& task, const plan::Rates& rates) {
  if (!task.as<ir::Product>() && !task.as<ir::Reduce>()) return {};
  for (const plan::Formula& operand : task.operands) {
    for (const plan::Instruction& load : operand.code) {
      if (load.kind != plan::Instruction::Kind::load) continue;
      const plan::Formula alone{operand.domain, {load}};
      if (alone.bytes() > static_cast<double>(rates.cache_bytes)) return load.access.buffer;
    }
  }
  return {};
}

// From one pass over a large matrix to a later one. No task may overwrite what an earlier one uses,
// since another block may not have got that far.
plan::Bids bid_for_shared_pass(std::span<const Task> tasks, const plan::Lowering& lowering) {
  constexpr std::size_t kMostTasks = 12;
  const plan::Rates rates = lowering.target().rates();
  const std::optional<plan::BufferId> matrix = streamed_by(tasks.front(), rates);
  if (!matrix) return {};
  std::vector<std::size_t> counts;
  std::vector<plan::BufferId> used;
  for (std::size_t i = 0; i < std::min(tasks.size(), kMostTasks); ++i) {
    std::ranges::copy(tasks[i].reads(), std::back_inserter(used));
    if (tasks[i].as<plan::LoopControl>() || plan::share_any(tasks[i].writes(), used)) break;
    std::ranges::copy(tasks[i].writes(), std::back_inserter(used));
    // Reductions alone have their own ways to share a pass.
    const auto is_product = [](const plan::Task& task) {
      return task.as<ir::Product>() != nullptr;
    };
    if (i > 0 && streamed_by(tasks[i], rates) == matrix &&
        std::ranges::any_of(tasks.first(i + 1), is_product)) {
      counts.insert(counts.begin(), i + 1);
    }
  }
  for (const std::size_t count : counts) {
    const std::optional<items::Group> group = items::group_of(tasks.first(count), {}, lowering);
    plan::Bids bids = group ? bid_for({&*group, 1}, lowering.target()) : plan::Bids{};
    if (!bids.empty()) return bids;
  }
  return {};
}

}  // namespace
}  // namespace resident

plan::Bids resident_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  if (!lowering.target().cooperative) return {};
  return tasks[0].as<plan::LoopControl>()
             ? resident::bid_for(items::groups_of_loop(tasks[0], lowering), lowering.target())
             : resident::bid_for_shared_pass(tasks, lowering);
}

}  // namespace matfuse::kernels
