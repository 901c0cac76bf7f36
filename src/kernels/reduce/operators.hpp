// The host's side of operators.cuh.
#pragma once

#include <string>
#include <string_view>

#include "base/check.hpp"
#include "codegen/kernel_builder.hpp"

namespace matfuse::kernels {

struct ReductionRow {
  std::string_view name;
  std::string_view device_operator;
  bool gives_position = false;

  std::string operator_on(DType dtype) const {
    return fmt::format("{}<{}>", device_operator, codegen::type_name(dtype));
  }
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

}  // namespace matfuse::kernels
