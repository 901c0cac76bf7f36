#include "kernels/resident/schedule.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "kernels/resident/copies.hpp"
#include "kernels/resident/spread.hpp"

namespace matfuse::kernels::resident {
namespace {

using items::is_on_chip;
using items::value_in;
using plan::Instruction;

// What a step may count on when it begins.
struct Forms {
  std::map<int, std::optional<Cut>> cuts;  // of each state, or nothing if it is whole
  Copies::Traffic traffic;
};

bool must_follow(const Job& later, const Job& earlier) {
  const std::vector<plan::BufferId> writes = earlier.formula.writes();
  return plan::share_any(later.formula.reads(), writes) ||
         plan::share_any(later.formula.writes(), writes) ||
         plan::share_any(later.formula.writes(), earlier.formula.reads());
}

class Scheduler {
 public:
  Scheduler(const Jobs& jobs, const Choices& choices, Program frame)
      : jobs_(jobs), most_copied_(choices.most_copied), copies_(jobs, std::move(frame)) {}

  Program finish() && {
    run(jobs_.opening);
    // A state takes the form in which a step leaves it, as a trial or two show.
    Forms forms = present_forms(states());
    for (int trial = 0; jobs_.steps > 0 && trial < 2; ++trial) {
      Scheduler ahead = *this;
      ahead.conform(forms);
      ahead.take_step();
      forms = ahead.present_forms(states());
      copies_.learn_from(ahead.copies_);
    }
    conform(forms);
    std::vector<Action> opening = copies_.take_actions();

    const Copies between_steps = copies_;
    take_step();
    conform(forms);
    std::vector<Action> step = copies_.take_actions();
    copies_.restore(between_steps);
    run(jobs_.closing);

    Program program = copies_.program();
    program.opening = std::move(opening);
    program.step = std::move(step);
    program.closing = copies_.take_actions();
    return program;
  }

 private:
  std::set<int> states() const {
    std::set<int> values;
    for (const Job& job : jobs_.opening) {
      for (const plan::Access& to : job.formula.destinations) {
        if (jobs_.steps > 0 && is_on_chip(to)) values.insert(value_in(to));
      }
    }
    return values;
  }

  Forms present_forms(const std::set<int>& values) const {
    Forms forms{.traffic = copies_.traffic()};
    for (const int value : values) {
      const Copies::State& state = copies_.state(value);
      forms.cuts[value] = state.is_whole ? std::nullopt : state.share;
    }
    return forms;
  }

  void conform(const Forms& forms) {
    std::set<int> wanted_whole;
    for (const auto& [value, cut] : forms.cuts) {
      const Copies::State& state = copies_.state(value);
      if (!state.is_whole && state.share != cut) wanted_whole.insert(value);
    }
    if (!wanted_whole.empty() || copies_.has_pending() ||
        !forms.traffic.covers(copies_.traffic())) {
      copies_.meet(wanted_whole);
    }
    copies_.assume(forms.traffic);
    for (const auto& [value, cut] : forms.cuts) copies_.keep_as(value, cut);
  }

  void take_step() {
    run(jobs_.test);
    if (jobs_.stop) {
      while (!copies_.state(*jobs_.stop).is_whole) copies_.meet({*jobs_.stop});
      copies_.stop_if(*jobs_.stop);
    }
    run(jobs_.body);
  }

  // The axis to cut, or -1. Work stays with the shares that it reads for as long as it can. A small
  // total is made by every block, since later work would have to wait for its parts.
  int axis_for(const Job& job) const {
    if (job.matrix) return copies_.can_cut(job, job.rows.back()) ? job.rows.back() : -1;
    const Shape sizes = job.sizes(jobs_.bundle);
    const bool is_small = element_count(sizes) <= most_copied_;
    int best = -1;
    std::pair<int, i64> most_claim;
    for (int axis = 0; axis < job.formula.rank(); ++axis) {
      if (!copies_.can_cut(job, axis)) continue;
      int local = 0, foreign = 0;
      for (const Instruction& load : job.formula.code) {
        if (!is_on_chip(load.access) || copies_.state(value_in(load.access)).is_whole) continue;
        ++(copies_.is_local(job, axis, load) ? local : foreign);
      }
      if (is_small && (local == 0 || foreign > 0 || job.folds(axis))) continue;
      const std::pair claim(local, sizes[axis]);
      if (claim < most_claim) continue;
      best = axis;
      most_claim = claim;
    }
    return best;
  }

  bool reads_pending(const Job& job) const {
    return std::ranges::any_of(job.formula.code, [&](const Instruction& load) {
      return is_on_chip(load.access) && copies_.state(value_in(load.access)).is_pending();
    });
  }

  bool streams(const Job& job, int axis) const {
    return axis >= 0 && job.formula.domain[axis] == copies_.program().streamed_extent;
  }

  // The blocks meet only when no job can go on, and streamed jobs keep together.
  void run(const std::vector<Job>& jobs) {
    std::vector<std::vector<std::size_t>> earlier(jobs.size());
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        if (must_follow(jobs[i], jobs[j])) earlier[i].push_back(j);
      }
    }
    std::vector<bool> is_done(jobs.size());
    for (std::size_t left = jobs.size(); left > 0;) {
      poll_interrupt();
      std::optional<std::size_t> next;
      std::set<int> wanted;
      for (std::size_t i = 0; i < jobs.size(); ++i) {
        const auto has_run = [&](std::size_t j) -> bool { return is_done[j]; };
        if (is_done[i] || !std::ranges::all_of(earlier[i], has_run) || reads_pending(jobs[i])) {
          continue;
        }
        const int axis = axis_for(jobs[i]);
        const std::set<int> missing = copies_.missing(jobs[i], axis);
        wanted.insert(missing.begin(), missing.end());
        if (!missing.empty() || copies_.would_race(jobs[i])) continue;
        const bool keeps_on = streams(jobs[i], axis) == copies_.was_streaming();
        if (!next || keeps_on) next = i;
        if (keeps_on) break;
      }
      if (!next) {
        copies_.meet(wanted);
        continue;
      }
      copies_.run(jobs[*next], axis_for(jobs[*next]));
      is_done[*next] = true;
      --left;
    }
  }

  const Jobs& jobs_;
  const i64 most_copied_;
  Copies copies_;
};

}  // namespace

std::optional<Program> schedule(const Jobs& jobs, const Choices& choices, int processors) {
  Program frame{.items = jobs.items,
                .bundle = jobs.bundle,
                .teams = static_cast<int>(ceil_div(jobs.items, jobs.bundle)),
                .steps = jobs.steps,
                .slices = jobs.slices,
                .updated = jobs.updated};
  frame.blocks = processors / frame.teams;
  if (frame.blocks < 2) return {};
  if (choices.round_words > 0 && !stream_largest_matrix(jobs, choices.round_words, frame))
    return {};
  Program program = Scheduler(jobs, choices, std::move(frame)).finish();

  // Blocks that never meet have independent items, which is another family's work.
  const bool meets = std::ranges::count(program.step, Action::Kind::meeting, &Action::kind) > 0;
  if (program.steps > 0 && !meets) return {};
  return program;
}

}  // namespace matfuse::kernels::resident
