// Many steps or stages of a grid in one pass over memory, with the bits of a pass for each.
//
// A block holds a tile of rows and columns, and walks through the planes. Each field keeps its last
// few planes in registers and hands its new one to the next. A thread has a patch of the tile. The
// cells beside it come from other lanes, and those above and below it through shared memory. What
// is near the tile's rim comes out wrong, so tiles overlap. With two axes a plane is one row, and a
// block is one warp.
#pragma once

#include "device/access.cuh"
#include "device/index.cuh"
#include "device/warp.cuh"
#include "kernels/reduce/operators.cuh"

namespace matfuse::device {

enum class Traffic {
  vectors,   // each thread moves its own cells of a row as aligned vectors
  dealt,     // lanes move neighbouring elements, and exchange them through shared memory
  repeated,  // a row is one element
  total,     // a thread's cells of a row are one element
};

// An array, as the grid's cells find their elements in it.
template <class T, Traffic kTraffic, class Offset>
struct OnGrid {
  T* buffer;
  Offset first, item, plane, row, column;
};

// Without kWraps, it must not reach beyond either end of a row.
template <class P, bool kWraps>
class Tile {
 public:
  using Offset = typename P::Offset;
  template <class T>
  using Row = Vec<T, P::kColumns>;

  // Offsets that exist in a buffer. A cell that lies beyond them takes any other.
  struct Bounds {
    Offset lowest, highest;
    MATFUSE_INLINE Offset operator()(Offset at) const { return min(max(at, lowest), highest); }
  };
  struct Unbounded {
    MATFUSE_INLINE Offset operator()(Offset at) const { return at; }
  };

  MATFUSE_INLINE explicit Tile(const P& p) : p_(p) {
    constexpr int kKept[] = {1, 0, P::kEndRow - P::kFirstRow, P::kEndColumn - P::kFirstColumn};
    Coord<int, 4> block;
    unravel_into<0, 4>(block, blockIdx.x, p.counts);
#pragma unroll
    for (int axis = 0; axis < 4; ++axis) {
      const int kept = axis == kPlane ? int(p.planes) : kKept[axis];
      first_[axis] = block[axis] * kept;
      end_[axis] = min(first_[axis] + kept, size(axis));
    }
  }

  // Whether all the cells that the block stores are in a range of an axis.
  MATFUSE_INLINE bool is_within(int axis, i64 first, i64 end) const {
    return (first_[axis] >= int(first)) & (end_[axis] <= int(end));
  }

  MATFUSE_INLINE bool is_inside_row() const {
    return (left() + P::kFirstLoaded >= 0) & (left() + P::kEndLoaded <= size(kColumn));
  }

  // The turns are counted from the first and the last plane that the block stores.
  MATFUSE_INLINE void start(int first_turn, int last_turn) {
    turn_ = first_[kPlane] + first_turn;
    end_turn_ = end_[kPlane] + last_turn;
    plane_ = wrapped(turn_, kPlane);
  }
  MATFUSE_INLINE bool goes_on() const { return P::kAhead > 0 && turn_ < end_turn_; }

  MATFUSE_INLINE bool is_last_turn() const { return turn_ + 1 == end_turn_; }

  // This follows a turn's loads. The compiler would put them off to the end of the turn, which is
  // too late if the next one needs them, but it moves none past a barrier and a branch.
  MATFUSE_INLINE bool begins_turn() const {
    if constexpr (P::kPostedBytes > 0)
      __syncthreads();
    else if constexpr (P::kAhead == 1)
      __syncwarp();
    return P::kAhead == 0 || goes_on();
  }

  MATFUSE_INLINE void advance() {
    ++turn_;
    plane_ = plane(1);
    side_ = P::kPostedBytes - side_;
  }

  // The position of a cell, given its offset from the thread's first one in this turn.
  MATFUSE_INLINE int item(int = 0) const { return first_[kItem]; }
  MATFUSE_INLINE int plane(int by) const {
    const int at = plane_ + by;
    if (by > 0) return at >= size(kPlane) ? at - size(kPlane) : at;
    return by < 0 && at < 0 ? at + size(kPlane) : at;
  }
  MATFUSE_INLINE int row(int by) const {
    return P::kTeams == 1 && by == 0 ? first_[kRow] : wrapped(top() + team() * P::kRows + by, kRow);
  }
  MATFUSE_INLINE int column(int by) const {
    return wrapped(left() + lane() * P::kColumns + by, kColumn);
  }

  // Starts to load a row, and nothing waits for it until it is passed to `own` or `lay_out`. A
  // window takes more than the tile: kCount elements for each lane, from kBefore patches earlier.
  template <int kCount = P::kColumns, int kBefore = 0, class T, Traffic kTraffic, class Limit>
  MATFUSE_INLINE Vec<T, kCount> fetch(OnGrid<const T, kTraffic, Offset> array, Limit limit,
                                      int planes, int rows) const {
    const Offset start =
        array.first + item() * array.item + row(rows) * array.row + plane(planes) * array.plane;
    if constexpr (kTraffic == Traffic::vectors) {
      return load_vector<kCount>(array.buffer + limit(start + on_ring(lane() * P::kColumns)));
    } else if constexpr (kTraffic == Traffic::repeated) {
      return splat<kCount>(array.buffer[limit(start)]);
    } else {
      Vec<T, kCount> cells;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        cells[i] =
            array.buffer[limit(start + on_ring(dealt(i) - kBefore * P::kColumns) * array.column)];
      }
      return cells;
    }
  }

  // A team's table in shared memory has a `place` for each window, and place 0 for other rows.
  template <class T, int kCount>
  MATFUSE_INLINE void lay_out(int place, Vec<T, kCount> fetched) const {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kCount; ++i) *dealt_on_table<T>(place, i) = fetched[i];
    __syncwarp();
  }
  template <class T>
  MATFUSE_INLINE Row<T> take(int place, int patches) const {
    return load_vector<P::kColumns>(on_table<T>(place, lane() + patches));
  }

  template <class T, Traffic kTraffic>
  MATFUSE_INLINE Row<T> own(OnGrid<const T, kTraffic, Offset>, Row<T> fetched) const {
    if constexpr (kTraffic != Traffic::dealt) return fetched;
    lay_out(0, fetched);
    return take<T>(0, 0);
  }

  // Whether the thread's cells of a row are the block's to store.
  MATFUSE_INLINE bool keeps(int planes, int rows) const {
    return keeps_at(kPlane, turn_ + planes) & keeps_at(kRow, top() + team() * P::kRows + rows) &
           keeps_at(kColumn, left() + lane() * P::kColumns);
  }

  // Cells beyond the row's end have gone round the ring, and another thread counts them.
  template <class T>
  MATFUSE_INLINE T sum_in_row(Row<T> cells) const {
    const int count = kWraps ? size(kColumn) - (left() + lane() * P::kColumns) : P::kColumns;
    return combine_pairwise<SumOf<T>, P::kColumns>(
        [&](int i) { return i < count ? cells[i] : T(0); });
  }

  // In a matrix with a column for each thread.
  template <class T>
  static MATFUSE_INLINE void store_own(T* matrix, i64 row, T value) {
    matrix[(row * gridDim.x + blockIdx.x) * (P::kLanes * P::kTeams) + threadIdx.x] = value;
  }

  // `sizes` are the array's own, which may be less than the grid's.
  template <class T, Traffic kTraffic, int V>
  MATFUSE_INLINE void store(OnGrid<T, kTraffic, Offset> array, Coord<int, 4> sizes, int planes,
                            int rows, Vec<T, V> cells) const {
    const int plane = turn_ + planes, row = top() + team() * P::kRows + rows;
    const auto is_kept = [&](int axis, int at) {
      return (at >= first_[axis]) & (at < min(end_[axis], sizes[axis]));
    };
    const bool has_row = is_kept(kItem, item()) & is_kept(kRow, row) & is_kept(kPlane, plane);
    T* const start =
        array.buffer + (array.first + item() * array.item + row * array.row + plane * array.plane);
    if constexpr (kTraffic == Traffic::dealt) {
      __syncwarp();
      store_vector(on_table<T>(0, lane()), cells);
      __syncwarp();
#pragma unroll
      for (int i = 0; i < P::kColumns; ++i) {
        const int column = left() + dealt(i);
        const T cell = *dealt_on_table<T>(0, i);
        if (has_row & is_kept(kColumn, column)) start[column * array.column] = cell;
      }
    } else if (const int column = left() + lane() * P::kColumns;
               has_row & is_kept(kColumn, column)) {
      if constexpr (kTraffic == Traffic::vectors)
        store_vector(start + column, cells);
      else
        start[column / P::kColumns] = cells[0];
    }
  }

  template <class T>
  MATFUSE_INLINE T from_lane(T value, int by) const {
    return by < 0 ? shuffle_up(value, -by) : shuffle_down(value, by);
  }

  // Turns post on the two sides of shared memory by turns, so each needs only one barrier.
  template <class T>
  MATFUSE_INLINE void post(int place, Row<T> cells) const {
    mail<T>(side_, place)[threadIdx.x] = cells;
  }
  template <class T>
  MATFUSE_INLINE Row<T> collect(int place, int teams) const {
    const int sender = min(max(team() + teams, 0), P::kTeams - 1) * P::kLanes + lane();
    return mail<T>(P::kPostedBytes - side_, place)[sender];
  }

 private:
  enum { kItem, kPlane, kRow, kColumn };

  static MATFUSE_INLINE int lane() { return threadIdx.x % P::kLanes; }
  static MATFUSE_INLINE int team() { return P::kTeams == 1 ? 0 : threadIdx.x / P::kLanes; }
  static MATFUSE_INLINE int dealt(int i) { return i * P::kLanes + lane(); }

  MATFUSE_INLINE int size(int axis) const { return int(p_.sizes[axis].size); }
  MATFUSE_INLINE bool keeps_at(int axis, int at) const {
    return (at >= first_[axis]) & (at < end_[axis]);
  }
  MATFUSE_INLINE int top() const { return first_[kRow] - P::kFirstRow; }
  MATFUSE_INLINE int left() const { return first_[kColumn] - P::kFirstColumn; }

  MATFUSE_INLINE int wrapped(int at, int axis) const {
    int rest = at + int(p_.laps[axis]);
    return p_.sizes[axis].split(rest);
  }

  MATFUSE_INLINE int on_ring(int column) const {
    return kWraps ? wrapped(left() + column, kColumn) : left() + column;
  }

  // A gap after each wide patch keeps neighbouring lanes in different banks.
  template <class T>
  static MATFUSE_INLINE T* on_table(int place, int patch) {
    constexpr int kPitch = sizeof(Row<T>) + (sizeof(Row<T>) > 16 ? 16 : 0);
    return reinterpret_cast<T*>(&dynamic_shared<char>() + team() * P::kTableBytes + place +
                                patch * kPitch);
  }
  template <class T>
  static MATFUSE_INLINE T* dealt_on_table(int place, int i) {
    return on_table<T>(place, i * (P::kLanes / P::kColumns) + lane() / P::kColumns) +
           lane() % P::kColumns;
  }

  template <class T>
  static MATFUSE_INLINE Row<T>* mail(int side, int place) {
    return reinterpret_cast<Row<T>*>(&dynamic_shared<char>() + P::kTeams * P::kTableBytes + side +
                                     place * P::kLanes * P::kTeams);
  }

  const P& p_;
  int first_[4], end_[4];     // of the cells that the block stores
  int turn_ = 0, plane_ = 0;  // this turn's plane, before and after it is wrapped
  int end_turn_ = 0;
  int side_ = 0;
};

template <class T, int V>
MATFUSE_INLINE T one_for_each_lane(Vec<T, V> values) {
  T own = values[0];
#pragma unroll
  for (int lane = 1; lane < V; ++lane) own = lane == lane_index() ? values[lane] : own;
  __syncwarp();  // or the values of every call would be loaded at once
  return own;
}

MATFUSE_INLINE bool is_between(int at, i64 first, i64 count) {
  return u32(at - int(first)) < u32(count);
}

// Most blocks test no position, and find a row's elements at fixed distances from its first.
template <class P>
__device__ void halo(const P& p) {
  Tile<P, false> inner(p);
  if constexpr (P::kHasEdges) {
    if (inner.is_inside_row() && p.is_interior(inner)) return p.walk_interior(inner);
  } else if constexpr (P::kTableBytes > 0) {
    if (inner.is_inside_row()) return p.walk(inner);
  }
  Tile<P, true> tile(p);
  p.walk(tile);
}

}  // namespace matfuse::device
