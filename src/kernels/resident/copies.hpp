// Knows which copies of each value are up to date, and appends the passes that use and make them.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "kernels/resident/jobs.hpp"

namespace matfuse::kernels::resident {

class Copies {
 public:
  // A value whose parts are still with their blocks has neither.
  struct State {
    bool is_whole = false;
    std::optional<Cut> share;

    bool is_pending() const { return !is_whole && !share; }
  };

  // The states in memory that some block may have used since the last meeting.
  struct Traffic {
    std::set<plan::BufferId> read, written;

    bool covers(const Traffic& other) const;
  };

  Copies(const Jobs& jobs, Program frame);

  const State& state(int value) const { return states_[value]; }
  const Program& program() const { return program_; }

  // Whether a job that is cut along `axis` finds all that it needs of a load in the block's share.
  bool is_local(const Job& job, int axis, const plan::Instruction& load) const;

  // Whether each block could then make just its own share of each result.
  bool can_cut(const Job& job, int axis) const;

  // The values that the job needs whole, or at all, and that the blocks must first meet for.
  std::set<int> missing(const Job& job, int axis) const;

  // Whether the blocks must first meet, because of a state in memory.
  bool would_race(const Job& job) const;
  const Traffic& traffic() const { return traffic_; }
  void assume(const Traffic& traffic) { traffic_ = traffic; }

  void run(Job job, int axis);

  // The blocks meet, join all that is pending, and make these values whole. So they do any others
  // that a meeting has been asked for, which may save the next.
  void meet(const std::set<int>& values);
  void learn_from(const Copies& trial) { asked_for_ = trial.asked_for_; }
  bool has_pending() const { return !pending_.empty(); }

  // Leaves a value in this form and no other. If that is not the one it has, it must be whole.
  void keep_as(int value, const std::optional<Cut>& cut);

  void stop_if(int value);

  bool was_streaming() const { return !actions_.empty() && actions_.back().pass.is_streamed; }
  std::vector<Action> take_actions() { return std::exchange(actions_, {}); }
  void restore(const Copies& earlier) { states_ = earlier.states_; }

 private:
  struct Pending {
    int value;
    plan::Access parts;  // the block's own
    Shape shape;
    ir::Reduction reduction;
  };

  bool covers(const Job& job, const plan::Access& to) const;
  plan::BufferId array_of(int value, const std::optional<Cut>& cut);
  plan::BufferId add_array(Array array);
  void append(const Job& job, int axis);
  void copy(int value, const std::optional<Cut>& cut, plan::BufferId from, plan::BufferId to);
  Job publish(const Pending& total);
  void join(const Pending& total, Job fold);

  std::vector<items::Value> values_;
  std::vector<State> states_;
  std::map<std::tuple<int, i64, i64>, plan::BufferId> arrays_;
  std::vector<Pending> pending_;
  std::set<int> asked_for_;
  Traffic traffic_;
  std::vector<Action> actions_;
  Program program_;
};

}  // namespace matfuse::kernels::resident
