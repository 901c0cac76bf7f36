#include "kernels/pairs/division.hpp"

#include <map>

#include "kernels/pairs/sides.hpp"
#include "kernels/pairs/stream.hpp"

namespace matfuse::kernels::pairs {

plan::Formula with_quick_divisions(const plan::Formula& of_pair) {
  using enum ir::Function;
  using Kind = plan::Instruction::Kind;
  constexpr int kFollowsPeak = 1, kIsExponential = 2;

  plan::FormulaBuilder code(of_pair.domain);
  std::map<int, int> traits;
  std::vector<int> doubts(2, number(code, DType::boolean, 0));
  std::vector<int> results = plan::FormulaBuilder::replay(of_pair, [&](plan::Instruction it) {
    const bool applies = it.kind == Kind::apply;
    int bits = 0;
    if (it.kind == Kind::argument && it.slot >= Stream::kLead && it.slot <= Stream::kBase) {
      bits = kFollowsPeak;
    }
    if (applies && is_exponential(it.function)) bits = kIsExponential;
    for (const int operand : it.operands) bits |= traits[operand];
    if (applies && it.function == divide && it.dtype == DType::float32 && bits < kIsExponential) {
      it.function = quick_divide;
      for (const int operand : it.operands) {
        const int doubt = code.apply(is_extreme, DType::boolean, {operand});
        doubts[bits] = code.apply(logical_or, DType::boolean, {doubts[bits], doubt});
      }
    }
    const int position = code.add(std::move(it));
    traits[position] = bits;
    return position;
  });
  results.insert(results.end(), doubts.begin(), doubts.end());
  return code.finish(results);
}

}  // namespace matfuse::kernels::pairs
