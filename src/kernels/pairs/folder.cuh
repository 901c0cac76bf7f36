// The middle of every streaming kernel: a tile of scores goes through the program's element-wise
// code, into the totals of its rows and the weights of a second product.
#pragma once

#include "device/tile.cuh"
#include "device/vector.cuh"
#include "kernels/pairs/finish.cuh"
#include "kernels/pairs/share.cuh"
#include "kernels/pairs/totals.cuh"

namespace matfuse::device::pairs {

// What the element-wise code needs of one column. A block computes it once, into shared memory.
template <class P>
struct alignas(P::kColumnAlignment) Column {
  ResultsOf<typename P::OfColumn> values;

  static MATFUSE_INLINE Column at(const P& p, const Matrix<P>& matrix, int column) {
    column = min(column, int(p.columns) - 1);
    return {together(p.of_column.template compute<1>(matrix.index(p.of_column, 0, column)))};
  }
};

template <class P, class Layout>
class Folder {
  static constexpr int kRows = Layout::kRows, kWidth = Layout::kWidth;
  using X = typename P::Lead;
  using Terms = typename P::Terms;
  using RowValues = ResultsOf<typename P::OfRow>;

 public:
  using Pairs = Tile<typename P::Number, kRows, Layout::kColumns>;

  struct Inputs {
    int first;  // column
    const Column<P>* columns;
    Pairs scores[2];
    typename Terms::template Loaded<kWidth> loaded[kRows][Layout::kColumns / kWidth];
  };

  Totals<P> totals[kRows];

  MATFUSE_INLINE Folder(const P& p, const Matrix<P>& matrix, int first_row)
      : p_(p), matrix_(matrix), first_row_(first_row) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      row_values_[r] = together(p.of_row.template compute<1>(matrix.index(p.of_row, row(r), 0)));
    }
  }

  // Starts the loads that differ for each pair, such as a mask's, so that products hide them.
  MATFUSE_INLINE void fetch(Inputs& in) const {
    if (!P::kFetchesEarly || is_ragged(in)) return;
    Pairs::template each<kWidth>([&](int r, int c) {
      in.loaded[r][c / kWidth] = p_.terms.template fetch<kWidth>(index(in, r, c));
    });
  }

  // `sums` are those of the second product so far.
  template <class Sums>
  MATFUSE_INLINE void take(const Inputs& in, Pairs& weights, Sums& sums) {
    if (is_ragged(in)) {
      if constexpr (P::kIsRagged) take<true>(in, weights, sums);
    } else {
      take<false>(in, weights, sums);
    }
#pragma unroll
    for (Totals<P>& row : totals) row.each([](auto& total, auto) { total.settle(); });
  }

  // The largest magnitude in a row of the weights that were last taken.
  MATFUSE_INLINE auto largest(const Pairs& weights, int r) const {
    if constexpr (P::kWeightIsDecay) {
      return largest_decays_[r];
    } else {
      typename P::Number size = 0;
#pragma unroll
      for (int c = 0; c < Layout::kColumns; ++c) size = fmax(size, fabs(weights(r, c)));
#pragma unroll
      for (int mask = 1; mask < Layout::kLanes; mask *= 2)
        size = fmax(size, shuffle_xor(size, mask));
      return size;
    }
  }

  // Once the share's last tile is taken.
  template <class SumsLayout, class Sums>
  MATFUSE_INLINE void leave(const Share<P>& share, Sums& sums) {
    if constexpr (P::kFinishes) {
      finish<SumsLayout>(share, sums);
    } else {
      hand_over<SumsLayout>(share, sums);
    }
  }

 private:
  using Leads = Tile<X, kRows, Layout::kColumns>;

  // How large a term may get before the base moves.
  static constexpr X kSlack = 4;

  // Runs the program's stores, for a share that has all the columns.
  template <class SumsLayout, class Sums>
  MATFUSE_INLINE void finish(const Share<P>& share, Sums& sums) {
    constexpr int V = P::kStoreWidth;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      join_lanes(r);
      Totals<P> all = shuffle(totals[r], 0, Layout::kLanes);
      if constexpr (P::kPeak >= 0) {
        const X factor = all.move_base(all.top(), decay(r));
        if constexpr (P::kWeightsDecay) sums.scale_row(r, factor);
      }
      const int row = first_row_ + Layout::row(r);
      if (row >= p_.rows.size || !has_work(p_, share.flat_row(p_, row))) continue;
      const auto store = [&](const auto& functor, int column, auto own) {
        all.is_doubtful |= store_answers(functor, matrix_.index(functor, row, column), own, all);
      };
      if (Layout::lane() == 0 && share.slab == 0)
        store(p_.store_row, 0, Vec<typename P::Number, 1>{});
      if constexpr (P::kSlab > 0) {
#pragma unroll
        for (int c = 0; c < SumsLayout::kColumns; c += V) {
          const int column = share.slab * P::kSlab + SumsLayout::column(c);
          if (column >= p_.pieces.size * V) continue;
          store(p_.store_sums, column, vector_of<V>([&](int v) { return sums(r, c + v); }));
        }
      }
      if (all.is_doubtful) mark_doubt(p_, share.flat_row(p_, row));
    }
  }

  // Leaves the totals of this share for `finish_piece`.
  template <class SumsLayout, class Sums>
  MATFUSE_INLINE void hand_over(const Share<P>& share, const Sums& sums) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      join_lanes(r);
      const int row = first_row_ + Layout::row(r);
      if (row >= p_.rows.size) continue;
      if (Layout::lane() == 0 && share.slab == 0) {
        static_assert(sizeof(Totals<P>) <= P::kTotalsBytes);
        reinterpret_cast<Totals<P>*>(p_.part_totals)[share.part_row(p_, row)] = totals[r];
        if constexpr (P::kClearsDoubts) {
          if (P::kDoubtsByRow && share.part == 0) p_.doubts[1 + share.flat_row(p_, row)] = false;
          if (share.part_row(p_, row) == 0) p_.doubts[0] = false;
        }
      }
      if constexpr (P::kSlab > 0) {
        constexpr int V = SumsLayout::kWidth;
#pragma unroll
        for (int c = 0; c < SumsLayout::kColumns; c += V) {
          const int column = share.slab * P::kSlab + SumsLayout::column(c);
          if (column >= p_.pitch) continue;
          store_vector(p_.part_sums + share.part_row(p_, row) * p_.pitch + column,
                       vector_of<V>([&](int v) { return sums(r, c + v); }));
        }
      }
    }
  }

  // Rows past the end repeat the last.
  MATFUSE_INLINE int row(int r) const {
    return min(first_row_ + Layout::row(r), int(p_.rows.size) - 1);
  }
  MATFUSE_INLINE auto index(const Inputs& in, int r, int c) const {
    return matrix_.index(p_.terms, row(r), in.first + Layout::column(c));
  }
  MATFUSE_INLINE Decay<P> decay(int r) const {
    return {p_.decay, matrix_.index(p_.decay, row(r), 0)};
  }
  MATFUSE_INLINE bool is_ragged(const Inputs& in) const {
    return P::kIsRagged && in.first + P::kTileColumns > p_.columns;
  }

  // Calls use(r, c, results, lane) for each pair. The results are the lead, the weight, and two
  // factors for each total; the compiler drops the code of those that are not used.
  template <bool kRagged, class Use>
  MATFUSE_INLINE void each_pair(const Inputs& in, const Leads& leads, const Use& use) {
    constexpr int V = kRagged ? 1 : kWidth, kOwn = 5, kOfRow = RowValues::kSize;
    Pairs::template each<V>([&](int r, int c) {
      auto at = index(in, r, c);
      const bool is_inside = !kRagged || at[Terms::kRank - 1] < p_.columns;
      if (!is_inside) at[Terms::kRank - 1] = 0;
      const auto argument = [&](auto position) {
        constexpr int n = position.kValue;
        return vector_of<V>([&](int v) {
          if constexpr (n < 2) {
            return in.scores[n](r, c + v);
          } else if constexpr (n < kOwn) {
            if constexpr (P::kPeak < 0)
              return X(0);
            else
              return n == 2 ? leads(r, c + v) : n == 3 ? totals[r].top() : totals[r].base;
          } else if constexpr (n < kOwn + kOfRow) {
            return get<n - kOwn>(row_values_[r]);
          } else {
            return get<n - kOwn - kOfRow>(in.columns[Layout::column(c) + v].values);
          }
        });
      };
      const auto compute = [&](const auto&... arguments) {
        if constexpr (P::kFetchesEarly && !kRagged) {
          return p_.terms.template finish<V>(at, in.loaded[r][c / V], arguments...);
        } else {
          return p_.terms.template compute<V>(at, arguments...);
        }
      };
      const auto results =
          call_with<kOwn + kOfRow + decltype(Column<P>::values)::kSize>(compute, argument);
#pragma unroll
      for (int v = 0; v < V; ++v) {
        if (is_inside) use(r, c + v, results, v);
      }
    });
  }

  template <bool kRagged, class Sums>
  MATFUSE_INLINE void take(const Inputs& in, Pairs& weights, Sums& sums) {
    Leads leads = {};
    if constexpr (P::kPeak >= 0) {
      Vec<X, kRows> tops = splat<kRows>(P::Peak::identity());
      each_pair<kRagged>(in, Leads{}, [&](int r, int c, const auto& results, int v) {
        leads(r, c) = get<0>(results)[v];
        note_doubt<0>(r, results, v);
        tops[r] = combined<typename P::Peak>(tops[r], leads(r, c));
      });
      bool is_behind = false;
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        if (P::kSlab > 0) tops[r] = peak_of_lanes(tops[r]);  // a row's weights must have one base
        totals[r].raise_top(combined<typename P::Peak>(totals[r].top(), tops[r]), decay(r));
        largest_decays_[r] = decay(r)(tops[r], totals[r].base);
        is_behind |= largest_decays_[r] > kSlack;
      }
      if (is_behind) catch_up(sums);
    }
    weights = {};
    each_pair<kRagged>(in, leads, [&](int r, int c, const auto& results, int v) {
      weights(r, c) = get<1>(results)[v];
      note_doubt<(P::kPeak >= 0)>(r, results, v);
      totals[r].each([&](auto& total, auto position) {
        constexpr int n = 2 + 2 * position.kValue;
        if constexpr (position.kValue != P::kPeak) {
          total.add(get<n>(results)[v], get<n + 1>(results)[v], in.first + Layout::column(c));
        }
      });
    });
  }

  template <class Sums>
  MATFUSE_INLINE void catch_up(Sums& sums) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const bool moves = largest_decays_[r] > kSlack;
      const X factor = totals[r].move_base(moves ? totals[r].top() : totals[r].base, decay(r));
      if constexpr (P::kWeightsDecay) sums.scale_row(r, factor);
      if (moves) largest_decays_[r] = 1;
    }
  }

  // See division.hpp.
  template <int kWhich, class Results>
  MATFUSE_INLINE void note_doubt(int r, const Results& results, int v) {
    if constexpr (P::kDividesQuickly) {
      totals[r].is_doubtful |= get<Results::kSize - 2 + kWhich>(results)[v];
    }
  }

  static MATFUSE_INLINE X peak_of_lanes(X x) {
#pragma unroll
    for (int mask = 1; mask < Layout::kLanes; mask *= 2) {
      x = combined<typename P::Peak>(x, shuffle_xor(x, mask));
    }
    return x;
  }

  MATFUSE_INLINE void join_lanes(int r) {
    Totals<P>& own = totals[r];
    if constexpr (P::kPeak >= 0 && P::kSlab == 0) {
      own.raise_top(peak_of_lanes(own.top()), decay(r));
      own.move_base(peak_of_lanes(own.base), decay(r));
    }
#pragma unroll
    for (int mask = 1; mask < Layout::kLanes; mask *= 2) own.merge(shuffle_xor(own, mask));
  }

  const P& p_;
  const Matrix<P> matrix_;
  const int first_row_;
  RowValues row_values_[kRows];
  X largest_decays_[kRows];
};

}  // namespace matfuse::device::pairs
