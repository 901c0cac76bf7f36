#include "kernels/matmul/float64/operand.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "kernels/matmul/fragments.hpp"
#include "plan/algebra/band.hpp"

namespace matfuse::kernels::matmul {
namespace {

using plan::Instruction;

// These follow operand.cuh.
constexpr int kLinePadding = 4;
constexpr int kSegment = 16;
constexpr int kLinesInAPass = 8;

// Whether a guard over [batch..., row, k] holds throughout the band.
bool follows_from(const ir::Band& band, const ir::Affine& guard) {
  const int rank = static_cast<int>(guard.coefficients.size());
  const ir::Affine offset = ir::Affine::axis(rank, rank - 1) + ir::Affine::axis(rank, rank - 2, -1);
  if (guard.coefficients == offset.coefficients) return guard.constant + band.lowest >= 0;
  return guard.coefficients == (offset * -1).coefficients && guard.constant - band.highest >= 0;
}

// What an operand loads within its band, if that is all it does there.
std::optional<plan::Access> as_load_within(const plan::Formula& operand, const ir::Band& band) {
  const auto always_holds = [&](const Instruction& instruction) {
    return std::ranges::all_of(instruction.guards,
                               [&](const ir::Affine& guard) { return follows_from(band, guard); });
  };
  const Instruction* result = &operand.code[operand.results[0]];
  while (result->kind == Instruction::Kind::apply && result->function == ir::Function::where) {
    const Instruction& condition = operand.code[result->operands[0]];
    if (condition.kind != Instruction::Kind::inside || !always_holds(condition)) break;
    result = &operand.code[result->operands[1]];
  }
  if (result->kind != Instruction::Kind::load || !always_holds(*result)) return std::nullopt;
  return result->access;
}

// Leaves what is outside the band undefined, which for a triangle halves the traffic.
plan::Access materialize_band(const plan::Formula& formula, const ir::Band& band,
                              plan::Lowering& lowering) {
  constexpr int kWarps = 8;
  constexpr int kSpan = 256;
  const Shape& domain = formula.domain;
  const Shape batch(domain.begin(), domain.end() - 2);
  const i64 rows = domain.end()[-2];
  const i64 columns = domain.back();
  const plan::BufferId buffer = lowering.temporary(element_count(domain) * size_of(DType::float64));
  plan::Access place = plan::Access::dense(buffer, DType::float64, domain);
  const plan::Formula map = formula.into({place});

  codegen::KernelBuilder kernel(lowering, "kernels/matmul/float64/band_map.cuh", "band_map");
  kernel.constant("kWarps", kWarps);
  kernel.constant("kSpan", kSpan);
  kernel.value("rows", rows);
  kernel.value("columns", columns);
  kernel.value("lowest", band.lowest);
  kernel.value("highest", band.highest);
  kernel.values("batch_shape", batch);
  kernel.functor("map", map, {.width = columns % 2 == 0 ? 2 : 1});

  const double kept = plan::algebra::Outline::of(domain, band).density();
  const i64 blocks = element_count(batch) * ceil_div(rows, kWarps) * ceil_div(columns, kSpan);
  lowering.emit(std::move(kernel).finish({.kind = "map",
                                          .detail = shape_text(domain) + ", only within its band",
                                          .flops = kept * map.flops(),
                                          .bytes = kept * map.bytes()},
                                         {.grid = {blocks, 1, 1}, .threads = 32 * kWarps}));
  return place;
}

}  // namespace

Float64Operand::Float64Operand(plan::Formula operand, ir::Band its_band)
    : formula(std::move(operand)), band(its_band), access(as_load_within(formula, band)) {}

bool Float64Operand::can_fuse(int tile_rows, int tile_depth) const {
  constexpr int kMostInstructions = 12;
  constexpr int kMostValuesInFlight = 24;
  const bool along_k = lies_along_k();
  const int rows = tile_rows / (along_k ? kLinesInAPass : kSegment);
  const int depths = tile_depth / (along_k ? kSegment : kLinesInAPass);
  int values = 0;
  for (const Instruction& instruction : formula.code) {
    if (instruction.kind == Instruction::Kind::gather) return false;
    if (instruction.kind != Instruction::Kind::load) continue;
    // The compiler merges a thread's equal loads only if they have no guard.
    const bool guarded = !instruction.guards.empty();
    const std::vector<i64>& strides = instruction.access.element.coefficients;
    values += (guarded || strides.end()[-2] != 0 ? rows : 1) *
              (guarded || strides.back() != 0 ? depths : 1);
  }
  return values <= kMostValuesInFlight && formula.cost() <= kMostInstructions;
}

double Float64Operand::bytes_to_materialize() const {
  const auto written = static_cast<double>(element_count(formula.domain)) * size_of(DType::float64);
  return (formula.bytes() + written) * plan::algebra::Outline::of(formula.domain, band).density();
}

void Float64Operand::materialize(plan::Lowering& lowering) {
  if (access) return;
  const bool flipped = !lies_along_k();
  std::vector<int> order(formula.rank());
  std::iota(order.begin(), order.end(), 0);
  if (flipped) std::swap(order.back(), order.end()[-2]);
  const plan::Formula lines = plan::permute(formula, order);
  access = band.is_full() ? lowering.materialize(lines)
                          : materialize_band(lines, flipped ? band.transposed() : band, lowering);
  std::vector<i64>& strides = access->element.coefficients;
  if (flipped) std::swap(strides.back(), strides.end()[-2]);
}

bool Float64Operand::lies_along_k() const {
  if (!access) return codegen::contiguous_axis(formula) != formula.rank() - 2;
  const std::vector<i64>& strides = access->element.coefficients;
  return std::abs(strides.back()) <= std::abs(strides.end()[-2]);
}

int Float64Operand::copy_width(const plan::Lowering& lowering) const {
  if (!access) return 0;
  const std::vector<i64>& strides = access->element.coefficients;
  const bool contiguous = strides.end()[lies_along_k() ? -1 : -2] == 1;
  const auto odd = std::ranges::count_if(strides, [](i64 stride) { return stride % 2 != 0; });
  return contiguous && odd == 1 && lowering.alignment(*access) == 16 ? 2 : 1;
}

int Float64Operand::tile_bytes(int rows, int depth) const {
  return size_of(DType::float64) * (rows * depth + kLinePadding * (lies_along_k() ? rows : depth));
}

void Float64Operand::add_to(codegen::KernelBuilder& kernel, const std::string& name,
                            const std::string& prefix, const plan::Lowering& lowering) const {
  const auto within_int = [](i64 bound) {
    return std::clamp(bound, -2 * kLargestIntSize, 2 * kLargestIntSize);
  };
  kernel.flag(prefix + "AlongK", lies_along_k());
  kernel.constant(prefix + "Width", copy_width(lowering));
  kernel.values(name + "_band", {within_int(band.lowest), within_int(band.highest)});
  if (access) {
    kernel.reads(name, "double", access->buffer, size_of(access->dtype) * access->element.constant);
    kernel.values(name + "_strides", access->element.coefficients);
  } else {
    kernel.functor(name, formula);
  }
}

}  // namespace matfuse::kernels::matmul
