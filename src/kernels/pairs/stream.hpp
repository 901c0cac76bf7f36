// Readers that take one pass over the pairs together.
#pragma once

#include <array>
#include <functional>

#include "kernels/pairs/reader.hpp"

namespace matfuse::kernels::pairs {

// How a term that needs an earlier total of its row may share the pass that makes that total.
enum class Rules {
  none,
  exact,  // only where Inf, NaN and the range come out as written
  all,    // also where a row may have to be done again, as written
};

// What a row carries along the columns, for one reduction.
struct Total {
  enum class Kind {
    plain,
    peak,      // the extreme of the lead, x
    decaying,  // a sum of terms that have exp(x - base) for a factor
    ties,      // the count of x == peak
    rest,      // the sum of exp(x - base) over the others
  };
  ir::Reduction reduction = ir::Reduction::sum;
  Kind kind = Kind::plain;
  DType dtype = DType::float32;
  std::array<int, 2> factors = {};  // positions in the stream's code; only a sum has a second

  bool operator==(const Total&) const = default;
};

class Stream {
 public:
  // The arguments of its code. `terms` takes the first five, and the stores those from kSums on.
  enum Slot { kScore0, kScore1, kLead, kTop, kBase, kSums, kFirstAnswer };

  struct Product {
    int weight;
    bool decays;
    plan::Formula values;
    ir::Band band;
    std::optional<DType> half;  // that the values fit, and that the weights may be rounded to
    plan::Formula store;        // its last result is whether the sum is in doubt
  };

  // Where the shares of a sum may overflow, a stream that `mends` also adds the terms scaled down.
  // Any other puts the row in doubt if they do.
  Stream(const Shape& domain, bool mends);

  // Returns false if the reader cannot join, and the stream is then of no further use.
  bool add(const Reader& reader, Rules rules);

  // Leaves out the stores of rows' totals that nothing reads.
  void drop_row_stores(const std::function<bool(plan::BufferId)>& is_unread);

  const Shape& domain() const { return domain_; }
  int row_axis() const { return static_cast<int>(domain_.size()) - 2; }
  i64 rows() const { return domain_.end()[-2]; }
  i64 columns() const { return domain_.back(); }
  i64 matrices() const { return element_count(domain_) / rows() / columns(); }
  i64 width() const { return product_ ? product_->values.domain.end()[-2] : 0; }

  const std::vector<Reader>& readers() const { return readers_; }
  const std::vector<Score>& scores() const { return scores_; }
  const std::vector<Total>& totals() const { return totals_; }
  const std::optional<Product>& product() const { return product_; }
  int find(Total::Kind kind) const;  // the first such total, or -1
  DType number_type() const;         // of the scores and the product
  DType lead_type() const;

  // Whether it may put a row in doubt.
  bool may_doubt() const { return may_doubt_; }

  // Its results are the lead, the product's weight, and the factors of each total.
  plan::Formula terms() const;
  bool weight_is_decay() const { return product_ && product_->weight == decay_; }
  plan::Formula decay() const;      // exp(x - base), from those two
  plan::Formula row_store() const;  // its last result is whether the row is in doubt
  std::vector<DType> store_arguments() const;

  // The diagonals outside which no term adds anything. A weight of 0 counts as nothing only if
  // `values_are_finite`, or outside the product's own band. It is in band.cpp.
  ir::Band band(bool values_are_finite) const;

 private:
  // A term as (a value that needs no total) * (factors that are the same along the row).
  struct Factored {
    struct Factor {
      ir::Function function;  // to multiply or to divide
      int by;
      int later_steps = 0;  // that round the term, and that it was written ahead of
    };
    int term;
    bool decays = false;
    std::vector<Factor> factors;

    void note_step() {
      for (Factor& factor : factors) ++factor.later_steps;
    }
  };

  std::optional<int> take_in(const Reader& reader);
  bool add_reduction(const Reader& reader, int term, Rules rules);
  int guarded(int sum, int term);
  bool add_thin_product(const Reader& reader, const Factored& weight);
  bool add_wide_product(const Reader& reader, const Factored& weight);
  bool add_row_store(const plan::Formula& store, int total);
  std::optional<int> stored_value(const plan::Instruction& load) const;

  int accumulate(ir::Reduction reduction, Total::Kind kind, std::array<int, 2> factors);
  int apply(ir::Function function, std::vector<int> operands);
  plan::Formula for_stores(const std::vector<int>& results, const Shape& domain) const;

  // These are in rules.cpp.
  std::optional<int> exact_sum(int term);
  std::optional<int> ties_at(int condition);
  std::optional<Factored> factor(int term);
  std::optional<Factored> factor_exponential(int term);
  int restore(int total, const Factored& factored, int& doubt, bool is_in_float16 = false);
  bool is_late(int position) const;     // it needs a total
  bool is_by_pair(int position) const;  // it differs along the row
  int traits(int position) const;

  Shape domain_;
  bool mends_;
  plan::FormulaBuilder code_;
  mutable std::vector<int> traits_;
  std::vector<Reader> readers_;
  std::vector<Score> scores_;
  std::vector<Total> totals_;
  std::optional<Product> product_;
  std::vector<std::pair<plan::Access, int>> stored_;  // for each row
  std::vector<plan::BufferId> reads_, writes_;
  std::optional<ir::Function> spared_rounding_;  // of the reader that is being added
  int decay_ = -1;
  int doubt_;
  bool may_doubt_ = false;
};

}  // namespace matfuse::kernels::pairs
