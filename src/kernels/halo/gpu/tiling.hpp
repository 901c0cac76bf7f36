// How a flow is shared among a GPU's threads, and how long it then takes.
#pragma once

#include "kernels/halo/gpu/pass.hpp"

namespace matfuse::kernels::halo {

struct Tiling {
  Patch patch;
  int lanes = 32;     // of a team, which holds whole rows of the tile
  int teams = 1;      // of a block
  int turns = 1;      // in a trip round the loop, so that what is held is renamed and not copied
  int ahead = 0;      // turns between a load and its use
  int blocks = 1;     // on a multiprocessor
  Box kept;           // the rows and columns of the tile that come out right
  i64 planes = 1;     // that a block stores
  int row_bytes = 0;  // of a team's table, for a row that is dealt; its windows come after that
  int table_bytes = 0, posted_bytes = 0;  // of shared memory, for a team and for a block
  double bytes = 0, seconds = 0;

  int threads() const { return lanes * teams; }
  int shared_bytes() const { return teams * table_bytes + 2 * posted_bytes; }
  Point counts(const Flow& flow) const;  // of blocks along each axis
  i64 block_count(const Flow& flow) const {
    return static_cast<i64>(Box{.end = counts(flow)}.cells());
  }
};

// The quickest that fits in registers, with a thread's columns a divisor of `multiple`.
std::optional<Tiling> best_tiling(const Pass& pass, const plan::Lowering& lowering,
                                  i64 multiple = 0);

}  // namespace matfuse::kernels::halo
