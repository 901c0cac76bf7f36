#include "kernels/update/scatter.hpp"

#include <algorithm>
#include <numeric>

#include "base/check.hpp"

namespace matfuse::kernels {
namespace {

using plan::Access;
using plan::Formula;
using plan::Instruction;

// Rows are told apart by their ranges, and columns by their remainders.
bool never_meet(const ir::Affine& a, const ir::Affine& b, const Shape& domain) {
  if (a.highest(domain) < b.lowest(domain) || b.highest(domain) < a.lowest(domain)) return true;
  i64 period = 0;
  for (const auto* affine : {&a, &b}) {
    for (const i64 stride : affine->coefficients) period = std::gcd(period, stride);
  }
  return period > 1 && (a.constant - b.constant) % period != 0;
}

Formula put_aside(const Formula& formula, plan::Lowering& lowering) {
  return Formula::loading(formula.domain, lowering.materialize(formula));
}

}  // namespace

bool has_hazard(const Formula& map) {
  const Access& place = map.destinations[0];
  return std::ranges::any_of(map.code, [&](const Instruction& read) {
    if (read.access.buffer != place.buffer) return false;
    return read.kind != Instruction::Kind::load ||
           (read.access != place && !never_meet(read.access.element, place.element, map.domain));
  });
}

Formula apart_from(const Access& target, const Formula& formula, plan::Lowering& lowering) {
  return plan::contains(formula.reads(), target.buffer) ? put_aside(formula, lowering) : formula;
}

std::optional<Scatter> Scatter::prepare(const plan::Task& update, plan::Lowering& lowering) {
  const ir::Update& op = *update.as<ir::Update>();
  if (update.operands.size() > 2) {
    Scatter scatter = prepare(update, op.place, lowering);
    scatter.repeats = op.repeats;
    return scatter;
  }
  const Access& target = update.store.destinations[0];
  const Access place{target.buffer, target.dtype, op.place};
  lowering.lower(plan::Task::map(update.operands[0].into({target})));
  Formula map = update.operands[1].into({place});
  if (has_hazard(map)) map = put_aside(update.operands[1], lowering).into({place});
  lowering.lower(plan::Task::map(std::move(map)));
  return std::nullopt;
}

Scatter Scatter::prepare(const plan::Task& task, const ir::Affine& place,
                         plan::Lowering& lowering) {
  const Formula& first = task.operands[0];
  const Access target =
      Access::dense(task.store.destinations[0].buffer, first.result_dtype(), first.domain);
  lowering.lower(plan::Task::map(first.into({target})));
  return {{target.buffer, target.dtype, place},
          apart_from(target, task.operands[1], lowering),
          apart_from(target, task.operands[2], lowering)};
}

Formula Scatter::with_positions() const {
  plan::FormulaBuilder builder(values.domain);
  const int value = builder.inline_code(values)[0];
  const int offset = builder.inline_code(offsets)[0];
  const int start = builder.add(
      {.kind = Instruction::Kind::index, .dtype = DType::int64, .index = place.element});
  return plan::collapse(
      builder.finish({value, builder.apply(ir::Function::add, DType::int64, {start, offset})}));
}

plan::Step Scatter::step() const {
  std::vector<plan::BufferId> reads = with_positions().reads();
  reads.push_back(place.buffer);
  const auto written = static_cast<double>(element_count(values.domain) * size_of(place.dtype));
  return {.kind = "update",
          .detail = fmt::format("{} {}, in place", shape_text(values.domain), name_of(place.dtype)),
          .flops = values.flops(),
          .bytes = values.bytes() + offsets.bytes() + written,
          .reads = std::move(reads),
          .writes = {place.buffer}};
}

}  // namespace matfuse::kernels
