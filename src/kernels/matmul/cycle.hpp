// A cycle around a product, in which rows never mix.
#pragma once

#include <optional>

#include "kernels/items/cycle.hpp"
#include "kernels/matmul/problem.hpp"

namespace matfuse::kernels::matmul {

// `state = after(state, before(state) @ fixed)`. A loop over `fixed @ state` is this one,
// transposed. `initial` is over [batch..., m, n], and `before` and `after` over [batch..., step, m,
// n].
struct ProductCycle : items::Cycle {
  Problem product;  // of one step; its right operand is `fixed`, and its n and k are equal

  static std::optional<ProductCycle> of(const plan::Task& loop) {
    const plan::Task* operation = operation_of(loop);
    std::optional<Problem> product = operation ? Problem::of(*operation) : std::nullopt;
    if (product && !is_fixed(product->right, loop)) product = product->transposed();
    if (!product || !is_fixed(product->right, loop) || product->n != product->k ||
        product->is_banded()) {
      return {};
    }
    const std::optional<Cycle> cycle =
        Cycle::of(loop, product->left, product->store, static_cast<int>(product->batch.size()));
    return cycle ? std::optional(ProductCycle{*cycle, *product}) : std::nullopt;
  }
};

}  // namespace matfuse::kernels::matmul
