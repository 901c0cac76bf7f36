#include "blocks/evaluator.hpp"

#include <cstring>

#include "base/check.hpp"
#include "blocks/copy.hpp"

namespace matfuse::blocks {

using plan::Instruction;
using Kind = Instruction::Kind;

Evaluator::Evaluator(const Routine& routine, const plan::Bindings& bindings)
    : routine_(routine),
      bindings_(bindings),
      memory_(routine.bytes_),
      values_(routine.slots_.size()),
      places_(routine.formula_.results.size()) {
  for (const int position : routine.once_) values_[position] = compute(position, {}, nullptr);
}

std::byte* Evaluator::block_of(int position) const {
  return memory_.data() + routine_.slots_[position].offset;
}

Operand Evaluator::compute(int position, const Box& box, std::byte* place) {
  const Instruction& instruction = routine_.formula_.code[position];
  std::byte* block = block_of(position);
  switch (instruction.kind) {
    case Kind::constant: return uniform(block, &instruction.constant, size_of(instruction.dtype));
    case Kind::scalar: return uniform(block, &bindings_.scalars[instruction.slot], sizeof(double));
    case Kind::index: return index_values(instruction.index, box, block);
    case Kind::inside: return inside_values(instruction.guards, box, block);
    case Kind::load:
      return load(instruction, routine_.slots_[position].reach, bindings_, box, block);
    case Kind::gather:
      return gather(instruction, bindings_, box, values_[instruction.operands[0]], block);
    case Kind::check: return check(instruction, routine_.formula_, box, values_, block);
    case Kind::argument: invariant(false, "an argument is computed"); break;
    case Kind::apply: break;
  }
  Operand operands[3];
  int arity = 0;
  bool is_uniform = true;
  for (const int operand : instruction.operands) {
    operands[arity++] = values_[operand];
    is_uniform &= values_[operand].uniform;
  }
  if (place && !is_uniform) block = place;
  routine_.slots_[position].loop(block, operands, is_uniform ? kChunk : count_);
  return {block, is_uniform};
}

// A result's last instruction writes straight to its place, if it has one.
void Evaluator::interpret(const Box& box, Blocks arguments, std::span<std::byte* const> places) {
  count_ = box.count();
  for (const int position : routine_.each_) {
    const Instruction& instruction = routine_.formula_.code[position];
    const int result = routine_.slots_[position].result;
    values_[position] = instruction.kind == Kind::argument
                            ? Operand{arguments[instruction.slot]}
                            : compute(position, box, result >= 0 ? places[result] : nullptr);
  }
}

const std::byte* Evaluator::filled(int position) {
  if (values_[position].uniform && count_ > kChunk) {
    const int bytes = size_of(routine_.formula_.code[position].dtype);
    std::byte* block = block_of(position);
    fill(block + kChunk * bytes, block, count_ - kChunk, bytes);
  }
  return values_[position].data;
}

void Evaluator::run_into(std::span<std::byte* const> results, const Box& box, Blocks arguments) {
  interpret(box, arguments, results);
  if (const std::optional<Compiled>& compiled = routine_.compiled_) {
    for (const int position : compiled->varying()) filled(position);
    return compiled->run(memory_.data(), box, bindings_, values_, results);
  }
  const plan::Formula& formula = routine_.formula_;
  for (int i = 0; i < static_cast<int>(results.size()); ++i) {
    const std::byte* block = filled(formula.results[i]);
    if (block != results[i])
      std::memcpy(results[i], block, count_ * size_of(formula.result_dtype(i)));
  }
}

void Evaluator::run(const Box& box, Blocks arguments) {
  const plan::Formula& formula = routine_.formula_;
  const std::vector<i64>& apart = routine_.result_offsets_;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (!apart.empty() && apart[i] < 0) continue;
    const bool may_go_there = i < formula.destinations.size() && routine_.order_ == Order::any;
    places_[i] = may_go_there ? block_in_place(formula.destinations[i], bindings_, box) : nullptr;
    if (!places_[i] && !apart.empty()) places_[i] = memory_.data() + apart[i];
  }
  apart.empty() ? interpret(box, arguments, places_) : run_into(places_, box, arguments);

  for (std::size_t i = 0; i < formula.destinations.size(); ++i) {
    const plan::Access& to = formula.destinations[i];
    const Operand value = apart.empty() ? values_[formula.results[i]] : Operand{places_[i]};
    if (!value.data) continue;  // the kernel has stored it
    std::byte* address = address_of(to, bindings_, box);
    if (value.data == address && value.data == places_[i]) continue;
    const PerAxis strides = value.uniform ? PerAxis{} : box.dense_strides();
    copy({address, to.element.coefficients.data()}, {value.data, strides.data()}, box.size.data(),
         box.rank, size_of(to.dtype));
  }
}

const std::byte* Evaluator::result(int number) {
  return routine_.result_offsets_.empty() ? filled(routine_.formula_.results[number])
                                          : places_[number];
}

}  // namespace matfuse::blocks
