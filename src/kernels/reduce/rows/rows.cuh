// Several reductions of each row, and the maps between and after them, in one pass over memory.
//
// A team of threads holds a row in its registers. `p.code` gives every reduction's operand and all
// that is stored, from the held values and the totals. It is called again for each of those, and
// the compiler drops what a call does not use, and reuses earlier calls' branch-free arithmetic.
//
// A team is part of a block, a whole one or, on Hopper, all the blocks of a cluster.
#pragma once

#include "device/cluster.cuh"
#include "kernels/axis_groups.cuh"
#include "kernels/reduce/overflow.cuh"

namespace matfuse::device {

template <class P, class... Ops>
class HeldRow {
 public:
  MATFUSE_INLINE HeldRow(const P& p, Tuple<Ops...>) : p_(p) {
    const Position row = Position{blockIdx.x / kBlocks} * kTeams + threadIdx.x / P::kTeam;
    has_row_ = row < static_cast<Position>(p.rows);
    row_ = has_row_ ? row : 0;
  }

  MATFUSE_INLINE void run() {
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) {
      held_[u] = p_.load.template compute<V>(load_index(p_, row_, element(u)));
    }
    if constexpr (kBlocks > 1) open_exchanges(exchanges());
    reduce<0, Ops...>();
    if (!has_row_) return;
    store_elements();
    if (member() == 0) store_row();
  }

 private:
  static constexpr int V = P::kWidth;
  static constexpr int kBlocks = ceil_div(P::kTeam, P::kThreads);  // for each team
  static constexpr int kTeams = ceil_div(P::kThreads, P::kTeam);   // in each block
  using Position = typename P::Position;
  using Code = typename P::Code;
  using Loaded = typename Code::template Loaded<V>;
  using Results = typename Code::template Results<V>;
  static constexpr int kFirstOperand = Results::kSize - sizeof...(Ops);

  static MATFUSE_INLINE int member() {
    return blockIdx.x % kBlocks * P::kThreads + threadIdx.x % P::kTeam;
  }

  static MATFUSE_INLINE auto& exchanges() {
    __shared__ Tuple<ClusterExchange<typename Ops::Value, kBlocks, P::kThreads>...> all;
    return all;
  }

  // A vector past the row's end repeats the first, so that no load needs a branch.
  MATFUSE_INLINE bool exists(int u) const {
    return u < P::kUnroll - 1 || u * P::kTeam + member() < int(p_.vectors);
  }
  MATFUSE_INLINE int element(int u) const { return exists(u) ? (u * P::kTeam + member()) * V : 0; }

  MATFUSE_INLINE auto index(int u) const {
    return locate<Code, P::kCodeSplit>(p_.code_shape, row_, element(u));
  }

  MATFUSE_INLINE Results evaluate(int u, const Loaded& loaded) const {
    const auto finish = [&](const auto&... all) {
      return p_.code.template finish<V>(index(u), loaded, all...);
    };
    const auto with = [&](auto... totals) { return spread(finish, held_[u], splat<V>(totals)...); };
    return spread(with, totals_);
  }

  // A stage's operand needs only the held values and the earlier totals, so the rest may be zeros.
  template <int kStage, class Op, class... Later>
  MATFUSE_INLINE void reduce() {
    const auto share = combine_pairwise<Op, P::kUnroll>([&](int u) {
      const Results results = evaluate(u, Loaded{});
      const auto operands = get<kFirstOperand + kStage>(results);
      const auto total =
          combine_pairwise<Op, V>([&](int lane) { return typename Op::Value(operands[lane]); });
      return exists(u) ? total : Op::identity();
    });
    get<kStage>(totals_) =
        answer_in(Op::combine(Op::identity(), combine_members<kStage, Op>(share)));
    if constexpr (sizeof...(Later) > 0) reduce<kStage + 1, Later...>();
  }

  // All members take the same lanes' totals, since the larger of 0 and -0 depends on their order.
  // Each stage has shared memory of its own, and so needs only one barrier.
  template <int kStage, class Op>
  static MATFUSE_INLINE auto combine_members(typename Op::Value share) {
    share = combine_lanes<Op, 1, P::kTeam>(share);
    if constexpr (P::kTeam <= kWarpSize) {
      return shuffle(share, 0, P::kTeam);
    } else if constexpr (kBlocks > 1) {
      constexpr int kWarps = P::kTeam / kWarpSize;
      auto& exchange = get<kStage>(exchanges());
      exchange.trade(share);
      share = combine_pairwise<Op, ceil_div(kWarps, kWarpSize)>([&](int turn) {
        const int warp = turn * kWarpSize + lane_index();
        return warp < kWarps ? exchange[warp] : Op::identity();
      });
      return shuffle(combine_lanes<Op, 1, kWarps>(share), 0);
    } else {
      constexpr int kWarps = P::kTeam / kWarpSize;
      __shared__ Vec<typename Op::Value, kWarps> shares[kTeams];
      auto& ours = shares[threadIdx.x / P::kTeam];
      if (lane_index() == 0) ours[warp_index() % kWarps] = share;
      __syncthreads();
      return combine_pairwise<Op, kWarps>([&](int warp) { return ours[warp]; });
    }
  }

  // Every load is issued before the first store.
  MATFUSE_INLINE void store_elements() const {
    Loaded loaded[P::kUnroll];
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) loaded[u] = p_.code.template fetch<V>(index(u));
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) {
      if (exists(u)) p_.code.template store<V>(index(u), evaluate(u, loaded[u]));
    }
  }

  MATFUSE_INLINE void store_row() const {
    const auto at = store_index(p_, row_, 0);
    const auto compute = [&](auto... totals) {
      return p_.store.template compute<1>(at, splat<1>(totals)...);
    };
    p_.store.template store<1>(at, spread(compute, totals_));
  }

  const P& p_;
  bool has_row_;  // the last block's spare teams repeat row 0, and store nothing
  Position row_;
  typename P::Load::template Results<V> held_[P::kUnroll];
  Tuple<decltype(answer_in(Ops::identity()))...> totals_ = {};
};

template <class P>
__device__ void reduce_rows(const P& p) {
  HeldRow(p, typename P::Ops{}).run();
}

}  // namespace matfuse::device
