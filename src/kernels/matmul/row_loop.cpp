#include "kernels/matmul/row_loop.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "codegen/layout.hpp"
#include "kernels/matmul/plain/common.hpp"

namespace matfuse::kernels::matmul {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::Instruction;

bool reach_same_elements(const ir::Affine& a, const ir::Affine& b, const Shape& domain) {
  for (int axis = 0; axis < static_cast<int>(domain.size()); ++axis) {
    if (codegen::stride_along(a, domain, axis) != codegen::stride_along(b, domain, axis)) {
      return false;
    }
  }
  return a.constant == b.constant;
}

// `map` over the domain of `store`, such that both write the same element at each index.
std::optional<Formula> aligned_with(const Formula& store, const Formula& map) {
  if (element_count(map.domain) != element_count(store.domain)) return std::nullopt;
  std::vector<int> order(store.rank());
  std::iota(order.begin(), order.end(), 0);
  Shape domain = store.domain;
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (const auto reshaped = plan::reshape(map, domain)) {
      Formula candidate = plan::permute(*reshaped, order);
      if (reach_same_elements(candidate.destinations[0].element, store.destinations[0].element,
                              store.domain)) {
        return candidate;
      }
    }
    std::iter_swap(order.rbegin(), order.rbegin() + 1);
    std::iter_swap(domain.rbegin(), domain.rbegin() + 1);
  }
  return std::nullopt;
}

std::set<BufferId> changing_buffers(const plan::Task& loop, const plan::LoopControl& control) {
  std::set<BufferId> changing;
  for (const auto& value : control.carried) changing.insert(value.current);
  for (const auto& slice : control.slices) changing.insert(slice.alias);
  for (const plan::Task& task : loop.body) {
    for (const BufferId buffer : task.store.writes()) changing.insert(buffer);
  }
  return changing;
}

// Follows one element through a step, keeping what the tasks write to memory as values instead.
class ElementTrace {
 public:
  ElementTrace(const Problem& product, const plan::LoopControl& control,
               std::set<BufferId> changing)
      : control_(control),
        changing_(std::move(changing)),
        step_axis_(static_cast<int>(product.batch.size())),
        own_(with_steps(product.store)),
        builder(own_.domain) {}

  // The formula's results, or nothing if it reaches what the loop changes at another element.
  std::optional<std::vector<int>> run(const Formula& given, int argument = -1) {
    const Formula formula = with_steps(given);
    std::vector<int> positions, results;
    for (Instruction instruction : formula.code) {
      for (int& operand : instruction.operands) operand = positions[operand];
      const auto position =
          instruction.kind == Instruction::Kind::argument ? argument : add(std::move(instruction));
      if (!position) return std::nullopt;
      positions.push_back(*position);
    }
    for (const int result : formula.results) results.push_back(positions[result]);
    for (size_t i = 0; i < formula.destinations.size(); ++i) {
      if (!is_own(formula.destinations[i])) return std::nullopt;
      values[formula.destinations[i].buffer] = results[i];
    }
    return results;
  }

 private:
  // Only slices depend on the step. Nothing else may make the kernel's text depend on the count.
  Formula with_steps(const Formula& formula) const {
    const i64 steps = control_.slices.empty() ? 1 : std::max<i64>(control_.count, 2);
    return repeated(formula, steps, step_axis_);
  }

  bool is_own(const Access& access) const {
    return reach_same_elements(access.element, own_.destinations[0].element, own_.domain);
  }

  std::optional<int> add(Instruction instruction) {
    Access& access = instruction.access;
    if (!instruction.reads_memory() || !changing_.contains(access.buffer)) {
      return builder.add(std::move(instruction));
    }
    for (const auto& slice : control_.slices) {
      if (slice.alias != access.buffer) continue;
      access.buffer = slice.source;
      access.element.constant += slice.offset / size_of(access.dtype);
      access.element.coefficients[step_axis_] = slice.stride / size_of(access.dtype);
      return builder.add(std::move(instruction));
    }
    const auto value = values.find(access.buffer);
    const bool is_plain = instruction.kind == Instruction::Kind::load && instruction.guards.empty();
    if (value == values.end() || !is_plain || !is_own(access)) return std::nullopt;
    return value->second;
  }

  const plan::LoopControl& control_;
  const std::set<BufferId> changing_;
  const int step_axis_;
  const Formula own_;

 public:
  plan::FormulaBuilder builder;
  std::map<BufferId, int> values;  // what each buffer holds so far
};

// The body's one product, with the operand that never changes on the right.
std::optional<Problem> only_product(const plan::Task& loop, const std::set<BufferId>& changing) {
  std::optional<Problem> product;
  for (const plan::Task& task : loop.body) {
    if (task.as<plan::Map>()) continue;
    if (product || !task.as<ir::Product>()) return std::nullopt;
    product = Problem::of(task);
  }
  const auto changes = [&](const Formula& operand) {
    const std::vector<BufferId> reads = operand.reads();
    return std::any_of(reads.begin(), reads.end(),
                       [&](BufferId id) { return changing.contains(id); });
  };
  if (product && changes(product->right)) product = product->transposed();
  if (!product || changes(product->right) || product->n != product->k || product->is_banded()) {
    return std::nullopt;
  }
  return product;
}

}  // namespace

std::optional<RowLoop> RowLoop::of(const plan::Task& task) {
  const auto* control = task.as<plan::LoopControl>();
  if (!control || control->is_conditional()) return std::nullopt;
  const std::set<BufferId> changing = changing_buffers(task, *control);
  const auto product = only_product(task, changing);
  if (!product) return std::nullopt;

  RowLoop loop = {.product = *product, .count = control->count};
  ElementTrace trace(*product, *control, changing);
  plan::FormulaBuilder initial(product->store.domain);
  std::vector<int> first_state;
  std::vector<Access> last_state;
  const int carried = static_cast<int>(control->carried.size());
  for (int i = 0; i < carried; ++i) {
    const Formula& given = task.operands[i];
    const DType dtype = given.result_dtype();
    const Access result = Access::dense(control->carried[i].result, dtype, given.domain);
    const auto start = aligned_with(product->store, given.into({result}));
    if (!start) return std::nullopt;
    loop.state.push_back(dtype);
    first_state.push_back(initial.inline_code(*start)[0]);
    last_state.push_back(start->destinations[0]);
    trace.values[control->carried[i].current] = trace.builder.argument(i, dtype);
  }
  loop.initial = initial.finish(first_state, last_state);

  for (const plan::Task& part : task.body) {
    if (part.as<plan::Map>()) {
      const auto map = aligned_with(product->store, part.store);
      if (!map || !trace.run(*map)) return std::nullopt;
      continue;
    }
    const auto operand = trace.run(product->left);
    if (!operand || !trace.run(product->store, trace.builder.argument(carried, product->dtype))) {
      return std::nullopt;
    }
    loop.before = trace.builder.finish(*operand);
  }

  std::vector<int> next_state;
  for (const auto& value : control->carried) {
    if (!trace.values.contains(value.next)) return std::nullopt;
    next_state.push_back(trace.values[value.next]);
  }
  loop.after = trace.builder.finish(next_state);
  if (loop.before.checks_arguments() || loop.after.checks_arguments()) return std::nullopt;
  return loop;
}

}  // namespace matfuse::kernels::matmul
