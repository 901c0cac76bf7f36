// How a tile learns the total of the tiles before it, within one launch.
//
// Tiles publish their totals in a tree with 32 children to a node, and the last tile under a node
// publishes the node's. A tile's prefix is made of the earlier siblings of each of its ancestors:
// a warp reads a level at once. So floats are joined in an order that no timing can change, with
// the accuracy of a pairwise sum, and no tile waits on a chain longer than the tree is deep.
#pragma once

#include "kernels/scan/totals.cuh"

namespace matfuse::device {

constexpr int kPollNanoseconds = 50;

// Blocks number themselves as they start, so one only ever waits for blocks that are running.
// The counter is never reset: it also tells the launches apart.
struct Ticket {
  u32 number;
  u32 epoch;  // never 0 at first, so zeroed memory holds no message

  static MATFUSE_INLINE Ticket take(u64* counter) {
    const u64 taken = atomicAdd(counter, 1ULL);
    return {static_cast<u32>(taken % gridDim.x), static_cast<u32>(taken / gridDim.x) + 1};
  }
};

// Each word of a value travels with the epoch in one 64-bit access. So a reader needs no fence,
// and what an earlier launch left needs no clearing.
template <class T>
struct Mailbox {
  static constexpr int kWords = (sizeof(T) + 3) / 4;
  volatile u64 stamped[kWords];

  MATFUSE_INLINE void publish(const T& value, u32 epoch) {
    u32 words[kWords] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (int i = 0; i < kWords; ++i) stamped[i] = u64{epoch} << 32 | words[i];
  }

  MATFUSE_INLINE T await(u32 epoch) const {
    u32 words[kWords];
    while (true) {
      bool complete = true;
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        const u64 word = stamped[i];
        words[i] = static_cast<u32>(word);
        complete &= word >> 32 == epoch;
      }
      if (complete) break;
      __nanosleep(kPollNanoseconds);
    }
    T value;
    memcpy(&value, words, sizeof value);
    return value;
  }
};

// The scaled total is sent only if the plain one does not tell it. Boxes share no sector, because
// polling one slows the stores to its neighbours.
template <class P>
struct alignas(32) TotalBox {
  Mailbox<Item<P>> boxes[P::kMends ? 2 : 1];

  MATFUSE_INLINE void publish(const Total<P>& total, u32 epoch) {
    boxes[0].publish(total.plain, epoch);
    if constexpr (P::kMends) {
      if (!all_finite(total.plain)) boxes[1].publish(total.scaled, epoch);
    }
  }

  MATFUSE_INLINE Total<P> await(u32 epoch) const {
    Total<P> total = Total<P>::of(boxes[0].await(epoch));
    if constexpr (P::kMends) {
      if (!all_finite(total.plain)) total.scaled = boxes[1].await(epoch);
    }
    return total;
  }
};

// Where a tile stands in a chain of `tiles`. The chain may hold many rows, end to end; a total
// then covers only the last row that it touches.
struct ChainLink {
  u32 tiles;
  u32 tile;
  u32 row_start;  // the tile in which this one's first row starts
  bool restarts;  // a row starts in this tile
};

// A whole warp calls this. It publishes `total`, and returns the total of the first row's items in
// earlier tiles, if there are any. `tree` holds the levels one after another, leaves first.
template <class P>
MATFUSE_INLINE Total<P> look_back(const P& p, TotalBox<P>* tree, u32 epoch, ChainLink link,
                                  const Total<P>& total) {
  const u32 lane = lane_index();
  Total<P> before = total;
  bool found = false;
  bool completes_node = true;
  u32 nodes = link.tiles;
  u32 node = link.tile;
  u32 first = link.row_start;
#pragma unroll 1
  while (completes_node || first < node) {
    if (completes_node && lane == 0) {
      tree[node].publish(found && !link.restarts ? join(p, before, total) : total, epoch);
    }
    const u32 eldest = scalar::maximum(first, node - node % kWarpSize);
    if (eldest < node) {
      Total<P> sibling = total;
      if (eldest + lane < node) sibling = tree[eldest + lane].await(epoch);
      const Total<P> siblings = shuffle(scan_lanes(p, sibling, 0), node - eldest - 1);
      before = found ? join(p, siblings, before) : siblings;
      found = true;
    }
    completes_node &= node % kWarpSize == kWarpSize - 1;
    tree += nodes;
    nodes /= kWarpSize;
    node /= kWarpSize;
    first /= kWarpSize;
  }
  return before;
}

}  // namespace matfuse::device
