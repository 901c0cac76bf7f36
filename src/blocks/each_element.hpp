#pragma once

#include <utility>

#include "blocks/loops.hpp"

namespace matfuse::blocks {

// A bool is read as a byte, since padding and callers' arrays may hold values other than 0 and 1.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

// The loop that applies `kFunction` to operands of types `In...`.
template <auto kFunction, class... In>
inline void each_element(std::byte* result, const Operand* operands, std::int64_t count) {
  using Out = Stored<decltype(kFunction(In{}...))>;
  const auto run = [&](auto... sources) {
    for (std::int64_t first = 0; first < count; first += kChunk) {
      [out = reinterpret_cast<Out*>(result) + first](const Stored<In>*... in) {
#pragma omp simd
        for (int i = 0; i < kChunk; ++i) out[i] = kFunction(static_cast<In>(in[i])...);
      }(sources.template chunk<Stored<In>>(first)...);
    }
  };
  if constexpr (sizeof...(In) == 1) run(operands[0]);
  if constexpr (sizeof...(In) == 2) run(operands[0], operands[1]);
  if constexpr (sizeof...(In) == 3) run(operands[0], operands[1], operands[2]);
}

// The same, with no work past `count`.
template <auto kFunction, class... In>
void one_by_one(std::byte* result, const Operand* operands, std::int64_t count) {
  auto* out = reinterpret_cast<Stored<decltype(kFunction(In{}...))>*>(result);
  [&]<std::size_t... kAt>(std::index_sequence<kAt...>) {
    for (std::int64_t i = 0; i < count; ++i) {
      out[i] = kFunction(static_cast<In>(*operands[kAt].template chunk<Stored<In>>(i))...);
    }
  }(std::index_sequence_for<In...>());
}

}  // namespace matfuse::blocks
