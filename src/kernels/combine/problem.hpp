// A scatter whose terms may be combined in any order, as its kernels see it.
#pragma once

#include <algorithm>
#include <bit>

#include "codegen/kernel_builder.hpp"
#include "kernels/update/scatter.hpp"
#include "routines/scatter.hpp"

namespace matfuse::kernels::combine {

struct Problem {
  // Emits the copy of the target.
  Problem(const plan::Task& task, plan::Lowering& lowering)
      : function(static_cast<ir::Function>(task.as<ir::Call>()->settings[0])),
        shape(task.operands[0].domain),
        scatter(Scatter::prepare(task, {0, {shape[1] * shape[2], 0, 1}}, lowering)),
        terms(scatter.with_positions()),
        dtype(scatter.place.dtype),
        elements(element_count(shape)),
        count(element_count(terms.domain)),
        limbs(dtype, count) {}

  ir::Function function;
  Shape shape;  // of the target
  Scatter scatter;
  plan::Formula terms;  // each value, and its position
  DType dtype;
  i64 elements, count;
  routines::Limbs limbs;  // if it adds floats

  // How many terms a thread takes at once, since each is a copy of their code.
  int terms_at_once(int most) const {
    constexpr int kMostCost = 1000;
    return static_cast<int>(
        std::bit_floor<unsigned>(std::clamp(kMostCost / (terms.cost() + 1), 1, most)));
  }

  void add_terms(codegen::KernelBuilder& kernel) const {
    kernel.functor("terms", terms);
    kernel.value("count", count);
    kernel.divisors("shape", terms.domain);
  }

  void add_limbs(codegen::KernelBuilder& kernel) const {
    kernel.type("Float", dtype);
    kernel.constant("kBits", limbs.bits);
    kernel.constant("kLimbs", limbs.count);
  }

  plan::Step describe(std::string_view method, double bytes, double flops = 0) const {
    return {.kind = "combine",
            .detail = fmt::format("{}.at of {} {}: {}", ir::row_of(function).name,
                                  shape_text(scatter.values.domain), name_of(dtype), method),
            .flops = flops,
            .bytes = bytes};
  }
};

void sum_in_buckets(const Problem& problem, plan::Lowering& lowering);

}  // namespace matfuse::kernels::combine
