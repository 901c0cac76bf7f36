// The vector instructions that kernels use, under Intel's names less the leading v.
#pragma once

#include "blocks/native/assembler.hpp"

namespace matfuse::blocks::native::op {

using enum Opcode::Prefix;
using enum Opcode::Map;
using enum Opcode::Width;

// An instruction's forms for elements of 4 bytes and of 8.
struct Forms {
  Opcode narrow, wide;
  constexpr Opcode operator[](int bytes) const { return bytes == 8 ? wide : narrow; }
};

constexpr Forms packed(std::uint8_t byte) {
  return {{none, x0F, byte}, {x66, x0F, byte, w1_in_evex}};
}
constexpr Forms single(std::uint8_t byte) {
  return {{xF3, x0F, byte}, {xF2, x0F, byte, w1_in_evex}};
}
constexpr Forms by_width(Opcode::Prefix prefix, Opcode::Map map, std::uint8_t byte) {
  return {{prefix, map, byte}, {prefix, map, byte, w1}};
}

// For `packed` or `single`.
enum Arithmetic : std::uint8_t {
  sqrt = 0x51,
  add = 0x58,
  mul = 0x59,
  sub = 0x5C,
  min = 0x5D,
  div = 0x5E,
  max = 0x5F,
};

enum Predicate { equal = 0, unordered = 3, not_equal = 4, less = 17, less_equal = 18 };
enum Rounding { nearest = 8, down, up, toward_zero };

inline constexpr Forms cmp = packed(0xC2);
inline constexpr Forms round = {{x66, x0F3A, 0x08}, {x66, x0F3A, 0x09, w1_in_evex}};

inline constexpr Opcode pand = {x66, x0F, 0xDB}, pandn = {x66, x0F, 0xDF};
inline constexpr Opcode por = {x66, x0F, 0xEB}, pxor = {x66, x0F, 0xEF};
inline constexpr Forms padd = {{x66, x0F, 0xFE}, {x66, x0F, 0xD4, w1_in_evex}};
inline constexpr Forms psub = {{x66, x0F, 0xFA}, {x66, x0F, 0xFB, w1_in_evex}};
inline constexpr Forms pcmpeq = {{x66, x0F, 0x76}, {x66, x0F38, 0x29, w1_in_evex}};
inline constexpr Forms pcmpgt = {{x66, x0F, 0x66}, {x66, x0F38, 0x37, w1_in_evex}};
inline constexpr Forms psllv = by_width(x66, x0F38, 0x47), psrlv = by_width(x66, x0F38, 0x45);
inline constexpr Opcode pmuludq = {x66, x0F, 0xF4, w1_in_evex};

// Only AVX-512 has the wide forms of these.
inline constexpr Forms psrav = by_width(x66, x0F38, 0x46), pmull = by_width(x66, x0F38, 0x40);
inline constexpr Forms pmins = by_width(x66, x0F38, 0x39), pminu = by_width(x66, x0F38, 0x3B);
inline constexpr Forms pmaxs = by_width(x66, x0F38, 0x3D), pmaxu = by_width(x66, x0F38, 0x3F);

inline constexpr Opcode blendvps = {x66, x0F3A, 0x4A};       // AVX2 alone
inline constexpr Opcode pternlogd = {x66, x0F3A, 0x25};      // AVX-512 alone
inline constexpr Forms pmovm2 = by_width(xF3, x0F38, 0x38);  // likewise
inline constexpr Opcode pshufb = {x66, x0F38, 0x00}, permd = {x66, x0F38, 0x36};

// From float and from double, to the other.
inline constexpr Forms cvt_float = packed(0x5A);
// From integers of each width. AVX2 has only the signed narrow forms.
inline constexpr Forms cvt_signed_to_float = by_width(none, x0F, 0x5B);
inline constexpr Forms cvt_signed_to_double = by_width(xF3, x0F, 0xE6);
inline constexpr Forms cvt_unsigned_to_float = by_width(xF2, x0F, 0x7A);
inline constexpr Forms cvt_unsigned_to_double = by_width(xF3, x0F, 0x7A);

// From elements of 1, 2 or 4 bytes, to wider ones of 4 or 8.
constexpr Opcode pmovx(bool is_signed, int from, int to) {
  const int kind = from == 4 ? 5 : from == 2 ? 2 + to / 4 : to / 4;
  return {x66, x0F38, static_cast<std::uint8_t>((is_signed ? 0x20 : 0x30) + kind)};
}

constexpr Opcode pbroadcast(int bytes) {
  if (bytes == 8) return {x66, x0F38, 0x59, w1_in_evex};
  return {x66, x0F38, static_cast<std::uint8_t>(bytes == 4 ? 0x58 : 0x77 + bytes)};
}

inline constexpr Opcode movups = {none, x0F, 0x10}, movups_store = {none, x0F, 0x11};
inline constexpr Forms movs_store = single(0x11);
inline constexpr Opcode pextrb = {x66, x0F3A, 0x14}, pextrw = {x66, x0F3A, 0x15};

}  // namespace matfuse::blocks::native::op
