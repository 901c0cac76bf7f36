// Several tasks on the CPU, a strip of rows at a time. A thread takes a strip through all of them
// while it is in its cache, so a softmax reads its input once, and attention stores few scores.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/check.hpp"
#include "blocks/box.hpp"
#include "kernels/cpu_estimate.hpp"
#include "kernels/items/cpu/parts.hpp"
#include "kernels/items/cpu/strip_size.hpp"
#include "kernels/methods.hpp"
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

// Strips add up their larger totals if those would take too much. Where the tasks could not run
// without strips, fewer threads work if theirs would.
constexpr i64 kMostScratch = 320 << 20, kMostForParts = 64 << 20, kSmallTotal = 256;

struct Runner {
  blocks::Tiling tiling;
  std::vector<Window> windows;
  std::map<int, Parts> totals;  // by member
  plan::Schedule whole, last;   // the last strip of a run may be shorter
  BufferId scratch = -1;
  i64 scratch_bytes = 0;  // for each thread
  i64 together = 1;       // strips that a thread takes at once
  int threads = 1;
  bool calls_blas = false;
  double nanoseconds = 0;

  void run(i64 number, int seat, const plan::Bindings& outer) const {
    blocks::Box strip = tiling[number];
    std::vector<void*> inputs;
    inputs.reserve(windows.size());
    for (const Window& it : windows) inputs.push_back(address_of(it, number, seat, strip, outer));
    std::byte* workspace = outer.address(scratch) + seat * scratch_bytes;
    const plan::Schedule& schedule = strip.count() == tiling.tile_size() ? whole : last;
    const plan::Bindings bindings = schedule.bind(inputs, {}, outer.scalars, workspace, nullptr);
    for (const plan::Step& step : schedule.steps)
      std::get<plan::HostCall>(step.action).run(bindings);
    for (const auto& [member, parts] : totals) parts.take(number, seat, outer);
  }

  void* address_of(const Window& window, i64 number, int seat, blocks::Box& strip,
                   const plan::Bindings& outer) const {
    switch (window.kind) {
      case Window::Kind::first: return strip.start.data();
      case Window::Kind::total:
      case Window::Kind::scaled: break;
      case Window::Kind::buffer:
        return outer.address(window.source) + strip.first({0, window.strides});
    }
    return totals.at(window.source).place(number, seat, window.kind == Window::Kind::scaled, outer);
  }

  void operator()(const plan::Bindings& bindings) const {
    using runtime::cpu::Blas;
    const Blas* blas = calls_blas ? Blas::get() : nullptr;
    const auto work = [&](runtime::cpu::Pieces& pieces) {
      for (const i64 piece : pieces) {
        for (i64 n = piece * together; n < std::min((piece + 1) * together, tiling.count()); ++n) {
          pieces.checkpoint();
          run(n, pieces.seat(), bindings);
        }
      }
    };
    runtime::cpu::in_parallel(ceil_div(tiling.count(), together),
                              nanoseconds * static_cast<double>(together), work,
                              !blas               ? threads
                              : blas->is_serial() ? std::min(threads, Blas::kMostCallers)
                                                  : 1);
  }
};

void emit(const Strips& strips, const Shape& strip, std::span<const Task> tasks,
          plan::Lowering& lowering) {
  const Work work(strips, tasks);
  Runner runner = {.tiling = {strips.items(), strip}, .threads = lowering.target().processors};
  const i64 count = runner.tiling.count();
  const auto schedule_for = [&](const Shape& shape) {
    const plan::TaskList list = strips.tasks_for(shape, runner.windows, lowering);
    static constexpr Bidder* kWithinStrip[] = {fold_on_cpu};
    plan::Methods methods = methods_for(lowering.target());
    methods.groups.tuned = kWithinStrip;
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
  const auto of_totals = std::max<i64>(static_cast<i64>(work.totals), 1);
  const i64 affordable =
      work.needs_strips() ? kMostScratch / (runner.scratch_bytes + 4 * of_totals) : count;
  runner.threads =
      static_cast<int>(std::clamp<i64>(std::min(affordable, count), 1, runner.threads));
  runner.together = ceil_div(count, round_up(ceil_div(kMostForParts, of_totals), runner.threads));
  runner.scratch = lowering.temporary(runner.scratch_bytes * runner.threads);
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
      const i64 together = total_of(task).bytes > kSmallTotal ? runner.together : 1;
      Parts parts(task, count, together, runner.threads, lowering);
      step.writes.push_back(parts.buffer());
      runner.totals.emplace(number, std::move(parts));
      task.store = {};
    }
    const auto in_memory = [](BufferId buffer) { return buffer >= 0; };
    std::ranges::copy_if(task.reads(), std::back_inserter(step.reads), in_memory);
    std::ranges::copy_if(task.writes(), std::back_inserter(step.writes), in_memory);
  }
  const auto totals = runner.totals;
  step.action = plan::HostCall{std::move(runner)};
  lowering.emit(std::move(step));
  for (const auto& [number, parts] : totals) parts.lower_joining(tasks[number], lowering);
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
    if (is_free && 8 * cpu::bytes_of(tasks[at]) < cpu::bytes_of(tasks[0])) continue;
    line.push_back(at);
    read.insert(read.end(), reads.begin(), reads.end());
    written.insert(written.end(), writes.begin(), writes.end());
  }
  return line;
}

// They end before any task that makes an enormous value for later ones, which may make a group.
Strips strips_of(std::span<const Task> tasks, const Shape& items, const plan::Lowering& lowering) {
  Strips strips(tasks, items, lowering);
  const std::span<const Task> taken = tasks.first(strips.tasks());
  const auto is_left_over = [&](BufferId id) {
    const plan::Buffer& buffer = lowering.buffer(id);
    return buffer.kind == plan::Buffer::Kind::temporary &&
           static_cast<double>(buffer.bytes) > ir::kEnormousBytes &&
           lowering.is_needed_beyond(taken, id);
  };
  for (std::size_t count = 2; count < taken.size(); ++count) {
    if (std::ranges::any_of(taken[count].writes(), is_left_over)) {
      return strips_of(taken.first(count), items, lowering);
    }
  }
  return strips;
}

}  // namespace
}  // namespace items

plan::Bids rows_on_cpu(std::span<const plan::Task> all, plan::Lowering& lowering) {
  constexpr double kFewestBytes = 2 << 20;  // less has too little to gain to repay planning
  constexpr double kShare = 0.95;           // of the tasks' time, since the estimate is rough
  if (all.size() < 2 || cpu::bytes_of(all[0]) < kFewestBytes) return {};
  const std::vector<std::size_t> line = items::main_line(all);
  std::vector<plan::Task> tasks;
  tasks.reserve(line.size());
  for (const std::size_t at : line) tasks.push_back(all[at]);
  if (tasks.size() < 2) return {};

  // What a fold takes is one pass already.
  const std::optional<plan::Fold> fold = plan::Fold::at_front(tasks);
  plan::Bids bids;
  const Shape axes = without_unit_axes(tasks[0].store.domain);
  for (auto end = axes.begin(); end != axes.end();) {
    const items::Strips strips = items::strips_of(tasks, {axes.begin(), ++end}, lowering);
    if (strips.tasks() <= (fold ? fold->tasks() : 1)) continue;
    const items::Work work(strips, tasks);
    const auto choice = items::best_strip(strips, work, lowering.target().processors);
    if (!choice) continue;
    plan::Bid bid = {.tasks = line[strips.tasks() - 1] + 1,
                     .seconds = choice->seconds / kShare,
                     .spared_bytes = work.spared};
    std::vector<const plan::Task*> aside;
    for (std::size_t at = 0; at < bid.tasks; ++at) {
      if (std::ranges::binary_search(line, at)) continue;
      aside.push_back(&all[at]);
      bid.seconds += seconds_alone_on_cpu(all[at], lowering);
    }
    bid.emit = [=](plan::Lowering& into) {
      for (const plan::Task* task : aside) into.lower(*task);
      items::emit(strips, choice->strip, tasks, into);
    };
    bids.push_back(std::move(bid));
  }
  return bids;
}

}  // namespace matfuse::kernels
