#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "codegen/kernel_builder.hpp"
#include "codegen/layout.hpp"
#include "kernels/long_loops.hpp"
#include "kernels/map/gpu.hpp"

namespace matfuse::kernels::map {
namespace {

using plan::Access;
using plan::Formula;
using plan::Instruction;
using Carried = plan::LoopControl::Carried;

bool is_own_element(const Access& access, const Shape& domain) {
  return access.element.constant == 0 && is_dense(domain, access.element.coefficients);
}

// The body with the state as its arguments, and its results in the state's order and final place.
// Nothing, if an element's next state depends on another element's.
std::optional<Formula> as_recurrence(Formula body, const std::vector<Carried>& carried) {
  if (body.destinations.size() != carried.size()) return std::nullopt;
  const Formula original = body;
  for (int slot = 0; slot < std::ssize(carried); ++slot) {
    const Carried& value = carried[slot];
    const auto place = std::find_if(original.destinations.begin(), original.destinations.end(),
                                    [&](const Access& to) { return to.buffer == value.next; });
    if (place == original.destinations.end() || !is_own_element(*place, body.domain)) {
      return std::nullopt;
    }
    body.results[slot] = original.results[place - original.destinations.begin()];
    body.destinations[slot] = Access::dense(value.result, place->dtype, body.domain);

    for (Instruction& instruction : body.code) {
      if (!instruction.reads_memory() || instruction.access.buffer != value.current) continue;
      if (instruction.kind != Instruction::Kind::load || !instruction.guards.empty() ||
          !is_own_element(instruction.access, body.domain)) {
        return std::nullopt;
      }
      instruction = {.kind = Instruction::Kind::argument, .dtype = instruction.dtype, .slot = slot};
    }
  }
  return body;
}

}  // namespace

bool emit_looping(const plan::Task& loop, plan::Lowering& lowering) {
  const plan::LoopControl& control = *loop.as<plan::LoopControl>();
  if (control.is_conditional() || !control.slices.empty() || loop.body.size() != 1 ||
      !loop.body.front().as<plan::Map>()) {
    return false;
  }
  const Formula& one_step = loop.body.front().store;
  const i64 elements = element_count(one_step.domain);
  if (elements == 0) return false;
  const std::optional<Formula> body = as_recurrence(one_step, control.carried);
  if (!body) return false;

  plan::FormulaBuilder builder(body->domain);
  std::vector<int> values;
  std::vector<DType> types;
  for (const Formula& operand : loop.operands) {
    if (operand.domain != body->domain) return false;
    values.push_back(builder.inline_code(operand).front());
    types.push_back(operand.result_dtype());
  }
  const Formula initial = builder.finish(values);

  const plan::Target& target = lowering.target();
  const double step_seconds = seconds_for(instructions_in(*body, target), elements, target);
  if (lower_in_stages(loop, step_seconds, lowering)) return true;

  codegen::KernelBuilder kernel(lowering, "kernels/map/looping_map.cuh", "looping_map");
  kernel.constant("kThreads", kThreads);
  kernel.functor("initial", initial);
  kernel.functor("body", *body, {}, types);
  kernel.value("steps", control.count);
  kernel.value("elements", elements);
  kernel.divisors("shape", body->domain);
  lowering.emit(std::move(kernel).finish(
      {.kind = "map",
       .detail = fmt::format("{}, {} steps in registers", shape_text(body->domain), control.count),
       .flops = initial.flops() + one_step.flops() * control.count,
       .bytes = initial.bytes() + body->bytes(),
       .seconds = step_seconds * static_cast<double>(control.count)},
      {.grid = {ceil_div(elements, kThreads), 1, 1}, .threads = kThreads}));
  return true;
}

}  // namespace matfuse::kernels::map
