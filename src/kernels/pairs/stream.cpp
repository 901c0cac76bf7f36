#include "kernels/pairs/stream.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "device/wide.hpp"
#include "kernels/pairs/band.hpp"
#include "kernels/pairs/sides.hpp"
#include "kernels/reduce/overflow.hpp"
#include "plan/halves.hpp"

namespace matfuse::kernels::pairs {
namespace {

using enum ir::Function;
using ir::Reduction;
using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;

constexpr i64 kMostThinColumns = 8;  // a product this narrow is a sum for each of its columns
constexpr std::size_t kMostTotals = 16;
constexpr int kCostliestTerms = 2000;

// Division by a power of two is an exact multiplication, which needs no branch.
int without_division(FormulaBuilder& code, Instruction it) {
  const std::vector<int> ratio = operands_of(it, divide);
  const std::optional<double> by = ratio.empty() ? std::nullopt : constant_of(code.at(ratio[1]));
  int exponent = 0;
  if (!by || std::abs(std::frexp(*by, &exponent)) != 0.5 || std::abs(exponent) > 100) {
    return code.add(std::move(it));
  }
  return code.apply(multiply, it.dtype, {ratio[0], number(code, it.dtype, 1 / *by)});
}

// A formula over [batch..., i, c] or [batch..., c, j], at one c, over `domain`.
Formula at_column(const Formula& formula, int axis, i64 c, const Shape& domain) {
  ir::IndexMap map = ir::IndexMap::identity(formula.rank());
  map.axes[axis] = ir::Affine::fixed(formula.rank(), c);
  return reindex(formula, domain, map);
}

}  // namespace

Stream::Stream(const Shape& domain, bool mends)
    : domain_(domain), mends_(mends), code_(domain), doubt_(number(code_, DType::boolean, 0)) {}

bool Stream::add(const Reader& reader, Rules rules) {
  if (reader.term.domain != domain_) return false;
  const std::vector<plan::BufferId> writes = reader.store.writes();
  if (plan::share_any(writes, reads_) || plan::share_any(writes, writes_)) return false;
  Reader operands = reader;
  operands.term = operands.store = {};
  if (plan::share_any(operands.reads(), writes_)) return false;

  spared_rounding_.reset();
  if (reader.half && rules == Rules::all) spared_rounding_ = plan::functions_of(*reader.half).round;
  const std::optional<int> term = take_in(reader);
  if (!term || (is_late(*term) && rules == Rules::none)) return false;
  if (reader.values) {
    std::optional<Factored> weight = factor(*term);
    if (!weight || (is_late(*term) && rules != Rules::all)) return false;
    weight->note_step();
    const bool is_thin = reader.store.domain.back() <= kMostThinColumns;
    if (!(is_thin ? add_thin_product(reader, *weight) : add_wide_product(reader, *weight))) {
      return false;
    }
  } else if (!add_reduction(reader, *term, rules)) {
    return false;
  }
  std::ranges::copy(reader.reads(), std::back_inserter(reads_));
  std::ranges::copy(writes, std::back_inserter(writes_));
  readers_.push_back(reader);
  if (readers_.size() == 1) return true;
  const bool has_one_type = !product_ || product_->values.result_dtype() == number_type();
  return has_one_type && totals_.size() <= kMostTotals && terms().cost() <= kCostliestTerms;
}

void Stream::drop_row_stores(const std::function<bool(plan::BufferId)>& is_unread) {
  std::erase_if(stored_, [&](const auto& stored) { return is_unread(stored.first.buffer); });
}

// Adds the reader's scores and its term, in which loads of earlier totals become code on those.
std::optional<int> Stream::take_in(const Reader& reader) {
  std::vector<int> slots;
  for (const Score& score : reader.scores) {
    slots.push_back(static_cast<int>(std::ranges::find(scores_, score) - scores_.begin()));
    if (slots.back() == std::ssize(scores_)) scores_.push_back(score);
    if (score.dtype() != scores_[0].dtype()) return {};
  }
  // Streams of different scores would gain nothing from each other.
  const auto is_covered = [&](const Reader& it) { return it.scores.size() == scores_.size(); };
  if (!is_covered(reader) && std::ranges::none_of(readers_, is_covered)) return {};

  bool is_possible = true;
  const int term = FormulaBuilder::replay(reader.term, [&](Instruction it) {
    if (it.kind == Instruction::Kind::argument) it.slot = slots[it.slot];
    if (it.reads_memory() && plan::contains(writes_, it.access.buffer)) {
      if (const std::optional<int> value = stored_value(it)) return *value;
      is_possible = false;
    }
    return without_division(code_, as_guard(code_, std::move(it)));
  })[0];
  return is_possible ? std::optional(term) : std::nullopt;
}

std::optional<int> Stream::stored_value(const Instruction& load) const {
  for (const auto& [place, value] : stored_) {
    if (load.kind == Instruction::Kind::load && place == load.access) return value;
  }
  return {};
}

bool Stream::add_reduction(const Reader& reader, int term, Rules rules) {
  std::optional<int> total;
  if (reader.reduction != Reduction::sum) {
    if (is_late(term)) return false;
    total = accumulate(reader.reduction, Total::Kind::plain, {term, term});
  } else if (total = exact_sum(term); !total) {
    const std::optional<Factored> factored = factor(term);
    if (!factored || (is_late(term) && rules != Rules::all)) return false;
    const Total::Kind kind = factored->decays ? Total::Kind::decaying : Total::Kind::plain;
    const int sum = accumulate(Reduction::sum, kind, factors_of(code_, factored->term));
    const bool is_exposed = !is_late(term) && shares_may_overflow(Reduction::sum, reader.term);
    total = is_exposed ? guarded(sum, term) : restore(sum, *factored, doubt_);
  }
  return add_row_store(at_column(reader.store, row_axis() + 1, 0, domain_), *total);
}

int Stream::guarded(int sum, int term) {
  const int is_sound = apply(isfinite, {sum});
  if (!mends_) {
    may_doubt_ = true;
    doubt_ = apply(logical_or, {doubt_, apply(logical_not, {is_sound})});
    return sum;
  }
  const DType dtype = code_.at(sum).dtype;
  const int down = number(code_, dtype, scalar::kScaleDown);
  const int up = number(code_, dtype, 1 / scalar::kScaleDown);
  const int scaled = accumulate(Reduction::sum, Total::Kind::plain, {term, down});
  return apply(where, {is_sound, sum, apply(multiply, {scaled, up})});
}

bool Stream::add_thin_product(const Reader& reader, const Factored& weight) {
  const int rank = static_cast<int>(domain_.size());
  const ir::Affine diagonal =
      ir::Affine::axis(rank, rank - 1) + ir::Affine::axis(rank, rank - 2, -1);
  const int is_in_band =
      code_.add({.kind = Instruction::Kind::inside,
                 .dtype = DType::boolean,
                 .guards = {diagonal + ir::Affine::fixed(rank, -reader.band.lowest),
                            diagonal * -1 + ir::Affine::fixed(rank, reader.band.highest)}});
  const DType dtype = reader.term.result_dtype();
  const Total::Kind kind = weight.decays ? Total::Kind::decaying : Total::Kind::plain;
  for (i64 c = 0; c < reader.store.domain.back(); ++c) {
    const int value = code_.inline_code(at_column(*reader.values, rank - 2, c, domain_))[0];
    const int kept = code_.apply(where, dtype, {is_in_band, value, number(code_, dtype, 0)});
    const int total =
        restore(accumulate(Reduction::sum, kind, {weight.term, kept}), weight, doubt_);
    if (!add_row_store(at_column(reader.store, rank - 1, c, domain_), total)) return false;
  }
  return true;
}

bool Stream::add_wide_product(const Reader& reader, const Factored& weight) {
  if (product_) return false;
  const Shape& shape = reader.store.domain;
  const DType dtype = reader.term.result_dtype();
  const int sums = code_.argument(kSums, dtype);
  int doubt = apply(logical_not, {apply(isfinite, {sums})});
  const bool is_rounded_anew =
      reader.half == DType::float16 && operands_of(code_.at(weight.term), round_float16).empty();
  const int total = restore(sums, weight, doubt, is_rounded_anew);

  FormulaBuilder store(shape);
  const auto from_row = [&](int value) { return store.inline_code(for_stores({value}, shape))[0]; };
  bool is_possible = true;
  std::vector<int> results = FormulaBuilder::replay(reader.store, [&](Instruction it) {
    if (it.kind == Instruction::Kind::argument) return from_row(total);
    if (it.reads_memory() && plan::contains(writes_, it.access.buffer)) {
      if (const std::optional<int> value = stored_value(it)) return from_row(*value);
      is_possible = false;
    }
    return store.add(std::move(it));
  });
  results.push_back(from_row(doubt));
  product_ = {weight.term, weight.decays, *reader.values,
              reader.band, reader.half,   store.finish(results, reader.store.destinations)};
  return is_possible;
}

bool Stream::add_row_store(const Formula& store, int total) {
  bool is_possible = true;
  const std::vector<int> results = FormulaBuilder::replay(store, [&](Instruction it) {
    if (it.kind == Instruction::Kind::argument) return total;
    if (it.reads_memory() && plan::contains(writes_, it.access.buffer)) {
      if (const std::optional<int> value = stored_value(it)) return *value;
      is_possible = false;
    }
    return code_.add(std::move(it));
  });
  for (std::size_t n = 0; n < results.size(); ++n) {
    stored_.emplace_back(store.destinations[n], results[n]);
  }
  return is_possible;
}

// Finds or adds a total, and returns its answer.
int Stream::accumulate(Reduction reduction, Total::Kind kind, std::array<int, 2> factors) {
  const Total total = {reduction, kind, code_.at(factors[0]).dtype, factors};
  const auto is_it = [&](Total known) {
    if (known.kind == Total::Kind::peak) known.kind = Total::Kind::plain;
    return known == total;
  };
  const auto n = static_cast<int>(std::ranges::find_if(totals_, is_it) - totals_.begin());
  if (n == std::ssize(totals_)) totals_.push_back(total);
  return code_.argument(kFirstAnswer + n, store_arguments()[1 + n]);
}

int Stream::apply(ir::Function function, std::vector<int> operands) {
  const bool gives_truth = ir::row_of(function).gives == ir::Gives::truth;
  const DType dtype = gives_truth ? DType::boolean : code_.at(operands.back()).dtype;
  return code_.apply(function, dtype, std::move(operands));
}

int Stream::find(Total::Kind kind) const {
  const auto found = std::ranges::find(totals_, kind, &Total::kind);
  return found == totals_.end() ? -1 : static_cast<int>(found - totals_.begin());
}

DType Stream::number_type() const {
  if (!scores_.empty()) return scores_[0].dtype();
  return product_ ? product_->values.result_dtype() : DType::float32;
}

DType Stream::lead_type() const {
  const int peak = find(Total::Kind::peak);
  return peak < 0 ? DType::float32 : totals_[peak].dtype;
}

Formula Stream::terms() const {
  FormulaBuilder code = code_;
  const int peak = find(Total::Kind::peak);
  std::vector<int> results = {peak < 0 ? number(code, lead_type(), 0) : totals_[peak].factors[0],
                              product_ ? product_->weight : number(code, number_type(), 0)};
  for (const Total& total : totals_) std::ranges::copy(total.factors, std::back_inserter(results));
  return code.finish(results);
}

Formula Stream::decay() const {
  FormulaBuilder code = code_;
  Formula decay = code.finish({decay_ < 0 ? number(code, lead_type(), 1) : decay_});
  for (Instruction& it : decay.code) {
    if (it.kind == Instruction::Kind::argument) it.slot = it.slot == kBase;
  }
  return decay;
}

// Code that is the same along a row, with the arguments that the stores are given.
Formula Stream::for_stores(const std::vector<int>& results, const Shape& domain) const {
  Formula formula = at_column(code_.finish(results), row_axis() + 1, 0, domain);
  for (Instruction& it : formula.code) {
    if (it.kind == Instruction::Kind::argument) it.slot -= kSums;
  }
  return formula;
}

Formula Stream::row_store() const {
  std::vector<int> results;
  std::vector<plan::Access> places;
  for (const auto& [place, value] : stored_) {
    places.push_back(place);
    results.push_back(value);
  }
  results.push_back(doubt_);
  Shape shape = domain_;
  shape.back() = 1;
  return for_stores(results, shape).into(places);
}

std::vector<DType> Stream::store_arguments() const {
  std::vector<DType> types = {number_type()};
  for (const Total& total : totals_) {
    const bool is_position =
        total.reduction == Reduction::argmax || total.reduction == Reduction::argmin;
    types.push_back(is_position ? DType::int64 : total.dtype);
  }
  return types;
}

}  // namespace matfuse::kernels::pairs
