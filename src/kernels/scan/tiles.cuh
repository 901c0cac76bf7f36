// A scan in one pass, through tiles of shared memory.
//
// Rows are laid end to end in sequences, so a tile may hold many rows or a piece of one. When the
// scanned axis is strided, a tile holds kColumns sequences side by side. Each thread scans a chunk
// of one sequence; the chunks' totals are scanned by warps, the warps' by a leading warp, and the
// tiles' by looking back. Each item gets its chunk's prefix on its way out.
#pragma once

#include "kernels/scan/look_back.cuh"

namespace matfuse::device {

// From 16 to 64 measure the same on an H100. At 256, tiles are evicted before they are used.
constexpr int kTilesAhead = 48;

// Hopper only. The copy engine takes whole aligned pieces, so the range may move down a little.
template <int kCount, class T>
MATFUSE_INLINE void prefetch_to_l2(const T* first) {
  constexpr u32 kBytes = kCount * sizeof(T);
  const u64 address = reinterpret_cast<u64>(first) / 16 * 16;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(kBytes));
}

template <class P>
struct ScanTile {
  using Position = typename P::Position;

  static constexpr int kTeam = P::kThreads / P::kColumns;  // threads for each sequence
  static constexpr int kTeamWarps = kTeam / kWarpSize;
  static constexpr int kSpan = kTeam * P::kChunk;  // items of each sequence
  static constexpr int kWarpSpan = kWarpSize * P::kChunk;

  // Padding puts the chunks, and the sequences, in different banks.
  static constexpr int kItemsPerBank = sizeof(Item<P>) < 4 ? 4 / sizeof(Item<P>) : 1;
  static constexpr int kPadEvery = sizeof(Item<P>) <= 4   ? 32 * kItemsPerBank
                                   : sizeof(Item<P>) <= 8 ? 16
                                                          : 8;
  static constexpr int kPitch =
      kSpan + (kSpan / kPadEvery + kWarpSize / P::kColumns) * kItemsPerBank;
  static constexpr int kPrefixPitch = kTeam + (sizeof(Item<P>) <= 8 ? kItemsPerBank : 0);

  struct Shared {
    Item<P> items[P::kColumns][kPitch];
    Item<P> chunk_prefixes[P::kColumns][kPrefixPitch];
    // How many of a chunk's items are in a row that starts before it.
    u8 continuing[P::kColumns][kTeam + 4];
    Total<P> warp_totals[P::kThreads / kWarpSize];
    Total<P> warp_prefixes[P::kThreads / kWarpSize];
    int warp_heads[P::kThreads / kWarpSize];
    Ticket ticket;
  };

  // The total of the last row in a stretch of the tile, and where that row starts: -1 stands for
  // an earlier tile.
  struct Tail {
    Item<P> total;
    int head;
  };

  struct Cell {
    int step;
    int column;
  };

  const P& p;
  Shared& shared;
  u32 strip;  // of kColumns sequences
  u32 tile;   // along them

  MATFUSE_INLINE Position first_step() const { return Position{tile} * kSpan; }
  MATFUSE_INLINE Position first_column() const { return Position{strip} * P::kColumns; }
  MATFUSE_INLINE int steps() const {
    return scalar::minimum<Position>(kSpan, p.steps - first_step());
  }
  MATFUSE_INLINE int columns() const {
    return P::kColumns == 1 ? 1
                            : scalar::minimum<Position>(P::kColumns, p.columns - first_column());
  }

  // How many items of its row come before a step.
  MATFUSE_INLINE Position depth_of(int step) const {
    const Position position = first_step() + step;
    return P::kManyRows ? position % static_cast<Position>(p.length) : position;
  }

  // The padding of a sum is the sum of the paddings while `offset` stays within a chunk or an
  // aligned vector. Saying so gives the compiler constant offsets.
  MATFUSE_INLINE Item<P>& item(int column, u32 step, u32 offset = 0) const {
    const auto padded = [](u32 i) { return i + i / kPadEvery * kItemsPerBank; };
    return shared.items[column][padded(step) + padded(offset)];
  }

  // Where this thread's access number `turn` starts. Neighbouring threads follow memory.
  template <int V, bool kAcross>
  static MATFUSE_INLINE Cell cell_of(int turn) {
    const u32 flat = (turn * P::kThreads + threadIdx.x) * V;
    if (kAcross || P::kColumns == 1) return {int(flat / P::kColumns), int(flat % P::kColumns)};
    return {int(flat % kSpan), int(flat / kSpan)};
  }

  template <int V, bool kAcross>
  MATFUSE_INLINE bool holds(Cell cell) const {
    return cell.step + (kAcross ? 1 : V) <= steps() && cell.column < columns();
  }

  // A block that is looking back has no loads in flight. So that memory does not idle meanwhile,
  // each block asks the L2 cache for a tile that a later one will take.
  MATFUSE_INLINE void prefetch_later_tile() const {
    const i64 first = (i64{tile} + kTilesAhead) * kSpan;
    if (threadIdx.x != 0 || first + kSpan > p.steps) return;
    if constexpr (P::kPrefetched > 0) prefetch_to_l2<kSpan>(p.load.in0 + first);
    if constexpr (P::kPrefetched > 1) prefetch_to_l2<kSpan>(p.load.in1 + first);
  }

  MATFUSE_INLINE void load() const {
    constexpr int V = P::Load::kWidth;
    const auto index_of = [&](Cell cell) {
      return load_index(p, first_step() + cell.step, first_column() + cell.column);
    };
#pragma unroll 1
    for (int first = 0; first < P::kChunk / V; first += P::kUnroll) {
      typename P::Load::template Loaded<V> loaded[P::kUnroll] = {};
#pragma unroll
      for (int u = 0; u < P::kUnroll; ++u) {
        const Cell cell = cell_of<V, P::kLoadAcross>(first + u);
        if (holds<V, P::kLoadAcross>(cell)) loaded[u] = p.load.template fetch<V>(index_of(cell));
      }
#pragma unroll
      for (int u = 0; u < P::kUnroll; ++u) {
        const Cell cell = cell_of<V, P::kLoadAcross>(first + u);
        if (!holds<V, P::kLoadAcross>(cell)) continue;
        const auto results = p.load.template finish<V>(index_of(cell), loaded[u]);
#pragma unroll
        for (int i = 0; i < V; ++i) {
          (P::kLoadAcross ? item(cell.column + i, cell.step) : item(cell.column, cell.step, i)) =
              item_at<P>(results, i);
        }
      }
    }
    for_ragged_end<V>([&](int step) {
      item(0, step) = item_at<P>(p.load.template compute<1>(index_of({step})), 0);
    });
  }

  // Replaces this thread's chunk with its own scan.
  MATFUSE_INLINE Tail scan_chunk() const {
    const int column = threadIdx.x / kTeam;
    const int start = threadIdx.x % kTeam * P::kChunk;
    const Position depth = depth_of(start);
    const Position length = p.length;
    const int row_length = scalar::minimum<Position>(length, P::kChunk);
    int next_head = depth == 0 ? 0 : P::kChunk;
    if (P::kManyRows && depth > 0) next_head = scalar::minimum<Position>(length - depth, P::kChunk);
    of_own_chunk(shared.continuing) = next_head;

    Tail tail = {identity_item(p), depth > start ? -1 : start - static_cast<int>(depth)};
#pragma unroll(P::kChunkUnroll)
    for (int i = 0; i < P::kChunk; ++i) {
      Item<P>& slot = item(column, start, i);
      const Item<P> next = slot;
      const bool is_head = P::kManyRows && i == next_head;
      if (P::kExclusive) slot = is_head ? identity_item(p) : tail.total;
      tail.total = i == 0 || is_head ? next : join(p, tail.total, next);
      if (!P::kExclusive) slot = tail.total;
      if (is_head) {
        tail.head = start + i;
        next_head += row_length;
      }
    }
    return tail;
  }

  // Gives each chunk the total of its first row's items in earlier chunks.
  MATFUSE_INLINE void find_prefixes(Total<P> total, int head, u32 epoch) const {
    const int lane = lane_index();
    const int warp = warp_index();
    const int warp_start = warp % kTeamWarps * kWarpSpan;
    total = scan_lanes(p, total, (head - warp_start) / P::kChunk);
    if (lane == kWarpSize - 1) {
      shared.warp_totals[warp] = total;
      shared.warp_heads[warp] = head;
    }
    __syncthreads();
    if (warp_start == 0 && warp / kTeamWarps < columns()) find_warp_prefixes(warp, epoch);
    __syncthreads();
    const Total<P> carry = shared.warp_prefixes[warp];
    if (head < warp_start) total = join(p, carry, total);
    total = shuffle_up(total, 1);
    of_own_chunk(shared.chunk_prefixes) = lane == 0 ? carry.item() : total.item();
  }

  // Only the part of a chunk whose row starts before it is not summed as written. If that has
  // overflowed, it is read again for its total, and once more to go on from its prefix.
  MATFUSE_INLINE void scan(u32 epoch) const {
    const Tail tail = scan_chunk();
    Total<P> total = Total<P>::of(tail.total);
    if constexpr (P::kMends) {
      const int count = of_own_chunk(shared.continuing);
      const bool is_whole = count == P::kChunk;
      Item<P> last = tail.total;
      if (P::kManyRows && count > 0 && !is_whole) last = own_item(count - 1);
      const bool has_overflowed = count > 0 && !all_finite(last);
      if (has_overflowed && is_whole) {
        total.scaled = identity_item(p);
        read_again(
            [&](int, Item<P> next) { total.scaled = join(p, total.scaled, scaled_down(next)); });
      }
      find_prefixes(total, tail.head, epoch);
      if (has_overflowed) go_on_from_prefix();
    } else {
      find_prefixes(total, tail.head, epoch);
    }
  }

  MATFUSE_INLINE void store() const {
    constexpr int V = P::Store::kWidth;
    const auto index_of = [&](Cell cell) {
      return store_index(p, first_step() + cell.step, first_column() + cell.column);
    };
#pragma unroll 4
    for (int turn = 0; turn < P::kChunk / V; ++turn) {
      const Cell cell = cell_of<V, P::kStoreAcross>(turn);
      if (!holds<V, P::kStoreAcross>(cell)) continue;
      store_items<V>(p, index_of(cell), [&](int i) {
        return P::kStoreAcross ? result(cell.column + i, cell.step)
                               : result(cell.column, cell.step, i);
      });
    }
    for_ragged_end<V>([&](int step) {
      store_items<1>(p, index_of({step}), [&](int) { return result(0, step); });
    });
  }

 private:
  template <class Table>
  static MATFUSE_INLINE auto& of_own_chunk(Table& table) {
    return table[threadIdx.x / kTeam][threadIdx.x % kTeam];
  }

  MATFUSE_INLINE Item<P>& own_item(int i) const {
    return item(threadIdx.x / kTeam, threadIdx.x % kTeam * P::kChunk + i);
  }

  // The items of this thread's chunk whose row starts before it.
  template <class Visit>
  MATFUSE_INLINE void read_again(Visit visit) const {
    const int column = threadIdx.x / kTeam, start = threadIdx.x % kTeam * P::kChunk;
    const int count =
        column < columns() ? min(of_own_chunk(shared.continuing), steps() - start) : 0;
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      const auto at = load_index(p, first_step() + start + i, first_column() + column);
      visit(i, item_at<P>(p.load.template compute<1>(at), 0));
    }
  }

  MATFUSE_INLINE void go_on_from_prefix() const {
    Item<P> total = of_own_chunk(shared.chunk_prefixes);
    read_again([&](int i, Item<P> next) {
      const Item<P> before = total;
      total = join(p, before, next);
      own_item(i) = P::kExclusive ? before : total;
    });
    of_own_chunk(shared.continuing) = 0;
  }

  // Only a lone sequence can end inside a vector.
  template <int V, class Visit>
  MATFUSE_INLINE void for_ragged_end(Visit visit) const {
    if constexpr (P::kColumns == 1 && V > 1) {
      const int step = steps() / V * V + threadIdx.x;
      if (step < steps()) visit(step);
    }
  }

  // The first warp of each team calls this, with a lane for each of the team's warps.
  MATFUSE_INLINE void find_warp_prefixes(int first_warp, u32 epoch) const {
    const int lane = lane_index();
    const int warp = first_warp + lane % kTeamWarps;
    const int head = shared.warp_heads[warp];
    Total<P> total = scan_lanes<kTeamWarps>(p, shared.warp_totals[warp], head / kWarpSpan);
    if constexpr (P::kChained) {
      const Position sequence = first_column() + first_warp / kTeamWarps;
      const ChainLink link = {.tiles = static_cast<u32>(p.tiles),
                              .tile = tile,
                              .row_start = static_cast<u32>((first_step() - depth_of(0)) / kSpan),
                              .restarts = shared.warp_heads[first_warp + kTeamWarps - 1] >= 0};
      auto* tree = reinterpret_cast<TotalBox<P>*>(p.trees) + sequence * p.tree_nodes;
      const Total<P> before = look_back(p, tree, epoch, link, shuffle(total, kTeamWarps - 1));
      if (head < 0) total = join(p, before, total);
      if (lane == 0) shared.warp_prefixes[first_warp] = before;
    }
    if (lane < kTeamWarps - 1) shared.warp_prefixes[warp + 1] = total;
  }

  MATFUSE_INLINE Item<P> result(int column, u32 step, u32 offset = 0) const {
    const int chunk = step / P::kChunk;
    const int place = step % P::kChunk + offset;
    const Item<P> prefix = shared.chunk_prefixes[column][chunk];
    const Item<P> own = item(column, step, offset);
    if (place >= shared.continuing[column][chunk]) return own;
    return P::kExclusive && place == 0 ? prefix : join(p, prefix, own);
  }
};

template <class P>
__device__ void scan_tiles(const P& p) {
  __shared__ typename ScanTile<P>::Shared shared;
  Ticket ticket = {.number = blockIdx.x};
  if constexpr (P::kChained) {
    if (threadIdx.x == 0) shared.ticket = Ticket::take(p.tickets);
    __syncthreads();
    ticket = shared.ticket;
  }
  const u32 strips = P::kColumns == 1 ? 1 : p.strips;
  const ScanTile<P> tile = {p, shared, ticket.number % strips, ticket.number / strips};

  tile.prefetch_later_tile();
  tile.load();
  __syncthreads();
  tile.scan(ticket.epoch);
  __syncthreads();
  tile.store();
}

}  // namespace matfuse::device
