// What a thread does as its block moves on by one plane. Each field is computed some planes behind
// those that it reads, which are held in registers until then.
#pragma once

#include "kernels/halo/gpu/flow.hpp"

namespace matfuse::kernels::halo {

// When and where each field is computed, whatever the tile.
struct Timing {
  explicit Timing(const Flow& flow);

  // A field that is held is computed once for each cell. Any other is computed where it is read.
  std::vector<bool> is_held;
  std::vector<i64> lags;                 // in planes: of each held field, and then of each output
  std::vector<std::vector<Point>> uses;  // of each field, from a cell of the turn's own plane

  // Loads that are read far along one row. Each team loads all that it needs of them, so they
  // cost no margin. These are the columns of a cell's reads, counted from that cell.
  std::map<int, Box> windows;

  Box margins;         // the offsets from an output's cell at which held fields are needed
  i64 first_turn = 0;  // counted from the first plane that is stored
  i64 last_turn = 0;   // counted from the last
  i64 farthest = 0;    // of any plane whose position matters, from the turn's own
};

// A thread's cells of a plane.
struct Patch {
  int rows = 1, columns = 1;
  bool holds_neighbours = true;  // or else fetches them from other lanes again at each turn
};

struct Operation {
  enum class Kind : std::uint8_t {
    compute,  // the field `source`, at the cell `at`
    load,     // a row of the field `source`
    post,     // a row of operands, for other threads' next turn; `source` is its place, in bytes
    collect,  // the row that the thread at[kRow] away posted in the last turn
    take,     // the row of a window that starts at[kColumn] patches along
    pick,     // the cell at[kColumn] of a row
    delay,    // what the operand was in the last turn
    shuffle,  // the operand, as the lane at[kColumn] away has it
    share,    // for each lane of a warp, one of the operands
    borrow,   // the operand, as the lane at[kColumn] of the warp has it
    fold,     // two operands, joined as the output `source` says
    store,    // a row of operands, or their total, in the output `source`
  };

  Kind kind;
  DType dtype;
  int source = 0;
  Point at = {};
  std::vector<int> operands;
};

struct Turn {
  Turn(const Flow& flow, const Timing& timing, const Patch& patch);

  std::vector<Operation> operations;
  std::size_t opening = 0;  // this many are the same in every turn, and come before the first
  int posted_bytes = 0;
};

}  // namespace matfuse::kernels::halo
