#include "kernels/pairs/division.hpp"

#include <cmath>
#include <map>

#include "kernels/pairs/sides.hpp"
#include "kernels/pairs/stream.hpp"

namespace matfuse::kernels::pairs {

plan::Formula with_quick_divisions(const plan::Formula& of_pair) {
  using enum ir::Function;
  using Kind = plan::Instruction::Kind;
  constexpr double kWidest = 0x1p60;  // so that no quotient or remainder leaves the normal range
  constexpr int kFollowsPeak = 1, kIsExponential = 2;

  plan::FormulaBuilder code(of_pair.domain);
  const auto test = [&](ir::Function function, int a, int b) {
    return code.apply(function, DType::boolean, {a, b});
  };
  const auto is_extreme = [&](int value) {
    const int size = code.apply(abs, DType::float32, {value});
    const auto is_between = [&](double low, double high) {
      return test(logical_and, test(greater, size, number(code, DType::float32, low)),
                  test(less, size, number(code, DType::float32, high)));
    };
    return test(logical_or, is_between(0, 1 / kWidest), is_between(kWidest, INFINITY));
  };

  std::map<int, int> traits;
  std::vector<int> doubts(2, number(code, DType::boolean, 0));
  std::vector<int> results = plan::FormulaBuilder::replay(of_pair, [&](plan::Instruction it) {
    const bool applies = it.kind == Kind::apply;
    int bits = 0;
    if (it.kind == Kind::argument && it.slot >= Stream::kLead && it.slot <= Stream::kBase) {
      bits = kFollowsPeak;
    }
    if (applies && (it.function == exp || it.function == exp2)) bits = kIsExponential;
    for (const int operand : it.operands) bits |= traits[operand];
    if (applies && it.function == divide && it.dtype == DType::float32 && bits < kIsExponential) {
      it.function = quick_divide;
      for (const int operand : it.operands) {
        doubts[bits] = test(logical_or, doubts[bits], is_extreme(operand));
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
