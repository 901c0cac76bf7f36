// A formula at one element for each lane, as lines of code.
#pragma once

#include <map>

#include "kernels/items/symbols.hpp"
#include "kernels/items/unrolled/spread.hpp"

namespace matfuse::kernels::items {

// A lane holds no more of one value than this.
constexpr int kMostBytesInLane = 512;

// An index into a stage's domain, with 0 for the items' axes and for the one along the lanes.
struct Point {
  std::vector<i64> index;
  int across = -1;  // that axis, if any
  int count = 1;    // its size

  Ramp ramp(const ir::Affine& function) const;
};

class Formulas {
 public:
  Formulas(const Group& group, const plan::Lowering& lowering, Symbols& symbols, Code& code)
      : values(group.values.size()),
        exchange(code),
        group_(group),
        lowering_(lowering),
        symbols_(symbols),
        code_(code) {}

  // The lines of its results. `answer` is that of its argument.
  std::vector<int> evaluate(const plan::Formula& formula, const Point& at, int answer = -1);

  // The text of an address or an index, which may name a line that it adds to `operands`.
  std::string position(const ir::Affine& function, const Point& at, std::vector<int>& operands);

  // Whether the items of an access lie end to end in memory, `elements` apart.
  bool is_end_to_end(const plan::Access& access, i64 elements) const;

  bool can_fail() const { return !checks_.empty(); }

  std::vector<Spread> values;
  Exchange exchange;

 private:
  // A part of a buffer that is read whole, as a matrix for each item.
  struct Rows {
    plan::Access start;
    int rows, columns;
  };

  struct Evaluation {
    const plan::Formula& formula;
    const Point& at;
    int answer;
    std::vector<int> lines;  // by instruction, or -1
  };

  int line_of(int position, Evaluation& in);
  int compute(const plan::Instruction& it, Evaluation& in);
  int index(const ir::Affine& function, const Point& at);
  int all_hold(const ir::Guards& guards, const Point& at);
  int check(const plan::Instruction& it, Evaluation& in);
  int load(const plan::Instruction& it, Evaluation& in);
  int load_from_memory(const plan::Instruction& it, const Point& at, int holds, int offset);
  std::optional<Rows> rows_covered(const plan::Instruction& load, const Shape& domain) const;
  const Rows* rows_for(const plan::Instruction& load, const Shape& domain);

  const Group& group_;
  const plan::Lowering& lowering_;
  Symbols& symbols_;
  Code& code_;
  std::map<plan::BufferId, Rows> rows_;
  std::vector<std::pair<plan::Failure, std::string>> checks_;
};

}  // namespace matfuse::kernels::items
