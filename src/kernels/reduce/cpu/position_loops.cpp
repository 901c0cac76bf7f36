// argmax and argmin: the first NaN if there is one, or else the first extreme value.
#include "blocks/evaluator.hpp"
#include "device/scalar.hpp"
#include "kernels/reduce/cpu/folder.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::kernels::reduce {
namespace {

template <class T, bool kLargest>
class PositionFolder : public Folder {
 public:
  explicit PositionFolder(i64 most_lanes) : values_at_(blocks::padded_bytes(most_lanes, 8)) {}

  i64 state_bytes() const override { return 2 * values_at_; }
  bool reads_exactly() const override { return true; }

  void fold(std::byte* state, const std::byte* block, blocks::Extents extents, i64 position,
            std::array<std::byte*, 2> /*work*/) const override {
    auto* positions = reinterpret_cast<i64*>(state);
    auto* values = reinterpret_cast<T*>(state + values_at_);
    const auto* in = reinterpret_cast<const T*>(block);
    const i64 width = extents.inner;
    for (i64 segment = 0; segment < extents.outer; ++segment, in += extents.middle * width) {
      for (i64 lane = 0; lane < width; ++lane) {
        const i64 best = width == 1 && extents.middle > kRun
                             ? best_of_many_(in, extents.middle)
                             : best_of(in + lane, width, 0, extents.middle, 0);
        *positions++ = position + best;
        *values++ = in[best * width + lane];
      }
    }
  }

  void join(std::byte* state, const std::byte* earlier, const std::byte* later,
            i64 lanes) const override {
    const auto values = [&](const std::byte* of) {
      return reinterpret_cast<const T*>(of + values_at_);
    };
    for (i64 lane = 0; lane < lanes; ++lane) {
      const std::byte* best = beats(values(later)[lane], values(earlier)[lane]) ? later : earlier;
      reinterpret_cast<i64*>(state)[lane] = reinterpret_cast<const i64*>(best)[lane];
      reinterpret_cast<T*>(state + values_at_)[lane] = values(best)[lane];
    }
  }

 private:
  static constexpr int kRun = 32;

  static bool beats(T later, T earlier) {
    const bool yields = kLargest ? later <= earlier : later >= earlier;
    return !yields & !scalar::isnan(earlier);
  }

  // The better of element `best` and those from `first` up to `end`.
  static i64 best_of(const T* in, i64 stride, i64 first, i64 end, i64 best) {
    T value = in[best * stride];
    for (i64 i = first; i < end; ++i) {
      const bool is_better = beats(in[i * stride], value);
      best = is_better ? i : best;
      value = is_better ? in[i * stride] : value;
    }
    return best;
  }

  // Few runs hold a new extreme, and the test for one vectorises.
  static i64 best_of_many(const T* in, i64 count) {
    i64 best = 0;
    i64 first = 0;
    for (; first + kRun <= count; first += kRun) {
      const T value = in[best];
      int better = 0;
#pragma omp simd reduction(| : better)
      for (int i = 0; i < kRun; ++i) better |= beats(in[first + i], value);
      if (better != 0) best = best_of(in, 1, first, first + kRun, best);
    }
    return best_of(in, 1, first, count, best);
  }

  i64 values_at_;  // bytes into a state
  i64 (*best_of_many_)(const T*, i64) = runtime::cpu::vectorised<&best_of_many>();
};

}  // namespace

std::unique_ptr<Folder> make_position_folder(bool largest, DType input, i64 most_lanes) {
  return with_type(input, [&]<class Element>(Element) -> std::unique_ptr<Folder> {
    using T = std::conditional_t<std::is_same_v<Element, bool>, std::uint8_t, Element>;
    if (largest) return std::unique_ptr<Folder>(new PositionFolder<T, true>(most_lanes));
    return std::unique_ptr<Folder>(new PositionFolder<T, false>(most_lanes));
  });
}

}  // namespace matfuse::kernels::reduce
