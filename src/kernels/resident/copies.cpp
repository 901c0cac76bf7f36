#include "kernels/resident/copies.hpp"

#include <algorithm>

#include "kernels/resident/spread.hpp"

namespace matfuse::kernels::resident {
namespace {

using items::is_on_chip;
using items::value_in;
using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::Instruction;

// Up to this many partial totals, it is quicker for each block to join them all than to meet again.
constexpr i64 kMostJoinedByAll = 16 * kThreads;

Cut cut_of(const Job& job, int axis, const Access& to) {
  return {job.formula.domain[axis], to.element.coefficients[axis]};
}

}  // namespace

bool Copies::Traffic::covers(const Traffic& other) const {
  return std::ranges::includes(read, other.read) && std::ranges::includes(written, other.written);
}

Copies::Copies(const Jobs& jobs, Program frame)
    : values_(jobs.values), states_(jobs.values.size()), program_(std::move(frame)) {}

bool Copies::is_local(const Job& job, int axis, const Instruction& load) const {
  const std::optional<Cut>& share = states_[value_in(load.access)].share;
  return axis >= 0 && share && load.kind == Instruction::Kind::load &&
         share->extent == job.formula.domain[axis] &&
         share->within(load.access.element, job.sizes(program_.bundle), axis, 1);
}

bool Copies::covers(const Job& job, const Access& to) const {
  return job.reduction || (!job.scatters() && element_count(job.sizes(program_.bundle)) ==
                                                  values_[value_in(to)].elements);
}

bool Copies::can_cut(const Job& job, int axis) const {
  if (axis == job.item_axis) return false;
  if (job.folds(axis)) return job.has_plain_total();
  return std::ranges::all_of(job.formula.destinations, [&](const Access& to) {
    if (!is_on_chip(to)) return true;
    const Cut cut = cut_of(job, axis, to);
    return covers(job, to) && cut.stride > 0 &&
           values_[value_in(to)].elements % (cut.extent * cut.stride) == 0 &&
           cut.within(to.element, job.sizes(program_.bundle), axis, 1);
  });
}

std::set<int> Copies::missing(const Job& job, int axis) const {
  std::set<int> values;
  for (const Instruction& load : job.formula.code) {
    if (is_on_chip(load.access) && !is_local(job, axis, load)) values.insert(value_in(load.access));
  }
  for (const Access& to : job.formula.destinations) {
    if (is_on_chip(to) && !covers(job, to)) values.insert(value_in(to));
  }
  std::erase_if(values, [&](int value) { return states_[value].is_whole; });
  return values;
}

bool Copies::would_race(const Job& job) const {
  const auto is_written = [&](BufferId id) { return traffic_.written.contains(id); };
  const auto is_used = [&](BufferId id) { return is_written(id) || traffic_.read.contains(id); };
  return std::ranges::any_of(job.formula.reads(), is_written) ||
         std::ranges::any_of(job.formula.writes(), is_used);
}

BufferId Copies::add_array(Array array) {
  program_.arrays.push_back(array);
  return items::naming(static_cast<int>(program_.arrays.size()) - 1);
}

BufferId Copies::array_of(int value, const std::optional<Cut>& cut) {
  const std::tuple key(value, cut ? cut->extent : 0, cut ? cut->stride : 0);
  if (const auto found = arrays_.find(key); found != arrays_.end()) return found->second;
  const auto [dtype, elements] = values_[value];
  return arrays_[key] = add_array({dtype, elements, cut, cut ? program_.rows_of(cut->extent) : 0});
}

void Copies::append(const Job& job, int axis) {
  const Pass& pass = actions_.emplace_back(Action{.pass = spread(job, axis, program_)}).pass;
  if (!pass.reduction) return;
  Array& total = program_.arrays[value_in(pass.formula.destinations[0])];
  total.parts = pass.parts();
  total.reduction = *pass.reduction;
}

void Copies::run(Job job, int axis) {
  for (const BufferId state : program_.updated) {
    if (plan::contains(job.formula.reads(), state)) traffic_.read.insert(state);
    if (plan::contains(job.formula.writes(), state)) traffic_.written.insert(state);
  }
  for (Instruction& load : job.formula.code) {
    if (!is_on_chip(load.access)) continue;
    const int value = value_in(load.access);
    load.access.buffer =
        array_of(value, is_local(job, axis, load) ? states_[value].share : std::nullopt);
  }
  for (Access& to : job.formula.destinations) {
    if (!is_on_chip(to)) continue;
    const int value = value_in(to);
    if (axis >= 0 && job.folds(axis)) {
      Shape shape = job.sizes(program_.bundle);
      shape.resize(shape.size() - job.folded_axes);
      to.buffer = add_array({to.dtype, values_[value].elements});
      pending_.push_back({value, to, without_unit_axes(shape), *job.reduction});
      states_[value] = {};
    } else {
      states_[value] = axis < 0 ? State{.is_whole = true} : State{.share = cut_of(job, axis, to)};
      to.buffer = array_of(value, states_[value].share);
    }
  }
  append(job, axis);
}

// Each block copies its share, or all of the value if there is no cut.
void Copies::copy(int value, const std::optional<Cut>& cut, BufferId from, BufferId to) {
  const auto [dtype, elements] = values_[value];
  const Shape domain = cut ? Shape{elements / (cut->extent * cut->stride), cut->extent, cut->stride}
                           : Shape{elements};
  const Formula load = Formula::loading(domain, Access::dense(from, dtype, domain));
  append({.formula = load.into({Access::dense(to, dtype, domain)})}, cut ? 1 : -1);
}

// Puts each block's part where all can read it, and returns the fold that will join the parts.
Job Copies::publish(const Pending& total) {
  const auto [dtype, elements] = values_[total.value];
  const BufferId all = add_array(
      {.dtype = dtype, .elements = program_.blocks * elements, .home = Array::Home::exchange});
  const Shape by_block = {program_.blocks, elements};
  const Formula own = Formula::loading(by_block, {total.parts.buffer, dtype, {0, {0, 1}}});
  append({.formula = own.into({Access::dense(all, dtype, by_block)})}, 0);

  Shape domain = total.shape;
  Access parts = Access::dense(all, dtype, domain);
  domain.push_back(program_.blocks);
  parts.element.coefficients.push_back(elements);
  return {Formula::loading(domain, parts), total.reduction, 1};
}

void Copies::join(const Pending& total, Job fold) {
  const auto [dtype, elements] = values_[total.value];
  const Strides strides = dense_strides(total.shape);
  State state{.is_whole = true};
  int axis = -1;
  if (program_.blocks * elements > kMostJoinedByAll) {
    axis = static_cast<int>(std::ranges::max_element(total.shape) - total.shape.begin());
    state = {.share = Cut{total.shape[axis], strides[axis]}};
  }
  states_[total.value] = state;
  fold.formula.destinations = {{array_of(total.value, state.share), dtype, {0, strides}}};
  fold.formula.destinations[0].element.coefficients.push_back(0);
  append(fold, axis);
}

void Copies::meet(const std::set<int>& values) {
  std::map<int, BufferId> shares;
  asked_for_.insert(values.begin(), values.end());
  for (const int value : asked_for_) {
    const std::optional<Cut>& share = states_[value].share;
    if (!share || states_[value].is_whole) continue;
    const auto [dtype, elements] = values_[value];
    shares[value] =
        add_array({.dtype = dtype, .elements = elements, .home = Array::Home::exchange});
    copy(value, share, array_of(value, share), shares[value]);
  }
  std::vector<Job> folds;
  folds.reserve(pending_.size());
  for (const Pending& total : pending_) folds.push_back(publish(total));

  actions_.push_back({.kind = Action::Kind::meeting});
  traffic_ = {};

  for (const auto& [value, all] : shares) {
    copy(value, {}, all, array_of(value, {}));
    states_[value].is_whole = true;
  }
  for (std::size_t i = 0; i < folds.size(); ++i) join(pending_[i], std::move(folds[i]));
  pending_.clear();
}

void Copies::keep_as(int value, const std::optional<Cut>& cut) {
  if (cut && states_[value].share != cut)
    copy(value, cut, array_of(value, {}), array_of(value, cut));
  states_[value] = {!cut, cut};
}

void Copies::stop_if(int value) {
  const Formula load = Formula::loading({}, {array_of(value, {}), DType::boolean, {}});
  actions_.push_back({Action::Kind::stop, spread({.formula = load}, -1, program_)});
}

}  // namespace matfuse::kernels::resident
