#include "blocks/evaluator.hpp"

#include <algorithm>
#include <cstring>

#include "base/check.hpp"
#include "blocks/copy.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::blocks {
namespace {

using plan::Instruction;
using Kind = Instruction::Kind;

int widest_element(const plan::Formula& formula) {
  int widest = 1;
  for (const Instruction& instruction : formula.code) {
    const bool is_number = instruction.kind == Kind::constant || instruction.kind == Kind::scalar;
    if (!is_number) widest = std::max(widest, size_of(instruction.dtype));
  }
  return widest;
}

Loop loop_of(const Instruction& instruction, const plan::Formula& formula) {
  const DType operand = formula.code[instruction.operands[0]].dtype;
  if (instruction.function == ir::Function::cast) return cast_loop(operand, instruction.dtype);
  if (instruction.function == ir::Function::where) return where_loop(instruction.dtype);
  const Loop loop = function_loop(instruction.function, operand);
  invariant(loop != nullptr, "a function met a type that it does not accept");
  return loop;
}

// Such a formula needs no registers.
bool only_copies(const plan::Formula& formula) {
  return std::ranges::all_of(formula.code, [](const Instruction& instruction) {
    const std::vector<i64>& strides = instruction.access.element.coefficients;
    return instruction.kind == Kind::load && instruction.guards.empty() && strides.back() == 1;
  });
}

void copy_results(const plan::Formula& formula, const plan::Bindings& bindings, const Box& box) {
  for (std::size_t i = 0; i < formula.results.size(); ++i) {
    const plan::Access &from = formula.code[formula.results[i]].access,
                       &to = formula.destinations[i];
    copy({address_of(to, bindings, box), to.element.coefficients.data()},
         {address_of(from, bindings, box), from.element.coefficients.data()}, box.size.data(),
         box.rank, size_of(to.dtype));
  }
}

}  // namespace

i64 block_capacity(const plan::Formula& formula) {
  constexpr i64 kBlockBytes = 8192;  // a few of these fit in the L1 cache
  return kBlockBytes / widest_element(formula);
}

double nanoseconds_each(const plan::Formula& formula) {
  constexpr double kPerByteOfWork = 0.015;
  const auto work = static_cast<double>(formula.cost() + 2 * formula.results.size());
  return kPerByteOfWork * widest_element(formula) * work;
}

Routine::Routine(plan::Formula formula, i64 capacity)
    : formula_(std::move(formula)), capacity_(capacity), slots_(formula_.code.size()) {
  const int size = static_cast<int>(formula_.code.size());
  std::vector<int> last_use(size);
  for (int position = 0; position < size; ++position) {
    for (const int operand : formula_.code[position].operands) last_use[operand] = position;
  }
  for (int number = static_cast<int>(formula_.results.size()) - 1; number >= 0; --number) {
    last_use[formula_.results[number]] = size;
    slots_[formula_.results[number]].result = number;
  }

  // The register freed last is used first, since it is the likeliest to be in the cache.
  std::vector<i64> free_by_width[sizeof(i64) + 1];
  const auto new_register = [&](i64 count, int width) {
    return std::exchange(register_bytes_, register_bytes_ + padded_bytes(count, width));
  };
  for (int position = 0; position < size; ++position) {
    const Instruction& instruction = formula_.code[position];
    Slot& slot = slots_[position];
    slot.fixed = instruction.kind == Kind::constant || instruction.kind == Kind::scalar;
    if (instruction.kind == Kind::load) slot.reach = reach_of(instruction, formula_.domain);
    if (instruction.kind == Kind::apply) {
      slot.loop = loop_of(instruction, formula_);
      slot.fixed = std::all_of(instruction.operands.begin(), instruction.operands.end(),
                               [&](int operand) { return slots_[operand].fixed; });
    }

    const int width = size_of(instruction.dtype);
    if (std::vector<i64>& free = free_by_width[width]; slot.fixed || free.empty()) {
      slot.offset = new_register(slot.fixed && slot.result < 0 ? 0 : capacity, width);
    } else {
      slot.offset = free.back();
      free.pop_back();
    }
    for (const int operand : instruction.operands) {
      if (last_use[operand] != position || slots_[operand].fixed) continue;
      free_by_width[size_of(formula_.code[operand].dtype)].push_back(slots_[operand].offset);
      last_use[operand] = -1;
    }
  }
}

Evaluator::Evaluator(const Routine& routine, const plan::Bindings& bindings)
    : routine_(routine),
      bindings_(bindings),
      registers_(routine.register_bytes_),
      values_(routine.slots_.size()),
      places_(routine.formula_.destinations.size()) {
  for (int position = 0; position < static_cast<int>(values_.size()); ++position) {
    if (routine.slots_[position].fixed) values_[position] = compute(position, {}, nullptr);
  }
}

std::byte* Evaluator::register_of(int position) const {
  return registers_.data() + routine_.slots_[position].offset;
}

Operand Evaluator::compute(int position, const Box& box, std::byte* place) {
  const Instruction& instruction = routine_.formula_.code[position];
  std::byte* block = register_of(position);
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
void Evaluator::execute(const Box& box, Blocks arguments, std::span<std::byte* const> places) {
  count_ = box.count();
  for (int position = 0; position < static_cast<int>(values_.size()); ++position) {
    const Instruction& instruction = routine_.formula_.code[position];
    const Routine::Slot& slot = routine_.slots_[position];
    if (instruction.kind == Kind::argument) {
      values_[position] = {arguments[instruction.slot]};
    } else if (!slot.fixed) {
      const bool is_placed = slot.result >= 0 && !places.empty();
      values_[position] = compute(position, box, is_placed ? places[slot.result] : nullptr);
    }
  }
}

void Evaluator::run(const Box& box, Blocks arguments) {
  const plan::Formula& formula = routine_.formula_;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    places_[i] = block_in_place(formula.destinations[i], bindings_, box);
  }
  execute(box, arguments, places_);
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Operand value = values_[formula.results[i]];
    if (value.data == places_[i]) continue;
    const plan::Access& to = formula.destinations[i];
    const PerAxis strides = value.uniform ? PerAxis{} : box.dense_strides();
    copy({address_of(to, bindings_, box), to.element.coefficients.data()},
         {value.data, strides.data()}, box.size.data(), box.rank, size_of(to.dtype));
  }
}

void Evaluator::run_into(std::span<std::byte* const> results, const Box& box, Blocks arguments) {
  execute(box, arguments, results);
  for (int i = 0; i < static_cast<int>(results.size()); ++i) {
    const std::byte* block = result(i);
    if (block == results[i]) continue;
    std::memcpy(results[i], block, count_ * size_of(routine_.formula_.result_dtype(i)));
  }
}

const std::byte* Evaluator::result(int number) {
  const int position = routine_.formula_.results[number];
  if (values_[position].uniform && count_ > kChunk) {
    const int bytes = size_of(routine_.formula_.result_dtype(number));
    std::byte* block = register_of(position);
    fill(block + kChunk * bytes, block, count_ - kChunk, bytes);
  }
  return values_[position].data;
}

Pass::Pass(const plan::Formula& formula)
    : routine_(plan::collapse(formula), block_capacity(formula)),
      tiling_(routine_.formula().domain, tile_for(routine_.formula(), block_capacity(formula))),
      nanoseconds_(nanoseconds_each(formula) * static_cast<double>(tiling_.tile_size())) {}

void Pass::operator()(const plan::Bindings& bindings) const {
  const plan::Formula& formula = routine_.formula();
  runtime::cpu::in_parallel(tiling_.count(), nanoseconds_, [&](runtime::cpu::Pieces& pieces) {
    if (only_copies(formula)) {
      for (const i64 piece : pieces) copy_results(formula, bindings, tiling_[piece]);
      return;
    }
    Evaluator evaluator(routine_, bindings);
    for (const i64 piece : pieces) evaluator.run(tiling_[piece]);
  });
}

}  // namespace matfuse::blocks
