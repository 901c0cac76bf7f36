#include "codegen/twins.hpp"

#include <fmt/core.h>

#include "codegen/functor.hpp"
#include "plan/halves.hpp"

namespace matfuse::codegen {
namespace {

using fmt::format;
using plan::Instruction;
using Kind = Instruction::Kind;

std::string made_of(std::string_view vector, DType half) {
  return format("{}Twins({})", half == DType::float16 ? "Float16" : "Bfloat16", vector);
}

const char* operator_of(ir::Function function) {
  using enum ir::Function;
  if (function == multiply || function == square) return "*";
  return function == add ? "+" : function == subtract ? "-" : nullptr;
}

}  // namespace

std::optional<std::string> Twins::take(int position) {
  const Instruction& it = formula_.code[position];
  const std::optional<DType> half = plan::half_of(formula_, position);
  if (halves_.empty() || !half || it.function != plan::functions_of(*half).round) return {};
  const std::optional<std::string> value = rounded(it.operands[0], *half);
  if (!value) return {};
  const std::string& name = names_[position] = format("twins{}", position);
  text_ += format("    const auto {} = {};\n", name, *value);
  return name + "[lane]";
}

// Of a value that fits the half.
std::optional<std::string> Twins::exact(int position, DType half) const {
  const Instruction& it = formula_.code[position];
  if ((it.kind == Kind::argument && halves_[it.slot] == half) ||
      (it.kind == Kind::constant && plan::fits(it.constant.as<float>(), half))) {
    return rounded(position, half);
  }
  if (plan::half_of(formula_, position) != half) return {};
  const bool is_unpacked = it.function == plan::functions_of(half).unpack;
  const auto found = names_.find(is_unpacked ? it.operands[0] : position);
  if (found == names_.end()) return {};
  return is_unpacked ? made_of(found->second, half) : found->second;
}

std::optional<std::string> Twins::rounded(int position, DType half) const {
  const Instruction& it = formula_.code[position];
  if (it.dtype != DType::float32) return {};
  if (it.kind == Kind::argument) return made_of(format("argument{}", it.slot), half);
  if (it.kind == Kind::constant) {
    return made_of(format("splat<V>({})", literal(it.constant, it.dtype)), half);
  }
  if (it.kind != Kind::apply || !operator_of(it.function)) return {};
  const auto x = exact(it.operands.front(), half), y = exact(it.operands.back(), half);
  if (!x || !y) return {};
  return format("{} {} {}", *x, operator_of(it.function), *y);
}

}  // namespace matfuse::codegen
