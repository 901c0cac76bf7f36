#include "kernels/resident/jobs.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "kernels/items/team.hpp"
#include "kernels/reduce/operators.hpp"

namespace matfuse::kernels::resident {
namespace {

using items::Stage;
using plan::Access;
using plan::Formula;
using plan::Instruction;

constexpr i64 kSmallestMatrix = 4096;
constexpr i64 kMostGates = 8;

bool has_gates(i64 size, i64 period) {
  return period > 0 && size % period == 0 && size > period && size <= kMostGates * period;
}

Formula split_axis(const Formula& formula, int axis, i64 period) {
  Shape domain = formula.domain;
  domain[axis] /= period;
  domain.insert(domain.begin() + axis + 1, period);
  return *plan::reshape(formula, domain);
}

// One block could not wait until the others had read what it is about to overwrite.
bool overwrites_what_it_reads(const items::Group& group) {
  bool does = false;
  items::for_each_pass(group.stages, [&](const Stage& stage, double) {
    does |= std::ranges::any_of(group.updated, [&](plan::BufferId buffer) {
      return plan::contains(stage.store.reads(), buffer) &&
             plan::contains(stage.store.writes(), buffer);
    });
  });
  return does;
}

class Divider {
 public:
  Divider(const items::Group& group, const Choices& choices)
      : group_(group), choices_(choices), item_axis_(group.items.empty() ? -1 : 0) {
    jobs_.updated = group.updated;
    jobs_.items = element_count(group.items);
    jobs_.bundle = ceil_div(jobs_.items, choices.teams);
    for (const auto& [dtype, elements] : group.values) {
      jobs_.values.push_back({dtype, elements * jobs_.bundle});
    }
  }

  std::optional<Jobs> finish() && {
    const auto is_loop = [](const Stage& stage) { return stage.loop.has_value(); };
    std::vector<Job>* list = &jobs_.opening;
    for (const Stage& stage : group_.stages) {
      if (!stage.loop) {
        add(stage, *list);
        continue;
      }
      const items::Loop& loop = *stage.loop;
      if (std::ranges::any_of(loop.test, is_loop) || std::ranges::any_of(loop.body, is_loop)) {
        return {};
      }
      for (const Stage& inner : loop.test) add(inner, jobs_.test);
      for (const Stage& inner : loop.body) add(inner, jobs_.body);
      if (loop.stop) jobs_.stop = items::value_in(*loop.stop);
      jobs_.steps = loop.count;
      jobs_.slices = loop.slices;
      list = &jobs_.closing;
    }
    // A failed check leaves values that mean nothing, and on them a test might never pass.
    const auto can_fail = [](const Job& job) { return job.formula.can_fail(); };
    if (jobs_.stop &&
        (std::ranges::any_of(jobs_.test, can_fail) || std::ranges::any_of(jobs_.body, can_fail))) {
      return {};
    }
    if (jobs_.over_matrices().empty()) return {};
    return std::move(jobs_);
  }

 private:
  // The values of a bundle's items lie one after another.
  Formula bundled(Formula formula) const {
    const auto move = [&](Access& access) {
      if (item_axis_ < 0 || !items::is_on_chip(access)) return;
      access.element.coefficients[0] = group_.values[items::value_in(access)].elements;
    };
    for (Instruction& instruction : formula.code) move(instruction.access);
    for (Access& destination : formula.destinations) move(destination);
    return formula;
  }

  void add(const Stage& stage, std::vector<Job>& list) {
    Job map{.formula = bundled(stage.store), .item_axis = item_axis_};
    Job fold{.item_axis = item_axis_};
    if (stage.fold) fold.formula = bundled(stage.fold->terms);
    for (int axis = map.formula.rank() - 1; axis > item_axis_; --axis) {
      if (!has_gates(map.formula.domain[axis], choices_.period)) continue;
      map.formula = split_axis(map.formula, axis, choices_.period);
      if (stage.fold) fold.formula = split_axis(fold.formula, axis, choices_.period);
    }
    if (stage.fold) {
      fold.reduction = stage.fold->reduction;
      fold.folded_axes = fold.formula.rank() - map.formula.rank();
      find_matrix(fold);
      const bool mends =
          !stage.fold->is_product() && shares_may_overflow(*fold.reduction, fold.formula);
      const Access total = mends ? add_wide_total(fold, map, list) : add_total(fold);
      map.formula = plan::chain(Formula::loading(map.formula.domain, total), map.formula);
      if (fold.matrix && stage.fold->is_product()) {
        for (const int side : {0, 1}) make_operand_first(fold, side, list);
      }
      list.push_back(std::move(fold));
    }
    list.push_back(std::move(map));
  }

  Access add_value(DType dtype, const Shape& sizes) {
    jobs_.values.push_back({dtype, element_count(sizes)});
    return Access::dense(items::naming(static_cast<int>(jobs_.values.size()) - 1), dtype, sizes);
  }

  // The fold's total becomes a value, for the map to load.
  Access add_total(Job& fold) {
    const DType dtype =
        row_of(*fold.reduction).gives_position ? DType::int64 : fold.formula.result_dtype();
    Shape kept = fold.sizes(jobs_.bundle);
    kept.resize(kept.size() - fold.folded_axes);
    const Access total = add_value(dtype, kept);
    fold.formula.destinations = {total};
    fold.formula.destinations[0].element.coefficients.resize(fold.formula.rank());
    return total;
  }

  // The same with the total of the scaled terms beside it, which the map takes where it has to. A
  // matrix gets a second fold, as a product with the scale. Any other gets an axis of two totals,
  // which then pass between the threads together.
  Access add_wide_total(Job& fold, Job& map, std::vector<Job>& list) {
    if (fold.matrix) {
      Job scaled = fold;
      scaled.formula = with_scale(fold.formula);
      map.formula = mending(map.formula, add_total(scaled));
      list.push_back(std::move(scaled));
      return add_total(fold);
    }
    fold.formula = plain_and_scaled(fold.formula, map.formula.rank());
    Access total = add_total(fold);
    total.element.coefficients.pop_back();
    map.formula =
        mending(map.formula, {total.buffer, total.dtype, {1, total.element.coefficients}});
    return total;
  }

  // Code on a product's vector would run again for each row, and the blocks would have to exchange
  // all that it reads.
  void make_operand_first(Job& product, int side, std::vector<Job>& list) {
    const Formula& terms = product.formula;
    plan::FormulaBuilder builder(terms.domain);
    std::vector<int> results = builder.inline_code(terms);
    const Formula operand = builder.finish({results[side]});
    const auto reads_chip = [](const Instruction& it) { return items::is_on_chip(it.access); };
    if (operand.as_plain_load() || std::ranges::none_of(operand.code, reads_chip)) return;

    Shape domain = terms.domain;
    for (int axis = item_axis_ + 1; axis < terms.rank(); ++axis) {
      const auto moves = [&](const ir::Affine* affine) { return affine->coefficients[axis] != 0; };
      if (std::ranges::none_of(operand.affines(), moves)) domain[axis] = 1;
    }
    const auto is_repeated = [&](int axis) { return domain[axis] == 1; };
    if (!std::ranges::all_of(product.rows, is_repeated) &&
        !std::ranges::all_of(product.columns, is_repeated)) {
      return;
    }
    Job map{.formula = plan::reindex(operand, domain, ir::IndexMap::identity(terms.rank())),
            .item_axis = item_axis_};
    map.formula = map.formula.into({add_value(operand.result_dtype(), map.sizes(jobs_.bundle))});
    results[side] = builder.load(map.formula.destinations[0]);
    product.formula = builder.finish(results, terms.destinations);
    map.formula = *plan::reshape(map.formula, without_unit_axes(domain));
    list.push_back(std::move(map));
  }

  void find_matrix(Job& fold) const {
    const Shape& domain = fold.formula.domain;
    i64 largest = kSmallestMatrix - 1;
    for (const Instruction& load : fold.formula.code) {
      if (!items::is_invariant(group_, load)) continue;
      std::vector<int> kept, folded;
      i64 elements = 1;
      for (int axis = 0; axis < fold.formula.rank(); ++axis) {
        if (load.access.element.coefficients[axis] == 0) continue;
        (fold.folds(axis) ? folded : kept).push_back(axis);
        elements *= domain[axis];
      }
      const bool is_each_items_own = !kept.empty() && kept[0] == item_axis_;
      if (elements <= largest || std::ssize(folded) != fold.folded_axes || is_each_items_own) {
        continue;
      }
      if (kept.empty()) {  // a total of the whole matrix, which joins those of its rows
        if (!fold.has_plain_total()) continue;
        kept = {folded.front()};
        folded.erase(folded.begin());
      }
      if (folded.empty()) continue;
      largest = elements;
      fold.matrix = load.access;
      fold.rows = kept;
      fold.columns = folded;
      if (cuts_columns(fold)) std::swap(fold.rows, fold.columns);
      const auto longest =
          std::ranges::max_element(fold.rows, {}, [&](int i) { return domain[i]; });
      std::rotate(longest, longest + 1, fold.rows.end());
    }
  }

  bool cuts_columns(const Job& fold) const {
    if (choices_.rows == Choices::Rows::kept || !fold.has_plain_total()) return false;
    const auto claim_of = [&](const std::vector<int>& axes) {
      i64 length = 1, stride = 0;
      for (const int axis : axes) {
        if (choices_.rows == Choices::Rows::longest) length *= fold.formula.domain[axis];
        stride = std::max(stride, std::abs(fold.matrix->element.coefficients[axis]));
      }
      return std::pair(length, stride);
    };
    return claim_of(fold.columns) > claim_of(fold.rows);
  }

  const items::Group& group_;
  const Choices& choices_;
  const int item_axis_;
  Jobs jobs_;
};

}  // namespace

Shape Job::sizes(i64 bundle) const {
  Shape all = formula.domain;
  if (item_axis >= 0) all[item_axis] = bundle;
  return all;
}

bool Job::has_plain_total() const {
  return !row_of(*reduction).gives_position &&
         !(reduction == ir::Reduction::prod && is_float(formula.result_dtype()));
}

std::optional<Jobs> Jobs::of(const items::Group& group, const Choices& choices) {
  if (group.items.size() > 1 || overwrites_what_it_reads(group)) return {};
  return Divider(group, choices).finish();
}

std::vector<const Job*> Jobs::over_matrices() const {
  std::vector<const Job*> found;
  for (const std::vector<Job>* list : {&opening, &test, &body}) {
    for (const Job& job : *list) {
      if (job.matrix) found.push_back(&job);
    }
  }
  return found;
}

std::vector<i64> periods_of(const Jobs& jobs) {
  std::set<i64> periods = {0};
  for (const Job* fold : jobs.over_matrices()) {
    const i64 rows = fold->formula.domain[fold->rows.back()];
    for (const Job& job : jobs.body) {
      for (int axis = job.item_axis + 1; axis < job.formula.rank(); ++axis) {
        if (has_gates(rows, job.formula.domain[axis])) periods.insert(job.formula.domain[axis]);
      }
    }
  }
  return {periods.begin(), periods.end()};
}

}  // namespace matfuse::kernels::resident
