// NumPy 2's promotion, and conversions. A weak value takes the type of the operand that it meets.
#pragma once

#include <optional>
#include <variant>

#include "ops/arguments.hpp"

namespace matfuse::ops {

using Number = std::variant<i64, std::uint64_t, double>;

// A number does not fit in an integer type, which NumPy tells from other errors of value.
struct Overflow : Error {
  using Error::Error;
};

// The value of a constant, or of a constant that has been broadcast.
std::optional<Number> number_in(const Expr& x);
double to_double(Number number);
bool fits(Number number, DType integer_type);

// Fails if `tolerance` is a constant, and is negative or NaN.
void require_tolerance(Name op, Name which, const Expr& tolerance);

// That of a half or a complex type holds a real number of the type that it is computed in.
Expr constant(Number number, Type type);

Type common_type(Type a, Type b);
Type common_type(const Exprs& values);

// `x` in that dtype, as `astype` gives it, but a weak value that has it already stays weak.
Expr cast(const Expr& x, DType dtype);

// The same, but it is an error if `x` is a weak constant that the dtype cannot hold.
Expr convert(Name op, const Expr& x, DType dtype);

// Sums and products of integers and bool are made in 64 bits.
Expr widened_to_accumulate(const Expr& x);

// Gives weak floats the float type of the others, as if they had met, and makes all values strong.
Exprs settled(const Exprs& values);

}  // namespace matfuse::ops
