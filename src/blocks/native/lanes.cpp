// Moving lanes about. The functions on them are in functions.cpp.
#include "blocks/native/lanes.hpp"

#include <algorithm>

namespace matfuse::blocks::native {
namespace {

template <class Byte>
Assembler::Constant pattern(const Byte& byte_at) {
  Assembler::Constant bytes;
  for (int i = 0; i < std::ssize(bytes); ++i) bytes[i] = static_cast<std::uint8_t>(byte_at(i));
  return bytes;
}

// For permd, where the 4 bytes number i are to come from `source(i)`.
template <class Source>
Assembler::Constant permutation(const Source& source) {
  return pattern([&](int i) { return i % 4 == 0 ? source(i / 4) : 0; });
}

}  // namespace

int Lanes::width_of(DType dtype) const {
  return dtype == DType::boolean ? word_ : std::max(size_of(dtype), 4);
}

Value Lanes::emit(Opcode opcode, int width, const Value& first, const Value& second,
                  int immediate) {
  const int left = first ? registers_.in_register(first) : 0;
  const Place right = registers_.anywhere(second);
  Value result = registers_.fresh(count_ * width);
  code_.vector(opcode, result->bytes, result->number, left, right, immediate);
  return result;
}

Value Lanes::splat(int width, std::uint64_t bits) {
  return registers_.constant(pattern([&](int i) { return bits >> 8 * (i % width); }));
}

Value Lanes::constant(DType dtype, std::uint64_t bits) {
  if (dtype == DType::boolean) return splat(4, bits != 0 ? ~0U : 0);
  const int unused = 64 - 8 * size_of(dtype);
  if (is_signed_integer(dtype)) bits = static_cast<std::int64_t>(bits << unused) >> unused;
  return splat(width_of(dtype), bits);
}

Value Lanes::test(op::Forms forms, int width, const Value& x, const Value& y, int immediate) {
  if (!code_.has_avx512()) return emit(forms[width], width, x, y, immediate);
  constexpr int kMask = 1;
  const int left = registers_.in_register(x);
  code_.vector(forms[width], count_ * width, kMask, left, registers_.anywhere(y), immediate);
  Value mask = registers_.fresh(count_ * width);
  code_.vector(op::pmovm2[width], mask->bytes, mask->number, 0, kMask);
  return mask;
}

Value Lanes::select(int width, const Value& mask, const Value& x, const Value& y) {
  if (!code_.has_avx512())
    return emit(op::blendvps, width, y, x, registers_.in_register(mask) << 4);
  constexpr int kFirstPicks = 0xCA;  // as a truth table
  const int picked = registers_.in_register(x);
  Value result = emit(op::movups, width, nullptr, mask);
  code_.vector(op::pternlogd, result->bytes, result->number, picked, registers_.anywhere(y),
               kFirstPicks);
  return result;
}

// To narrow, bytes are packed within each 16, and then those runs are brought together.
Value Lanes::resize(int from, int to, const Value& x, bool is_signed) {
  if (from == to) return x;
  if (from < to) return emit(op::pmovx(is_signed, from, to), to, nullptr, x);
  if (from == 8 && to < 4) return resize(4, to, resize(8, 4, x));
  const auto packing = pattern([&](int i) { return (i % 16 / to * from + i % to) % 16; });
  Value packed = emit(op::pshufb, from, x, registers_.constant(packing));
  if (packed->bytes <= 16) return packed;
  const int run = 4 * to / from;
  const auto joining = permutation([&](int i) { return i / run * 4 + i % run; });
  return emit(op::permd, from, registers_.constant(joining), packed);
}

Value Lanes::wrap(DType dtype, const Value& x) {
  const int bits = 8 * size_of(dtype);
  if (bits >= 32) return x;
  if (!is_signed_integer(dtype)) return emit(op::pand, 4, x, splat(4, (1U << bits) - 1));
  const Value unused = splat(4, 32 - bits);
  return emit(op::psrav[4], 4, emit(op::psllv[4], 4, x, unused), unused);
}

Value Lanes::load(DType dtype, Address from, bool is_one) {
  const int size = size_of(dtype), width = width_of(dtype), bytes = count_ * size;
  Value value = registers_.fresh(bytes);
  const Opcode opcode = is_one       ? op::pbroadcast(size)
                        : bytes < 16 ? op::pbroadcast(bytes)
                                     : op::movups;
  code_.vector(opcode, bytes, value->number, 0, from);
  value = resize(size, width, value, is_signed_integer(dtype));
  return dtype == DType::boolean ? test(op::pcmpgt, width, value, splat(4, 0)) : value;
}

void Lanes::store(DType dtype, Address to, const Value& value) {
  const int size = size_of(dtype), width = width_of(dtype), bytes = count_ * size;
  const Value packed = resize(
      width, size, dtype == DType::boolean ? emit(op::pand, width, value, splat(width, 1)) : value);
  const int number = registers_.in_register(packed);
  if (bytes >= 16) return code_.vector(op::movups_store, bytes, number, 0, to);
  if (bytes >= 4) return code_.vector(op::movs_store[bytes], bytes, number, 0, to);
  code_.vector(bytes == 2 ? op::pextrw : op::pextrb, bytes, number, 0, to, 0);
}

// Spare lanes repeat the others, since an odd value in any lane sends a function the slow way.
Value Lanes::call(const void* function, DType dtype, const Value& x) {
  const int whole = code_.vector_bytes(), used = count_ * size_of(dtype) / 4;
  const Place argument = registers_.anywhere(x);
  if (4 * used == whole) {
    registers_.save_all();
    code_.vector(op::movups, whole, 0, 0, argument);
  } else {
    const Value order = registers_.constant(permutation([&](int i) { return i % used; }));
    const int order_register = registers_.in_register(order);
    registers_.save_all();
    code_.vector(op::permd, whole, 0, order_register, argument);
  }
  code_.call(function);
  return registers_.fresh(4 * used);
}

}  // namespace matfuse::blocks::native
