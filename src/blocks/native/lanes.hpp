// Writes the code for a few neighbouring elements, one in each lane of a vector.
//
// A lane has 4 or 8 bytes. A narrower integer is extended to 4, and a bool is a word of all ones or
// all zeros, where a word is the formula's widest lane.
#pragma once

#include <span>

#include "blocks/native/opcodes.hpp"
#include "blocks/native/registers.hpp"
#include "ir/function.hpp"
#include "matfuse/dtype.hpp"

namespace matfuse::blocks::native {

class Lanes {
 public:
  Lanes(Assembler& code, Registers& registers, int count, int word)
      : code_(code), registers_(registers), count_(count), word_(word) {}

  int count() const { return count_; }
  int width_of(DType dtype) const;  // of a lane

  // These touch only the lanes' own bytes. If `is_one`, all lanes get the one element.
  Value load(DType dtype, Address from, bool is_one);
  void store(DType dtype, Address to, const Value& value);
  Value constant(DType dtype, std::uint64_t bits);

  // A function with the bits of its loop, or null if no few instructions give those. `dtype` is
  // that of the last operand.
  Value apply(ir::Function function, DType dtype, DType result, std::span<const Value> operands);

  // A function of the vector ABI, on a whole register. No register may be reserved.
  Value call(const void* function, DType dtype, const Value& x);

 private:
  Value on_floats(ir::Function function, DType dtype, const Value& x, const Value& y);
  Value on_integers(ir::Function function, DType dtype, const Value& x, const Value& y);
  Value on_bools(ir::Function function, const Value& x, const Value& y);
  Value comparison(ir::Function function, DType dtype, const Value& x, const Value& y);
  Value cast(DType from, DType to, const Value& x);

  // One instruction, on lanes of `width` bytes. `first` may be null.
  Value emit(Opcode opcode, int width, const Value& first, const Value& second, int immediate = -1);
  Value arithmetic(op::Arithmetic byte, int width, const Value& x, const Value& y);
  Value product(int width, const Value& x, const Value& y);
  Value splat(int width, std::uint64_t bits);
  Value invert(int width, const Value& x) { return emit(op::pxor, width, x, splat(4, ~0U)); }

  // Masks, here, are as wide as the lanes that they are for.
  Value test(op::Forms forms, int width, const Value& x, const Value& y, int immediate = -1);
  Value greater(DType dtype, const Value& x, const Value& y);
  Value select(int width, const Value& mask, const Value& x, const Value& y);

  Value resize(int from, int to, const Value& x, bool is_signed = true);
  Value wrap(DType dtype, const Value& x);

  Assembler& code_;
  Registers& registers_;
  int count_;
  int word_;
};

}  // namespace matfuse::blocks::native
