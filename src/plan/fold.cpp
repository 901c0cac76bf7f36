#include "plan/fold.hpp"

#include <algorithm>
#include <limits>

namespace matfuse::plan {
namespace {

using ir::Function;
using ir::Reduction;

constexpr std::size_t kMostTasks = 32;
constexpr int kCostliestInput = 1600;  // as for any one formula
constexpr int kCostliestStore = 250;   // kernels unroll their stores

// The sizes of the runs of kept and of reduced axes, by turns. Reductions that agree in these have
// the same segments.
Shape runs_of(const Shape& domain, const std::vector<int>& axes) {
  Shape runs = {1};
  for (int axis = 0; axis < std::ssize(domain); ++axis) {
    if (domain[axis] == 1) continue;
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (is_reduced != (runs.size() % 2 == 0)) runs.push_back(1);
    runs.back() *= domain[axis];
  }
  return runs;
}

// The buffers that a formula reads the most elements of, and how many it does.
std::pair<std::vector<BufferId>, i64> largest_reads(const Formula& formula) {
  std::vector<BufferId> buffers;
  i64 most = 0;
  for (const Instruction& instruction : formula.code) {
    if (!instruction.reads_memory()) continue;
    i64 elements = 1;
    for (int axis = 0; axis < formula.rank(); ++axis) {
      if (instruction.access.element.coefficients[axis] != 0) elements *= formula.domain[axis];
    }
    if (elements > most) buffers.clear();
    if (elements >= most) buffers.push_back(instruction.access.buffer);
    most = std::max(most, elements);
  }
  return {buffers, most};
}

// Whether shared inputs link all the reductions among the tasks.
bool are_linked(std::span<const Task> tasks) {
  std::vector<const Formula*> linked = {tasks[0].operands.data()};
  std::vector<const Formula*> others;
  for (const Task& task : tasks.subspan(1)) {
    if (task.as<ir::Reduce>()) others.push_back(task.operands.data());
  }
  for (std::size_t i = 0; i < linked.size(); ++i) {
    std::erase_if(others, [&](const Formula* other) {
      if (!Fold::share_input(*linked[i], *other)) return false;
      linked.push_back(other);
      return true;
    });
  }
  return others.empty();
}

Formula part_of(const Formula& formula, int position) {
  Formula part = {formula.domain, formula.code, {position}};
  return part.into({});
}

ir::Constant float_constant(DType dtype, double value) {
  return dtype == DType::float32 ? ir::Constant::of(static_cast<float>(value))
                                 : ir::Constant::of(value);
}

// The operands of the instruction at `position`, or nothing if it does not apply `function`.
std::span<const int> operands_of(const Formula& formula, int position, Function function) {
  const Instruction& instruction = formula.code[position];
  if (instruction.kind != Instruction::Kind::apply || instruction.function != function) return {};
  return instruction.operands;
}

// A count that the user has divided by may be known only at run time.
bool is_scalar_argument(const Formula& formula) {
  return formula.code[0].kind == Instruction::Kind::scalar &&
         std::all_of(formula.code.begin() + 1, formula.code.end(),
                     [](const Instruction& next) { return next.kind == Instruction::Kind::apply; });
}

// What the instruction at `position` is the square of, or -1.
int root_of(const Formula& formula, int position) {
  const std::span factors = operands_of(formula, position, Function::multiply);
  if (!factors.empty() && factors[0] == factors[1]) return factors[0];
  const std::span base = operands_of(formula, position, Function::square);
  return base.empty() ? -1 : base[0];
}

}  // namespace

std::optional<Function> function_of(Reduction reduction, DType dtype) {
  if (dtype == DType::boolean) {
    if (reduction == Reduction::any) return Function::logical_or;
    if (reduction == Reduction::all) return Function::logical_and;
    return {};
  }
  if (reduction == Reduction::sum) return Function::add;
  if (reduction == Reduction::max) return Function::maximum;
  if (reduction == Reduction::min) return Function::minimum;
  return {};
}

Fold::Fold(const Task& reduction)
    : axes_(reduction.as<ir::Reduce>()->axes),
      accumulators_{{.reduction = reduction.as<ir::Reduce>()->reduction}},
      input_(reduction.operands[0]),
      store_(reduction.store),
      reads_(reduction.reads()) {}

std::optional<Fold> Fold::at_front(std::span<const Task> tasks) {
  if (tasks.size() < 2 || !tasks[0].as<ir::Reduce>()) return {};
  Fold fold(tasks[0]);
  std::optional<Fold> longest;
  for (std::size_t i = 1; i < tasks.size() && fold.add(tasks[i]); ++i) {
    if (are_linked(tasks.first(i + 1))) longest = fold;
  }
  return longest;
}

std::optional<Fold> Fold::to_lower(std::span<const Task> tasks, const Lowering& lowering) {
  std::optional<Fold> fold = at_front(tasks);
  if (!fold) return {};
  fold->store_ = keep_results(fold->store_, [&](BufferId id) {
    return !contains(fold->reads_, id) || lowering.is_needed_beyond(tasks.first(fold->tasks_), id);
  });
  return fold;
}

bool Fold::share_input(const Formula& a, const Formula& b) {
  const auto [a_buffers, a_elements] = largest_reads(a);
  const auto [b_buffers, b_elements] = largest_reads(b);
  return a_elements == b_elements && share_any(a_buffers, b_buffers);
}

bool Fold::has(Accumulator::Kind kind) const {
  return std::ranges::count(accumulators_, kind, &Accumulator::kind) > 0;
}

bool Fold::gives_position() const {
  return std::ranges::any_of(accumulators_, &Accumulator::gives_position);
}

std::vector<DType> Fold::answer_types() const {
  std::vector<DType> types;
  for (int i = 0; i < std::ssize(accumulators_); ++i) {
    types.insert(types.end(), accumulators_[i].answers(),
                 accumulators_[i].gives_position() ? DType::int64 : input_.result_dtype(i));
  }
  return types;
}

double Fold::flops() const {
  const auto elements = static_cast<double>(element_count(input_.domain));
  return input_.flops() + elements * static_cast<double>(answer_types().size()) + store_.flops();
}

bool Fold::add(const Task& task) {
  if (length() < 2 || tasks_ == kMostTasks) return false;
  if (!task.as<ir::Reduce>() && !task.as<Map>()) return false;
  const std::vector<BufferId> reads = task.reads();
  reads_.insert(reads_.end(), reads.begin(), reads.end());
  // A conditional loop copies back, and a task may work in place.
  if (share_any(task.writes(), reads_) || share_any(task.writes(), store_.writes())) return false;

  ++tasks_;
  if (task.as<ir::Reduce>()) return add_reduction(task);
  const std::optional<Formula> map = reshape(task.store, store_.domain);
  return share_any(reads, store_.writes()) && map && add_store(*map);
}

bool Fold::add_reduction(const Task& task) {
  const ir::Reduce& reduce = *task.as<ir::Reduce>();
  if (runs_of(task.operands[0].domain, reduce.axes) != runs_of(input_.domain, axes_)) return false;
  const std::optional<Formula> operand = reshape(task.operands[0], input_.domain);
  const std::optional<Formula> store = reshape(task.store, store_.domain);
  if (!operand || !store) return false;

  // What the term loads of earlier totals becomes code on the answers.
  ir::IndexMap to_segment = ir::IndexMap::identity(input_.rank());
  for (const int axis : axes_) to_segment.axes[axis] = ir::Affine::fixed(input_.rank(), 0);
  const std::optional<Formula> term = join(reindex(store_, input_.domain, to_segment), *operand);
  if (!term || (!task.may_reorder && term->depends_on_arguments()[term->results.back()]))
    return false;
  const std::optional<Formula> total =
      total_of(reduce.reduction, part_of(*term, term->results.back()));
  return total && bytes() <= kMostBytes && input_.cost() <= kCostliestInput &&
         add_store(chain(*total, *store));
}

bool Fold::add_store(const Formula& store) {
  std::optional<Formula> both = join(store_, store);
  if (!both || both->cost() > kCostliestStore || both->checks_arguments()) return false;
  store_ = std::move(*both);
  return true;
}

std::optional<Formula> Fold::total_of(Reduction reduction, const Formula& term) {
  if (term.depends_on_arguments()[term.results[0]]) {
    return reduction == Reduction::sum ? squared_deviations(term) : std::nullopt;
  }
  const int answer = accumulate({.reduction = reduction}, term);
  FormulaBuilder total(store_.domain);
  return total.finish({total.argument(answer, answer_types()[answer])});
}

// The moments are moved to the mean as it was rounded, so the total is the one that was written.
std::optional<Formula> Fold::squared_deviations(const Formula& term) {
  const DType dtype = term.result_dtype();
  const int deviation = root_of(term, term.results[0]);
  if (!is_float(dtype) || deviation < 0) return {};
  const std::span pair = operands_of(term, deviation, Function::subtract);
  if (pair.empty()) return {};
  const std::vector<bool> is_late = term.depends_on_arguments();
  const bool is_reversed = is_late[pair[0]];
  const std::span ratio = operands_of(term, pair[is_reversed ? 0 : 1], Function::divide);
  if (ratio.empty() || is_late[pair[is_reversed ? 1 : 0]]) return {};

  const Formula x = part_of(term, pair[is_reversed ? 1 : 0]);
  const Instruction sum = {
      .kind = Instruction::Kind::argument, .dtype = dtype, .slot = accumulate({}, x)};
  const Instruction count = {.dtype = dtype,
                             .constant = float_constant(dtype, static_cast<double>(length()))};
  const Formula divisor = part_of(term, ratio[1]);
  if (term.code[ratio[0]] != sum) return {};
  if (term.code[ratio[1]] != count && !is_scalar_argument(divisor)) return {};

  FormulaBuilder test(x.domain);
  const int finite = accumulate(
      {.reduction = Reduction::all},
      test.finish({test.apply(Function::isfinite, DType::boolean, test.inline_code(x))}));
  const int moments = accumulate({.kind = Accumulator::Kind::moments}, x);

  FormulaBuilder total(store_.domain);
  const auto apply = [&](Function function, auto... operands) {
    return total.apply(function, dtype, {operands...});
  };
  const auto number = [&](double value) {
    return total.add({.dtype = dtype, .constant = float_constant(dtype, value)});
  };
  const int by = total.inline_code(divisor)[0];
  const int mean = apply(Function::divide, total.add(sum), by);
  const int shift = apply(Function::subtract, total.argument(moments, dtype), mean);
  const int first = total.argument(moments + 1, dtype);
  const int moved = apply(Function::add, first, apply(Function::multiply, total.add(count), shift));
  const int second = apply(Function::add, total.argument(moments + 2, dtype),
                           apply(Function::multiply, shift, apply(Function::add, first, moved)));

  // Moments that overflow may be NaN. What was written is NaN only if x or the mean makes it so.
  using Limits = std::numeric_limits<double>;
  const int never_meets = total.apply(  // an infinite x and a mean of the same sign
      Function::logical_or, DType::boolean,
      {total.argument(finite, DType::boolean),
       total.apply(Function::less, DType::boolean,
                   {apply(Function::divide, number(1), by), number(0)})});
  const int overflow = apply(Function::where, never_meets,
                             apply(Function::maximum, mean, number(Limits::infinity())),
                             number(Limits::quiet_NaN()));
  return total.finish(
      {apply(Function::where, total.apply(Function::isfinite, DType::boolean, {second}),
             apply(Function::maximum, second, number(0)), overflow)});
}

int Fold::accumulate(Accumulator accumulator, const Formula& operand) {
  FormulaBuilder builder(input_.domain);
  std::vector<int> results = builder.inline_code(input_);
  const int result = builder.inline_code(operand)[0];
  int answer = 0;
  for (std::size_t i = 0; i < accumulators_.size(); answer += accumulators_[i++].answers()) {
    if (accumulators_[i] == accumulator && results[i] == result) return answer;
  }
  accumulators_.push_back(accumulator);
  results.push_back(result);
  input_ = builder.finish(results);
  return answer;
}

int Fold::bytes() const {
  int bytes = 0;
  for (int i = 0; i < std::ssize(accumulators_); ++i) {
    const Accumulator& accumulator = accumulators_[i];
    if (accumulator.kind == Accumulator::Kind::moments) {
      bytes += 4 * size_of(input_.result_dtype(i));
    } else {  // a product keeps an exponent
      bytes += accumulator.gives_position() || accumulator.reduction == Reduction::prod ? 16 : 8;
    }
  }
  return bytes;
}

}  // namespace matfuse::plan
