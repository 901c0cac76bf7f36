// Prints a formula as a struct of device code. KernelBuilder::functor describes its members.
//
// Sizes, strides and offsets are run-time members, so that a new shape seldom needs a new kernel.
// Only structure is fixed in the text: strides of 0 and 1, alignment, the width of offsets, small
// coefficients in guards, and constants.
#pragma once

#include <string>
#include <vector>

#include "codegen/kernel_builder.hpp"

namespace matfuse::codegen {

struct Functor {
  std::string text;
  std::vector<plan::Word> members;  // never empty
  std::vector<plan::Failure> checks;
};

std::string literal(ir::Constant constant, DType dtype);

// The text of an `apply`, where instruction i is called v<i>.
std::string application(const plan::Instruction& call);

Functor print_functor(std::string_view type, const plan::Formula& formula,
                      const plan::Lowering& lowering, Vectorization vectorization,
                      const std::vector<DType>& arguments);

}  // namespace matfuse::codegen
