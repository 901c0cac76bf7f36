// Moments: two passes over a block while it is in the cache, and then the rule that joins them.
#include <algorithm>

#include "blocks/evaluator.hpp"
#include "device/moments.hpp"
#include "kernels/reduce/cpu/folder.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::kernels::reduce {
namespace {

using blocks::Extents;
using scalar::Moments;

template <class T>
class MomentFolder : public Folder {
 public:
  explicit MomentFolder(i64 most_lanes) : pitch_(blocks::padded_bytes(most_lanes, sizeof(T))) {}

  i64 state_bytes() const override { return 4 * pitch_; }
  std::vector<i64> answers() const override { return {0, pitch_, 2 * pitch_}; }

  void fold(std::byte* state, const std::byte* block, Extents extents, i64 /*position*/,
            std::array<std::byte*, 2> work) const override {
    fold_(reinterpret_cast<const T*>(block), extents, reinterpret_cast<T*>(work[0]),
          state_at(state));
  }

  void join(std::byte* state, const std::byte* earlier, const std::byte* later,
            i64 lanes) const override {
    join_(state_at(state), state_at(const_cast<std::byte*>(earlier)),
          state_at(const_cast<std::byte*>(later)), lanes);
  }

 private:
  static constexpr i64 kSpan = 128;  // sums that are kept side by side

  struct State {
    T* centres;
    T* firsts;
    T* seconds;
    T* counts;

    Moments<T> operator[](i64 i) const { return {counts[i], centres[i], firsts[i], seconds[i]}; }
    void set(i64 i, Moments<T> x) const {
      counts[i] = x.count, centres[i] = x.centre, firsts[i] = x.first, seconds[i] = x.second;
    }
  };

  State state_at(std::byte* state) const {
    const auto array = [&](int number) { return reinterpret_cast<T*>(state + number * pitch_); };
    return {array(0), array(1), array(2), array(3)};
  }

  // Up to kSpan neighbouring lanes. If those are all there are, several rows make one span.
  struct Strip {
    const T* first;
    i64 length;
    i64 pitch;
    i64 lanes;

    // Gives each lane's sums of its deviations from `centres`, and of their squares.
    template <bool kSquares>
    MATFUSE_INLINE void sum(T* centres, T* firsts, T* seconds) const {
      const i64 rows = lanes == pitch ? std::min(kSpan / lanes, length) : 1;
      const i64 span = rows * lanes;
      for (i64 done = lanes; done < span; done *= 2) {
        std::copy_n(centres, std::min(done, span - done), centres + done);
      }
      std::fill_n(firsts, span, 0);
      if constexpr (kSquares) std::fill_n(seconds, span, 0);
      for (i64 row = 0; row < length; row += rows) {
        const T* values = first + row * pitch;
        const i64 count = std::min(rows, length - row) * lanes;
#pragma GCC ivdep
        for (i64 i = 0; i < count; ++i) {
          const T deviation = values[i] - centres[i];
          firsts[i] += deviation;
          if constexpr (kSquares) seconds[i] += deviation * deviation;
        }
      }
      for (i64 left = rows; left > 1; left = (left + 1) / 2) {
        const i64 paired = left / 2 * lanes, kept = left * lanes - paired;
#pragma GCC ivdep
        for (i64 i = 0; i < paired; ++i) {
          firsts[i] += firsts[i + kept];
          if constexpr (kSquares) seconds[i] += seconds[i + kept];
        }
      }
    }
  };

  MATFUSE_INLINE static void fold_strip(Strip strip, State state, i64 place) {
    alignas(64) T centres[kSpan], firsts[kSpan], seconds[kSpan];
    const auto count = static_cast<T>(strip.length);
    std::copy_n(strip.first, strip.lanes, centres);
    strip.template sum<false>(centres, firsts, seconds);
    for (i64 i = 0; i < strip.lanes; ++i) centres[i] += firsts[i] / count;
    strip.template sum<true>(centres, firsts, seconds);
#pragma GCC ivdep
    for (i64 i = 0; i < strip.lanes; ++i) {
      state.set(place + i, {count, centres[i], firsts[i], seconds[i]});
    }
  }

  // The same values as one segment, with all the lanes inside.
  static Extents interleave(const T* block, Extents extents, T* into) {
    const auto [segments, length, width] = extents;
    for (i64 row = 0; row < length; ++row) {
      for (i64 lane = 0; lane < width; ++lane) {
        const T* from = block + row * width + lane;
        T* to = into + row * segments * width + lane;
        for (i64 i = 0; i < segments; ++i) to[i * width] = from[i * length * width];
      }
    }
    return {1, length, segments * width};
  }

  static void fold_block(const T* block, Extents extents, T* work, State state) {
    if (extents.outer > 1 && extents.middle * extents.inner < kSpan) {
      extents = interleave(block, extents, work);
      block = work;
    }
    const auto [segments, length, width] = extents;
    for (i64 segment = 0; segment < segments; ++segment, block += length * width) {
      for (i64 lane = 0; lane < width; lane += kSpan) {
        fold_strip({block + lane, length, width, std::min(kSpan, width - lane)}, state,
                   segment * width + lane);
      }
    }
  }

  static void join_states(State state, State earlier, State later, i64 lanes) {
#pragma GCC ivdep
    for (i64 lane = 0; lane < lanes; ++lane) {
      const Moments<T> a = earlier[lane], b = later[lane];
      state.set(lane, Moments<T>::template joining<2>([&](int i) { return i == 0 ? a : b; }));
    }
  }

  i64 pitch_;  // bytes from one of a state's arrays to the next
  decltype(&fold_block) fold_ = runtime::cpu::vectorised<&fold_block>();
  decltype(&join_states) join_ = runtime::cpu::vectorised<&join_states>();
};

}  // namespace

std::unique_ptr<Folder> make_moment_folder(DType input, i64 most_lanes) {
  if (input == DType::float32) return std::make_unique<MomentFolder<float>>(most_lanes);
  return std::make_unique<MomentFolder<double>>(most_lanes);
}

}  // namespace matfuse::kernels::reduce
