#include "plan/halves.hpp"

#include <algorithm>
#include <unordered_set>

#include "device/half.hpp"
#include "plan/fusion.hpp"

namespace matfuse::plan {
namespace {

using ir::Function;
using ir::Node;

std::optional<DType> rounding_of(const Node& node) {
  for (const DType half : {DType::float16, DType::bfloat16}) {
    if (node.op == ir::Op(ir::Apply{functions_of(half).round})) return half;
  }
  return {};
}

// Whether a node's elements are those of its float inputs, but for their signs.
bool passes_on(const Node& node) {
  if (const auto* reduce = node.as<ir::Reduce>()) return is_exact(reduce->reduction);
  const auto* apply = node.as<ir::Apply>();
  if (!apply) {
    return is_view(node) || node.as<ir::Splice>() || node.as<ir::Take>() || node.as<ir::Update>();
  }
  return is_exact(apply->function) ||
         (apply->function == Function::cast && is_float(node.inputs[0]->dtype));
}

bool is_made_to_fit(const Node& node, DType half) {
  const auto* constant = node.as<ir::Constant>();
  if (!constant || node.dtype != DType::float32) {
    return rounding_of(node) == half || node.op == ir::Op(ir::Apply{functions_of(half).unpack});
  }
  return fits(constant->as<float>(), half);
}

Formula unpacking(const Shape& domain, Access bits, DType half) {
  bits.dtype = DType::uint16;
  FormulaBuilder builder(domain);
  return builder.finish(
      {builder.apply(functions_of(half).unpack, DType::float32, {builder.load(std::move(bits))})});
}

void pack_between(std::vector<Task>& tasks, TaskList& list, const std::vector<int>& readers) {
  for (Task& writer : tasks) {
    pack_between(writer.body, list, readers);
    if (!writer.half || writer.store.results.size() != 1) continue;
    Access place = writer.store.destinations[0];
    Buffer& buffer = list.buffers[place.buffer];
    if (buffer.kind != Buffer::Kind::temporary || place.dtype != DType::float32) continue;

    const auto reads_it = [&](const Formula& it) { return contains(it.reads(), place.buffer); };
    const auto allows = [&](const Formula& it) { return !reads_it(it) || it.as_plain_load(); };
    const auto multiplies_it = [&](const Task& task) {
      return task.half == writer.half && !reads_it(task.store) &&
             std::ranges::any_of(task.operands, reads_it) &&
             std::ranges::all_of(task.operands, allows);
    };
    if (std::ranges::count_if(tasks, multiplies_it) != readers[place.buffer]) continue;

    for (Task& task : tasks) {
      for (Formula& operand : task.operands) {
        if (!reads_it(operand)) continue;
        operand = unpacking(operand.domain, *operand.as_plain_load(), *writer.half);
      }
    }
    place.dtype = DType::uint16;
    buffer.bytes /= 2;
    writer.store = packed(writer.store, *writer.half).into({place});
  }
}

}  // namespace

HalfFunctions functions_of(DType half) {
  using enum Function;
  return half == DType::float16 ? HalfFunctions{round_float16, pack_float16, unpack_float16}
                                : HalfFunctions{round_bfloat16, pack_bfloat16, unpack_bfloat16};
}

bool fits(float value, DType half) {
  return value == (half == DType::float16 ? scalar::round_float16(value)  //
                                          : scalar::round_bfloat16(value));
}

bool is_exact(Function function) {
  using enum Function;
  constexpr Function kExact[] = {where, maximum, minimum, negative, abs, sign, copysign};
  return std::ranges::count(kExact, function) > 0;
}

bool is_exact(ir::Reduction reduction) {
  return reduction == ir::Reduction::max || reduction == ir::Reduction::min;
}

Halves::Halves(const ir::Nodes& results) {
  for (const ir::NodePtr& result : results) rounded_to_[result.get()] = std::nullopt;
  const ir::Nodes order = ir::in_order(results);
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    const Node& node = **next;
    if (const auto* loop = node.as<ir::Loop>()) loops_[loop->scope] = &node;
    const std::optional<DType> half = is_view(node) ? rounded_to_.at(&node) : rounding_of(node);
    for (const ir::NodePtr& input : node.inputs) {
      std::optional<DType>& agreed = rounded_to_.try_emplace(input.get(), half).first->second;
      if (agreed != half) agreed.reset();
    }
  }
}

// Follows the elements back to where they were made.
bool Halves::fits(const Node& node, DType half) const {
  std::vector<const Node*> pending = {&node};
  std::unordered_set<const Node*> seen;
  const auto follow = [&](const ir::NodePtr& source) {
    if (is_float(source->dtype) && seen.insert(source.get()).second) pending.push_back(&*source);
  };
  const auto follow_state = [&](const Node& owner, int slot) {
    const ir::Loop& loop = *owner.as<ir::Loop>();
    follow(owner.inputs[slot]);
    if (slot < loop.carried) follow(owner.inputs[loop.carried + loop.sliced + slot]);
  };
  while (!pending.empty()) {
    const Node& next = *pending.back();
    pending.pop_back();
    const auto* parameter = next.as<ir::Parameter>();
    const auto* result = next.as<ir::Result>();
    if (passes_on(next)) {
      std::ranges::for_each(next.inputs, follow);
    } else if (parameter && loops_.contains(parameter->scope)) {
      follow_state(*loops_.at(parameter->scope), parameter->slot);
    } else if (result && next.inputs[0]->as<ir::Loop>()) {
      follow_state(*next.inputs[0], result->slot);
    } else if (!is_made_to_fit(next, half)) {
      return false;
    }
  }
  return true;
}

std::optional<DType> Halves::of_product(const Node& product) const {
  const std::optional<DType> half = rounded_to_.at(&product);
  if (!half || product.dtype != DType::float32) return {};
  const auto is_half = [&](const ir::NodePtr& operand) { return fits(*operand, *half); };
  return std::ranges::all_of(product.inputs, is_half) ? half : std::nullopt;
}

std::optional<DType> half_of(const Formula& formula, int position) {
  const Instruction& it = formula.code[position];
  if (it.kind != Instruction::Kind::apply || !is_float(it.dtype)) return {};
  if (it.function == Function::cast) return half_of(formula, it.operands[0]);
  for (const DType half : {DType::float16, DType::bfloat16}) {
    const HalfFunctions functions = functions_of(half);
    if (it.function == functions.round || it.function == functions.unpack) return half;
  }
  return {};
}

Formula packed(const Formula& formula, DType half) {
  const HalfFunctions functions = functions_of(half);
  FormulaBuilder builder(formula.domain);
  const int value = builder.inline_code(formula)[0];
  const Instruction last = builder.at(value);
  const bool is_unpacked =
      last.kind == Instruction::Kind::apply && last.function == functions.unpack;
  return builder.finish(
      {is_unpacked ? last.operands[0] : builder.apply(functions.pack, DType::uint16, {value})});
}

void pack_between_products(TaskList& list) { pack_between(list.tasks, list, list.count_readers()); }

}  // namespace matfuse::plan
