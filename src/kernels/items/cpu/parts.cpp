#include "kernels/items/cpu/parts.hpp"

#include "kernels/methods.hpp"
#include "kernels/reduce/overflow.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::Formula;

ir::Function function_of(const Total& total) {
  using enum ir::Reduction;
  const bool is_truth = total.dtype == DType::boolean;
  if (total.reduction == sum && !is_truth) return ir::Function::add;
  if (total.reduction == prod && !is_truth) return ir::Function::multiply;
  const bool rises = total.reduction == sum || total.reduction == max || total.reduction == any;
  return rises ? ir::Function::maximum : ir::Function::minimum;
}

plan::Schedule adding(const Total& total) {
  const Shape shape = {total.bytes / size_of(total.dtype)};
  plan::TaskList list;
  plan::FormulaBuilder code(shape);
  std::vector<int> operands;
  for (const int slot : {0, 1}) {
    list.buffers.push_back({plan::Buffer::Kind::input, slot, total.bytes, size_of(total.dtype)});
    operands.push_back(code.load(Access::dense(slot, total.dtype, shape)));
  }
  const int both = code.apply(function_of(total), total.dtype, operands);
  list.tasks = {plan::Task::map(code.finish({both}, {Access::dense(0, total.dtype, shape)}))};
  const plan::Target target = plan::Target::cpu(1);
  plan::Lowering lowering(target, Precision::automatic, methods_for(target, false), list);
  lowering.lower(list.tasks);
  return std::move(lowering).finish();
}

}  // namespace

Parts::Parts(const plan::Task& task, i64 strips, i64 together, int seats, plan::Lowering& lowering)
    : total_(total_of(task)),
      together_(together),
      count_(ceil_div(strips, together)),
      slots_(count_ + (together > 1 ? seats : 0)),
      buffer_(lowering.temporary((total_.has_scaled ? 2 : 1) * slots_ * total_.bytes)) {
  if (together > 1) adding_ = adding(total_);
}

std::byte* Parts::slot(i64 number, bool is_scaled, const plan::Bindings& outer) const {
  return outer.address(buffer_) + (number + (is_scaled ? slots_ : 0)) * total_.bytes;
}

void* Parts::place(i64 strip, int seat, bool is_scaled, const plan::Bindings& outer) const {
  return slot(strip % together_ == 0 ? strip / together_ : count_ + seat, is_scaled, outer);
}

void Parts::take(i64 strip, int seat, const plan::Bindings& outer) const {
  if (strip % together_ == 0) return;
  for (int is_scaled = 0; is_scaled <= total_.has_scaled; ++is_scaled) {
    void* const both[] = {slot(strip / together_, is_scaled, outer),
                          slot(count_ + seat, is_scaled, outer)};
    const plan::Bindings bindings = adding_.bind(both, {}, {}, nullptr, nullptr);
    for (const plan::Step& step : adding_.steps)
      std::get<plan::HostCall>(step.action).run(bindings);
  }
}

void Parts::lower_joining(const plan::Task& task, plan::Lowering& lowering) const {
  Shape domain = task.store.domain;
  domain.insert(domain.begin(), 1);
  plan::Task joining = {.op = ir::Reduce{total_.reduction, {0}},
                        .store = *plan::reshape(task.store, domain)};
  domain[0] = count_;
  Access parts = Access::dense(buffer_, total_.dtype, domain);
  joining.operands = {Formula::loading(domain, parts)};
  if (!total_.has_scaled) return lowering.lower(joining);
  parts.element.constant = slots_ * element_count(task.store.domain);
  lower_sum_of_shares(joining, Formula::loading(domain, parts), lowering);
}

}  // namespace matfuse::kernels::items
