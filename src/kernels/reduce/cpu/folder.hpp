// How one accumulator folds a block, and joins two partial results.
#pragma once

#include <memory>
#include <vector>

#include "blocks/arrangement.hpp"
#include "plan/fold.hpp"

namespace matfuse::kernels::reduce {

// A state holds a partial result for each lane of a block. It includes blocks of the answers that
// the accumulator would give if nothing else were to come.
class Folder {
 public:
  static std::unique_ptr<Folder> make(plan::Accumulator accumulator, DType input, i64 most_lanes);
  virtual ~Folder() = default;

  virtual i64 state_bytes() const = 0;
  virtual std::vector<i64> answers() const { return {0}; }  // bytes into a state

  // Whether a block needs no room past its end, and so may be in a caller's array.
  virtual bool reads_exactly() const { return false; }

  // Folds the middle axis, whose first element is number `position` of its segment. `work` is two
  // blocks of scratch memory.
  virtual void fold(std::byte* state, const std::byte* block, blocks::Extents extents, i64 position,
                    std::array<std::byte*, 2> work) const = 0;

  virtual void join(std::byte* state, const std::byte* earlier, const std::byte* later,
                    i64 lanes) const = 0;
};

// Folds each of `runs` neighbouring runs. Null if none suits their type and length.
using RunLoop = void (*)(std::byte* results, const std::byte* block, i64 runs, i64 length);
RunLoop run_loop(ir::Function function, DType dtype, i64 length);

// For prod of floats.
std::unique_ptr<Folder> make_product_folder(DType input, i64 most_lanes);

std::unique_ptr<Folder> make_moment_folder(DType input, i64 most_lanes);

// For argmax and argmin.
std::unique_ptr<Folder> make_position_folder(bool largest, DType input, i64 most_lanes);

}  // namespace matfuse::kernels::reduce
