// A whole loop of `state = after(state, before(state) @ fixed)` in one kernel. Each block keeps one
// tile of the state, and packs it as one k block of the next step's left operand. Rows never mix,
// so only the blocks of one band of rows wait for each other, and meanwhile `fixed` keeps flowing,
// and each multiplies its own tile.
#pragma once

#include "kernels/matmul/split/pipeline.cuh"
#include "kernels/matmul/split/state.cuh"

namespace matfuse::device {
namespace split {

template <class P>
class LoopBlock {
  static_assert(P::kTileN == P::kTileK);
  using Position = typename Pipeline<P>::Position;
  using State = Sums<P::kTileN>;
  using Operand = PackedState<P::kTileK>;
  static constexpr int V = P::After::kWidth;
  static constexpr int kLineBytes = Pipeline<P>::kLineBytes;

 public:
  struct Shared {
    Pipeline<P> pipeline;
    Barrier published;
    alignas(16) Line columns[P::kTileN];
  };

  MATFUSE_INLINE LoopBlock(const P& p, Shared& shared) : p_(p), shared_(shared) {}

  MATFUSE_INLINE void feed_state() {
    Position at;
#pragma unroll 1
    for (i64 step = 0; step < p_.count; ++step) {
      shared_.published.wait(step % 2);
      shared_.pipeline.accept_left(at);
      at.advance();
      release_increment(counter());
      fence_async_shared();
      while (int(acquire_load(counter()) - arrivals_by(step)) < 0) {
      }
      fence_async_global();
      const Operand left = operand(step);
#pragma unroll 1
      for (int i = 1; i < k_blocks(); ++i, at.advance()) {
        shared_.pipeline.load_left(at, left.tile(k_block(i)), left.rows(k_block(i)));
      }
    }
    // The last to leave finds that every wait is over, and clears the counter for the next call.
    if (atomicAdd(counter(), 1) + 1 == arrivals_by(p_.count)) *counter() = 0;
  }

  MATFUSE_INLINE void feed_fixed() {
    Position at;
#pragma unroll 1
    for (i64 step = 0; step < p_.count; ++step) {
#pragma unroll 1
      for (int i = 0; i < k_blocks(); ++i, at.advance()) {
        shared_.pipeline.load_right(
            at, p_.right_packed + (k_block(i) * p_.right_count + column()) * kLineBytes);
      }
    }
  }

  MATFUSE_INLINE void run() {
    State state;
    each_piece([&](int r, int c) {
      state.set_piece(r, c, get<0>(p_.ends.template compute<V>(place(r, c))));
    });
    Position at;
    Turns<2>::open();
#pragma unroll 1
    for (i64 step = 0; step < p_.count; ++step) {
      publish(step, at, state);
      advance(step, at, state);
    }
    Turns<2>::close();
    each_piece([&](int r, int c) {
      if (is_inside(r, c)) p_.ends.template store<V>(place(r, c), {state.template piece<V>(r, c)});
    });
  }

 private:
  static MATFUSE_INLINE int row() { return blockIdx.y * kBlockM; }
  static MATFUSE_INLINE int column() { return blockIdx.x * P::kTileN; }
  static MATFUSE_INLINE int k_blocks() { return gridDim.x; }

  // A block takes its own first, and then the others in the order that its neighbours do.
  static MATFUSE_INLINE int k_block(int i) { return i == 0 ? blockIdx.x : i - (i <= blockIdx.x); }

  // Each block of the band arrives once for each step, and not before the last step's all have.
  MATFUSE_INLINE u32* counter() const { return p_.counters + blockIdx.y * P::kCounterStride; }
  static MATFUSE_INLINE u32 arrivals_by(i64 step) { return u32(step + 1) * gridDim.x; }

  // It is kept twice over, for even and odd steps.
  MATFUSE_INLINE Operand operand(i64 step) const {
    const int line = (int(step % 2) * gridDim.y + blockIdx.y) * gridDim.x * kBlockM;
    return {p_.state_packed + line * kLineBytes, p_.state_exact + line * P::kTileK,
            p_.state_lines + line};
  }

  template <class Fn>
  static MATFUSE_INLINE void each_piece(Fn fn) {
    State::template each<V>(fn);
  }

  MATFUSE_INLINE bool is_inside(int r, int c) const {
    return row() + State::row(r) < p_.m && column() + State::column(c) < p_.n;
  }

  // Where a piece of the state lies, drawn back inside the matrix.
  MATFUSE_INLINE typename P::Ends::Index place(int r, int c) const {
    return {min(row() + State::row(r), int(p_.m) - 1),
            min(column() + State::column(c), int(p_.n) - V)};
  }

  template <class Functor>
  MATFUSE_INLINE typename Functor::Index place(i64 step, int r, int c) const {
    using Offset = typename Functor::Offset;
    return {Offset(step), Offset(place(r, c)[0]), Offset(place(r, c)[1])};
  }

  // Hands the band this block's part of the left operand of `step`.
  MATFUSE_INLINE void publish(i64 step, Position at, const State& state) {
    State values;
    each_piece([&](int r, int c) {
      const auto made = p_.before.template compute<V>(place<typename P::Before>(step, r, c),
                                                      state.template piece<V>(r, c));
#pragma unroll
      for (int v = 0; v < V; ++v) values(r, c + v) = is_inside(r, c) ? get<0>(made)[v] : 0;
    });
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      operand(step).write_row(blockIdx.x, State::row(r), r, values, shared_.pipeline.left_of(at),
                              shared_.pipeline.rows_of(at));
    }
    shared_.published.arrive();
  }

  MATFUSE_INLINE void advance(i64 step, Position& at, State& state) {
    using After = typename P::After;
    const auto fetch = [&](int r, int c) {
      return p_.after.template fetch<V>(place<After>(step, r, c));
    };
    // After the product, the whole band would wait for these loads.
    typename After::template Loaded<V> loaded[2][State::kColumns / V];
    if constexpr (P::kLoadsEarly) each_piece([&](int r, int c) { loaded[r][c / V] = fetch(r, c); });

    const State sums = product(step, at);
    each_piece([&](int r, int c) {
      const auto next = p_.after.template finish<V>(
          place<After>(step, r, c), P::kLoadsEarly ? loaded[r][c / V] : fetch(r, c),
          state.template piece<V>(r, c), sums.template piece<V>(r, c));
      state.set_piece(r, c, get<0>(next));
    });
  }

  MATFUSE_INLINE State product(i64 step, Position& at) {
    ScaledSums<P::kTileN> sums = {};
    shared_.pipeline.sum_scaled_stages(at, k_blocks(), sums);
    const Operand left = operand(step);
    const Operands<Operand, typename P::Right> source{
        {left, {0, 0}, kBlockM}, {p_.right, {column(), 0}, int(p_.n)}, 0, int(p_.n)};
    const u32 doubtful = sums.template unscale<P::kPartColumns, true>(shared_.columns);
    repair<P>(sums, doubtful, source, [](double sum, int, int) { return sum; });
    return sums;
  }

  const P& p_;
  Shared& shared_;
};

}  // namespace split

template <class P>
__device__ void split_loop(const P& p) {
  auto& shared = dynamic_shared<typename split::LoopBlock<P>::Shared>();
  if (threadIdx.x < P::kTileN) {
    shared.columns[threadIdx.x] = p.right_lines[blockIdx.x * P::kTileN + threadIdx.x];
  }
  if (threadIdx.x == 0) shared.published.init(split::kConsumers);
  shared.pipeline.init();
  split::LoopBlock<P> block(p, shared);
  split::specialize(
      [&] {
        if (threadIdx.x == split::kConsumers) block.feed_state();
        if (threadIdx.x == split::kConsumers + kWarpSize) block.feed_fixed();
      },
      [&] { block.run(); });
}

}  // namespace matfuse::device
