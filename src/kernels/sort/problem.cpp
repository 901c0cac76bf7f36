#include "kernels/sort/problem.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "kernels/methods.hpp"
#include "routines/sort.hpp"

namespace matfuse::kernels {
namespace sort {
namespace {

using ir::Function;
using plan::Access;
using plan::Formula;

// Kernels hold many copies of the operand's code, and a radix sort runs it twice.
constexpr int kMostFusedCost = 32;
constexpr int kMostFusedLoads = 3;

Formula in_rows(const Formula& operand, const Shape& domain, plan::Lowering& lowering) {
  const std::optional<Formula> rows = plan::reshape(operand, domain);
  const auto loads = std::ranges::count_if(operand.code, &plan::Instruction::reads_memory);
  if (rows && rows->cost() <= kMostFusedCost && loads <= kMostFusedLoads &&
      codegen::contiguous_axis(*rows) == 1) {
    return *rows;
  }
  const Access copy = lowering.materialize(operand);
  return Formula::loading(domain, Access::dense(copy.buffer, copy.dtype, domain));
}

DType unsigned_with(int bits) {
  if (bits <= 16) return bits <= 8 ? DType::uint8 : DType::uint16;
  return bits <= 32 ? DType::uint32 : DType::uint64;
}

// An integer's key is its distance from the least that it can be. The arithmetic wraps.
struct Encoding {
  DType value, key;
  i64 least;

  int to_key(plan::FormulaBuilder& builder, int x) const {
    return shifted(builder, Function::subtract, cast(builder, x, key));
  }
  int from_key(plan::FormulaBuilder& builder, int x) const {
    return shifted(builder, Function::add, cast(builder, x, value));
  }

 private:
  static int cast(plan::FormulaBuilder& builder, int x, DType to) {
    return builder.at(x).dtype == to ? x : builder.apply(Function::cast, to, {x});
  }

  int shifted(plan::FormulaBuilder& builder, Function function, int x) const {
    const DType dtype = builder.at(x).dtype;
    if (least == 0) return x;
    const auto constant = with_type(dtype, [&]<class T>(T) { return ir::Constant::of(T(least)); });
    return builder.apply(function, dtype, {x, builder.add({.dtype = dtype, .constant = constant})});
  }
};

}  // namespace

std::optional<Problem> Problem::prepare(const plan::Task& task, plan::Lowering& lowering) {
  const auto* call = task.as<ir::Call>();
  if (!call || !routines::is_sort(*call)) return {};
  // A sort needs none of a partition's positions, but they may be out of range.
  if (task.operands.size() > 1 && task.operands[1].can_fail()) {
    lowering.materialize(task.operands[1]);
  }

  const auto bounds = routines::KeyBounds::of(*call);
  const DType dtype = call->operands[0].dtype;
  const Encoding encoding{dtype, is_float(dtype) ? dtype : unsigned_with(bounds.bits),
                          bounds.least};
  const Shape domain = {element_count(task.store.domain), call->operands[0].shape[0]};
  const bool has_origins = call->routine == &routines::kArgsort;

  plan::FormulaBuilder keys(domain), store(domain);
  const int value = keys.inline_code(in_rows(task.operands[0], domain, lowering))[0];
  const int result =
      has_origins ? store.apply(Function::cast, DType::int64, {store.argument(1, DType::uint32)})
                  : encoding.from_key(store, store.argument(0, encoding.key));
  const Access& place = task.store.destinations[0];
  return Problem{
      .name = fmt::format("{} of {} {}", call->routine->name, shape_text(task.operands[0].domain),
                          name_of(dtype)),
      .rows = domain[0],
      .length = domain[1],
      .key = encoding.key,
      .first_bit = bounds.first_bit,
      .bits = bounds.bits,
      .has_origins = has_origins,
      .keys = keys.finish({encoding.to_key(keys, value)}),
      .store = store.finish({result}, {Access::dense(place.buffer, place.dtype, domain)})};
}

void Problem::add_keys(codegen::KernelBuilder& kernel, const Formula& source) const {
  kernel.type("Key", key);
  kernel.value("length", length);
  kernel.functor("keys", source);
}

void Problem::add_store(codegen::KernelBuilder& kernel, const Formula& destination) const {
  kernel.flag("kOrigins", has_origins);
  kernel.functor("store", destination, {}, {key, DType::uint32});
}

plan::Step Problem::describe(const std::string& method, double bytes) const {
  return {.kind = "sort", .detail = fmt::format("{}: {}", name, method), .bytes = bytes};
}

}  // namespace sort

bool sort_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto problem = sort::Problem::prepare(task, lowering);
  if (problem && !sort::merge_sort(*problem, lowering)) sort::radix_sort(*problem, lowering);
  return problem.has_value();
}

}  // namespace matfuse::kernels
