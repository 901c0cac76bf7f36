// The pieces of an item's unrolled code, P::run. The teams of a warp take the same path, and
// exchange values only among themselves, so a block has no barrier.
#pragma once

#include "kernels/items/items.cuh"

namespace matfuse::device {

// Rows in shared memory, in pieces of kWidth elements. An odd pitch puts them in different banks.
template <class T, int kColumns, int kWidth>
struct RowTile {
  using Piece = Vec<T, kWidth>;
  static constexpr int kPerRow = kColumns / kWidth, kPitch = kPerRow | 1;
  char* bytes;

  MATFUSE_INLINE Piece& at(u32 row, u32 piece) const {
    return reinterpret_cast<Piece*>(bytes)[row * kPitch + piece];
  }
  MATFUSE_INLINE Piece& nth(u32 piece) const {
    return at(0, piece + piece / kPerRow * (kPitch - kPerRow));
  }

  MATFUSE_INLINE Vec<T, kColumns> row(u32 number) const {
    Vec<T, kColumns> values;
#pragma unroll
    for (int i = 0; i < kPerRow; ++i) {
      const Piece piece = at(number, i);
#pragma unroll
      for (int j = 0; j < kWidth; ++j) values[i * kWidth + j] = piece[j];
    }
    return values;
  }

  MATFUSE_INLINE void set_row(u32 number, const Vec<T, kColumns>& values) const {
#pragma unroll
    for (int i = 0; i < kPerRow; ++i) {
      Piece piece;
#pragma unroll
      for (int j = 0; j < kWidth; ++j) piece[j] = values[i * kWidth + j];
      at(number, i) = piece;
    }
  }
};

// Teams past the last item repeat it and store nothing, and so do lanes past an item's last row.
template <int kLanes, int kThreads, int kTileBytes>
struct WarpTeam {
  static constexpr int kTeams = kWarpSize / kLanes;

  u32 lane = threadIdx.x % kLanes;
  u32 place = threadIdx.x % kWarpSize / kLanes;  // in the warp
  u32 warp = shuffle(warp_index(), 0);  // which shows the assembler that a warp leaves as a whole
  char* tile = &dynamic_shared<char>() + warp * kTileBytes;
  i64 first = (i64(blockIdx.x) * (kThreads / kWarpSize) + warp) * kTeams;
  u32 real_teams;
  i64 item;
  bool is_real;

  MATFUSE_INLINE explicit WarpTeam(i64 items)
      : real_teams(min(items - first, i64(kTeams))),
        item(first + min(place, real_teams - 1)),
        is_real(place < real_teams) {}

  MATFUSE_INLINE bool is_among(u32 lanes) const { return (lanes & 1U << lane) != 0; }

  // Not by `shuffle`, whose words the compiler leaves in local memory when code is this long.
  template <class T>
  static MATFUSE_INLINE T from_lane(T value, int lane) {
    if constexpr (__is_class(T)) {
      const auto [head, tail] = value;
      return {from_lane(head, lane), from_lane(tail, lane)};
    } else {
      return T(__shfl_sync(kAllLanes, +value, lane, kLanes));
    }
  }

  // Of the first `count` lanes' values, for all lanes.
  template <class Op>
  MATFUSE_INLINE auto combined(typename Op::Value value, u32 count) const {
    if (lane >= count) value = Op::identity();
#pragma unroll
    for (int mask = 1; mask < kLanes; mask *= 2)
      value = Op::combine(value, from_lane(value, lane ^ mask));
    return value;
  }

  // The warp reads its items, which lie end to end, as one run. Each lane gets a row of its own.
  template <int kRows, int kColumns, int kWidth, class T>
  MATFUSE_INLINE Vec<T, kColumns> read_rows(const T* items) const {
    using Tile = RowTile<T, kColumns, kWidth>;
    const auto* run = reinterpret_cast<const Tile::Piece*>(items + first * (kRows * kColumns));
    typename Tile::Piece pieces[Tile::kPerRow] = {};
    each_piece<kRows * Tile::kPerRow>([&](int turn, u32 i) { pieces[turn] = run[i]; });
    __syncwarp();
    each_piece<kRows * Tile::kPerRow>([&](int turn, u32 i) { Tile{tile}.nth(i) = pieces[turn]; });
    __syncwarp();
    return Tile{tile}.row(min(place, real_teams - 1) * kRows + min(lane, kRows - 1U));
  }

  template <int kRows, int kWidth, class T, int kColumns>
  MATFUSE_INLINE void write_rows(T* items, const Vec<T, kColumns>& row) const {
    using Tile = RowTile<T, kColumns, kWidth>;
    auto* run = reinterpret_cast<Tile::Piece*>(items + first * (kRows * kColumns));
    share<kRows>(Tile{tile}, row);
    each_piece<kRows * Tile::kPerRow>([&](int, u32 i) { run[i] = Tile{tile}.nth(i); });
  }

  // Each lane gives a row of its item, and gets a column.
  template <int kRows, class T, int kColumns>
  MATFUSE_INLINE Vec<T, kRows> transposed(const Vec<T, kColumns>& row) const {
    const RowTile<T, kColumns, 1> rows{tile};
    share<kRows>(rows, row);
    Vec<T, kRows> column;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      column[i] = rows.at(place * kRows + i, min(lane, kColumns - 1U))[0];
    }
    return column;
  }

 private:
  template <int kRows, class Tile, class Row>
  MATFUSE_INLINE void share(const Tile& rows, const Row& row) const {
    __syncwarp();
    if (lane < kRows) rows.set_row(place * kRows + lane, row);
    __syncwarp();
  }

  template <int kPerItem, class Visit>
  MATFUSE_INLINE void each_piece(const Visit& visit) const {
#pragma unroll
    for (int turn = 0; turn < ceil_div(kTeams * kPerItem, kWarpSize); ++turn) {
      const u32 piece = turn * kWarpSize + lane_index();
      if (piece < real_teams * kPerItem) visit(turn, piece);
    }
  }
};

template <class Total, class... Factors>
MATFUSE_INLINE Total with_term(Total total, Factors... factors) {
  total.add(factors...);
  return total;
}

template <class P>
MATFUSE_INLINE void unrolled_items(const P& p) {
  const WarpTeam<P::kLanes, P::kThreads, P::kTileBytes> team(p.item_count);
  if (team.first < p.item_count) p.run(team);
}

}  // namespace matfuse::device
