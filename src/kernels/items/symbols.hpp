// The run-time values that an item's code names, and the text of its addresses.
//
// An item's own sizes and small strides are fixed in the text, so that its values can be registers.
// The number of items and the number of steps are not.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "codegen/kernel_builder.hpp"
#include "kernels/items/group.hpp"

namespace matfuse::kernels::items {

class Symbols {
 public:
  explicit Symbols(codegen::KernelBuilder& kernel) : kernel_(kernel) {}

  std::string word(i64 value);
  std::string scalar(int slot);
  std::string check(const plan::Failure& failure);

  // Declares at0, at1, ... as the index of the team's item.
  std::string item_index(const Shape& items);

  // In the variables at0, at1, ... Only the first are the item's, and are 64 bits wide.
  std::string affine(const ir::Affine& function, bool is_small = false);
  std::string all_hold(const ir::Guards& guards);

  // Where a load or a gather finds its element, given the text of its access's own function.
  // Where its guards fail, it takes an element that is sure to exist.
  std::string position(const plan::Instruction& load, std::string start);

  // Declares v<i> for each instruction. The argument is `answer`, and a check that fails where
  // `is_live` goes to `verdict`.
  std::string code(const plan::Formula& formula, std::string_view is_live,
                   const std::function<std::string(const plan::Instruction&)>& load);

  // A pointer to a buffer in memory, or to the slice that an alias has at this step.
  std::string source(plan::BufferId buffer, DType dtype);
  std::string destination(plan::BufferId buffer, DType dtype);
  bool has_read(plan::BufferId buffer) const { return sources_.contains(buffer); }
  void bind(const plan::LoopControl::Slice& slice, std::string step);

 private:
  codegen::KernelBuilder& kernel_;
  int checks_ = 0;
  std::map<i64, std::string> words_;
  std::map<int, std::string> scalars_;
  std::map<plan::BufferId, std::string> sources_, destinations_;
  std::map<plan::BufferId, std::pair<plan::LoopControl::Slice, std::string>> slices_;
};

}  // namespace matfuse::kernels::items
