#include "kernels/estimate.hpp"

#include <algorithm>

#include "kernels/stencil/gpu.hpp"
#include "plan/powers.hpp"

namespace matfuse::kernels {
namespace {

using plan::Formula;
using plan::Task;

// A map that stores every few elements still moves whole sectors.
double spacing_of(const Formula& map) {
  if (map.destinations.size() != 1) return 1;
  const plan::Access& to = map.destinations[0];
  i64 spacing = element_count(map.domain) > 1 ? kSectorBytes / size_of(to.dtype) : 1;
  for (int axis = 0; axis < map.rank(); ++axis) {
    if (map.domain[axis] > 1) spacing = std::min(spacing, std::abs(to.element.coefficients[axis]));
  }
  return static_cast<double>(std::max<i64>(spacing, 1));
}

class Work {
 public:
  explicit Work(const plan::Lowering& lowering)
      : lowering_(lowering), target_(lowering.target()), rates_(target_.rates()) {}

  void add(const Formula& formula) {
    const auto count = static_cast<double>(element_count(formula.domain));
    if (count == 0) return;
    const double loading = formula.rank() > 0 ? stencil::words_loaded(formula, lowering_) : 0;
    bytes_ += formula.bytes() * spacing_of(formula);
    // A map or a stencil shares its addresses among the elements of a vector.
    const double indexing = formula.destinations.empty()
                                ? kIndexInstructions * static_cast<double>(formula.affines().size())
                                : 0;
    const double working = instructions_in(expand_powers(formula), target_) + indexing;
    computing_ += rates_.seconds_to_compute(count * std::max(working, kWordInstructions * loading));
  }

  // Hopper's tensor cores take a large float32 product, once its operands are packed.
  void add_multiplying(const Task& product) {
    constexpr i64 kNarrowest = 32, kShallowest = 16, kThinnest = 8;
    constexpr double kFewestTiled = 0x1p25, kTiledLatency = 4e-6;  // to pack, or to fill a pipeline
    const Formula &left = product.operands[0], &right = product.operands[1];
    const Shape& shape = product.store.domain;
    const i64 depth = left.domain.back();
    const DType dtype = left.result_dtype();
    const double flops = (*product.as<ir::Product>() == ir::Product{} ? 2 : 1) *
                         static_cast<double>(depth) * static_cast<double>(element_count(shape));
    const ProductRates flop_rates = ProductRates::of(dtype, target_);
    double seconds = rates_.seconds_to_compute(flops / flop_rates.plain);
    if (product.half) {
      seconds = rates_.seconds_to_compute(flops / flop_rates.halves);
    } else if (flop_rates.split > 0 && lowering_.precision() == Precision::automatic &&
               depth >= kShallowest && std::min(shape.back(), shape.end()[-2]) >= kNarrowest) {
      const auto packed = static_cast<double>(element_count(left.domain)) +
                          static_cast<double>(element_count(right.domain));
      seconds = std::min(seconds, rates_.seconds_to_compute(flops / flop_rates.split) +
                                      rates_.seconds_to_move(8 * packed));
    }
    computing_ += seconds;
    if (depth > kShallowest && std::min(shape.back(), shape.end()[-2]) > kThinnest &&
        flops > kFewestTiled) {
      latency_ = kTiledLatency;
    }
  }

  double seconds() const { return latency_ + seconds_for_kernel(bytes_, computing_, target_); }

 private:
  const plan::Lowering& lowering_;
  const plan::Target& target_;
  const plan::Rates rates_;
  double bytes_ = 0;
  double computing_ = 0;
  double latency_ = 0;
};

}  // namespace

double weight_of(DType dtype, const plan::Target& target) {
  const bool has_fast_float64 = target.architecture % 10 == 0 && target.architecture <= 100;
  if (dtype == DType::float64 && !has_fast_float64) return 32;
  return size_of(dtype) == 8 ? 3 : 1;
}

double instructions_in(const Formula& formula, const plan::Target& target) {
  constexpr double kGather = 50;  // nothing can hide the wait for it
  double total = 1;
  for (const plan::Instruction& instruction : formula.code) {
    if (instruction.kind == plan::Instruction::Kind::gather) total += kGather;
    if (instruction.kind != plan::Instruction::Kind::apply) continue;
    total += ir::row_of(instruction.function).cost *
             weight_of(formula.code[instruction.operands.back()].dtype, target);
  }
  return total;
}

ProductRates ProductRates::of(DType dtype, const plan::Target& target) {
  const double weight = weight_of(dtype, target);
  const bool has_tensor_cores = dtype == DType::float64 && weight < 8;
  return {.plain = 3.2 / (has_tensor_cores ? 1 : weight),
          .split = target.is_hopper() && dtype != DType::float64 ? 14.0 : 0,
          .halves = target.is_hopper() ? 38.4 : 12.8};
}

double seconds_overlapping(double moving, double computing) {
  constexpr double kUnhidden = 0.25;
  return std::max(moving, computing) + kUnhidden * std::min(moving, computing);
}

double seconds_for_kernel(double bytes, double computing, const plan::Target& target) {
  constexpr double kFromCache = 2;
  const plan::Rates rates = target.rates();
  const bool is_cached = bytes <= static_cast<double>(rates.cache_bytes);
  const double moving = rates.seconds_to_move(bytes) / (is_cached ? kFromCache : 1);
  return rates.step_seconds + seconds_overlapping(moving, computing);
}

double seconds_to_pass_over(double bytes, const plan::Target& target) {
  const plan::Rates rates = target.rates();
  return rates.step_seconds + rates.seconds_to_move(bytes);
}

double seconds_for_pass(std::initializer_list<const Formula*> formulas,
                        const plan::Lowering& lowering) {
  Work work(lowering);
  for (const Formula* formula : formulas) work.add(*formula);
  return work.seconds();
}

double seconds_for_rule(const Formula& rule, const Formula& store, const plan::Target& target) {
  const auto cells = static_cast<double>(element_count(store.domain));
  return target.rates().seconds_to_compute(cells * instructions_in(rule, target));
}

double seconds_alone_on_gpu(const Task& task, const plan::Lowering& lowering) {
  const bool copies_first = task.as<plan::Map>() || task.as<ir::Update>();
  const Formula& first = task.operands.empty() ? task.store : task.operands[0];
  const bool is_in_place = copies_first && !task.store.destinations.empty() &&
                           first.as_plain_load() == task.store.destinations[0];
  if (const auto* update = task.as<ir::Update>()) {
    const plan::Access& target = task.store.destinations[0];
    const Formula copy = first.into({target});
    const Formula values = task.operands[1].into({{target.buffer, target.dtype, update->place}});
    return seconds_for_pass({&values}, lowering) +
           (is_in_place ? 0 : seconds_for_pass({&copy}, lowering));
  }
  if (is_in_place) return 0;

  Work work(lowering);
  work.add(task.store);
  for (const Formula& operand : task.operands) work.add(operand);
  if (task.as<ir::Product>()) work.add_multiplying(task);
  return work.seconds() +
         (task.as<ir::Sweep>() ? seconds_for_rule(task.rule, task.store, lowering.target()) : 0);
}

}  // namespace matfuse::kernels
