// Finds the chains of products in a graph, and rebuilds those that have a cheaper order.
#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "plan/algebra/chain.hpp"
#include "plan/algebra/rules.hpp"

namespace matfuse::plan::algebra {
namespace {

using ir::Node;
using ir::NodePtr;

// Repeated squaring doubles a chain each time that a shared product is written out in it.
constexpr std::size_t kLongestWithRepeats = 64;

// A saving below this share is rounding in the estimate, and the written order stands.
constexpr double kLeastSaving = 1e-9;

// A stack or a loop of small matrices, and a chain whose result may be the pairs of many points,
// could not stay on the chip once checked. They take a new order only if it saves this many times.
constexpr double kLeastGainWhenFragile = 8;

bool makes_pairs(const std::vector<Operand>& operands) {
  const i64 side = std::min(operands.front().outline.rows, operands.back().outline.columns);
  const auto is_shallow = [&](const Operand& it) {
    return is_far_shallower(it.outline.rows, side);
  };
  return std::all_of(operands.begin() + 1, operands.end(), is_shallow);
}

class ChainFinder {
 public:
  explicit ChainFinder(const ir::Nodes& results) : order_(ir::in_order(results)) {
    for (const NodePtr& result : results) needed_.insert(result.get());
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) survey(**node);
    for (const NodePtr& node : order_) {
      if (node->as<ir::Product>() && !is_inner(*node)) add_chain(node);
    }
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
      if (readers_.contains(node->get())) write_out_if_cheaper(**node);
    }
  }

  // The chain that `product` ends, if it is to be rebuilt.
  const Chain* reordered(const Node& product) const {
    const auto found = chains_.find(&product);
    return found != chains_.end() && found->second.order ? &found->second : nullptr;
  }

  std::vector<Operand> operands_of(const Chain& chain) const {
    std::vector<Operand> operands;
    for (std::size_t i = 0; i < chain.factors.size(); ++i) {
      const Factor& factor = chain.factors[i];
      operands.push_back(operand_of(factor));
      if (i == 0 || operands[i].outline.columns == 1) continue;
      const Factor& before = chain.factors[i - 1];
      operands[i - 1].mirrors_next = operands[i].mirrors_previous =
          before.band.transposed() == factor.band &&
          mirrors(before.value(before.node), factor.value(factor.node));
    }
    return operands;
  }

 private:
  struct Runs {
    double most = 1, fewest = 1;
  };

  // Work is done in the innermost loop that it depends on.
  Runs runs_of(const Node& node) const {
    const auto found = node.open.empty() ? loops_.end() : loops_.find(node.open.back());
    return found == loops_.end() ? Runs{} : found->second;
  }

  Operand operand_of(const Factor& factor) const {
    const Shape shape = factor.value(factor.node).shape();
    const Runs runs = runs_of(*factor.node);
    Operand operand{Outline::of(shape, factor.band)};
    std::copy(shape.rbegin() + 2, shape.rend(), operand.batch.begin());
    operand.most_runs = runs.most;
    operand.fewest_runs = runs.fewest;
    return operand;
  }

  static Factor plain_factor(const Node& product, int side) {
    return {product.inputs[side], false, operand_outline(product, side).band};
  }

  // An operand that is itself a product, in whole and with no mask of its own. A symmetric product
  // keeps its operands whole, since it must stay exactly symmetric.
  static std::optional<Peeled> link_of(const Node& product, int side) {
    if (product.as<ir::Product>()->symmetric) return {};
    Peeled peeled = peel(product.inputs[side]);
    if (!peeled.base->as<ir::Product>()) return {};
    const ir::Band own = result_outline(*peeled.base).band;
    const ir::Band seen = peeled.transposed ? own.transposed() : own;
    if (intersection(seen, operand_outline(product, side).band) != seen) return {};
    return peeled;
  }

  Factor factor_of(const Node& product, int side) const {
    Factor factor = plain_factor(product, side);
    const auto link = link_of(product, side);
    if (!link) return factor;
    factor = {link->base, link->transposed, factor.band, true};
    for (const Scaling& scaling : link->scalings) {
      factor.own.push_back({scaling, scaling.scalar ? runs_of(*scaling.scalar).most : 1});
    }
    return factor;
  }

  // Readers come first, so all of a node's uses are known by its turn.
  void survey(const Node& node) {
    if (const auto* loop = node.as<ir::Loop>()) {
      const Runs outer = runs_of(node);
      const auto count = static_cast<double>(loop->count);
      loops_[loop->scope] = {outer.most * count, outer.fewest * (loop->conditional ? 1 : count)};
    }
    if (!node.as<ir::Product>()) {
      if (!needed_.contains(&node)) return;
      for (const NodePtr& input : node.inputs) needed_.insert(input.get());
      return;
    }
    for (int side = 0; side < 2; ++side) {
      const auto link = link_of(node, side);
      if (!link) {
        needed_.insert(node.inputs[side].get());
        continue;
      }
      ++links_[link->base.get()];
      for (const Scaling& scaling : link->scalings) needed_.insert(scaling.scalar.get());
    }
  }

  // Whether the product exists only as a step of one chain.
  bool is_inner(const Node& product) {
    return !needed_.contains(&product) && links_[&product] == 1;
  }

  Cost written_cost(const Node& product) const {
    Operand left = operand_of(plain_factor(product, 0)),
            right = operand_of(plain_factor(product, 1));
    left.mirrors_next = right.mirrors_previous = product.as<ir::Product>()->symmetric;
    return cost_of(left, right);
  }

  void add_chain(const NodePtr& root) {
    Chain& chain = chains_[root.get()];
    for (std::vector<Factor> pending = {{.node = root, .is_link = true}}; !pending.empty();) {
      const Factor next = pending.back();
      pending.pop_back();
      if (!next.is_link || (next.node != root && !is_inner(*next.node))) {
        if (next.is_link) readers_[next.node.get()].insert(root.get());
        chain.factors.push_back(next);
        continue;
      }
      chain.written += written_cost(*next.node);
      // The stack reverses them, and so does a transpose.
      for (const int side : {next.transposed ? 0 : 1, next.transposed ? 1 : 0}) {
        Factor factor = factor_of(*next.node, side);
        if (next.transposed) factor = factor.turned();
        factor.joining = (side == 0) == next.transposed ? next.own : next.joining;
        pending.push_back(std::move(factor));
      }
    }
    if (chain.factors.size() < 3) return;
    const Order order = cheapest_order(operands_of(chain));
    if (is_cheaper(order.cost, chain.written) && repays_mending(chain, order)) chain.order = order;
  }

  bool repays_mending(const Chain& chain, const Order& order) const {
    const std::vector<Operand> operands = operands_of(chain);
    const auto is_small = [](const Operand& it) {
      return std::max(it.outline.rows, it.outline.columns) <= kLargestSmallSide;
    };
    const auto is_repeated = [](const Operand& it) {
      return it.most_runs > 1 || std::ranges::max(it.batch) > kLargestSmallSide;
    };
    const bool is_fragile = makes_pairs(operands) || (std::ranges::all_of(operands, is_small) &&
                                                      std::ranges::any_of(operands, is_repeated));
    return !is_float(chain.factors[0].node->dtype) || !is_fragile ||
           kLeastGainWhenFragile * order.cost.most < chain.written.most;
  }

  static bool is_cheaper(const Cost& cost, const Cost& than) {
    return cost.most < than.most * (1 - kLeastSaving) &&
           cost.fewest <= than.fewest * (1 + kLeastSaving);
  }

  // A shared product is computed once, unless its readers are better off with its factors.
  void write_out_if_cheaper(const Node& product) {
    const Chain& own = chains_.at(&product);
    const bool stays = needed_.contains(&product);
    Cost before = stays ? Cost{} : own.cost(), after;
    std::map<const Node*, Chain> longer;
    for (const Node* reader : readers_.at(&product)) {
      const Chain& old = chains_.at(reader);
      if (old.factors.size() + own.factors.size() > kLongestWithRepeats) return;
      Chain chain = written_out(old, product, own);
      if (chain.factors.size() > kLongestWithRepeats) return;
      chain.order = cheapest_order(operands_of(chain));
      if (!stays) chain.written += own.written;
      if (!repays_mending(chain, *chain.order)) return;
      before += old.cost();
      after += chain.cost();
      longer[reader] = std::move(chain);
    }
    if (!is_cheaper(after, before)) return;

    for (const Factor& factor : own.factors) {
      if (!factor.is_link) continue;
      std::set<const Node*>& readers = readers_.at(factor.node.get());
      for (const auto& [reader, chain] : longer) readers.insert(reader);
      if (!stays) readers.erase(&product);
    }
    for (auto& [reader, chain] : longer) chains_[reader] = std::move(chain);
    if (!stays) chains_.erase(&product);
  }

  ir::Nodes order_;
  std::unordered_map<ir::Scope, Runs> loops_;
  std::unordered_set<const Node*> needed_;  // read by something other than a chain
  std::unordered_map<const Node*, int> links_;
  std::unordered_map<const Node*, Chain> chains_;                   // by their last product
  std::unordered_map<const Node*, std::set<const Node*>> readers_;  // chains with it as a link
};

}  // namespace

ir::Nodes order_chains(const ir::Nodes& results, Notes& notes) {
  const ChainFinder finder(results);
  Copies copies;
  return ir::rewrite(results, [&](const NodePtr& old, NodePtr node) {
    if (const Chain* chain = finder.reordered(*old)) {
      notes.push_back(describe(*chain));
      const Expr product = multiply_out(*chain, finder.operands_of(*chain), copies, notes);
      node = broadcast_to(product, old->shape).node();
    }
    return copies[old.get()] = node;
  });
}

}  // namespace matfuse::plan::algebra
