#include "kernels/pairs/arrangement.hpp"

#include <algorithm>
#include <iterator>

#include "base/check.hpp"

namespace matfuse::kernels::pairs {
namespace {

using plan::BufferId;
using plan::Task;
using Unit = Arrangement::Unit;

std::vector<Region::Part> parts_of(const Unit& unit) {
  if (const auto* task = std::get_if<Task>(&unit)) return {*task};
  const std::vector<Reader>& readers = std::get<Stream>(unit).readers();
  return {readers.begin(), readers.end()};
}

struct Footprint {
  std::vector<BufferId> reads, writes;

  explicit Footprint(const std::vector<Region::Part>& parts) {
    for (const Region::Part& part : parts) {
      const auto* task = std::get_if<Task>(&part);
      std::ranges::copy(task ? task->reads() : std::get<Reader>(part).reads(),
                        std::back_inserter(reads));
      std::ranges::copy(task ? task->writes() : std::get<Reader>(part).store.writes(),
                        std::back_inserter(writes));
    }
  }

  bool must_precede(const Footprint& later) const {
    return plan::share_any(writes, later.reads) || plan::share_any(reads, later.writes) ||
           plan::share_any(writes, later.writes);
  }
};

// Joins the earliest stream that it can reach, and otherwise starts one.
void place(const Reader& reader, std::size_t earliest, Rules rules, bool mends,
           std::vector<Unit>& units) {
  for (std::size_t at = earliest; at < units.size(); ++at) {
    const auto* stream = std::get_if<Stream>(&units[at]);
    if (!stream) continue;
    if (Stream trial = *stream; trial.add(reader, rules)) {
      units[at] = std::move(trial);
      return;
    }
  }
  Stream stream(reader.term.domain, mends);
  invariant(stream.add(reader, rules), "a reader of pairs does not fit a stream of its own");
  units.emplace_back(std::move(stream));
}

}  // namespace

Arrangement Arrangement::of(const std::vector<Region::Part>& parts, Rules rules, bool mends) {
  std::vector<Unit> units;
  for (const Region::Part& part : parts) {
    const Footprint footprint({part});
    auto free = units.size();  // it may go anywhere from here on
    while (free > 0 && !Footprint(parts_of(units[free - 1])).must_precede(footprint)) --free;
    if (const auto* reader = std::get_if<Reader>(&part)) {
      place(*reader, free == 0 ? 0 : free - 1, rules, mends, units);
      continue;
    }
    // Another task goes ahead of the streams that it can, so that later readers may join those.
    while (free < units.size() && std::holds_alternative<Task>(units[free])) ++free;
    units.emplace(units.begin() + static_cast<std::ptrdiff_t>(free), std::get<Task>(part));
  }

  Arrangement all;
  for (Unit& unit : units) {
    if (auto* task = std::get_if<Task>(&unit)) {
      (all.core.empty() ? all.before : all.after).push_back(std::move(*task));
      continue;
    }
    std::ranges::move(all.after, std::back_inserter(all.core));
    all.after.clear();
    all.core.push_back(std::move(unit));
  }
  return all;
}

std::vector<const Stream*> Arrangement::streams() const {
  std::vector<const Stream*> all;
  for (const Unit& unit : core) {
    if (const auto* stream = std::get_if<Stream>(&unit)) all.push_back(stream);
  }
  return all;
}

std::optional<Arrangement> Arrangement::fallback(Rules rules) const {
  std::vector<Region::Part> parts;
  for (const Unit& unit : core) std::ranges::copy(parts_of(unit), std::back_inserter(parts));
  std::vector<BufferId> touched;
  for (const Region::Part& part : parts) {
    const Footprint footprint({part});
    std::ranges::copy(footprint.reads, std::back_inserter(touched));
    if (plan::share_any(footprint.writes, touched)) return {};
    // A check between streams could fail on values that are still in doubt.
    if (const auto* task = std::get_if<Task>(&part)) {
      if (task->as<plan::LoopControl>() || task->store.can_fail()) return {};
      if (std::ranges::any_of(task->operands, &plan::Formula::can_fail)) return {};
    }
  }
  return of(parts, std::min(rules, Rules::exact), /*mends=*/true);
}

}  // namespace matfuse::kernels::pairs
