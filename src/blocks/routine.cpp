#include "blocks/routine.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/check.hpp"
#include "plan/powers.hpp"

namespace matfuse::blocks {
namespace {

using plan::Instruction;
using Kind = Instruction::Kind;

bool is_number(const Instruction& it) {
  return it.kind == Kind::constant || it.kind == Kind::scalar;
}

int widest_element(const plan::Formula& formula) {
  int widest = 1;
  for (const Instruction& it : formula.code) {
    if (!is_number(it)) widest = std::max(widest, size_of(it.dtype));
  }
  return widest;
}

// For each instruction, whether it is the same at every index.
std::vector<bool> fixed_in(const plan::Formula& formula) {
  std::vector<bool> fixed;
  for (const Instruction& it : formula.code) {
    const auto is_fixed = [&](int operand) { return fixed[operand]; };
    fixed.push_back(is_number(it) ||
                    (it.kind == Kind::apply && std::ranges::all_of(it.operands, is_fixed)));
  }
  return fixed;
}

// A slice at a place that is known only at run time is a gather from `index + place`. With the
// index in its address, the place is the same throughout a block, which can be copied.
plan::Formula with_slices_in_addresses(const plan::Formula& formula) {
  const auto is_gather = [](const Instruction& it) { return it.kind == Kind::gather; };
  if (std::ranges::none_of(formula.code, is_gather)) return formula;
  plan::FormulaBuilder code(formula.domain);
  const std::vector<int> results = plan::FormulaBuilder::replay(formula, [&](Instruction it) {
    if (!is_gather(it)) return code.add(std::move(it));
    const Instruction& sum = code.at(it.operands[0]);
    if (sum.kind == Kind::apply && sum.function == ir::Function::add &&
        code.at(sum.operands[0]).kind == Kind::index) {
      it.access.element = it.access.element + code.at(sum.operands[0]).index * it.stride;
      it.operands = {sum.operands[1]};
    }
    return code.add(std::move(it));
  });
  return code.finish(results, formula.destinations);
}

// Whether two steps of one item may store to the same element, one through each destination.
bool may_collide(const plan::Access& a, const plan::Access& b, i64 steps) {
  if (&a == &b || a.buffer != b.buffer) return false;
  if (a.element.coefficients != b.element.coefficients) return true;
  const i64 pitch = a.element.coefficients[0], distance = a.element.constant - b.element.constant;
  return pitch != 0 && distance % pitch == 0 && std::abs(distance / pitch) < steps;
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

Routine::Routine(const plan::Formula& formula, i64 capacity, Order order)
    : formula_(plan::expand_powers(with_slices_in_addresses(formula))),
      capacity_(capacity),
      order_(order),
      slots_(formula_.code.size()) {
  const std::vector<bool> fixed = fixed_in(formula_);
  compiled_ = Compiled::of(formula_, fixed, capacity, order);
  if (compiled_) bytes_ = round_up(compiled_->frame_bytes(), kCacheLine);
  const bool results_are_apart = compiled_ || order == Order::steps;
  const std::vector<plan::BufferId> reads = formula_.reads();
  for (int number = static_cast<int>(formula_.results.size()); number-- > 0;) {
    // A load may be used where it lies, by an instruction that comes after this result's.
    const bool replaces_operand = number < std::ssize(formula_.destinations) &&
                                  plan::contains(reads, formula_.destinations[number].buffer);
    if (!results_are_apart && !replaces_operand) slots_[formula_.results[number]].result = number;
  }
  for (int number = 0; results_are_apart && number < std::ssize(formula_.results); ++number) {
    const bool needs_block = !compiled_ || !compiled_->stores(number);
    result_offsets_.push_back(needs_block ? new_block(capacity, formula_.result_dtype(number))
                                          : -1);
  }
  give_blocks(fixed, compiled_ ? compiled_->given() : formula_.results);
}

i64 Routine::new_block(i64 count, DType dtype) {
  return std::exchange(bytes_, bytes_ + padded_bytes(count, size_of(dtype)));
}

// To the instructions that the `wanted` ones need.
void Routine::give_blocks(const std::vector<bool>& fixed, const std::vector<int>& wanted) {
  constexpr int kUnused = -1;
  const std::vector<Instruction>& code = formula_.code;
  const int size = static_cast<int>(code.size());
  std::vector<int> last_use(size, kUnused);
  for (const int position : wanted) last_use[position] = size;
  for (int position = size; position-- > 0;) {
    if (last_use[position] == kUnused) continue;
    for (const int operand : code[position].operands)
      last_use[operand] = std::max(last_use[operand], position);
  }

  // The block freed last is used first, since it is the likeliest to be in the cache.
  std::vector<i64> free_by_width[sizeof(i64) + 1];
  for (int position = 0; position < size; ++position) {
    if (last_use[position] == kUnused) continue;
    const Instruction& it = code[position];
    Slot& slot = slots_[position];
    (fixed[position] ? once_ : each_).push_back(position);
    if (it.kind == Kind::load) slot.reach = reach_of(it, formula_.domain);
    if (it.kind == Kind::apply) {
      slot.loop = loop_of(it.function, code[it.operands.back()].dtype, it.dtype);
      invariant(slot.loop != nullptr, "a function met a type that it does not accept");
    }

    if (std::vector<i64>& free = free_by_width[size_of(it.dtype)];
        fixed[position] || free.empty()) {
      const bool fills_block = !fixed[position] || (!compiled_ && last_use[position] == size);
      slot.offset = new_block(fills_block ? capacity_ : 0, it.dtype);
    } else {
      slot.offset = free.back();
      free.pop_back();
    }
    for (const int operand : it.operands) {
      if (last_use[operand] != position || fixed[operand]) continue;
      free_by_width[size_of(code[operand].dtype)].push_back(slots_[operand].offset);
      last_use[operand] = size;  // it may stand twice among the operands
    }
  }
}

bool Routine::needs_blocks() const {
  return !compiled_ || !each_.empty() ||
         std::ranges::any_of(result_offsets_, [](i64 offset) { return offset >= 0; });
}

// The interpreter would load a whole box before the kernel stored any of it, and would store all
// the steps of one result before those of the next.
bool Routine::takes_many_steps() const {
  if (!compiled_) return false;
  std::vector<plan::BufferId> stored_late;
  for (int number = 0; number < std::ssize(formula_.destinations); ++number) {
    if (compiled_->stores(number)) continue;
    const plan::Access& place = formula_.destinations[number];
    const auto collides = [&](const plan::Access& other) {
      return may_collide(place, other, formula_.domain[0]);
    };
    if (std::ranges::any_of(formula_.destinations, collides)) return false;
    stored_late.push_back(place.buffer);
  }
  const std::vector<plan::BufferId> written = formula_.writes();
  const auto loads_early = [&](int position) {
    const Instruction& it = formula_.code[position];
    return it.reads_memory() && plan::contains(written, it.access.buffer);
  };
  return std::ranges::none_of(each_, loads_early) &&
         !plan::share_any(stored_late, formula_.reads());
}

}  // namespace matfuse::blocks
