#include "blocks/native/assembler.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>

namespace matfuse::blocks::native {

namespace {

// The callers' registers, and one more that aligns the stack.
constexpr Integer kSaved[] = {rbx, rbp, r12, r13, r14, r15, rax};

// The register that a place is, or that its address starts from.
int register_of(const Place& place) {
  const int* number = std::get_if<int>(&place);
  return number ? *number : std::max(std::get<Address>(place).base, 0);
}

}  // namespace

void Assembler::put(std::initializer_list<int> bytes) {
  for (const int byte : bytes) code_.push_back(static_cast<std::uint8_t>(byte));
}

// An offset of one byte means another thing in each EVEX instruction, so only 0 takes that form.
void Assembler::operands(int target, Place place, int bytes_after) {
  const int middle = (target & 7) << 3;
  if (const int* number = std::get_if<int>(&place)) return put({0xC0 | middle | (*number & 7)});
  const auto [base, offset, scale] = std::get<Address>(place);
  if (base == Address::kPool) {
    put({middle | 5});
    return put_bytes(offset - static_cast<std::int32_t>(here() + sizeof offset + bytes_after));
  }
  const int form = (offset == 0 ? 0x40 : 0x80) | middle;
  // As an index, rsp stands for none.
  const int index =
      scale == 0 ? rsp << 3 : std::countr_zero(static_cast<unsigned>(scale)) << 6 | rbp << 3;
  put({form | 4, index | (base & 7)});
  offset == 0 ? put({0}) : put_bytes(offset);
}

void Assembler::integer(int opcode, int target, Place place) {
  put({0x48 | target >> 3 << 2 | register_of(place) >> 3, opcode});
  operands(target, place, 0);
}

void Assembler::vector(Opcode opcode, int bytes, int target, int first, Place second,
                       int immediate) {
  // The high bits of register numbers are stored inverted.
  const auto high = [](int number, int bit, int to) { return (~number >> bit & 1) << to; };
  const int last = register_of(second);
  const int registers = high(target, 3, 7) | high(last, 4, 6) | high(last, 3, 5) | opcode.map;
  const bool is_wide = opcode.width == Opcode::w1 || (opcode.width != Opcode::w0 && avx512_);
  const int kind = is_wide << 7 | (~first & 15) << 3 | opcode.prefix;
  const int length = bytes / 32;
  if (avx512_) {
    put({0x62, registers | high(target, 4, 4), kind | 4, length << 5 | high(first, 4, 3)});
  } else {
    put({0xC4, registers, kind | length << 2});
  }
  put({opcode.byte});
  operands(target, second, immediate >= 0);
  if (immediate >= 0) put({immediate});
}

void Assembler::set(Integer to, std::uint64_t value) {
  put({0x48 | to >> 3, 0xB8 | (to & 7)});
  put_bytes(value);
}

void Assembler::call(const void* function) {
  set(rax, reinterpret_cast<std::uintptr_t>(function));
  put({0xFF, 0xD0});
}

void Assembler::enter() {
  put({0xF3, 0x0F, 0x1E, 0xFA});  // endbr64: an indirect call may land here
  for (const Integer saved : kSaved) put({0x40 | saved >> 3, 0x50 | (saved & 7)});
  integer(0x8B, rbx, rdi);
}

void Assembler::leave() {
  clear_upper_halves();
  for (const Integer saved : kSaved | std::views::reverse)
    put({0x40 | saved >> 3, 0x58 | (saved & 7)});
  put({0xC3});
}

std::size_t Assembler::jump(When condition, std::size_t target) {
  put({0x0F, 0x80 | static_cast<int>(condition)});
  put_bytes(static_cast<std::int32_t>(target - (here() + sizeof(std::int32_t))));
  return here();
}

void Assembler::land(std::size_t jump) {
  const auto distance = static_cast<std::int32_t>(here() - jump);
  std::memcpy(&code_[jump - sizeof distance], &distance, sizeof distance);
}

Address Assembler::pooled(const Constant& constant) {
  const auto below = static_cast<std::int32_t>((pool_.size() + 1) * sizeof constant);
  return {Address::kPool, pool_.try_emplace(constant, -below).first->second};
}

// The memory is never writable and runnable at once.
Assembler::Function Assembler::finish() const {
  const std::size_t pool_bytes = pool_.size() * sizeof(Constant), bytes = pool_bytes + here();
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  std::byte* entry = static_cast<std::byte*>(memory) + pool_bytes;
  Function function(entry, [=](void*) { munmap(memory, bytes); });
  for (const auto& [constant, offset] : pool_)
    std::memcpy(entry + offset, &constant, sizeof constant);
  std::memcpy(entry, code_.data(), here());
  return mprotect(memory, bytes, PROT_READ | PROT_EXEC) == 0 ? function : nullptr;
}

}  // namespace matfuse::blocks::native
