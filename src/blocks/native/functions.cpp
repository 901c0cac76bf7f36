// The element-wise functions that a few instructions compute. Each gives the bits of its row in
// elementwise.def. A function that is missing here is still right, since its loop is called.
#include "blocks/native/lanes.hpp"

namespace matfuse::blocks::native {

using enum ir::Function;

Value Lanes::apply(ir::Function function, DType dtype, DType result,
                   std::span<const Value> operands) {
  const Value &x = operands.front(), &y = operands.back();
  if (function == ir::Function::cast) return cast(dtype, result, x);
  if (function == where) {
    const int width = width_of(dtype);
    return select(width, resize(word_, width, x), operands[1], y);
  }
  if (const Value mask = comparison(function, dtype, x, y))
    return resize(width_of(dtype), word_, mask);
  if (dtype == DType::boolean) return on_bools(function, x, y);
  if (is_float(dtype)) return on_floats(function, dtype, x, y);
  const Value value = on_integers(function, dtype, x, y);
  return value ? wrap(dtype, value) : nullptr;
}

Value Lanes::greater(DType dtype, const Value& x, const Value& y) {
  const int width = width_of(dtype);
  if (is_float(dtype)) return test(op::cmp, width, y, x, op::less);
  if (dtype == DType::boolean) return emit(op::pandn, width, y, x);
  if (is_signed_integer(dtype) || size_of(dtype) < 4) return test(op::pcmpgt, width, x, y);
  const Value top = splat(width, 1ULL << (8 * width - 1));
  const Value left = emit(op::pxor, width, x, top);
  return test(op::pcmpgt, width, left, emit(op::pxor, width, y, top));
}

Value Lanes::comparison(ir::Function function, DType dtype, const Value& x, const Value& y) {
  const int width = width_of(dtype);
  const auto on_order = [&](op::Predicate predicate) {
    return test(op::cmp, width, x, y, predicate);
  };
  const auto size = [&] { return on_floats(abs, dtype, x, x); };
  const auto infinity = [&] { return splat(width, width == 4 ? 0x7F80'0000 : 0x7FF0ULL << 48); };
  const bool floats = is_float(dtype);
  switch (function) {
    case ir::Function::greater: return greater(dtype, x, y);
    case less: return greater(dtype, y, x);
    case greater_equal: return comparison(less_equal, dtype, y, x);
    case less_equal: return floats ? on_order(op::less_equal) : invert(width, greater(dtype, x, y));
    case equal: return floats ? on_order(op::equal) : test(op::pcmpeq, width, x, y);
    case not_equal:
      return floats ? on_order(op::not_equal) : invert(width, test(op::pcmpeq, width, x, y));
    case isnan: return floats ? on_order(op::unordered) : nullptr;
    case isinf: return floats ? comparison(equal, dtype, size(), infinity()) : nullptr;
    case isfinite: return floats ? comparison(less, dtype, size(), infinity()) : nullptr;
    default: return nullptr;
  }
}

// With one lane, what the others hold could only make it slower.
Value Lanes::arithmetic(op::Arithmetic byte, int width, const Value& x, const Value& y) {
  if (count_ == 1) return emit(op::single(byte)[width], width, x, y);
  return emit(op::packed(byte)[width], width, byte == op::sqrt ? nullptr : x, y);
}

Value Lanes::on_floats(ir::Function function, DType dtype, const Value& x, const Value& y) {
  const int width = size_of(dtype);
  const std::uint64_t sign_bit = 1ULL << (8 * width - 1);
  const auto rounded = [&](op::Rounding way) {
    return emit(op::round[width], width, nullptr, x, way);
  };
  // The instruction gives y if either is NaN.
  const auto extreme = [&](op::Arithmetic byte) {
    const Value picked = arithmetic(byte, width, x, y);
    return select(width, comparison(isnan, dtype, x, x), x, picked);
  };
  switch (function) {
    case add: return arithmetic(op::add, width, x, y);
    case subtract: return arithmetic(op::sub, width, x, y);
    case multiply:
    case square: return arithmetic(op::mul, width, x, y);
    case divide: return arithmetic(op::div, width, x, y);
    case sqrt: return arithmetic(op::sqrt, width, x, x);
    case maximum: return extreme(op::max);
    case minimum: return extreme(op::min);
    case negative: return emit(op::pxor, width, x, splat(width, sign_bit));
    case abs: return emit(op::pand, width, x, splat(width, ~sign_bit));
    case floor: return rounded(op::down);
    case ceil: return rounded(op::up);
    case trunc: return rounded(op::toward_zero);
    case rint: return rounded(op::nearest);
    case copysign: {
      const Value sign_of_y = emit(op::pand, width, y, splat(width, sign_bit));
      return emit(op::por, width, sign_of_y, on_floats(abs, dtype, x, x));
    }
    default: return nullptr;
  }
}

Value Lanes::product(int width, const Value& x, const Value& y) {
  if (width == 4 || code_.has_avx512()) return emit(op::pmull[width], width, x, y);
  const Value half = splat(8, 32);
  const Value left = emit(op::pmuludq, 8, emit(op::psrlv[8], 8, x, half), y);
  const Value right = emit(op::pmuludq, 8, emit(op::psrlv[8], 8, y, half), x);
  const Value high = emit(op::psllv[8], 8, emit(op::padd[8], 8, left, right), half);
  return emit(op::padd[8], 8, high, emit(op::pmuludq, 8, x, y));
}

// A shift by the lane's width or more leaves what NumPy's does.
Value Lanes::on_integers(ir::Function function, DType dtype, const Value& x, const Value& y) {
  const int width = width_of(dtype);
  const bool is_signed = is_signed_integer(dtype), has_all = width == 4 || code_.has_avx512();
  const auto on_both = [&](Opcode opcode) { return emit(opcode, width, x, y); };
  switch (function) {
    case add: return on_both(op::padd[width]);
    case subtract: return on_both(op::psub[width]);
    case multiply:
    case square: return product(width, x, y);
    case maximum:
      if (has_all) return on_both((is_signed ? op::pmaxs : op::pmaxu)[width]);
      return select(width, greater(dtype, x, y), x, y);
    case minimum:
      if (has_all) return on_both((is_signed ? op::pmins : op::pminu)[width]);
      return select(width, greater(dtype, x, y), y, x);
    case negative: return emit(op::psub[width], width, splat(4, 0), x);
    case abs:
      return is_signed ? on_integers(maximum, dtype, x, on_integers(negative, dtype, x, x)) : x;
    case bitwise_and: return on_both(op::pand);
    case bitwise_or: return on_both(op::por);
    case bitwise_xor: return on_both(op::pxor);
    case bitwise_invert: return invert(width, x);
    case bitwise_left_shift: return on_both(op::psllv[width]);
    case bitwise_right_shift:
      if (!is_signed) return on_both(op::psrlv[width]);
      return has_all ? on_both(op::psrav[width]) : nullptr;
    default: return nullptr;
  }
}

Value Lanes::on_bools(ir::Function function, const Value& x, const Value& y) {
  switch (function) {
    case logical_and:
    case bitwise_and:
    case multiply:
    case minimum: return emit(op::pand, word_, x, y);
    case logical_or:
    case bitwise_or:
    case add:
    case maximum: return emit(op::por, word_, x, y);
    case logical_xor:
    case bitwise_xor: return emit(op::pxor, word_, x, y);
    case logical_not:
    case bitwise_invert: return invert(word_, x);
    default: return nullptr;
  }
}

Value Lanes::cast(DType from, DType to, const Value& x) {
  const int source = width_of(from), target = width_of(to), wider = std::max(source, target);
  if (from == to) return x;
  if (to == DType::boolean)
    return resize(source, word_, comparison(not_equal, from, x, splat(4, 0)));
  if (from == DType::boolean) {
    const std::uint64_t one = !is_float(to) ? 1 : target == 4 ? 0x3F80'0000 : 0x3FF0ULL << 48;
    return emit(op::pand, target, resize(word_, target, x), splat(target, one));
  }
  if (is_float(from))
    return is_float(to) ? emit(op::cvt_float[source], wider, nullptr, x) : nullptr;
  if (!is_float(to)) return wrap(to, resize(source, target, x, is_signed_integer(from)));

  const bool fits_signed = is_signed_integer(from) || size_of(from) < 4;
  if (!code_.has_avx512() && (!fits_signed || source == 8)) return nullptr;
  const op::Forms to_float = fits_signed ? op::cvt_signed_to_float : op::cvt_unsigned_to_float;
  const op::Forms to_double = fits_signed ? op::cvt_signed_to_double : op::cvt_unsigned_to_double;
  return emit((target == 4 ? to_float : to_double)[source], wider, nullptr, x);
}

}  // namespace matfuse::blocks::native
