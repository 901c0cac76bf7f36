// Several tasks on the CPU, a strip of rows at a time. A thread takes a strip through all of them
// while it is in its cache, so a softmax reads its input once, and attention stores few scores.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/check.hpp"
#include "blocks/box.hpp"
#include "kernels/items/cpu/strip_size.hpp"
#include "kernels/methods.hpp"
#include "kernels/reduce/overflow.hpp"
#include "plan/fold.hpp"
#include "runtime/cpu/blas.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace items {
namespace {

using plan::BufferId;
using plan::Formula;
using plan::Task;
using Window = Strips::Window;

struct Runner {
  blocks::Tiling tiling;
  std::vector<Window> windows;
  std::map<int, std::pair<BufferId, i64>> totals;  // by member: its parts, and the bytes of each
  plan::Schedule whole, last;                      // the last strip of a run may be shorter
  BufferId scratch = -1;
  i64 scratch_bytes = 0;  // for each thread
  int threads = 1;
  bool calls_blas = false;
  double nanoseconds = 0;

  void run(i64 number, const plan::Bindings& outer, std::byte* workspace) const {
    blocks::Box strip = tiling[number];
    std::vector<void*> inputs;
    inputs.reserve(windows.size());
    for (const Window& window : windows) inputs.push_back(address_of(window, number, strip, outer));
    const plan::Schedule& schedule = strip.count() == tiling.tile_size() ? whole : last;
    const plan::Bindings bindings = schedule.bind(inputs, {}, outer.scalars, workspace, nullptr);
    for (const plan::Step& step : schedule.steps)
      std::get<plan::HostCall>(step.action).run(bindings);
  }

  void* address_of(const Window& window, i64 number, blocks::Box& strip,
                   const plan::Bindings& outer) const {
    switch (window.kind) {
      case Window::Kind::first: return strip.start.data();
      case Window::Kind::total: break;
      case Window::Kind::scaled: number += tiling.count(); break;
      case Window::Kind::buffer:
        return outer.address(window.source) + strip.first({0, window.strides});
    }
    const auto [parts, bytes] = totals.at(window.source);
    return outer.address(parts) + number * bytes;
  }

  void operator()(const plan::Bindings& bindings) const {
    using runtime::cpu::Blas;
    const Blas* blas = calls_blas ? Blas::get() : nullptr;
    const auto work = [&](runtime::cpu::Pieces& pieces) {
      std::byte* workspace = bindings.address(scratch) + pieces.seat() * scratch_bytes;
      for (const i64 piece : pieces) run(piece, bindings, workspace);
    };
    runtime::cpu::in_parallel(tiling.count(), nanoseconds, work,
                              !blas               ? threads
                              : blas->is_serial() ? std::min(threads, Blas::kMostCallers)
                                                  : 1);
  }
};

void join_parts(const Task& total, BufferId parts, i64 count, plan::Lowering& lowering) {
  const auto [reduction, dtype, bytes, has_scaled] = total_of(total);
  Shape domain = total.store.domain;
  domain.insert(domain.begin(), 1);
  Task task = {.op = ir::Reduce{reduction, {0}}, .store = *plan::reshape(total.store, domain)};
  domain[0] = count;
  plan::Access place = plan::Access::dense(parts, dtype, domain);
  task.operands = {Formula::loading(domain, place)};
  if (!has_scaled) return lowering.lower(task);
  place.element.constant = element_count(domain);
  lower_sum_of_shares(task, Formula::loading(domain, place), lowering);
}

void emit(const Strips& strips, const Shape& strip, std::span<const Task> tasks,
          plan::Lowering& lowering) {
  const Work work(strips, tasks);
  Runner runner = {.tiling = {strips.items(), strip}, .threads = lowering.target().processors};
  const i64 count = runner.tiling.count();
  const auto schedule_for = [&](const Shape& shape) {
    const plan::TaskList list = strips.tasks_for(shape, runner.windows, lowering);
    plan::Methods methods = methods_for(lowering.target());
    methods.groups.by_rule = methods.groups.by_rule.subspan(1);  // all but this one
    plan::Lowering inner(plan::Target::cpu(1), lowering.precision(), methods, list,
                         lowering.runs() * static_cast<double>(count));
    inner.lower(list.tasks);
    return std::move(inner).finish();
  };
  const blocks::Box end = runner.tiling[count - 1];
  runner.whole = schedule_for(strip);
  if (end.count() < element_count(strip))
    runner.last = schedule_for({end.size.begin(), end.size.begin() + end.rank});
  runner.scratch_bytes = std::max(runner.whole.workspace_bytes, runner.last.workspace_bytes);
  runner.scratch = lowering.temporary(runner.scratch_bytes * std::min<i64>(runner.threads, count));
  runner.nanoseconds = 1e9 * (work.seconds + plan::Rates::of_cpu(1).seconds_to_move(work.needed)) /
                       static_cast<double>(count);

  plan::Step step = {
      .kind = "rows", .bytes = work.needed - work.spared, .writes = {runner.scratch}};
  std::vector<std::string> kinds;
  for (const plan::Step& part : runner.whole.steps) {
    kinds.push_back(part.kind);
    step.flops += part.flops * static_cast<double>(element_count(strips.items())) /
                  static_cast<double>(element_count(strip));
    runner.calls_blas |= part.detail.find("BLAS") != std::string::npos;
  }
  step.detail = fmt::format("{}, {} at a time through {}", shape_text(strips.items()),
                            shape_text(strip), fmt::join(kinds, ", "));
  for (int number = 0; number < static_cast<int>(strips.tasks()); ++number) {
    Task task = strips.members()[number].task;
    if (strips.members()[number].is_total) {
      const Total total = total_of(task);
      const BufferId parts = lowering.temporary((total.has_scaled ? 2 : 1) * count * total.bytes);
      runner.totals[number] = {step.writes.emplace_back(parts), total.bytes};
      task.store = {};
    }
    const auto in_memory = [](BufferId buffer) { return buffer >= 0; };
    std::ranges::copy_if(task.reads(), std::back_inserter(step.reads), in_memory);
    std::ranges::copy_if(task.writes(), std::back_inserter(step.writes), in_memory);
  }
  const auto totals = runner.totals;
  step.action = plan::HostCall{std::move(runner)};
  lowering.emit(std::move(step));
  for (const auto& [number, parts] : totals)
    join_parts(tasks[number], parts.first, count, lowering);
}

double bytes_of(const Task& task) {
  double bytes = task.store.bytes();
  for (const Formula& operand : task.operands) bytes += operand.bytes();
  return bytes;
}

// The positions of the tasks at the front of a list, less the small ones that could as well run
// before them all, such as the norms of the points whose pairs the others work on.
std::vector<std::size_t> main_line(std::span<const Task> tasks) {
  constexpr std::size_t kMostTasks = 24;
  std::vector<std::size_t> line;
  std::vector<BufferId> read, written;
  for (std::size_t at = 0;
       at < std::min(tasks.size(), kMostTasks) && !tasks[at].as<plan::LoopControl>(); ++at) {
    const std::vector<BufferId> reads = tasks[at].reads(), writes = tasks[at].writes();
    const bool is_free = !plan::share_any(reads, written) && !plan::share_any(writes, written) &&
                         !plan::share_any(writes, read);
    if (is_free && 8 * bytes_of(tasks[at]) < bytes_of(tasks[0])) continue;
    line.push_back(at);
    read.insert(read.end(), reads.begin(), reads.end());
    written.insert(written.end(), writes.begin(), writes.end());
  }
  return line;
}

}  // namespace
}  // namespace items

std::optional<plan::Bid> rows_on_cpu(std::span<const plan::Task> all,
                                     const plan::Lowering& lowering) {
  constexpr double kFewestBytes = 2 << 20;  // less stays in the caches anyway
  if (all.size() < 2 || items::bytes_of(all[0]) < kFewestBytes) return {};
  const std::vector<std::size_t> line = items::main_line(all);
  std::vector<plan::Task> tasks;
  tasks.reserve(line.size());
  for (const std::size_t at : line) tasks.push_back(all[at]);
  if (tasks.size() < 2) return {};

  // What a fold takes is one pass already.
  const std::optional<plan::Fold> fold = plan::Fold::at_front(tasks);
  const Shape axes = without_unit_axes(tasks[0].store.domain);
  std::optional<items::Strips> best;
  items::Choice best_choice;
  for (auto end = axes.begin(); end != axes.end();) {
    items::Strips strips(tasks, {axes.begin(), ++end}, lowering);
    if (strips.tasks() <= (fold ? fold->tasks() : 1)) continue;
    const items::Choice choice = items::best_strip(strips, tasks, lowering.target().processors);
    if (choice.gain > best_choice.gain) best = std::move(strips), best_choice = choice;
  }
  if (!best) return {};
  const std::size_t count = line[best->tasks() - 1] + 1;
  const auto emit = [=](plan::Lowering& into) {
    for (std::size_t at = 0; at < count; ++at) {
      if (!std::ranges::binary_search(line, at)) into.lower(all[at]);
    }
    items::emit(*best, best_choice.strip, tasks, into);
  };
  return plan::Bid{.tasks = count, .emit = emit};
}

}  // namespace matfuse::kernels
