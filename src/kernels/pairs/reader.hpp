// A reduction or a product that reads pairs, with its axes named: a batch, then the rows i that it
// keeps, then the columns j that it sums or folds.
#pragma once

#include "kernels/pairs/unstored.hpp"

namespace matfuse::kernels::pairs {

constexpr int kMostScores = 2;

// For each pair, the sum or an extreme over k of a term made from row i and row j.
struct Score {
  plan::Formula left, right;  // over [batch..., i or j, k]
  plan::Formula term;         // gives two factors from the results of those
  ir::Reduction reduction;
  bool is_product = false;    // it is a sum, and the factors are those results
  bool is_swapped = false;    // the program has `right` on the left
  std::optional<DType> half;  // as in plan::Task

  DType dtype() const { return term.result_dtype(); }
  i64 depth() const { return left.domain.back(); }
  bool operator==(const Score&) const = default;
};

struct Reader {
  plan::Formula term;  // over [batch..., i, j]; its argument n is score n
  std::vector<Score> scores;
  ir::Reduction reduction = ir::Reduction::sum;

  // A product multiplies the term by these, over [batch..., c, j], where j - i is in the band.
  std::optional<plan::Formula> values;
  ir::Band band;
  std::optional<DType> half;  // that the sum is rounded to, and that a product's operands fit

  plan::Formula store;  // over [batch..., i, c]; a reduction has one c

  // A reduction must have only one axis that is longer than 1.
  static std::optional<Reader> of(const plan::Task& task, const Unstored& unstored);

  // Whether it is made from a value of the row and one of the column, and from no larger array.
  bool is_of_points() const;

  std::vector<plan::BufferId> reads() const;
};

}  // namespace matfuse::kernels::pairs
