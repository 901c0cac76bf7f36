// Several tasks on the CPU, a strip of rows at a time. A thread takes a strip through all of them
// while it is in its cache, so a softmax reads its input once, and attention stores few scores.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/check.hpp"
#include "blocks/box.hpp"
#include "kernels/items/cpu/strip.hpp"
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

constexpr double kMiB = 1 << 20;

double part_bytes(const Task& total) {
  return static_cast<double>(element_count(total.store.domain) * size_of(total_of(total).dtype));
}

// What decides the time of some tasks, in bytes and in seconds on one thread.
struct Work {
  double seconds = 0;
  double moved = 0;    // if each task makes its own pass
  double needed = 0;   // by the items, with each buffer counted once
  double spared = 0;   // of memory
  double packing = 0;  // the seconds that BLAS spends on operands which all strips share
  double totals = 0;   // for each strip

  Work(const Strips& strips, std::span<const Task> tasks) {
    constexpr double kSecondsPerMultiplyAdd = 0.03e-9, kSecondsToPack = 0.5e-9;
    const plan::Rates rates = plan::Rates::of_cpu(1);
    const auto items = static_cast<double>(element_count(strips.items()));
    std::map<BufferId, double> bytes;
    for (std::size_t number = 0; number < strips.tasks(); ++number) {
      const Task& task = tasks[number];
      const Strips::Member& member = strips.members()[number];
      for (std::size_t i = 0; i < member.axes.size(); ++i) {
        const Formula& formula = i < task.operands.size() ? task.operands[i] : task.store;
        const auto size = static_cast<double>(element_count(formula.domain));
        const int last = member.axes[i].back();
        seconds += rates.seconds_to_compute(size * formula.cost());
        if (last < 0 && task.as<ir::Product>() && i < 2)
          packing += kSecondsToPack * size * last_share(member.axes[i], formula);
        for (const plan::Access* access : blocks::accesses_of(formula)) {
          if (last < 0 || access->element.coefficients[last] == 0) continue;
          const double touched = Formula::loading(formula.domain, *access).bytes();
          bytes[access->buffer] = std::max(bytes[access->buffer], touched);
        }
        if (last >= 0) moved += formula.bytes();
      }
      if (task.as<ir::Product>()) {
        seconds += kSecondsPerMultiplyAdd * static_cast<double>(element_count(task.store.domain)) *
                   static_cast<double>(task.operands[0].domain.back());
      }
      if (member.is_total) totals += part_bytes(task);
    }
    for (const auto& [buffer, touched] : bytes) needed += touched;
    for (const Value& value : strips.values())
      spared += items * static_cast<double>(value.elements * size_of(value.dtype));
  }

  // Of an operand with a batch, the part that one strip needs.
  static double last_share(const std::vector<int>& axes, const Formula& operand) {
    double share = 1;
    for (const int axis : axes) share /= axis < 0 ? 1 : static_cast<double>(operand.domain[axis]);
    return share;
  }
};

// Whole along the later axes, and as near as may be to an even part of the one before.
Shape strip_of(const Shape& items, i64 count, int threads) {
  Shape strip(items.size(), 1);
  for (auto axis = items.size(); axis-- > 0 && count > 1; count /= items[axis]) {
    i64 parts = ceil_div(items[axis], count);
    if (axis == 0 && parts > 1) parts = round_up(parts, threads);
    strip[axis] = ceil_div(items[axis], parts);
  }
  return strip;
}

struct Bid {
  Shape strip;
  double gain = 0;  // in seconds
};

Bid best_strip(const Strips& strips, std::span<const Task> tasks, int threads) {
  constexpr double kSecondsToStart = 1.5e-6, kRowsInTile = 768, kMostMemory = 256 * kMiB;
  const plan::Rates rates = plan::Rates::of_cpu(1);
  const Work work(strips, tasks);
  const auto items = static_cast<double>(element_count(strips.items()));
  const double apart = (work.seconds + rates.seconds_to_move(work.moved) +
                        work.packing * std::max<double>(items / kRowsInTile, threads)) /
                       threads;
  // Memory that large comes fresh from the system at each call, if it can be had at all.
  const double limit = work.spared > kMostMemory ? 100 * apart : 0.95 * apart;
  Bid best;
  for (i64 count = 1; count < element_count(strips.items()); count *= 2) {
    const blocks::Tiling tiling(strips.items(), strip_of(strips.items(), count, threads));
    const auto pieces = static_cast<double>(tiling.count());
    const double share = static_cast<double>(tiling.tile_size()) / items;
    if (count > 1 && work.spared * share * threads > kMostMemory) break;
    if (work.totals * pieces > std::min(work.needed / 4, kMostMemory / 4)) continue;
    const double held = work.needed * share;
    const double in_cache = held <= 0.6 * kMiB ? 1 : held <= 8 * kMiB ? 0.5 : 0;
    const double moved = work.moved - in_cache * (work.moved - work.needed + work.spared);
    const double each = share * (work.seconds + rates.seconds_to_move(moved)) +
                        rates.seconds_to_move(2 * work.totals) + work.packing +
                        kSecondsToStart * static_cast<double>(strips.tasks());
    const double gain = limit - each * static_cast<double>(ceil_div(tiling.count(), threads));
    if (gain > best.gain) best = {tiling.tile(), gain};
  }
  return best;
}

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

Task joining(const Task& total, BufferId parts, i64 count) {
  const auto [reduction, dtype] = total_of(total);
  Shape domain = total.store.domain;
  domain.insert(domain.begin(), 1);
  Task task = {.op = ir::Reduce{reduction, {0}}, .store = *plan::reshape(total.store, domain)};
  domain[0] = count;
  task.operands = {Formula::loading(domain, plan::Access::dense(parts, dtype, domain))};
  return task;
}

void emit(const Strips& strips, const Shape& strip, std::span<const Task> tasks,
          plan::Lowering& lowering) {
  const Work work(strips, tasks);
  Runner runner = {.tiling = {strips.items(), strip}, .threads = lowering.target().processors};
  const i64 count = runner.tiling.count();
  const auto schedule_for = [&](const Shape& shape) {
    const plan::TaskList list = strips.tasks_for(shape, runner.windows, lowering);
    plan::Methods methods = methods_for(lowering.target());
    methods.joint = methods.joint.subspan(1);  // all but this one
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
      const auto bytes = static_cast<i64>(part_bytes(task));
      runner.totals[number] = {step.writes.emplace_back(lowering.temporary(count * bytes)), bytes};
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
    lowering.lower(joining(tasks[number], parts.first, count));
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

std::size_t rows_on_cpu(std::span<const plan::Task> all, plan::Lowering& lowering) {
  constexpr double kFewestBytes = 2 << 20;  // less stays in the caches anyway
  if (all.size() < 2 || items::bytes_of(all[0]) < kFewestBytes) return 0;
  const std::vector<std::size_t> line = items::main_line(all);
  std::vector<plan::Task> tasks;
  for (const std::size_t at : line) tasks.push_back(all[at]);
  if (tasks.size() < 2) return 0;

  // What a fold takes is one pass already.
  const std::optional<plan::Fold> fold = plan::Fold::at_front(tasks);
  const Shape axes = without_unit_axes(tasks[0].store.domain);
  std::optional<items::Strips> best;
  items::Bid best_bid;
  for (auto end = axes.begin(); end != axes.end();) {
    items::Strips strips(tasks, {axes.begin(), ++end}, lowering);
    if (strips.tasks() <= (fold ? fold->tasks() : 1)) continue;
    const items::Bid bid = items::best_strip(strips, tasks, lowering.target().processors);
    if (bid.gain > best_bid.gain) best = std::move(strips), best_bid = bid;
  }
  if (!best) return 0;
  const std::size_t count = line[best->tasks() - 1] + 1;
  for (std::size_t at = 0; at < count; ++at) {
    if (!std::ranges::binary_search(line, at)) lowering.lower(all[at]);
  }
  items::emit(*best, best_bid.strip, tasks, lowering);
  return count;
}

}  // namespace matfuse::kernels
