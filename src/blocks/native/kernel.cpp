#include "blocks/native/kernel.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

#include "base/environment.hpp"
#include "blocks/loops.hpp"
#include "blocks/native/lanes.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::blocks::native {
namespace {

using plan::Access;
using plan::Formula;
using plan::Instruction;
using Kind = Instruction::Kind;
using When = Assembler::When;

constexpr int kChunkBytes = kChunk * sizeof(double);
constexpr int kMostOperands = 3;

// For the addresses of streams. A call keeps only the first few.
constexpr Integer kPointers[] = {r12, r13, r14, r15, rdx, rsi, rdi, r8, r9, r10, r11};
constexpr std::size_t kLastingPointers = 4;

bool has_avx512() { return runtime::cpu::simd_level() == runtime::cpu::Simd::avx512; }

Address in_frame(std::size_t offset) { return {rbx, static_cast<std::int32_t>(offset)}; }

Address in_stream(int stream, std::size_t field) {
  return in_frame(sizeof(Frame) + stream * sizeof(Stream) + field);
}

Address start_of(int stream) { return in_stream(stream, offsetof(Stream, first)); }

// `chunks` has the result, and then each operand.
void call_loop(Loop loop, std::byte* chunks, i64 count) {
  Operand operands[kMostOperands];
  for (int i = 0; i < kMostOperands; ++i) operands[i].data = chunks + (i + 1) * kChunkBytes;
  loop(chunks, operands, count);
}

bool is_inline(const Instruction& apply, DType operand) {
  Assembler code(has_avx512());
  Registers registers(code, 0, 0);
  Lanes lanes(code, registers, 1, sizeof(double));
  const std::vector operands(apply.operands.size(), lanes.constant(operand, 0));
  return lanes.apply(apply.function, operand, apply.dtype, operands) != nullptr;
}

class Writer {
 public:
  Writer(const Formula& formula, const std::vector<Motion>& streams)
      : formula_(formula), streams_(streams), last_uses_(formula.code.size()) {
    bool calls = false;
    for (int position = 0; position < std::ssize(formula.code); ++position) {
      const Instruction& it = formula.code[position];
      word_ = std::max(word_, size_of(it.dtype));
      for (const int operand : it.operands) last_uses_[operand] = position;
      if (!calls && it.kind == Kind::apply) calls = !is_inline(it, operand_type(it));
    }
    for (const int result : formula.results) last_uses_[result] = kNever;
    for (const Access& place : formula.destinations) {
      const bool has_room = std::ssize(kept_) < (has_avx512() ? 20 : 8);
      if (!calls && has_room && streams[place.buffer] == Motion::carried) kept_.push_back(place);
    }
    deal_pointers(calls ? kLastingPointers : std::size(kPointers));
    chunks_ = round_up(in_stream(std::ssize(streams), 0).offset, kCacheLine);
    frame_bytes_ = first_home();
  }

  i64 frame_bytes() const { return frame_bytes_; }

  Assembler::Function write() {
    code_.enter();
    for (const auto& [stream, pointer] : pointers_) code_.load(pointer, start_of(stream));
    code_.set(rbp, 0);
    if (!kept_.empty()) with_lanes(1, &Writer::load_kept);
    const std::size_t row = code_.here();
    code_.set(rbp, 0);
    if (repays_aligning()) write_head();
    write_run();
    for (int stream = 0; stream < std::ssize(streams_); ++stream) {
      if (streams_[stream] != Motion::by_pitch) continue;
      code_.load(rax, in_stream(stream, offsetof(Stream, pitch)));
      code_.add(pointers_.contains(stream) ? Place(pointers_.at(stream)) : start_of(stream), rax);
    }
    code_.add(in_frame(offsetof(Frame, rows)), -1);
    code_.jump(When::not_zero, row);
    code_.leave();
    return code_.finish();
  }

 private:
  static constexpr int kNever = -1;

  int lanes() const { return code_.vector_bytes() / word_; }
  DType operand_type(const Instruction& apply) const {
    return formula_.code[apply.operands.back()].dtype;
  }
  Address chunk(int number) const { return in_frame(chunks_ + number * kChunkBytes); }
  std::int32_t first_home() const { return chunk(1 + kMostOperands).offset; }

  // Stores come first, since a processor may hold back each load until it knows where they go.
  void deal_pointers(std::size_t count) {
    const auto offer = [&](int stream) {
      if (pointers_.size() < count) pointers_.try_emplace(stream, kPointers[pointers_.size()]);
    };
    for (const Access& place : formula_.destinations) offer(place.buffer);
    for (int stream = 0; stream < std::ssize(streams_); ++stream) offer(stream);
  }

  // Jumps unless the row has `count` more elements.
  std::size_t jump_if_short(int count, When condition = When::greater, std::size_t target = 0) {
    code_.load_address(rcx, {rbp, count});
    code_.compare(rcx, in_frame(offsetof(Frame, length)));
    return code_.jump(condition, target);
  }

  // Whole vectors, and then a half, a quarter and so on as they remain, so that nothing is masked.
  void write_run() {
    for (int count = lanes(); count >= 1; count /= 2) {
      if (count > formula_.domain[0]) continue;
      const std::size_t skip = jump_if_short(count);
      with_lanes(count, &Writer::write_body);
      code_.add(rbp, count);
      if (count == lanes() && count < formula_.domain[0])
        jump_if_short(count, When::not_greater, skip);
      code_.land(skip);
    }
  }

  // A store across two cache lines costs as much as several sums.
  bool repays_aligning() const {
    constexpr int kLongestCheap = 64, kFewestVectors = 24;
    return formula_.cost() <= kLongestCheap && formula_.domain[0] >= kFewestVectors * lanes();
  }

  // One element, then two and so on, as far as it takes to align the first result.
  void write_head() {
    const Access& first = formula_.destinations[0];
    for (int count = 1; count < lanes(); count *= 2) {
      stream_at_hand_ = -1;
      code_.load_address(rcx, address_of(first));
      code_.test(rcx, count * size_of(first.dtype));
      const std::size_t is_aligned = code_.jump(When::zero), is_short = jump_if_short(count);
      with_lanes(count, &Writer::write_body);
      code_.add(rbp, count);
      code_.land(is_aligned);
      code_.land(is_short);
    }
  }

  void with_lanes(int count, void (Writer::*write)(Registers&, Lanes&)) {
    Registers registers(code_, static_cast<int>(kept_.size()), first_home());
    Lanes lanes(code_, registers, count, word_);
    stream_at_hand_ = -1;
    (this->*write)(registers, lanes);
    frame_bytes_ = std::max<i64>(frame_bytes_, registers.frame_end());
  }

  Address address_of(const Access& access) {
    const Integer base = pointers_.contains(access.buffer) ? pointers_.at(access.buffer) : rax;
    if (base == rax && std::exchange(stream_at_hand_, access.buffer) != access.buffer)
      code_.load(rax, start_of(access.buffer));
    const int size = size_of(access.dtype);
    return {base, static_cast<std::int32_t>(access.element.constant * size),
            access.element.is_fixed() ? 0 : size};
  }

  // The number of the register that keeps an element from row to row, if one does.
  std::optional<int> keeper_of(const Access& access) const {
    const auto found = std::ranges::find(kept_, access);
    return found == kept_.end() ? std::nullopt : std::optional<int>(found - kept_.begin());
  }

  void load_kept(Registers& registers, Lanes& lanes) {
    for (const Access& place : kept_) {
      const Value value = lanes.load(place.dtype, address_of(place), true);
      code_.vector(op::movups, 16, *keeper_of(place), 0, registers.anywhere(value));
    }
  }

  Value load(const Access& access, Registers& registers, Lanes& lanes) {
    const std::optional<int> keeper = keeper_of(access);
    if (!keeper) return lanes.load(access.dtype, address_of(access), access.element.is_fixed());
    Value value = registers.fresh(16);
    code_.vector(op::movups, 16, value->number, 0, *keeper);
    return value;
  }

  Value apply(const Instruction& it, const std::vector<Value>& operands, Registers& registers,
              Lanes& lanes) {
    const DType dtype = operand_type(it);
    if (Value value = lanes.apply(it.function, dtype, it.dtype, operands)) return value;
    stream_at_hand_ = -1;
    if (const void* function = vector_math_function(it.function, dtype)) {
      return lanes.call(function, dtype, operands[0]);
    }
    for (int i = 0; i < std::ssize(operands); ++i) {
      lanes.store(formula_.code[it.operands[i]].dtype, chunk(1 + i), operands[i]);
    }
    registers.save_all();
    code_.clear_upper_halves();
    code_.set(rdi, reinterpret_cast<std::uintptr_t>(loop_of(it.function, dtype, it.dtype)));
    code_.load_address(rsi, chunk(0));
    code_.set(rdx, lanes.count());
    code_.call(reinterpret_cast<const void*>(&call_loop));
    return lanes.load(it.dtype, chunk(0), false);
  }

  // A load waits until it is needed, so that it holds a register no longer than it must.
  void write_body(Registers& registers, Lanes& lanes) {
    std::vector<Value> values(formula_.code.size());
    const auto value_at = [&](int position) {
      const Instruction& it = formula_.code[position];
      if (!values[position]) {
        values[position] = it.kind == Kind::load ? load(it.access, registers, lanes)
                                                 : lanes.constant(it.dtype, it.constant.bits);
      }
      return values[position];
    };
    for (int position = 0; position < std::ssize(values); ++position) {
      const Instruction& it = formula_.code[position];
      if (it.kind != Kind::apply) continue;
      std::vector<Value> operands;
      std::ranges::transform(it.operands, std::back_inserter(operands), value_at);
      values[position] = apply(it, operands, registers, lanes);
      for (const int operand : it.operands) {
        if (last_uses_[operand] == position) values[operand] = nullptr;
      }
    }
    std::vector<Value> results;
    std::ranges::transform(formula_.results, std::back_inserter(results), value_at);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Access& place = formula_.destinations[i];
      lanes.store(place.dtype, address_of(place), results[i]);
      if (const std::optional<int> keeper = keeper_of(place)) {
        code_.vector(op::movups, 16, *keeper, 0, registers.anywhere(results[i]));
      }
    }
  }

  const Formula& formula_;
  const std::vector<Motion>& streams_;
  Assembler code_{has_avx512()};
  std::vector<int> last_uses_;
  std::vector<Access> kept_;
  std::map<int, Integer> pointers_;  // of the streams whose rows' addresses stay in registers
  int word_ = 4;
  i64 chunks_ = 0;
  i64 frame_bytes_ = 0;
  int stream_at_hand_ = -1;  // whose address rax has
};

}  // namespace

bool is_available() {
  return runtime::cpu::simd_level() != runtime::cpu::Simd::baseline &&
         word_setting("MATFUSE_NATIVE", {"0", "1"}) != "0";
}

bool is_direct(const Instruction& apply, DType operand) {
  return is_inline(apply, operand) || vector_math_function(apply.function, operand);
}

std::optional<Kernel> Kernel::compile(const Formula& formula, const std::vector<Motion>& streams) {
  Writer writer(formula, streams);
  Kernel kernel;
  kernel.function_ = writer.write();
  kernel.frame_bytes_ = writer.frame_bytes();
  return kernel.function_ ? std::optional(kernel) : std::nullopt;
}

}  // namespace matfuse::blocks::native
