// prod of floats. A lane's share of them may be far out of range while their running product never
// is, so partial products keep exponents of their own.
#include <algorithm>

#include "blocks/evaluator.hpp"
#include "device/wide.hpp"
#include "kernels/reduce/cpu/folder.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::kernels::reduce {
namespace {

using blocks::Extents;
using scalar::Wide;

template <class T>
class ProductFolder : public Folder {
 public:
  explicit ProductFolder(i64 most_lanes) : pitch_(blocks::padded_bytes(most_lanes, 8)) {}

  i64 state_bytes() const override { return 3 * pitch_; }

  void fold(std::byte* state, const std::byte* block, Extents extents, i64 /*position*/,
            std::array<std::byte*, 2> work) const override {
    const Parts parts = {reinterpret_cast<T*>(work[0]), reinterpret_cast<int*>(work[1])};
    fold_(reinterpret_cast<const T*>(block), extents, parts, state_at(state));
  }

  void join(std::byte* state, const std::byte* earlier, const std::byte* later,
            i64 lanes) const override {
    join_(state_at(state), state_at(const_cast<std::byte*>(earlier)),
          state_at(const_cast<std::byte*>(later)), lanes);
  }

 private:
  // GCC does not vectorise an `omp simd` loop whose own body makes a struct, so members do that.
  // Within a block, exponents add up to little.
  struct Parts {
    T* significands;
    int* exponents;

    Wide<T> operator[](i64 i) const { return {significands[i], exponents[i]}; }
    void set(i64 i, Wide<T> x) const { significands[i] = x.significand, exponents[i] = x.exponent; }
    void load(i64 i, T x) const { set(i, Wide<T>(x)); }
    void multiply(i64 i, i64 by) const { set(i, (*this)[i] * (*this)[by]); }
  };

  struct State {
    T* values;
    T* significands;
    i64* exponents;

    Wide<T, i64> operator[](i64 i) const { return {significands[i], exponents[i]}; }
    void set(i64 i, Wide<T, i64> x) const {
      values[i] = x.rounded(), significands[i] = x.significand, exponents[i] = x.exponent;
    }
    void load(i64 i, T significand, int exponent) const {
      const Wide<T> x(significand);
      set(i, {x.significand, x.exponent + exponent});
    }
    void multiply(i64 i, const State& x, const State& y) const { set(i, x[i] * y[i]); }
  };

  State state_at(std::byte* state) const {
    return {reinterpret_cast<T*>(state), reinterpret_cast<T*>(state + pitch_),
            reinterpret_cast<i64*>(state + 2 * pitch_)};
  }

  // Multiplies the first half of each segment by the second, again and again, while that fills
  // vectors. The few significands that are left cannot overflow.
  static void fold_block(const T* block, Extents extents, Parts parts, State state) {
    constexpr i64 kFewestPaired = 16;
    const i64 segments = extents.outer, width = extents.inner;
    i64 length = extents.middle;
    const i64 pitch = length * width, count = segments * pitch, lanes = segments * width;
#pragma omp simd
    for (i64 i = 0; i < count; ++i) parts.load(i, block[i]);
    for (; length / 2 * width >= kFewestPaired; length = (length + 1) / 2) {
      const i64 paired = length / 2 * width, kept = length * width - paired;
      for (i64 first = 0; first < count; first += pitch) {
#pragma omp simd
        for (i64 i = first; i < first + paired; ++i) parts.multiply(i, i + kept);
      }
    }
    for (i64 segment = 0; segment < segments && count > lanes; ++segment) {
      for (i64 lane = 0; lane < width; ++lane) {
        Wide<T> total = parts[segment * pitch + lane];
        for (i64 row = 1; row < length; ++row) {
          const Wide<T> next = parts[segment * pitch + row * width + lane];
          total = {total.significand * next.significand, total.exponent + next.exponent};
        }
        parts.set(segment * width + lane, total);
      }
    }
#pragma omp simd
    for (i64 lane = 0; lane < lanes; ++lane) {
      state.load(lane, parts.significands[lane], parts.exponents[lane]);
    }
  }

  static void join_states(State state, State earlier, State later, i64 lanes) {
#pragma omp simd
    for (i64 lane = 0; lane < lanes; ++lane) state.multiply(lane, earlier, later);
  }

  i64 pitch_;  // bytes from one of a state's arrays to the next
  decltype(&fold_block) fold_ = runtime::cpu::vectorised<&fold_block>();
  decltype(&join_states) join_ = runtime::cpu::vectorised<&join_states>();
};

}  // namespace

std::unique_ptr<Folder> make_product_folder(DType input, i64 most_lanes) {
  if (input == DType::float32) return std::make_unique<ProductFolder<float>>(most_lanes);
  return std::make_unique<ProductFolder<double>>(most_lanes);
}

}  // namespace matfuse::kernels::reduce
