#include "plan/algebra/chain.hpp"

#include <algorithm>
#include <utility>

namespace matfuse::plan::algebra {
namespace {

void append(Weights& to, const Weights& more) { to.insert(to.end(), more.begin(), more.end()); }

}  // namespace

Chain written_out(Chain chain, const ir::Node& product, const Chain& own) {
  for (const Factor& factor : std::exchange(chain.factors, {})) {
    if (!factor.is_link || factor.node.get() != &product) {
      chain.factors.push_back(factor);
      continue;
    }
    const std::size_t count = own.factors.size();
    for (std::size_t i = 0; i < count; ++i) {
      Factor part = factor.transposed ? own.factors[count - 1 - i].turned() : own.factors[i];
      part.joining =
          i == 0 ? factor.joining : own.factors[factor.transposed ? count - i : i].joining;
      if (i == 1) append(part.joining, factor.own);
      chain.factors.push_back(std::move(part));
    }
  }
  return chain;
}

Expr multiply_out(const Chain& chain, std::vector<Operand> runs, const Copies& copies,
                  Notes& notes) {
  // Only a factor at an end can be left for the last product, whose result may be the largest.
  const int count = static_cast<int>(chain.factors.size());
  std::vector<Wide> values;
  std::vector<Weights> waiting(count);
  for (int i = 0; i < count; ++i) {
    const Factor& factor = chain.factors[i];
    values.push_back({factor.value(copies.at(factor.node.get()))});
    append(waiting[std::clamp(i, 1, count - 2)], factor.own);
    append(waiting[std::clamp(i, 1, count - 2)], factor.joining);
  }
  for (const Multiplication& step : chain.order->steps) {
    const auto [left, right] = step;
    const bool is_last = &step == &chain.order->steps.back();
    append(waiting[left], waiting[right]);
    const ir::Product structure = {
        runs[left].outline.band, runs[right].outline.band, is_symmetric(runs[left], runs[right]),
        range_for(values[left].value.dtype(), is_last && waiting[left].empty())};
    values[left] = settled_product(values[left], values[right], structure, notes);
    runs[left] = runs[left] * runs[right];

    for (Weight weight : std::exchange(waiting[left], {})) {
      if (weight.runs > runs[left].most_runs && !is_last) {
        waiting[left].push_back(weight);
        continue;
      }
      if (ir::NodePtr& scalar = weight.scaling.scalar) scalar = copies.at(scalar.get());
      values[left] = scaled(values[left], weight.scaling);
    }
  }
  return values[0].rounded();
}

std::string describe(const Chain& chain) {
  constexpr std::size_t kMostShown = 8;
  std::string sizes;
  for (std::size_t i = 0; i < std::min(chain.factors.size(), kMostShown); ++i) {
    const Factor& factor = chain.factors[i];
    sizes += (i == 0 ? "" : " @ ") + shape_text(factor.value(factor.node).shape());
  }
  if (chain.factors.size() > kMostShown) sizes += " @ ...";
  return fmt::format("{} is reordered as {}: about {} flops instead of {}", sizes,
                     chain.order->str(), count_text(chain.order->cost.most),
                     count_text(chain.written.most));
}

}  // namespace matfuse::plan::algebra
