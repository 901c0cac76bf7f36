// Reductions along the same axes that take one pass together, with the maps of their results.
// The tasks stay as they are, so any method that takes them one by one is still right.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/lowering.hpp"

namespace matfuse::plan {

// What joins two terms of a reduction, if an element-wise function does.
std::optional<ir::Function> function_of(ir::Reduction reduction, DType dtype);

// What a pass carries along its axes for one operand. Two of these join into one, in any order.
struct Accumulator {
  enum class Kind {
    plain,    // its one answer is the reduction's
    moments,  // a scalar::Moments, whose answers are its centre, first and second
  };
  Kind kind = Kind::plain;
  ir::Reduction reduction = ir::Reduction::sum;

  int answers() const { return kind == Kind::moments ? 3 : 1; }
  bool gives_position() const {
    return reduction == ir::Reduction::argmax || reduction == ir::Reduction::argmin;
  }
  bool operator==(const Accumulator&) const = default;
};

// A term that needs an earlier total joins the pass only if a rule gives it an accumulator that
// can do without. There is one such rule, for the sum of (x - mean(x))^2.
class Fold {
 public:
  // No accumulators take more than this together, however they are aligned.
  static constexpr int kMostBytes = 160;

  explicit Fold(const Task& reduction);

  // Returns false if the task cannot join, and the fold is then of no further use.
  bool add(const Task& task);

  // The longest fold of two tasks or more at the front of a list, in which shared inputs link all
  // the reductions.
  static std::optional<Fold> at_front(std::span<const Task> tasks);

  // The same, less the stores that were only for its own later tasks.
  static std::optional<Fold> to_lower(std::span<const Task> tasks, const Lowering& lowering);

  // Whether a pass over one operand of a reduction would read most of what the other needs.
  static bool share_input(const Formula& a, const Formula& b);

  std::size_t tasks() const { return tasks_; }
  const std::vector<int>& axes() const { return axes_; }
  const std::vector<Accumulator>& accumulators() const { return accumulators_; }
  bool has(Accumulator::Kind kind) const;
  bool gives_position() const;
  i64 length() const { return element_count(input_.domain) / element_count(store_.domain); }

  // It has a result for each accumulator.
  const Formula& input() const { return input_; }

  // Its arguments are the accumulators' answers, in order.
  const Formula& store() const { return store_; }
  std::vector<DType> answer_types() const;

  double flops() const;

 private:
  bool add_reduction(const Task& task);
  bool add_store(const Formula& store);

  // Each gives a total as code on the answers, and adds the accumulators that it needs.
  std::optional<Formula> total_of(ir::Reduction reduction, const Formula& term);
  std::optional<Formula> squared_deviations(const Formula& term);

  // Finds or adds one, and returns the number of its first answer.
  int accumulate(Accumulator accumulator, const Formula& operand);
  int bytes() const;

  std::size_t tasks_ = 1;
  std::vector<int> axes_;
  std::vector<Accumulator> accumulators_;
  Formula input_;
  Formula store_;
  std::vector<BufferId> reads_;
};

}  // namespace matfuse::plan
