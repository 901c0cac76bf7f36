// Encodes the few x86-64 instructions that kernels use, and makes them runnable.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <variant>
#include <vector>

namespace matfuse::blocks::native {

// Registers, by their numbers.
enum Integer { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15 };

struct Address {
  int base;  // an integer register, or kPool
  std::int32_t offset = 0;
  int scale = 0;  // times rbp, which counts elements

  static constexpr int kPool = -1;
};

using Place = std::variant<int, Address>;  // a register or memory

// A vector instruction, in the terms of Intel's manual.
struct Opcode {
  enum Prefix : std::uint8_t { none, x66, xF3, xF2 };
  enum Map : std::uint8_t { x0F = 1, x0F38, x0F3A };
  enum Width : std::uint8_t { w0, w1, w1_in_evex };

  Prefix prefix;
  Map map;
  std::uint8_t byte;
  Width width = w0;
};

class Assembler {
 public:
  using Constant = std::array<std::uint8_t, 64>;
  enum class When : std::uint8_t { zero = 4, not_zero = 5, not_greater = 14, greater = 15 };

  // AVX-512 takes the EVEX encoding throughout, and AVX2 takes VEX.
  explicit Assembler(bool avx512) : avx512_(avx512) {}

  bool has_avx512() const { return avx512_; }
  int vector_bytes() const { return avx512_ ? 64 : 32; }

  // `first` is 0 where an instruction has no such operand. One of under 16 bytes takes 16.
  void vector(Opcode opcode, int bytes, int target, int first, Place second, int immediate = -1);
  void clear_upper_halves() { put({0xC5, 0xF8, 0x77}); }

  // On 64-bit integers.
  void load(Integer to, Address from) { integer(0x8B, to, from); }
  void load_address(Integer to, Address from) { integer(0x8D, to, from); }
  void set(Integer to, std::uint64_t value);
  void add(Place to, Integer from) { integer(0x01, from, to); }
  void add(Place to, std::int32_t value) { integer(0x81, 0, to), put_bytes(value); }
  void compare(Integer left, Address right) { integer(0x3B, left, right); }
  void test(Integer left, std::int32_t bits) { integer(0xF7, 0, left), put_bytes(bits); }
  void call(const void* function);

  // A function whose one argument is in rbx. It may change any register but rsp.
  void enter();
  void leave();

  // A jump forward gets its target from `land`.
  std::size_t here() const { return code_.size(); }
  std::size_t jump(When condition, std::size_t target = 0);
  void land(std::size_t jump);

  Address pooled(const Constant& constant);

  // Null if the system lets no program make code.
  using Function = std::shared_ptr<void>;
  Function finish() const;

 private:
  void put(std::initializer_list<int> bytes);
  template <class T>
  void put_bytes(T value) {
    for (unsigned i = 0; i < sizeof value; ++i) put({static_cast<std::uint8_t>(value >> 8 * i)});
  }
  void integer(int opcode, int target, Place place);
  void operands(int target, Place place, int bytes_after);

  bool avx512_;
  std::vector<std::uint8_t> code_;
  std::map<Constant, std::int32_t> pool_;  // it grows down from the code's first byte
};

}  // namespace matfuse::blocks::native
