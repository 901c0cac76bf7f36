// The table of element-wise functions, as data.
#pragma once

#include <cstdint>
#include <string_view>

namespace matfuse::ir {

enum class Function : std::uint8_t {
#define MATFUSE_FUNCTION_1(name, ...) name,
#define MATFUSE_FUNCTION_2(name, ...) name,
#include "matfuse/elementwise.def"
  // These two fit no row, because their operands and results differ in type.
  cast,
  where,
  // These are the planner's own, on floats. See device/wide.hpp.
  significand,
  exponent,
  scale,
  // These stand in for halves, which kernels do not know. See device/half.hpp.
  round_float16,
  round_bfloat16,
  pack_float16,
  pack_bfloat16,
  unpack_float16,
  unpack_bfloat16,
  // These are for the kernels of pairs. See kernels/pairs/functions.cuh.
  quick_divide,
  is_extreme,
  quick_exp2,
  // These join and part complex numbers, and are gone before a graph is planned.
  complex,
  real,
  imag,
};

enum class Accepts { any, number, widened, real, ratio, bits, shiftable, truth };
enum class Gives { same, truth };

struct FunctionRow {
  std::string_view name;
  int arity;
  Accepts accepts;
  Gives gives;
  int cost;
};

inline constexpr FunctionRow kFunctions[] = {
#define MATFUSE_FUNCTION_1(name, accepts, gives, cost, code) \
  {#name, 1, Accepts::accepts, Gives::gives, cost},
#define MATFUSE_FUNCTION_2(name, accepts, gives, cost, code) \
  {#name, 2, Accepts::accepts, Gives::gives, cost},
#include "matfuse/elementwise.def"
    {"cast", 1, Accepts::any, Gives::same, 1},
    {"where", 3, Accepts::any, Gives::same, 1},
    {"significand", 1, Accepts::real, Gives::same, 4},
    {"exponent", 1, Accepts::real, Gives::same, 4},
    {"scale", 2, Accepts::real, Gives::same, 8},
    {"round_float16", 1, Accepts::real, Gives::same, 6},
    {"round_bfloat16", 1, Accepts::real, Gives::same, 6},
    {"pack_float16", 1, Accepts::real, Gives::same, 6},
    {"pack_bfloat16", 1, Accepts::real, Gives::same, 2},
    {"unpack_float16", 1, Accepts::bits, Gives::same, 5},
    {"unpack_bfloat16", 1, Accepts::bits, Gives::same, 1},
    {"quick_divide", 2, Accepts::real, Gives::same, 6},
    {"is_extreme", 1, Accepts::real, Gives::truth, 4},
    {"quick_exp2", 1, Accepts::real, Gives::same, 2},
    {"complex", 2, Accepts::real, Gives::same, 0},
    {"real", 1, Accepts::any, Gives::same, 0},
    {"imag", 1, Accepts::any, Gives::same, 0},
};

constexpr const FunctionRow& row_of(Function function) {
  return kFunctions[static_cast<int>(function)];
}

}  // namespace matfuse::ir
