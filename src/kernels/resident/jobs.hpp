// A group's stages as maps and bare folds, before it is known which block does what.
#pragma once

#include "kernels/resident/program.hpp"

namespace matfuse::kernels::resident {

// What the planner tries, and then weighs.
struct Choices {
  // Which axis of a fixed matrix is cut.
  enum class Rows { kept, longest, outermost };

  int teams = 1;
  Rows rows = Rows::outermost;
  i64 period = 0;       // an axis of a few times this is cut in as many runs, as a cell's gates are
  i64 most_copied = 0;  // every block does a pass of up to this many elements, to save a meeting
  int round_words =
      0;  // that a thread takes of a streamed matrix at once, or 0 if none is streamed
};

// If the group has items, their axis is the first. A fold's axes come last.
struct Job {
  plan::Formula formula;
  std::optional<ir::Reduction> reduction;
  int folded_axes = 0;
  int item_axis = -1;

  // Of a fold over a fixed matrix: the load, and its axes. The last of the rows is cut.
  std::optional<plan::Access> matrix;
  std::vector<int> rows, columns;

  bool folds(int axis) const { return axis >= formula.rank() - folded_axes; }
  bool scatters() const {
    return !reduction && formula.results.size() > formula.destinations.size();
  }
  Shape sizes(i64 bundle) const;

  // Whether totals of parts of it can be joined as values of its own type.
  bool has_plain_total() const;
};

struct Jobs {
  std::vector<items::Value> values;  // for a whole bundle
  std::vector<Job> opening, test, body, closing;
  std::optional<int> stop;  // a value
  i64 items = 1, bundle = 1, steps = 0;
  std::vector<plan::LoopControl::Slice> slices;
  std::vector<plan::BufferId> updated;  // large states, which stay in memory

  // Nothing, if the group has no fold over a fixed matrix, or has what the blocks cannot share.
  static std::optional<Jobs> of(const items::Group& group, const Choices& choices);

  std::vector<const Job*> over_matrices() const;
};

// The values that are worth trying as `Choices::period`.
std::vector<i64> periods_of(const Jobs& jobs);

}  // namespace matfuse::kernels::resident
