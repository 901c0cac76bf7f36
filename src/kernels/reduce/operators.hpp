// The host's side of operators.cuh.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/check.hpp"
#include "codegen/kernel_builder.hpp"
#include "kernels/reduce/overflow.hpp"
#include "plan/fold.hpp"

namespace matfuse::kernels {

struct ReductionRow {
  std::string_view name;
  std::string_view device_operator;
  bool gives_position = false;
};

inline ReductionRow row_of(ir::Reduction reduction) {
  using ir::Reduction;
  switch (reduction) {
    case Reduction::sum: return {"sum", "SumOf"};
    case Reduction::prod: return {"prod", "ProductOf"};
    case Reduction::max: return {"max", "MaximumOf"};
    case Reduction::min: return {"min", "MinimumOf"};
    case Reduction::all: return {"all", "AllOf"};
    case Reduction::any: return {"any", "AnyOf"};
    case Reduction::argmax: return {"argmax", "MaximumOf", true};
    default: return {"argmin", "MinimumOf", true};
  }
}

struct DeviceOperator {
  std::string type;
  int value_bytes;  // of what it combines
  int alignment;
};

// For segments of `length` elements.
inline DeviceOperator device_operator(ir::Reduction reduction, DType dtype, i64 length) {
  const std::string_view element = codegen::type_name(dtype);
  if (reduction != ir::Reduction::prod || !is_float(dtype)) {
    return {fmt::format("{}<{}>", row_of(reduction).device_operator, element), size_of(dtype),
            size_of(dtype)};
  }
  constexpr i64 kLongestForInt = (i64{1} << 31) / 1075;  // no float's exponent is further from 0
  const DType exponent = length <= kLongestForInt ? DType::int32 : DType::int64;
  const int widest = std::max(size_of(dtype), size_of(exponent));
  return {fmt::format("WideProductOf<{}, {}>", element, codegen::type_name(exponent)), 2 * widest,
          widest};
}

// For terms that several threads share and have at hand.
inline std::string shared_operator(ir::Reduction reduction, const plan::Formula& terms,
                                   i64 length) {
  const DType dtype = terms.result_dtype();
  return shares_may_overflow(reduction, terms)
             ? fmt::format("WideSumOf<{}>", codegen::type_name(dtype))
             : device_operator(reduction, dtype, length).type;
}

// The accumulators from number `first` on, side by side.
inline DeviceOperator operator_of(const plan::Fold& fold, DType position_dtype, int first = 0) {
  const plan::Accumulator& accumulator = fold.accumulators()[first];
  const DType dtype = fold.input().result_dtype(first);
  DeviceOperator head = device_operator(accumulator.reduction, dtype, fold.length());
  if (accumulator.kind == plan::Accumulator::Kind::moments) {
    head = {fmt::format("MomentsOf<{}>", codegen::type_name(dtype)), 4 * size_of(dtype),
            size_of(dtype)};
  } else if (accumulator.gives_position()) {
    const int widest = std::max(size_of(dtype), size_of(position_dtype));
    head = {fmt::format("PositionOf<{}, {}>", head.type, codegen::type_name(position_dtype)),
            2 * widest, widest};
  }
  if (first + 1 == std::ssize(fold.accumulators())) return head;

  const DeviceOperator tail = operator_of(fold, position_dtype, first + 1);
  const int alignment = std::max(head.alignment, tail.alignment);
  return {fmt::format("Both<{}, {}>", head.type, tail.type),
          static_cast<int>(round_up(head.value_bytes, alignment) +
                           round_up(tail.value_bytes, alignment)),
          alignment};
}

inline std::vector<std::string_view> names_of(const plan::Fold& fold) {
  std::vector<std::string_view> names;
  for (const plan::Accumulator& accumulator : fold.accumulators()) {
    const bool is_plain = accumulator.kind == plan::Accumulator::Kind::plain;
    names.push_back(is_plain ? row_of(accumulator.reduction).name : "moments");
  }
  return names;
}

}  // namespace matfuse::kernels
