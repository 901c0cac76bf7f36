// Mending on the GPU. Each block judges one tile of the result, and needs no other block.
//
// Where the operands are looked at, there are two sets of tiles: strips of whole rows, and strips
// of whole columns. A term overflows only if a factor of it is huge, and the strip that has that
// factor sees it, so each operand is read once. Two strips that cross store the same bits there.
#pragma once

#include "device/dependent_launch.cuh"
#include "device/index.cuh"
#include "device/vector.cuh"
#include "device/warp.cuh"
#include "kernels/mend/arithmetic.cuh"

namespace matfuse::device {

template <class P>
class MendedTile {
 public:
  MATFUSE_INLINE explicit MendedTile(const P& p) : p_(p) {
    const int set = P::kLooksAtSums ? 0 : blockIdx.y;
    i64 rest = blockIdx.x;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const i64 size = p.tile[3 * set + axis];
      const i64 first = size * p.tiles[3 * set + axis].split(rest);
      tile_[axis] = {Position(first), Position(scalar::minimum(size, p.shape[axis] - first))};
    }
    exists_ = rest == 0;
  }

  MATFUSE_INLINE void run() const {
    if (!exists_) return;
    const bool in_doubt =
        __syncthreads_or(P::kLooksAtSums ? has_sum_in_doubt() : has_huge_factor());
    const bool is_lost =
        in_doubt &&
        !of_block(left_sizes()).stay_in_range(of_block(right_sizes()), depth(), P::kSpills);
    // Even a NaN that is right needs a spill that says so.
    if (is_lost || P::kAlwaysStores || (in_doubt && P::kSpills)) store(is_lost);
  }

 private:
  using T = typename P::Element;
  using Position = typename P::Position;
  using Sizes = mending::Sizes<T>;

  struct Span {
    Position first, size;
  };
  struct Cell {
    Position batch, row, column;
    bool exists;  // if not, it repeats one that does
  };

  // Numbers the cells of a box, with its sides padded to powers of two so that nothing divides.
  template <bool kAlongRows>
  struct Walk {
    Span batches, rows, columns;

    static MATFUSE_INLINE int bits_of(Span span) { return 64 - __clzll(span.size - 1); }
    MATFUSE_INLINE Position count() const {
      return batches.size << (bits_of(rows) + bits_of(columns));
    }

    MATFUSE_INLINE Cell operator[](Position number) const {
      bool exists = true;
      const auto place = [&](Span span, Position offset) {
        exists &= offset < span.size;
        return span.first + scalar::minimum(offset, span.size - 1);
      };
      const auto take = [&](Span span) {
        const Position offset = number & ((Position{1} << bits_of(span)) - 1);
        number >>= bits_of(span);
        return place(span, offset);
      };
      const Position fast = take(kAlongRows ? columns : rows),
                     slow = take(kAlongRows ? rows : columns);
      const Position batch = place(batches, number);
      return {batch, kAlongRows ? slow : fast, kAlongRows ? fast : slow, exists};
    }
  };

  MATFUSE_INLINE T depth() const { return static_cast<T>(p_.depth); }
  MATFUSE_INLINE Walk<true> tile() const { return {tile_[0], tile_[1], tile_[2]}; }
  MATFUSE_INLINE mending::Depths depths_of(Cell cell) const {
    return mending::Depths::of(p_.bands, p_.depth, cell.row, cell.column);
  }

  template <class Functor>
  MATFUSE_INLINE auto index(Position batch, Position row, Position column) const {
    typename Functor::Index at;
    unravel_into<0, Functor::kRank - 2>(at, batch, p_.batch_shape);
    at[Functor::kRank - 2] = row;
    at[Functor::kRank - 1] = column;
    return at;
  }

  template <class Functor>
  MATFUSE_INLINE auto read(const Functor& functor, Position batch, Position row,
                           Position column) const {
    return functor.template compute<1>(index<Functor>(batch, row, column));
  }

  // The block visits each cell's value at least once, with several loads in flight.
  template <class Functor, class Cells, class Visit>
  MATFUSE_INLINE void survey(const Functor& functor, Cells cells, Visit visit) const {
    constexpr int kUnroll = 4;
#pragma unroll 1
    for (Position first = threadIdx.x; first < cells.count(); first += kUnroll * P::kThreads) {
      T values[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const Cell cell = cells[first + u * P::kThreads];
        values[u] = get<0>(read(functor, cell.batch, cell.row, cell.column))[0];
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) visit(values[u], cells[first + u * P::kThreads]);
    }
  }

  MATFUSE_INLINE bool has_sum_in_doubt() const {
    bool found = false;
    const auto look = [&](T sum, Cell cell) {
      const bool has_terms = !P::kBanded || depths_of(cell).first < depths_of(cell).end;
      found |= has_terms && mending::is_in_doubt(sum, depth(), P::kSpills);
    };
    if constexpr (P::kAddsShares) {
      const Walk<P::kSharesAlongRows> cells = {tile_[0], tile_[1], tile_[2]};
      survey(p_.shares, cells, [&](T sum, Cell cell) {
        const auto at = index<typename P::Shares>(cell.batch, cell.row, cell.column);
        if (cell.exists) p_.shares.template store<1>(at, {splat<1>(sum)});
        look(sum, cell);
      });
    } else {
      survey(p_.sums, tile(), look);
    }
    return found;
  }

  MATFUSE_INLINE bool has_huge_factor() const {
    const Sizes own = blockIdx.y == 0 ? left_sizes() : right_sizes();
    return !own.stay_in_range(own, depth(), false);
  }

  // This thread's share of those that the tile's terms are made from.
  template <class Functor, class Cells>
  MATFUSE_INLINE Sizes sizes_of(const Functor& functor, Cells cells) const {
    Sizes sizes;
    survey(functor, cells, [&](T size, Cell) { sizes.add(size); });
    return sizes;
  }
  MATFUSE_INLINE Sizes left_sizes() const {
    return sizes_of(p_.left_size,
                    Walk<P::kLeftAlongRows>{tile_[0], tile_[1], {0, Position(p_.depth)}});
  }
  MATFUSE_INLINE Sizes right_sizes() const {
    return sizes_of(p_.right_size,
                    Walk<P::kRightAlongRows>{tile_[0], {0, Position(p_.depth)}, tile_[2]});
  }

  static MATFUSE_INLINE Sizes of_block(Sizes sizes) {
    constexpr int kWarps = P::kThreads / kWarpSize;
    __shared__ T least[kWarps], greatest[kWarps];
    for (int mask = 1; mask < kWarpSize; mask *= 2) sizes.merge(shuffle_xor(sizes, mask));
    __syncthreads();
    if (lane_index() == 0)
      least[warp_index()] = sizes.least, greatest[warp_index()] = sizes.greatest;
    __syncthreads();
    for (int warp = 0; warp < kWarps; ++warp) sizes.merge({least[warp], greatest[warp]});
    return sizes;
  }

  // A team of threads has each cell.
  MATFUSE_INLINE void store(bool is_lost) const {
    const int member = threadIdx.x % P::kTeam;
#pragma unroll 1
    for (Position first = 0; first < tile().count(); first += P::kThreads / P::kTeam) {
      const Cell cell = tile()[first + threadIdx.x / P::kTeam];
      Vec<T, 1> significand = get<0>(read(p_.sums, cell.batch, cell.row, cell.column));
      Vec<T, 1> exponent = {0};
      if (is_lost) {
        const bool again = cell.exists && mending::is_in_doubt(significand[0], depth(), P::kSpills);
        mending::WideSum sum;
        if (again) add_terms(sum, cell, member);
        for (int mask = 1; mask < P::kTeam; mask *= 2) sum.merge(shuffle_xor(sum, mask));
        if (again) sum.split(significand[0], exponent[0]);
      }
      if (!cell.exists || member != 0) continue;
      const auto at = index<typename P::StoreParts>(cell.batch, cell.row, cell.column);
      p_.store_parts.template store<1>(
          at, p_.store_parts.template compute<1>(at, significand, exponent));
    }
  }

  MATFUSE_INLINE void add_terms(mending::WideSum& sum, Cell cell, int member) const {
    const mending::Depths depths = depths_of(cell);
#pragma unroll 2
    for (i64 k = depths.first + member; k < depths.end; k += P::kTeam) {
      const auto x = read(p_.left_parts, cell.batch, cell.row, k);
      const auto y = read(p_.right_parts, cell.batch, k, cell.column);
      sum.add_product(get<0>(x)[0], get<1>(x)[0], get<0>(y)[0], get<1>(y)[0]);
    }
  }

  const P& p_;
  Span tile_[3];  // batches, rows and columns
  bool exists_;
};

// It mostly has nothing to do, so the next kernel had best be ready.
template <class P>
__device__ void mend(const P& p) {
  let_next_kernel_launch();
  const MendedTile<P> tile(p);
  wait_for_previous_kernel();
  tile.run();
}

}  // namespace matfuse::device
