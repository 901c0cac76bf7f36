#include "kernels/pairs/reader.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/pairs/sides.hpp"
#include "plan/halves.hpp"

namespace matfuse::kernels::pairs {
namespace {

using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;
using Axes = std::vector<int>;

constexpr std::size_t kMostPlanes = 3;  // values that one side of a score gives for each k
constexpr i64 kLongest = 1 << 30;       // the kernels count in an int

// The batch, then `first` and `second`.
Axes ending_with(const Shape& domain, int first, int second) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(domain); ++axis) {
    if (axis != first && axis != second && domain[axis] > 1) axes.push_back(axis);
  }
  axes.insert(axes.end(), {first, second});
  return axes;
}

// `terms` are over [batch..., i, j, k].
std::optional<Score> score_of(ir::Reduction reduction, const Formula& terms) {
  FormulaBuilder code(terms.domain);
  const bool adds = reduction == ir::Reduction::sum;
  const int whole = code.inline_code(terms)[0];
  const auto [a, b] = adds ? factors_of(code, whole) : std::array{whole, whole};
  const int i = terms.rank() - 3;
  const Sides sides = Sides::of(code.finish({a, b}), i, 0, /*keeps_scalars=*/true);
  const DType dtype = terms.result_dtype();
  for (const Formula* side : {&sides.of_row, &sides.of_column}) {
    const auto is_alike = [&](int result) { return side->code[result].dtype == dtype; };
    if (side->results.empty() || side->results.size() > kMostPlanes) return {};
    if (!std::ranges::all_of(side->results, is_alike)) return {};
  }
  const Formula& term = sides.of_pair;
  if (!term.affines().empty() || dtype == DType::boolean) return {};
  if (terms.domain.back() < 1 || terms.domain.back() > kLongest) return {};

  const auto without = [&](const Formula& side, int axis) {
    Axes axes(terms.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::erase(axes, axis);
    return with_axes(side, axes);
  };
  const Instruction &first = term.code[term.results[0]], &second = term.code[term.results[1]];
  return Score{.left = without(sides.of_row, i + 1),
               .right = without(sides.of_column, i),
               .term = with_axes(term, {}),
               .reduction = reduction,
               .is_product = adds && first.kind == Instruction::Kind::argument &&
                             second.kind == Instruction::Kind::argument,
               .is_swapped = first.slot > 0};
}

// All but the store and the values.
std::optional<Reader> oriented(const Expansion& expansion, Axes axes) {
  Reader reader = {.term = with_axes(expansion.code, axes)};
  axes.push_back(expansion.code.rank());
  for (const auto& [reduction, terms, half] : expansion.contractions) {
    std::optional<Score> score = score_of(reduction, with_axes(terms, axes));
    if (!score || score->dtype() != expansion.contractions[0].terms.result_dtype()) return {};
    score->half = half;
    reader.scores.push_back(*score);
  }
  const Shape& domain = reader.term.domain;
  const bool fits = element_count(domain) / domain.back() <= kLongest && domain.back() <= kLongest;
  if (!fits || reader.scores.size() > kMostScores || reader.term.can_fail()) return {};
  return reader;
}

i64 loads_by_pair(const Formula& term) {
  return std::ranges::count_if(term.code, [&](const Instruction& it) {
    return it.reads_memory() && varies_along(it, term.rank() - 2) &&
           varies_along(it, term.rank() - 1);
  });
}

// The half that a store rounds its argument to, if it has no other use for it.
std::optional<DType> half_of(const Formula& store) {
  const auto is_argument = [&](int at) {
    return store.code[at].kind == Instruction::Kind::argument;
  };
  for (const DType half : {DType::float16, DType::bfloat16}) {
    const auto allows = [&](const Instruction& it) {
      return std::ranges::none_of(it.operands, is_argument) ||
             !operands_of(it, plan::functions_of(half).round).empty();
    };
    if (std::ranges::none_of(store.results, is_argument) &&
        std::ranges::all_of(store.code, allows)) {
      return half;
    }
  }
  return {};
}

// The rows are the axis along which the columns' values stay the same.
std::optional<Reader> of_reduction(const plan::Task& task, const Unstored& unstored) {
  const auto& [reduction, reduced] = *task.as<ir::Reduce>();
  const std::optional<Expansion> expansion = unstored.expand(task.operands[0]);
  if (!expansion || reduction == ir::Reduction::prod || reduced.empty()) return {};
  const Shape& domain = expansion->code.domain;
  const int j = std::ranges::max(reduced, {}, [&](int axis) { return domain[axis]; });
  const auto merit = [](const Reader& reader) {
    return std::pair(-loads_by_pair(reader.term), reader.term.domain.end()[-2]);
  };
  std::optional<Reader> best;
  for (int i = 0; i < std::ssize(domain); ++i) {
    if (i == j || domain[i] == 1) continue;
    std::optional<Reader> reader = oriented(*expansion, ending_with(domain, i, j));
    if (!reader || (best && merit(*reader) <= merit(*best))) continue;
    reader->reduction = reduction;
    reader->half = half_of(task.store);
    reader->store = with_axes(task.store, ending_with(domain, i, j));
    best = std::move(reader);
  }
  return best;
}

std::optional<Reader> of_product(const plan::Task& task, const Unstored& unstored) {
  const ir::Product& product = *task.as<ir::Product>();
  const auto claim = [&](int side) {
    const Formula& operand = task.operands[side];
    return std::pair(unstored.is_read_by(operand.reads()), element_count(operand.domain));
  };
  const int side = claim(1) > claim(0);
  const Formula &pairs = task.operands[side], &values = task.operands[1 - side];
  if (product.range != ir::Range::plain || product.symmetric || claim(1 - side).first) return {};
  if (!(side == 0 ? product.right : product.left).is_full() || values.can_fail()) return {};
  const std::optional<Expansion> expansion = unstored.expand(pairs);
  if (!expansion || pairs.result_dtype() == DType::boolean) return {};

  const int i = pairs.rank() - 2 + side, j = pairs.rank() - 1 - side;
  std::optional<Reader> reader = oriented(*expansion, ending_with(pairs.domain, i, j));
  if (!reader || values.domain[j] > kLongest) return {};
  if (!reader->scores.empty() && reader->scores[0].dtype() != pairs.result_dtype()) return {};
  reader->values = with_axes(values, ending_with(pairs.domain, j, i));
  reader->band = side == 0 ? product.left : product.right.transposed();
  reader->half = task.half;
  reader->store = with_axes(task.store, ending_with(pairs.domain, i, j));
  return reader;
}

}  // namespace

std::optional<Reader> Reader::of(const plan::Task& task, const Unstored& unstored) {
  if (!task.as<ir::Reduce>() && !task.as<ir::Product>()) return {};
  if (unstored.is_read_by(task.store.reads())) return {};
  if (element_count(task.operands[0].domain) == 0) return {};
  return task.as<ir::Reduce>() ? of_reduction(task, unstored) : of_product(task, unstored);
}

bool Reader::is_of_points() const {
  const auto has_loads_along = [&](int axis) {
    return std::ranges::any_of(term.code, [&](const Instruction& it) {
      return it.reads_memory() && varies_along(it, axis);
    });
  };
  return loads_by_pair(term) == 0 && has_loads_along(term.rank() - 2) &&
         has_loads_along(term.rank() - 1);
}

std::vector<plan::BufferId> Reader::reads() const {
  plan::Task all = {.operands = {term}, .store = store};
  if (values) all.operands.push_back(*values);
  for (const Score& score : scores) {
    all.operands.insert(all.operands.end(), {score.left, score.right});
  }
  return all.reads();
}

}  // namespace matfuse::kernels::pairs
