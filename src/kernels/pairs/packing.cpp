#include "kernels/pairs/packing.hpp"

#include <fmt/core.h>

#include "codegen/layout.hpp"
#include "kernels/matmul/problem.hpp"
#include "kernels/pairs/sides.hpp"
#include "plan/halves.hpp"

namespace matfuse::kernels::pairs {

int Chunk::format() const { return !half ? 0 : *half == DType::float16 ? 1 : 2; }

int Chunk::bytes() const {
  const i64 each =
      half ? lines * round_up(2 * depth, 128) + 1024 : round_up(lines * (4 * depth + 8) + 12, 128);
  return members * static_cast<int>(each);
}

void pack(const std::string& name, const plan::Formula& operand, const Chunk& chunk,
          codegen::KernelBuilder& reader, plan::Lowering& lowering) {
  const int batch_rank = operand.rank() - 2;
  Shape shape = operand.domain;
  for (int axis = 0; axis < batch_rank; ++axis) {
    if (!varies_along(operand, axis)) shape[axis] = 1;
  }
  const plan::Formula source = reindex(operand, shape, ir::IndexMap::identity(operand.rank()));
  shape[batch_rank] = ceil_div(shape[batch_rank], chunk.members * chunk.lines);
  shape.back() = ceil_div(shape.back(), chunk.depth);
  std::vector<i64> strides = dense_strides(shape);
  strides.resize(batch_rank);
  for (int axis = 0; axis < batch_rank; ++axis) strides[axis] *= shape[axis] > 1;
  const i64 bytes = element_count(shape) * chunk.bytes();
  const plan::BufferId packed = lowering.temporary(bytes);
  reader.reads(name, "u8", packed);
  reader.values(name + "_strides", strides);

  codegen::KernelBuilder kernel(
      lowering, chunk.half ? "kernels/pairs/halves.cuh" : "kernels/pairs/split.cuh", "pack_pairs");
  kernel.constant("kBatchRank", batch_rank);
  kernel.constant("kRole", static_cast<int>(chunk.role));
  kernel.constant("kFormat", chunk.format());
  kernel.constant("kLines", chunk.lines);
  kernel.constant("kDepth", chunk.depth);
  kernel.constant("kMembers", chunk.members);
  kernel.constant("kChunkBytes", chunk.bytes() / chunk.members);
  kernel.divisors("batch_shape", {shape.begin(), shape.end() - 2});
  kernel.divisor("blocks", shape[batch_rank]);
  kernel.divisor("chunks", shape.back());
  kernel.value("lines", source.domain[batch_rank]);
  kernel.value("depth", source.domain.back());
  kernel.functor("operand", source, {.width = 4});
  kernel.writes("packed", "u8", packed);
  lowering.emit(std::move(kernel).finish(
      {.kind = "pack",
       .detail = fmt::format("{} as chunks of {}", shape_text(source.domain),
                             chunk.half ? "halves" : "fp16 pairs"),
       .bytes = source.bytes() + static_cast<double>(bytes)},
      {.grid = {element_count(shape) * chunk.members, 1, 1}, .threads = 2 * chunk.lines}));
}

bool can_copy(const plan::Formula& operand, const Chunk& chunk, const plan::Lowering& lowering) {
  constexpr int kPieceBytes = 16;
  if (!chunk.half || !matmul::varies(operand, lowering)) return false;
  const std::optional<plan::Access> bits = plan::packed(operand, *chunk.half).as_plain_load();
  return bits && bits->element.coefficients.back() == 1 &&
         std::abs(bits->element.coefficients.end()[-2]) <= INT32_MAX / chunk.lines &&
         operand.domain.back() * size_of(bits->dtype) % kPieceBytes == 0 &&
         codegen::run_alignment(*bits, operand.domain, operand.rank() - 1, lowering) == kPieceBytes;
}

void lend(const std::string& name, const plan::Formula& operand, const Chunk& chunk,
          codegen::KernelBuilder& reader, plan::Lowering&) {
  const plan::Access bits = *plan::packed(operand, *chunk.half).as_plain_load();
  const std::vector<i64>& strides = bits.element.coefficients;
  reader.reads(name, "u8", bits.buffer, bits.element.constant * size_of(bits.dtype));
  reader.values(name + "_strides", {strides.begin(), strides.end() - 1});
}

}  // namespace matfuse::kernels::pairs
