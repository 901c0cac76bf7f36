#include "blocks/sources.hpp"

#include <cstring>
#include <optional>
#include <utility>

#include "blocks/copy.hpp"

namespace matfuse::blocks {
namespace {

// Where a part of a box starts in the box's block.
i64 offset_in(const Box& box, const PerAxis& strides, const Box& part) {
  i64 offset = 0;
  for (int axis = 0; axis < box.rank; ++axis) {
    offset += (part.start[axis] - box.start[axis]) * strides[axis];
  }
  return offset;
}

// Calls `visit(offset, value)` at each index of a box, with two functions that are affine in it.
template <class Visit>
void for_each_index(const Box& box, int axis, i64 offset, const i64* offset_steps, i64 value,
                    const i64* value_steps, const Visit& visit) {
  if (box.rank == 0) return visit(offset, value);
  const i64 size = box.size[axis];
  const i64 offset_step = offset_steps[axis];
  const i64 value_step = value_steps[axis];
  if (axis == box.rank - 1) {
    for (i64 i = 0; i < size; ++i) visit(offset + i, value + i * value_step);
    return;
  }
  for (i64 i = 0; i < size; ++i) {
    for_each_index(box, axis + 1, offset + i * offset_step, offset_steps, value + i * value_step,
                   value_steps, visit);
  }
}

// Has `write(part, place)` fill the parts of a block where the guards hold, and zeroes the rest.
// Gives nothing if they hold everywhere, and then writes nothing.
template <class Write>
std::optional<Operand> masked(const ir::Guards& guards, const Box& box, std::byte* block, int bytes,
                              const Write& write) {
  if (guards.empty()) return std::nullopt;
  const i64 count = box.count();
  const PerAxis strides = box.dense_strides();
  bool everywhere = false;
  bool somewhere = false;
  for_each_inside(box, guards, [&](const Box& part) {
    everywhere = part.count() == count;
    if (everywhere) return;
    if (!std::exchange(somewhere, true)) std::memset(block, 0, count * bytes);
    write(part, Strided<std::byte>{block + offset_in(box, strides, part) * bytes, strides.data()});
  });
  if (everywhere) return std::nullopt;
  if (!somewhere) std::memset(block, 0, kChunk * bytes);
  return Operand{block, !somewhere};
}

template <class Bits>
void gather_part(const plan::Instruction& instruction, const std::byte* buffer, const Box& part,
                 i64 first, const PerAxis& strides, Operand indices, std::byte* block) {
  const ir::Affine& element = instruction.access.element;
  const i64 stride = instruction.stride;
  const auto fetch = [=](i64 offset, i64 base) {
    const i64 source = base + stride * *indices.chunk<i64>(offset);
    std::memcpy(block + offset * sizeof(Bits), buffer + source * i64{sizeof(Bits)}, sizeof(Bits));
  };
  for_each_index(part, 0, first, strides.data(), part.first(element), element.coefficients.data(),
                 fetch);
}

}  // namespace

Operand uniform(std::byte* block, const void* element, int bytes) {
  fill(block, element, kChunk, bytes);
  return {block, true};
}

Operand index_values(const ir::Affine& index, const Box& box, std::byte* block) {
  const i64 first = box.first(index);
  if (box.is_uniform(index.coefficients.data())) return uniform(block, &first, sizeof first);
  auto* values = reinterpret_cast<i64*>(block);
  for_each_index(box, 0, 0, box.dense_strides().data(), first, index.coefficients.data(),
                 [values](i64 offset, i64 value) { values[offset] = value; });
  return {block};
}

Operand inside_values(const ir::Guards& guards, const Box& box, std::byte* block) {
  static constexpr std::byte kTrue{1};
  static constexpr PerAxis kFixed = {};
  const auto mask = masked(guards, box, block, 1, [](const Box& part, Strided<std::byte> to) {
    copy(to, {&kTrue, kFixed.data()}, part.size.data(), part.rank, 1);
  });
  return mask ? *mask : uniform(block, &kTrue, 1);
}

std::byte* block_in_place(const plan::Access& access, const plan::Bindings& bindings,
                          const Box& box) {
  return box.count() % kChunk == 0 ? elements_in_place(access, bindings, box) : nullptr;
}

std::byte* elements_in_place(const plan::Access& access, const plan::Bindings& bindings,
                             const Box& box) {
  if (!box.is_contiguous(access.element.coefficients.data())) return nullptr;
  std::byte* address = address_of(access, bindings, box);
  const auto misalignment = reinterpret_cast<std::uintptr_t>(address) & (size_of(access.dtype) - 1);
  return misalignment == 0 ? address : nullptr;
}

Reach reach_of(const plan::Instruction& load, const Shape& domain) {
  const auto is_slanted = [](const ir::Affine& guard) {
    return std::ranges::count_if(guard.coefficients, [](i64 slope) { return slope != 0; }) > 1;
  };
  if (load.guards.empty() || std::ranges::any_of(load.guards, is_slanted)) return {};
  if (element_count(domain) == 0) return {};
  Reach reach;
  for_each_inside(Box::whole(domain), load.guards, [&](const Box& part) {
    ir::Affine element = load.access.element;
    element.constant = part.first(element);
    const Shape sizes(part.size.begin(), part.size.begin() + part.rank);
    reach = {part, element.lowest(sizes), element.highest(sizes) + 1};
  });
  return reach;
}

Operand load(const plan::Instruction& instruction, const Reach& reach,
             const plan::Bindings& bindings, const Box& box, std::byte* block) {
  const plan::Access& access = instruction.access;
  const i64* strides = access.element.coefficients.data();
  const int bytes = size_of(access.dtype);
  const auto read = [&](const Box& part, Strided<std::byte> to) {
    copy(to, {address_of(access, bindings, part), strides}, part.size.data(), part.rank, bytes);
  };
  const i64 first = box.first(access.element);
  const bool is_in_reach = first >= reach.first && first + box.count() <= reach.end;
  if (is_in_reach && box.meets(reach.indices)) {
    if (const std::byte* values = block_in_place(access, bindings, box)) return {values};
  }
  if (const auto values = masked(instruction.guards, box, block, bytes, read)) return *values;
  if (const std::byte* values = block_in_place(access, bindings, box)) return {values};
  if (box.is_uniform(strides)) return uniform(block, address_of(access, bindings, box), bytes);
  read(box, {block, box.dense_strides().data()});
  return {block};
}

Operand gather(const plan::Instruction& instruction, const plan::Bindings& bindings, const Box& box,
               Operand indices, std::byte* block) {
  const int bytes = size_of(instruction.dtype);
  const auto read = bytes == 1   ? gather_part<std::uint8_t>
                    : bytes == 2 ? gather_part<std::uint16_t>
                    : bytes == 4 ? gather_part<std::uint32_t>
                                 : gather_part<std::uint64_t>;
  const PerAxis strides = box.dense_strides();
  if (!instruction.guards.empty()) std::memset(block, 0, box.count() * bytes);
  for_each_inside(box, instruction.guards, [&](const Box& part) {
    const plan::Access& access = instruction.access;
    const std::byte* buffer = bindings.address(access.buffer);
    const i64 offset = offset_in(box, strides, part);
    if (!indices.uniform) return read(instruction, buffer, part, offset, strides, indices, block);
    const i64 first = part.first(access.element) + instruction.stride * *indices.chunk<i64>(0);
    copy({block + offset * bytes, strides.data()},
         {buffer + first * bytes, access.element.coefficients.data()}, part.size.data(), part.rank,
         bytes);
  });
  return {block};
}

Operand check(const plan::Instruction& instruction, const plan::Formula& formula, const Box& box,
              std::span<const Operand> values, std::byte* block) {
  const Operand passed = values[instruction.operands[0]], holds = values[instruction.operands[1]];
  const auto inspect = [&](i64 offset, i64 /*value*/) {
    if (*holds.chunk<std::uint8_t>(offset)) return;
    const plan::Failure failure = formula.failure_of(instruction);
    const int bytes = size_of(failure.shown);
    ir::Constant shown;
    std::memcpy(&shown.bits, values[instruction.operands[2]].chunk<std::byte>(offset * bytes),
                bytes);
    failure.raise(shown);
  };
  if (std::memchr(holds.data, 0, holds.uniform ? 1 : box.count())) {
    const PerAxis strides = box.dense_strides();
    for_each_inside(box, instruction.guards, [&](const Box& part) {
      for_each_index(part, 0, offset_in(box, strides, part), strides.data(), 0, strides.data(),
                     inspect);
    });
  }
  // The operand's register may be given to another value before this one's last use.
  std::memcpy(block, passed.data,
              (passed.uniform ? kChunk : box.count()) * size_of(instruction.dtype));
  return {block, passed.uniform};
}

}  // namespace matfuse::blocks
