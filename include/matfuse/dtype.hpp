#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace matfuse {

enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  float16,
  bfloat16,
  complex64,
  complex128,
};

// Promotion never goes back to an earlier kind.
enum class NumberKind : std::uint8_t { boolean, natural, integer, real, complex };

struct DTypeRow {
  DType dtype;
  std::string_view name;  // NumPy's
  NumberKind kind;
  int bytes;
  int digits;  // binary ones, without the sign
  int range;   // finite values are no larger than 2^range
  DType computed_in;
};

// All that is known about each type. Kernels know only those that are computed in themselves: a
// half is widened as it is loaded, and a complex number is a pair of reals.
// clang-format off
inline constexpr DTypeRow kDTypes[] = {
    {DType::boolean,    "bool",       NumberKind::boolean,  1,  1,    1, DType::boolean},
    {DType::int8,       "int8",       NumberKind::integer,  1,  7,    7, DType::int8},
    {DType::int16,      "int16",      NumberKind::integer,  2, 15,   15, DType::int16},
    {DType::int32,      "int32",      NumberKind::integer,  4, 31,   31, DType::int32},
    {DType::int64,      "int64",      NumberKind::integer,  8, 63,   63, DType::int64},
    {DType::uint8,      "uint8",      NumberKind::natural,  1,  8,    8, DType::uint8},
    {DType::uint16,     "uint16",     NumberKind::natural,  2, 16,   16, DType::uint16},
    {DType::uint32,     "uint32",     NumberKind::natural,  4, 32,   32, DType::uint32},
    {DType::uint64,     "uint64",     NumberKind::natural,  8, 64,   64, DType::uint64},
    {DType::float32,    "float32",    NumberKind::real,     4, 24,  128, DType::float32},
    {DType::float64,    "float64",    NumberKind::real,     8, 53, 1024, DType::float64},
    {DType::float16,    "float16",    NumberKind::real,     2, 11,   16, DType::float32},
    {DType::bfloat16,   "bfloat16",   NumberKind::real,     2,  8,  128, DType::float32},
    {DType::complex64,  "complex64",  NumberKind::complex,  8, 24,  128, DType::float32},
    {DType::complex128, "complex128", NumberKind::complex, 16, 53, 1024, DType::float64},
};
// clang-format on

constexpr const DTypeRow& facts_of(DType t) { return kDTypes[static_cast<int>(t)]; }

constexpr int size_of(DType t) { return facts_of(t).bytes; }
constexpr std::string_view name_of(DType t) { return facts_of(t).name; }
constexpr DType computed_in(DType t) { return facts_of(t).computed_in; }

constexpr bool is_signed_integer(DType t) { return facts_of(t).kind == NumberKind::integer; }
constexpr bool is_unsigned_integer(DType t) { return facts_of(t).kind == NumberKind::natural; }
constexpr bool is_integer(DType t) { return is_signed_integer(t) || is_unsigned_integer(t); }
constexpr bool is_float(DType t) { return facts_of(t).kind == NumberKind::real; }  // halves too
constexpr bool is_complex(DType t) { return facts_of(t).kind == NumberKind::complex; }
constexpr bool is_inexact(DType t) { return is_float(t) || is_complex(t); }
constexpr bool is_native(DType t) { return computed_in(t) == t; }
constexpr bool is_half(DType t) { return is_float(t) && !is_native(t); }

std::optional<DType> dtype_named(std::string_view name);

// Of the two halves, this finds float16.
constexpr std::optional<DType> dtype_with(NumberKind kind, int bytes) {
  for (const DTypeRow& row : kDTypes) {
    if (row.kind == kind && row.bytes == bytes) return row.dtype;
  }
  return {};
}

// The type that NumPy gives to the sum of two arrays.
DType promote(DType a, DType b);

// std::complex, without the cost of its header.
template <class T>
concept ComplexNumber = requires(const T& z) {
  requires std::is_floating_point_v<decltype(z.imag())>;
  requires sizeof(T) == 2 * sizeof(z.real());
};

template <class T>
constexpr DType dtype_of() {
  constexpr NumberKind kKind = ComplexNumber<T>              ? NumberKind::complex
                               : std::is_floating_point_v<T> ? NumberKind::real
                               : std::is_same_v<T, bool>     ? NumberKind::boolean
                               : std::is_signed_v<T>         ? NumberKind::integer
                                                             : NumberKind::natural;
  constexpr std::optional<DType> kFound = dtype_with(kKind, sizeof(T));
  static_assert((std::is_arithmetic_v<T> || ComplexNumber<T>) && kFound.has_value(),
                "matfuse has no such element type");
  return kFound.value_or(DType{});
}

// Throws an Error of the kind `type`, for code that was written for native types.
[[noreturn]] void refuse_dtype(DType t);

// Calls `fn(T{})`, where T is the C++ type of `t`, which must be native.
template <class Fn>
decltype(auto) with_type(DType t, Fn&& fn) {
  switch (t) {
    case DType::boolean: return fn(bool{});
    case DType::int8: return fn(std::int8_t{});
    case DType::int16: return fn(std::int16_t{});
    case DType::int32: return fn(std::int32_t{});
    case DType::int64: return fn(std::int64_t{});
    case DType::uint8: return fn(std::uint8_t{});
    case DType::uint16: return fn(std::uint16_t{});
    case DType::uint32: return fn(std::uint32_t{});
    case DType::uint64: return fn(std::uint64_t{});
    case DType::float32: return fn(float{});
    case DType::float64: return fn(double{});
    case DType::float16:
    case DType::bfloat16:
    case DType::complex64:
    case DType::complex128: break;
  }
  refuse_dtype(t);
}

}  // namespace matfuse
