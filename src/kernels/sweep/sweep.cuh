// Many sweeps in one pass over memory, with the bits of the serial loop.
//
// A sweep needs only one row beyond the row that it makes, so the next sweep can follow one row
// behind it. A block takes 32 columns, one for each lane, and is a pipeline: batches of rows sit in
// a ring in shared memory, and each warp in turn puts a batch through its share of the sweeps. A
// sweep remembers two rows in registers, and leaves the batch holding rows one earlier than before.
#pragma once

#include "device/index.cuh"
#include "device/intercom.cuh"
#include "device/warp.cuh"

namespace matfuse::device {
namespace sweeping {

// Cells in shared memory, with a plane for each of their members. The spare column keeps lanes on
// different banks when they run along the rows.
template <int kRows, class Cell>
struct Planes {
  alignas(8) decltype(Cell::first) first[kRows][kWarpSize + 1];
  Planes<kRows, decltype(Cell::rest)> rest;

  MATFUSE_INLINE Cell get(int row, int column) const {
    return {first[row][column], rest.get(row, column)};
  }

  MATFUSE_INLINE void set(int row, int column, const Cell& cell) {
    first[row][column] = cell.first;
    rest.set(row, column, cell.rest);
  }
};

template <int kRows>
struct Planes<kRows, Tuple<>> {
  MATFUSE_INLINE Tuple<> get(int, int) const { return {}; }
  MATFUSE_INLINE void set(int, int, Tuple<>) {}
};

template <class P>
struct Types {
  using Offset = typename P::Load::Offset;
  using Cell = typename P::Load::template Results<1>;  // x, then the others
  using Invariants = typename P::Invariants::template Results<1>;
  using Batch = Planes<P::kRows, Cell>;
  static_assert(sizeof(Batch) <= P::kBatchBytes);
};

// Up to 2 * kCount - 1 consecutive sweeps of one column. They come in groups whose sizes are powers
// of two, so that their number is a run-time value, and yet each group is straight-line code in
// which the sweeps hide each other's latency.
template <class P, int kCount>
struct Sweeps {
  using Cell = typename Types<P>::Cell;
  using Offset = typename Types<P>::Offset;

  decltype(Cell::first) before[kCount] = {};
  Cell here[kCount] = {};
  Sweeps<P, kCount / 2> fewer;

  // `cells` start at row `first`. Rows outside the array hold junk that reaches no row inside it.
  template <bool kNearEnd, class Rule>
  MATFUSE_INLINE void apply(int count, Cell (&cells)[P::kRows], Offset first, Offset last_row,
                            Rule rule) {
    if (count & kCount) {
#pragma unroll
      for (int sweep = 0; sweep < kCount; ++sweep) {
        --first;
#pragma unroll
        for (int i = 0; i < P::kRows; ++i) {
          const Cell after = cells[i];
          const auto made = rule(before[sweep], here[sweep], after.first);
          const bool stays = kNearEnd && (first + i == 0 || first + i == last_row);
          cells[i] = here[sweep];
          if (!stays) cells[i].first = made;
          before[sweep] = cells[i].first;
          here[sweep] = after;
        }
      }
    }
    if constexpr (kCount > 1) fewer.template apply<kNearEnd>(count, cells, first, last_row, rule);
  }
};

template <class P>
struct Sweeps<P, 0> {};

// How far the rows in a batch have fallen behind. Columns that skip the sweeps do not.
struct Lag {
  int rows = 0;
  u32 columns = 0;  // a bit for each

  MATFUSE_INLINE int of(int column) const { return columns >> column & 1 ? rows : 0; }
};

// One warp's traffic between memory and batches, through a functor. Its lanes run along whichever
// of rows and columns is contiguous. What the functor reads is fetched long before it is needed.
template <class P, class Functor, bool kAlongRows>
struct Transfer {
  using Offset = typename Types<P>::Offset;
  using Batch = typename Types<P>::Batch;

  const P& p;
  const Functor& functor;
  Lag lag;
  typename Functor::template Loaded<1> loaded[P::kRows];

  struct Place {
    int row, column;             // in the batch
    typename Functor::Index at;  // in the array, or as near as there is
    bool exists;
  };

  template <class Visit>
  MATFUSE_INLINE void for_each_cell(Offset number, Visit visit) const {
#pragma unroll
    for (int i = 0; i < P::kRows; ++i) {
      Place place{i, lane_index()};
      if (kAlongRows) place = {lane_index() % P::kRows, (i * kWarpSize + lane_index()) / P::kRows};
      const Offset row = number * P::kRows + place.row - lag.of(place.column);
      const Offset column = Offset(blockIdx.x) * kWarpSize + place.column;
      place.at[0] = min(max(row, Offset(0)), Offset(p.rows) - 1);
      unravel_into<1, Functor::kRank - 1>(place.at, min(column, Offset(p.columns) - 1),
                                          p.row_shape);
      place.exists = place.at[0] == row && column < Offset(p.columns);
      visit(i, place);
    }
  }

  MATFUSE_INLINE void fetch(Offset number) {
    for_each_cell(number, [&](int i, const Place& place) {
      loaded[i] = functor.template fetch<1>(place.at);
    });
  }

  MATFUSE_INLINE void fill(Batch& batch, Offset number) const {
    for_each_cell(number, [&](int i, const Place& place) {
      batch.set(place.row, place.column, functor.template finish<1>(place.at, loaded[i]));
    });
  }

  MATFUSE_INLINE void drain(const Batch& batch, Offset number) const {
    for_each_cell(number, [&](int i, const Place& place) {
      const auto results =
          functor.template finish<1>(place.at, loaded[i], batch.first[place.row][place.column]);
      if (place.exists) functor.template store<1>(place.at, results);
    });
  }
};

// One warp's share of the sweeps.
template <class P>
struct Stage {
  using Cell = typename Types<P>::Cell;
  using Offset = typename Types<P>::Offset;

  const P& p;
  typename Types<P>::Invariants invariants;
  int count;
  int earlier;  // sweeps that other warps have applied by the time a batch comes here
  Sweeps<P, P::kLargestGroup> sweeps;

  MATFUSE_INLINE explicit Stage(const P& params) : p(params) {
    const Offset column = Offset(blockIdx.x) * kWarpSize + lane_index();
    invariants = p.invariants.template compute<1>(
        unravel<typename P::Invariants>(min(column, Offset(p.columns) - 1), p.row_shape));
    const int warp = uniform_warp_index();
    const int each = int(p.sweeps) / P::kWarps, extra = int(p.sweeps) % P::kWarps;
    count = each + (warp < extra);
    earlier = each * warp + min(warp, extra);
  }

  // Taken from one lane, so that the compiler knows that a whole warp branches alike.
  static MATFUSE_INLINE int uniform_warp_index() { return shuffle(warp_index(), 0); }

  MATFUSE_INLINE bool column_changes() const { return invariants.first[0]; }

  MATFUSE_INLINE void apply(typename Types<P>::Batch& batch, Offset number) {
    const auto rule = [&](const auto& before, const Cell& here, const auto& after) {
      const auto compute = [&](const auto&... others) {
        return p.rule.template compute<1>({}, before, here.first, after, others...);
      };
      const auto with = [&](const auto&... fixed) { return spread(compute, here.rest, fixed...); };
      return spread(with, invariants.rest).first;
    };

    Cell cells[P::kRows];
#pragma unroll
    for (int i = 0; i < P::kRows; ++i) cells[i] = batch.get(i, lane_index());
    const Offset first = number * P::kRows - earlier, last_row = Offset(p.rows) - 1;
    if (first > count && first + P::kRows <= last_row) {
      sweeps.template apply<false>(count, cells, first, last_row, rule);
    } else {
      sweeps.template apply<true>(count, cells, first, last_row, rule);
    }
#pragma unroll
    for (int i = 0; i < P::kRows; ++i) batch.set(i, lane_index(), cells[i]);
  }
};

}  // namespace sweeping

// Stores trail loads, and a block has its columns to itself, so this may run in place.
template <class P>
__device__ void sweep(const P& p) {
  using namespace sweeping;
  using Offset = typename Types<P>::Offset;
  constexpr int kSlots = P::kWarps + 2;
  constexpr int kStepsBetweenLooks = 4096;
  auto& ring = dynamic_shared<typename Types<P>::Batch[kSlots]>();

  Stage<P> stage(p);
  const Lag lag{int(p.sweeps), __ballot_sync(kAllLanes, stage.column_changes())};
  Transfer<P, typename P::Load, P::kLoadsAlongRows> in{p, p.load};
  Transfer<P, typename P::Store, P::kStoresAlongRows> out{p, p.store, lag};

  const int warp = stage.uniform_warp_index();
  const int stages = min(int(p.sweeps), P::kWarps);
  const Offset batches = ceil_div<Offset>(p.rows + p.sweeps, P::kRows);

  // Warps take turns at moving batches, so that each has a whole round to wait for its loads.
  Offset next_in = warp, next_out = warp;
  in.fetch(next_in);
  out.fetch(next_out);
  for (Offset step = 0; step <= batches + stages; ++step) {
    if (step == next_in && step < batches) {
      in.fill(ring[next_in % kSlots], next_in);
      next_in += P::kWarps;
      if (next_in * P::kRows < Offset(p.rows)) in.fetch(next_in);
    }
    if (step - 1 - stages == next_out) {
      out.drain(ring[next_out % kSlots], next_out);
      next_out += P::kWarps;
      out.fetch(next_out);
    }
    const Offset batch = step - 1 - warp;
    if (warp < stages && batch >= 0 && batch < batches && stage.column_changes()) {
      stage.apply(ring[batch % kSlots], batch);
    }
    __syncthreads();
    if (P::kCanHalt && step % kStepsBetweenLooks == kStepsBetweenLooks - 1 &&
        __syncthreads_or(threadIdx.x == 0 && must_halt(p.intercom))) {
      return;
    }
  }
}

}  // namespace matfuse::device
