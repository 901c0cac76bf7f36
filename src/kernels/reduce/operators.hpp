// The host's side of operators.cuh.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/check.hpp"
#include "codegen/kernel_builder.hpp"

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
};

// For segments of `length` elements.
inline DeviceOperator device_operator(ir::Reduction reduction, DType dtype, i64 length) {
  const std::string_view element = codegen::type_name(dtype);
  if (reduction != ir::Reduction::prod || !is_float(dtype)) {
    return {fmt::format("{}<{}>", row_of(reduction).device_operator, element), size_of(dtype)};
  }
  constexpr i64 kLongestForInt = (i64{1} << 31) / 1075;  // no float's exponent is further from 0
  const DType exponent = length <= kLongestForInt ? DType::int32 : DType::int64;
  return {fmt::format("WideProductOf<{}, {}>", element, codegen::type_name(exponent)),
          2 * std::max(size_of(dtype), size_of(exponent))};
}

}  // namespace matfuse::kernels
