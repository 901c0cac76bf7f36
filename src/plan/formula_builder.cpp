#include <algorithm>

#include "base/hash.hpp"
#include "plan/formula.hpp"

namespace matfuse::plan {
namespace {

using Kind = Instruction::Kind;

// An axis of size 1 adds nothing, so equal functions are written alike.
void ignore_unit_axes(ir::Affine& affine, const Shape& domain) {
  for (std::size_t axis = 0; axis < affine.coefficients.size(); ++axis) {
    if (domain[axis] == 1) affine.coefficients[axis] = 0;
  }
}

// Drops the guards that always hold. Returns false if one never does.
bool settle(ir::Guards& guards, const Shape& domain) {
  if (guards.empty() || element_count(domain) == 0) return true;
  ir::Guards open;
  for (ir::Affine& guard : guards) {
    ignore_unit_axes(guard, domain);
    if (guard.highest(domain) < 0) return false;
    if (guard.lowest(domain) >= 0) continue;
    const auto parallel = std::find_if(open.begin(), open.end(), [&](const ir::Affine& other) {
      return other.coefficients == guard.coefficients;
    });
    if (parallel == open.end()) {
      open.push_back(guard);
    } else {
      parallel->constant = std::min(parallel->constant, guard.constant);
    }
  }
  guards = std::move(open);
  return true;
}

// Covers what tells apart the instructions that come in great numbers.
std::uint64_t hash_of(const Instruction& instruction) {
  std::uint64_t hash = mix(static_cast<int>(instruction.kind), instruction.constant.bits);
  for (const i64 value : {i64{instruction.slot}, i64{instruction.access.buffer},
                          instruction.access.element.constant, instruction.index.constant}) {
    hash = mix(hash, value);
  }
  for (const int operand : instruction.operands) hash = mix(hash, operand);
  for (const ir::Affine& guard : instruction.guards) hash = mix(hash, guard.constant);
  return hash;
}

}  // namespace

int FormulaBuilder::add(Instruction instruction) {
  ignore_unit_axes(instruction.index, formula_.domain);
  ignore_unit_axes(instruction.access.element, formula_.domain);
  if (!settle(instruction.guards, formula_.domain)) {
    instruction = {.kind = Kind::constant, .dtype = instruction.dtype};
  } else if (instruction.kind == Kind::inside && instruction.guards.empty()) {
    instruction = {.dtype = DType::boolean, .constant = ir::Constant::of(true)};
  } else if (instruction.kind == Kind::apply && instruction.function == ir::Function::where) {
    const Instruction& condition = at(instruction.operands[0]);
    if (condition.kind == Kind::constant) {
      return instruction.operands[condition.constant.as<bool>() ? 1 : 2];
    }
  }

  std::vector<Instruction>& code = formula_.code;
  const std::uint64_t hash = hash_of(instruction);
  for (auto [found, end] = positions_.equal_range(hash); found != end; ++found) {
    if (code[found->second] == instruction) return found->second;
  }
  positions_.emplace(hash, static_cast<int>(code.size()));
  code.push_back(std::move(instruction));
  return static_cast<int>(code.size()) - 1;
}

int FormulaBuilder::argument(int slot, DType dtype) {
  return add({.kind = Kind::argument, .dtype = dtype, .slot = slot});
}

int FormulaBuilder::load(Access source) {
  return add({.kind = Kind::load, .dtype = source.dtype, .access = std::move(source)});
}

int FormulaBuilder::apply(ir::Function function, DType dtype, std::vector<int> operands) {
  return add(
      {.kind = Kind::apply, .dtype = dtype, .function = function, .operands = std::move(operands)});
}

std::vector<int> FormulaBuilder::inline_code(const Formula& other,
                                             const std::vector<int>& arguments) {
  return replay(other, [&](Instruction instruction) {
    if (instruction.kind == Kind::argument && !arguments.empty()) {
      return arguments.at(instruction.slot);
    }
    return add(std::move(instruction));
  });
}

std::vector<int> FormulaBuilder::replay(const Formula& other,
                                        const std::function<int(Instruction)>& place) {
  std::vector<int> moved;
  for (Instruction instruction : other.code) {
    for (int& operand : instruction.operands) operand = moved[operand];
    moved.push_back(place(std::move(instruction)));
  }
  std::vector<int> results = other.results;
  for (int& result : results) result = moved[result];
  return results;
}

Formula FormulaBuilder::finish(const std::vector<int>& results,
                               std::vector<Access> destinations) const {
  const std::vector<Instruction>& code = formula_.code;
  std::vector<bool> needed(code.size());
  for (const int result : results) needed[result] = true;
  for (auto position = code.size(); position-- > 0;) {
    if (!needed[position]) continue;
    for (const int operand : code[position].operands) needed[operand] = true;
  }

  Formula formula{formula_.domain, {}, results, std::move(destinations)};
  std::vector<int> moved(code.size());
  for (std::size_t position = 0; position < code.size(); ++position) {
    if (!needed[position]) continue;
    moved[position] = static_cast<int>(formula.code.size());
    for (int& operand : formula.code.emplace_back(code[position]).operands) {
      operand = moved[operand];
    }
  }
  for (int& result : formula.results) result = moved[result];
  for (Access& place : formula.destinations) ignore_unit_axes(place.element, formula.domain);
  return formula;
}

Formula chain(const Formula& inner, const Formula& outer) {
  FormulaBuilder builder(outer.domain);
  return builder.finish(builder.inline_code(outer, builder.inline_code(inner)), outer.destinations);
}

std::optional<Formula> join(const Formula& first, const Formula& second) {
  FormulaBuilder builder(first.domain);
  std::vector<int> results = builder.inline_code(first);
  std::vector<Access> written = first.destinations;
  bool in_place = true;
  const std::vector<int> more = FormulaBuilder::replay(second, [&](Instruction instruction) {
    for (std::size_t i = written.size(); instruction.reads_memory() && i-- > 0;) {  // the latest
      if (instruction.access.buffer != written[i].buffer) continue;
      // Its guards can go: what a guarded load gives elsewhere is discarded by a `where`.
      in_place &= instruction.kind == Instruction::Kind::load && instruction.access == written[i];
      return results[i];
    }
    return builder.add(std::move(instruction));
  });
  if (!in_place) return {};
  results.insert(results.end(), more.begin(), more.end());
  written.insert(written.end(), second.destinations.begin(), second.destinations.end());
  return builder.finish(results, std::move(written));
}

Formula keep_results(const Formula& formula, const std::function<bool(BufferId)>& needed) {
  FormulaBuilder builder(formula.domain);
  const std::vector<int> all = builder.inline_code(formula);
  std::vector<int> results;
  std::vector<Access> destinations;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!needed(formula.destinations[i].buffer)) continue;
    results.push_back(all[i]);
    destinations.push_back(formula.destinations[i]);
  }
  return builder.finish(results, std::move(destinations));
}

}  // namespace matfuse::plan
