// What every block of a resident kernel runs.
//
// The blocks form teams, and each team takes a bundle of independent items. Most loops are one
// item, with one team of all the blocks. A pass is either cut along one axis, so that each block of
// a team does its share, or done whole by every block, with the same bits in all.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/items/team.hpp"

namespace matfuse::kernels::resident {

constexpr int kWarp = 32;
constexpr int kThreads = 256;  // the most that can each have every register

using items::words_in;

// A value as [outer, extent, stride]. Each block has a run of the middle axis.
struct Cut {
  i64 extent;
  i64 stride;

  // Where an access lies in a share of `rows` rows, if its own index along `axis` is the row.
  std::optional<ir::Affine> within(ir::Affine element, const Shape& sizes, int axis,
                                   i64 rows) const;
  bool operator==(const Cut&) const = default;
};

// One copy of a value, or of a block's share of it. Accesses name it as they would an item's value,
// and count elements in the whole value.
struct Array {
  enum class Home {
    shared,
    registers,  // each thread has the elements that it makes, and all have a scalar
    exchange,   // global memory, which is written before a meeting and read right after it
  };

  DType dtype;
  i64 elements;  // of the whole value
  std::optional<Cut> cut;
  i64 rows = 0;  // of a share: all of the block's, or only one round's if `is_brief`
  bool is_brief = false;
  int parts = 1;  // a fold leaves one for each warp, and the reader joins them
  ir::Reduction reduction = ir::Reduction::sum;
  Home home = Home::shared;
  i64 offset = 0;  // in bytes

  i64 own_elements() const { return cut ? elements / cut->extent * rows : elements; }
};

// A pass has three runs of axes. All threads walk the outer ones together. The columns are dealt
// out to `lanes` neighbouring threads, and the rows to such sets of threads.
enum Run { kOuter, kRows, kColumns };
constexpr Run kRuns[] = {kOuter, kRows, kColumns};

struct Pass {
  plan::Formula formula;  // a fold's results are its terms, and its one destination is the total
  std::optional<ir::Reduction> reduction;
  bool folds_rows = false, folds_columns = false;

  Shape sizes;  // what one block does of each axis, in one round
  int first_row_axis = 0, first_column_axis = 0;
  int cut_axis = -1, item_axis = -1;
  bool is_streamed = false;  // it takes its share in rounds, along with its neighbours
  int lanes = kThreads;
  int outer_slots = 1;  // how many outer indices a thread has in hand

  std::pair<int, int> axes(Run run) const;
  i64 count(Run run) const;
  int slots(Run run) const;  // of one thread
  bool varies(const plan::Instruction& load, Run run) const;

  bool is_product() const { return reduction && formula.results.size() == 2; }
  bool scatters() const {
    return !reduction && formula.results.size() > formula.destinations.size();
  }
  bool spans_rounds() const { return is_streamed && folds(cut_axis); }
  bool folds(int axis) const;

  // A fold joins the threads whose numbers differ in the bits from the first up to the second.
  std::pair<int, int> folded_threads() const;
  int parts() const;
  int totals() const;  // of one thread

  // Whether a thread must keep what its additions round away, over so many rounds.
  bool is_long_sum(i64 rounds = 1) const;
};

struct Action {
  enum class Kind {
    pass,
    meeting,  // of all blocks
    stop,     // the loop ends if the array that `pass` loads is true
  };
  Kind kind = Kind::pass;
  Pass pass;
};

// The actions in order, with neighbours that are streamed together, and each other one by itself.
std::vector<std::span<const Action>> in_batches(const std::vector<Action>& actions);

// What each thread keeps of a load from memory, so that no pass need wait for it.
struct Tile {
  enum class Life {
    kernel,
    step,   // a slice, which is asked for when the step begins
    round,  // it is asked for a round ahead
  };

  Pass pass;  // one of those that use it, with that load as its formula and no outer axes
  Life life = Life::kernel;
  int rows = 1, columns = 1;
  int held_rows = 0;  // in registers; the others are in shared memory
  i64 offset = 0;

  const plan::Instruction& load() const { return pass.formula.code.front(); }
  int row_words() const { return columns * words_in(load().dtype); }
};

struct Program {
  i64 items = 1, bundle = 1;
  int teams = 1, blocks = 1;  // of each team

  // Of the axis whose matrices do not fit, and go through the registers in rounds.
  i64 streamed_extent = 0, round_rows = 0;

  std::vector<Action> opening, step, closing;
  i64 steps = 0;
  std::vector<plan::LoopControl::Slice> slices;
  std::vector<plan::BufferId> updated;

  std::vector<Array> arrays;
  std::vector<Tile> tiles;
  i64 shared_bytes = 0;
  i64 exchange_bytes = 0;  // of one team, for one meeting

  i64 rows_of(i64 extent) const;  // in a block's share
  i64 rounds() const { return rows_of(streamed_extent) / round_rows; }
  const Array& array(const plan::Access& access) const { return arrays[items::value_in(access)]; }
  bool is_slice(plan::BufferId buffer) const;

  // Where an access lies in the block's array, by the block's own index along the share's cut.
  ir::Affine position(const Pass& pass, const plan::Access& access) const;

  // The tile that a load would be, and the one that it is.
  std::optional<Tile> tile_for(const Pass& pass, const plan::Instruction& load) const;
  std::optional<int> find_tile(const Pass& pass, const plan::Instruction& load) const;

  // Calls `visit` with each pass, and with whether it is in the loop.
  template <class Visit>
  void for_each_pass(const Visit& visit) const {
    for (const std::vector<Action>* actions : {&opening, &step, &closing}) {
      for (const Action& action : *actions) {
        if (action.kind != Action::Kind::meeting) visit(action.pass, actions == &step);
      }
    }
  }
};

}  // namespace matfuse::kernels::resident
