#include "kernels/reduce/cpu/folder.hpp"

#include <cstring>

#include "blocks/copy.hpp"
#include "blocks/evaluator.hpp"

namespace matfuse::kernels::reduce {
namespace {

using blocks::kChunk;

// Combines the second half of each segment with the first, again and again. That is a pairwise
// sum, and each round is just an element-wise loop, however short the segments are.
class HalvingFolder : public Folder {
 public:
  HalvingFolder(ir::Function function, DType dtype, i64 most_lanes)
      : loop_(blocks::function_loop(function, dtype)),
        function_(function),
        dtype_(dtype),
        bytes_(size_of(dtype)),
        most_lanes_(most_lanes) {}

  i64 state_bytes() const override { return blocks::padded_bytes(most_lanes_, bytes_); }
  bool reads_exactly() const override { return true; }

  void fold(std::byte* state, const std::byte* block, blocks::Extents extents, i64 /*position*/,
            std::array<std::byte*, 2> work) const override {
    const auto [segments, whole_length, width] = extents;
    if (const RunLoop runs = width == 1 ? run_loop(function_, dtype_, whole_length) : nullptr) {
      return runs(state, block, segments, whole_length);
    }
    i64 pitch = whole_length * width;
    for (i64 length = whole_length; length > 1; length = (length + 1) / 2) {
      const i64 paired = length / 2 * width;
      const i64 kept = length * width - paired;
      std::byte* next = work[0];
      i64 next_pitch = pitch;
      if (paired >= kChunk) {
        next_pitch = kept;
        for (i64 segment = 0; segment < segments; ++segment) {
          const std::byte* first = block + segment * pitch * bytes_;
          join(next + segment * kept * bytes_, first, first + kept * bytes_, paired);
        }
      } else {
        // Short segments go in one loop, which also makes values between them that nothing reads.
        join(next, block, block + kept * bytes_, (segments - 1) * pitch + paired);
      }
      if (kept > paired) {
        blocks::copy_rows(next + paired * bytes_, next_pitch, block + paired * bytes_, pitch,
                          segments, width, bytes_);
      }
      block = next;
      pitch = next_pitch;
      std::swap(work[0], work[1]);
    }
    blocks::copy_rows(state, width, block, pitch, segments, width, bytes_);
  }

  // It reads nothing past the operands' ends, since they may lie in a caller's array.
  void join(std::byte* state, const std::byte* earlier, const std::byte* later,
            i64 lanes) const override {
    const auto run = [&](i64 first, i64 count) {
      const blocks::Operand operands[] = {{earlier + first * bytes_}, {later + first * bytes_}};
      loop_(state + first * bytes_, operands, count);
    };
    if (lanes >= kChunk) {
      run(0, lanes - lanes % kChunk);
      if (lanes % kChunk != 0) run(lanes - kChunk, kChunk);
      return;
    }
    alignas(64) std::byte padded[2][kChunk * sizeof(double)];
    earlier = static_cast<std::byte*>(std::memcpy(padded[0], earlier, lanes * bytes_));
    later = static_cast<std::byte*>(std::memcpy(padded[1], later, lanes * bytes_));
    run(0, kChunk);
  }

 private:
  blocks::Loop loop_;
  ir::Function function_;
  DType dtype_;
  int bytes_;
  i64 most_lanes_;
};

}  // namespace

std::unique_ptr<Folder> Folder::make(plan::Accumulator accumulator, DType input, i64 most_lanes) {
  if (accumulator.kind == plan::Accumulator::Kind::moments) {
    return make_moment_folder(input, most_lanes);
  }
  const ir::Reduction reduction = accumulator.reduction;
  const auto halving = [&](ir::Function function) {
    return std::make_unique<HalvingFolder>(function, input, most_lanes);
  };
  switch (reduction) {
    case ir::Reduction::sum: return halving(ir::Function::add);
    case ir::Reduction::prod:
      return is_float(input) ? make_product_folder(input, most_lanes)
                             : halving(ir::Function::multiply);
    case ir::Reduction::max: return halving(ir::Function::maximum);
    case ir::Reduction::min: return halving(ir::Function::minimum);
    case ir::Reduction::all: return halving(ir::Function::logical_and);
    case ir::Reduction::any: return halving(ir::Function::logical_or);
    default: return make_position_folder(reduction == ir::Reduction::argmax, input, most_lanes);
  }
}

}  // namespace matfuse::kernels::reduce
