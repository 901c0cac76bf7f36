// The general reduction. A team of threads, from one thread to a whole block, shares a segment.
//
// Neighbouring threads always read neighbouring memory. Where that runs along the segments, they
// are members of one team. Where it runs across them (kAcross), they are in neighbouring teams,
// and each team has a vector of segments. With too few segments to fill the GPU (kSplit), several
// blocks take a part of each, and the last to finish combines the parts in their fixed order.
#pragma once

#include "kernels/axis_groups.cuh"
#include "kernels/reduce/overflow.cuh"

namespace matfuse::device {

template <class P>
struct ReductionTeam {
  using Op = typename P::Op;
  using Value = typename Op::Value;
  using Position = typename P::Position;

  static constexpr int kTeams = P::kThreads / P::kTeam;
  static constexpr int kOwned = P::kAcross ? P::kWidth : 1;  // segments
  static constexpr int kRun = P::kAcross ? 1 : P::kWidth;    // elements of each in one load
  static constexpr int kSpacing = P::kAcross ? kTeams : 1;   // threads from member to member
  using Totals = Vec<Value, kOwned>;

  const P& p;
  int member;
  Position segment;

  MATFUSE_INLINE ReductionTeam(const P& p, u32 group)
      : p(p),
        member(threadIdx.x / kSpacing % P::kTeam),
        segment((Position{group} * kTeams +
                 (P::kAcross ? threadIdx.x % kTeams : threadIdx.x / P::kTeam)) *
                kOwned) {}

  // The last block's spare teams only keep the others company at shuffles and barriers.
  MATFUSE_INLINE bool has_work() const { return segment < static_cast<Position>(p.segments); }
  MATFUSE_INLINE bool leads() const { return member == 0 && has_work(); }

  // This member's share of part number `part` of the input.
  MATFUSE_INLINE Totals read_input(u32 part, u32 parts) const {
    constexpr int kBatch = P::kTeam * P::kUnroll;
    const Position length = has_work() ? p.length : 0;
    const Position loads = length / kRun;
    RunningTotal<Op> running[kOwned];
#pragma unroll 1
    for (Position next = Position{part} * kBatch + member; next < loads; next += parts * kBatch) {
      if (next + (kBatch - P::kTeam) < loads) {
        add_batch(running, next, [](Position) { return true; });
      } else {
        add_batch(running, next, [=](Position load) { return load < loads; });
      }
    }
    read_ragged_end(part, [&](Value value) { running[0].add(value); });
    return totals_of(running);
  }

  // The same, scaled down, and with few registers.
  MATFUSE_INLINE Totals read_scaled_input(u32 part, u32 parts) const {
    constexpr int kBatch = P::kTeam * P::kUnroll;
    const Position length = has_work() ? p.length : 0;
    const Position loads = length / kRun;
    Totals totals = identities();
    const auto add = [&](int i, Value term) {
      totals[i] = Op::combine(totals[i], Sums<Op>::scaled_down(term));
    };
#pragma unroll 1
    for (Position first = Position{part} * kBatch; first < loads; first += parts * kBatch) {
#pragma unroll 1
      for (Position next = first + member; next < first + kBatch && next < loads;
           next += P::kTeam) {
        const auto results =
            p.load.template compute<P::kWidth>(load_index(p, segment, next * kRun));
#pragma unroll
        for (int i = 0; i < P::kWidth; ++i) add(i / kRun, operand_at<Op>(results, i));
      }
    }
    read_ragged_end(part, [&](Value value) { add(0, value); });
    return totals;
  }

  // Whether the totals of any team that meets this one must be made again.
  MATFUSE_INLINE bool any_overflows(const Totals& totals) const {
    bool overflows = false;
#pragma unroll
    for (const Value& total : totals.lanes) overflows |= leads() && Sums<Op>::overflow(total);
    constexpr bool kWarpsMeet = P::kTeam > 1 && kSpacing * P::kTeam > kWarpSize;
    return kWarpsMeet ? __syncthreads_or(overflows) : __any_sync(kAllLanes, overflows);
  }

  MATFUSE_INLINE Totals& partial(u32 part) const {
    return *reinterpret_cast<Totals*>(p.partials + part * p.segments + segment);
  }

  // This member's share of what the blocks found.
  MATFUSE_INLINE Totals read_partials(u32 parts) const {
    RunningTotal<Op> running[kOwned];
#pragma unroll 4
    for (u32 part = member; part < (has_work() ? parts : 0); part += P::kTeam) {
      const Totals totals = partial(part);
#pragma unroll
      for (int i = 0; i < kOwned; ++i) running[i].add(totals[i]);
    }
    return totals_of(running);
  }

  // The same, scaled down. A part whose own sum is not finite has left that among a second `parts`.
  MATFUSE_INLINE Totals read_scaled_partials(u32 parts) const {
    Totals totals = identities();
#pragma unroll 1
    for (u32 part = member; part < (has_work() ? parts : 0); part += P::kTeam) {
#pragma unroll
      for (int i = 0; i < kOwned; ++i) {
        const Value own = partial(part)[i];
        totals[i] = Op::combine(totals[i], Sums<Op>::overflow(own) ? partial(parts + part)[i]
                                                                   : Sums<Op>::scaled_down(own));
      }
    }
    return totals;
  }

  // The leader gets the whole team's totals. What is rare takes few registers.
  template <bool kIsRare = false>
  MATFUSE_INLINE Totals combine_members(Totals totals) const {
    constexpr int kSpan = kSpacing * P::kTeam;
    constexpr int kJump = kSpacing > kWarpSize ? kSpacing : kWarpSize;
#pragma unroll
    for (Value& total : totals.lanes) total = combine_lanes<Op, kSpacing, kSpan>(total);
    if constexpr (kSpan > kJump) {
      Totals* const shares = room_for_shares();
      if (member * kSpacing % kJump == 0) shares[threadIdx.x] = totals;
      __syncthreads();
      if (member == 0 && kIsRare) {
#pragma unroll 1
        for (int share = kJump; share < kSpan; share += kJump) {
#pragma unroll
          for (int i = 0; i < kOwned; ++i)
            totals[i] = Op::combine(totals[i], shares[threadIdx.x + share][i]);
        }
      } else if (member == 0) {
#pragma unroll
        for (int i = 0; i < kOwned; ++i) {
          totals[i] = combine_pairwise<Op, kSpan / kJump>(
              [&](int share) { return shares[threadIdx.x + share * kJump][i]; });
        }
      }
    }
    return totals;
  }

  MATFUSE_INLINE void store(const Totals& totals) const {
    store_totals<kOwned>(p.store, store_index(p, segment, 0), [&](int i) { return totals[i]; });
  }

 private:
  // All of a batch's loads are in flight before the first is used.
  template <class Exists>
  MATFUSE_INLINE void add_batch(RunningTotal<Op>* running, Position first, Exists exists) const {
    typename P::Load::Index at[P::kUnroll];
    typename P::Load::template Loaded<P::kWidth> loaded[P::kUnroll] = {};
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) {
      const Position load = first + u * P::kTeam;
      at[u] = load_index(p, segment, load * kRun);
      if (exists(load)) loaded[u] = p.load.template fetch<P::kWidth>(at[u]);
    }
    Value values[P::kUnroll][kOwned];
#pragma unroll
    for (int u = 0; u < P::kUnroll; ++u) {
#pragma unroll
      for (Value& value : values[u]) value = Op::identity();
      if (!exists(first + u * P::kTeam)) continue;
      const auto results = p.load.template finish<P::kWidth>(at[u], loaded[u]);
#pragma unroll
      for (int i = 0; i < kOwned; ++i) {
        values[u][i] =
            combine_pairwise<Op, kRun>([&](int j) { return operand_at<Op>(results, j); }, i);
      }
    }
#pragma unroll
    for (int i = 0; i < kOwned; ++i) {
      running[i].add(combine_pairwise<Op, P::kUnroll>([&](int u) { return values[u][i]; }));
    }
  }

  template <class Add>
  MATFUSE_INLINE void read_ragged_end(u32 part, const Add& add) const {
    if constexpr (P::kRagged) {
      const Position length = has_work() ? p.length : 0;
#pragma unroll 1
      for (Position next = length / kRun * kRun + member; next < length && part == 0;
           next += P::kTeam) {
        const auto results = p.load.template compute<1>(load_index(p, segment, next));
        add(operand_at<Op>(results, 0));
      }
    }
  }

  static MATFUSE_INLINE Totals* room_for_shares() {
    __shared__ Totals shares[P::kThreads];
    return shares;
  }

  static MATFUSE_INLINE Totals identities() { return splat<kOwned>(Op::identity()); }

  static MATFUSE_INLINE Totals totals_of(const RunningTotal<Op>* running) {
    Totals totals;
#pragma unroll
    for (int i = 0; i < kOwned; ++i) totals[i] = running[i].total();
    return totals;
  }
};

// True in the last of `blocks` blocks to call it, which then sees what the others wrote before
// they did. The counter wraps to zero, ready for the next launch.
MATFUSE_INLINE bool is_last_to_arrive(u32* arrivals, u32 blocks) {
  __shared__ bool is_last;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(arrivals, blocks - 1) == blocks - 1;
    __threadfence();
  }
  __syncthreads();
  return is_last;
}

template <class P>
MATFUSE_INLINE void store_mended(const P& p, typename ReductionTeam<P>::Totals totals) {
  const ReductionTeam<P> team(p, blockIdx.x);
  auto scaled = totals;
  if constexpr (P::kSplit) {
    scaled = team.template combine_members<true>(team.read_scaled_partials(gridDim.y));
  } else {
    scaled = team.template combine_members<true>(team.read_scaled_input(0, 1));
  }
#pragma unroll
  for (int i = 0; i < team.kOwned; ++i) {
    totals[i] = Sums<typename P::Op>::mended(totals[i], scaled[i]);
  }
  if (team.leads()) team.store(totals);
}

template <class P>
MATFUSE_INLINE void keep_scaled_part(const P& p) {
  const ReductionTeam<P> team(p, blockIdx.x);
  const auto scaled =
      team.template combine_members<true>(team.read_scaled_input(blockIdx.y, gridDim.y));
  if (team.leads()) team.partial(gridDim.y + blockIdx.y) = scaled;
}

template <class P>
__device__ void reduce_teams(const P& p) {
  const u32 group = blockIdx.x;
  const u32 part = P::kSplit ? blockIdx.y : 0;
  const u32 parts = P::kSplit ? gridDim.y : 1;
  const ReductionTeam<P> team(p, group);

  auto totals = team.combine_members(team.read_input(part, parts));
  if constexpr (P::kSplit) {
    if (team.leads()) team.partial(part) = totals;
    if constexpr (P::kMends) {
      if (team.any_overflows(totals)) keep_scaled_part(p);
    }
    if (!is_last_to_arrive(p.arrivals + group, parts)) return;
    totals = team.combine_members(team.read_partials(parts));
  }
  if constexpr (P::kMends) {
    if (team.any_overflows(totals)) return store_mended(p, totals);
  }
  if (team.leads()) team.store(totals);
}

}  // namespace matfuse::device
