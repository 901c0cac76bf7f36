// One kernel's work, and how its arrays reach it.
#pragma once

#include "kernels/halo/gpu/turn.hpp"
#include "plan/lowering.hpp"

namespace matfuse::kernels::halo {

// A flow, and the leaner one that is run by blocks which are far from every edge.
struct Pass {
  struct Version {
    explicit Version(Flow given) : flow(std::move(given)), timing(flow) {}
    Flow flow;
    Timing timing;
  };

  explicit Pass(Flow flow);

  const Flow& flow() const { return versions.front().flow; }
  Box margins() const;

  std::vector<Version> versions;  // the whole first, and the interior if it differs
};

// How a row of cells moves between a team and memory. halo.cuh describes each.
enum class Traffic : std::uint8_t { vectors, dealt, repeated, total };
Traffic traffic_of(const Pass::Version& version, int load, int columns,
                   const plan::Lowering& lowering);
Traffic traffic_of(const Output& output, int columns, const plan::Lowering& lowering);

// What a team loads of a row.
struct Run {
  int before = 0;  // patches before the tile
  int count;       // of elements for each lane
  int bytes;       // that they take on its table

  static Run of(const Box& window, DType dtype, int lanes, int columns);
};

// What a load must be kept within, if some cell of the grid has no element in its array.
std::optional<Extent> bounds_of(const Field& load, const Flow& flow);

}  // namespace matfuse::kernels::halo
