#include "plan/fusion.hpp"

#include <algorithm>
#include <map>

#include "base/check.hpp"
#include "base/hash.hpp"
#include "base/visit.hpp"
#include "ir/footprint.hpp"
#include "plan/algebra/matrices.hpp"
#include "plan/closure.hpp"
#include "plan/concatenation.hpp"
#include "plan/evaluation_order.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

constexpr int kLargestFormula = 1600;    // compile time and register use grow with a formula
constexpr int kMostReshapes = 64;        // the inliner builds a formula again at each, by recursion
constexpr double kFewestGathered = 256;  // that take longer than a step does

enum class Role {
  in_memory,  // before any task of its scope runs, or as part of another node's work
  free,       // made from nothing
  view,
  elementwise,
  heavy,
};

bool multiplies_vector(const Node& node) {
  return node.as<ir::Product>() && node.rank() == 2 && std::ranges::min(node.shape) == 1;
}

Role role_of(const Node& node) {
  using namespace ir;
  return std::visit(
      Overloaded{
          [](const OneOf<Input, Captured, Parameter, Result> auto&) { return Role::in_memory; },
          [](const OneOf<Constant, ScalarInput, Index> auto&) { return Role::free; },
          [](const OneOf<View, Reshape> auto&) { return Role::view; },
          [](const OneOf<Apply, Check, Splice, Take> auto&) { return Role::elementwise; },
          [](const OneOf<Product, Reduce, Scan, Sweep, Update, Call, Loop> auto&) {
            return Role::heavy;
          },
      },
      node.op);
}

bool is_relabelling(const Node& node) {
  const auto* view = node.as<ir::View>();
  if (!view) return node.as<ir::Reshape>() != nullptr;
  const Shape& source = node.inputs[0]->shape;
  const ir::Affine place = compose(ir::Affine{0, dense_strides(source)}, view->map);
  return element_count(source) == element_count(node.shape) && place.constant == 0 &&
         is_dense(node.shape, place.coefficients);
}

}  // namespace

bool is_view(const Node& node) { return role_of(node) == Role::view; }

bool is_heavy(const Node& node) { return role_of(node) == Role::heavy; }

const Node& beneath_relabelling(const Node& node) {
  const Node* source = &node;
  while (is_relabelling(*source)) source = source->inputs[0].get();
  return *source;
}

Fusion::Fusion(const ir::Nodes& results, const Rates& rates)
    : rates_(rates), order_(evaluation_order(results)) {
  for (const NodePtr& node : order_) {
    for (const NodePtr& input : node->inputs) {
      const auto [entry, is_new] = sole_readers_.try_emplace(input.get(), node.get());
      if (!is_new && entry->second != node.get()) entry->second = nullptr;
    }
    if (const auto* loop = node->as<ir::Loop>()) owners_[loop->scope] = node.get();
    if (const auto* scan = node->as<ir::Scan>()) owners_[scan->scope] = node.get();
    if (const auto* sweep = node->as<ir::Sweep>()) owners_[sweep->scope] = node.get();
  }
  store_results(results);
  store_epilogues();

  // How often a value is computed depends on which of its readers are stored, and what it costs on
  // which of its inputs are. So the choices are made again, once the repeats are known.
  NodeSet settled = stored_;
  store_costly_values();
  const std::size_t before = stored_.size();
  store_reused_values(results);
  if (stored_.size() > before) {
    stored_ = std::move(settled);
    store_costly_values();
  }
  store_running_totals();
}

ir::Scope Fusion::home(const Node& node) const {
  return !node.open.empty() && owners_.contains(node.open.back()) ? node.open.back() : kOutermost;
}

bool Fusion::can_store(const Node& node) const {
  return role_of(node) == Role::elementwise &&
         (home(node) == kOutermost || owner(home(node)).as<ir::Loop>());
}

const Node& Fusion::beneath_views(const Node& node) const {
  const Node* source = &node;
  while (is_view(*source) && !is_stored(*source)) source = source->inputs[0].get();
  return *source;
}

const Node* Fusion::sole_reader(const Node& node) const {
  const auto found = sole_readers_.find(&node);
  return found == sole_readers_.end() ? nullptr : found->second;
}

// Whether a concatenation is only a part of a longer one.
bool Fusion::is_inner_concatenation(const Node& node) const {
  const Node* reader = sole_reader(node);
  if (reader && is_window(*reader)) reader = sole_reader(*reader);
  return reader && is_concatenation(*reader) && can_store(*reader) && home(*reader) == home(node);
}

void Fusion::store(const Node& node) {
  if (can_store(node)) stored_.insert(&node);
}

// For one element. Instructions on 64-bit values take twice as long, and narrow ones no less.
double Fusion::seconds_to_compute(const Node& node, double work) const {
  return rates_.seconds_to_compute(size_of(node.dtype) == 8 ? 2 * work : work);
}

bool Fusion::repays_storing(const Node& node, double wasted_work) const {
  return seconds_to_compute(node, wasted_work) >
         rates_.seconds_to_move(2 * std::max(size_of(node.dtype), 4));
}

bool Fusion::is_spread(const Node& node) const {
  return bytes_in(node) > std::max(ir::kFarLarger * costs_.at(&node).source_bytes,
                                   static_cast<double>(rates_.cache_bytes));
}

bool Fusion::repays_keeping(const Node& node, double repeats) const {
  return (rates_.keeps_pairs || !is_spread(node)) &&
         repays_storing(node, repeats * costs_.at(&node).work);
}

// These go to memory in any case, so their other readers may as well find them there.
void Fusion::store_results(const ir::Nodes& results) {
  for (const NodePtr& result : results) results_.insert(&beneath_relabelling(*result));
  for (const auto& [scope, node] : owners_) {
    const auto* loop = node->as<ir::Loop>();
    for (int i = 0; loop && i < loop->carried; ++i) {
      results_.insert(&beneath_relabelling(*node->inputs[loop->carried + loop->sliced + i]));
    }
  }
  for (const Node* result : results_) store(*result);
}

// A heavy operation must store something. It costs nothing more to store the end of the chain of
// element-wise code that alone reads it, and then no reader repeats that code.
void Fusion::store_epilogues() {
  NodeSet followed;
  for (const NodePtr& heavy : order_) {
    if (!heavy->as<ir::Product>() && !heavy->as<ir::Reduce>()) continue;
    const Node* end = heavy.get();
    for (const Node* node = end; !is_stored(*node);) {
      const Node* reader = sole_reader(*node);
      if (!reader || home(*reader) != home(*heavy)) break;
      if (reader->is_pointwise()) {
        end = followed.insert(reader).second ? reader : nullptr;
      } else if (!is_relabelling(*reader)) {
        break;
      }
      if (!end) break;  // it has joined a chain whose end is dealt with
      node = reader;
    }
    // Where several element-wise readers follow, they may well join again and share one store.
    if (end && sole_reader(*end)) store(*end);
  }
}

// In `rate * x.T @ r` beside `x @ w`, a scaled copy of a large x would keep the two products from
// sharing a pass over it.
bool Fusion::scales_shared_matrix(const Node& source, const Node& reader) const {
  const std::optional<int> scaled = algebra::scaled_input(source);
  if (!scaled || !multiplies_vector(reader) ||
      2 * bytes_in(source) <= static_cast<double>(rates_.cache_bytes)) {
    return false;
  }
  const Node* matrix = &beneath_views(*source.inputs[*scaled]);
  const auto is_matrix = [&](const NodePtr& input) { return &beneath_views(*input) == matrix; };
  return std::ranges::any_of(order_, [&](const NodePtr& other) {
    return multiplies_vector(*other) && home(*other) == home(reader) &&
           std::ranges::any_of(other->inputs, is_matrix);
  });
}

// What a loop or a rule reads from outside is computed once, unless it touches no memory, or is
// sooner made from small arrays than read.
void Fusion::hoist(const Node& node, const Node& reader) {
  const Node& source = beneath_views(node);
  if (!can_store(source) || is_stored(source)) return;
  const Cost& cost = costs_.at(&source);
  if (!cost.loads) return;
  const bool is_made_sooner =
      is_spread(source) &&
      seconds_to_compute(source, cost.work) < rates_.seconds_to_move(size_of(source.dtype));
  if (!is_made_sooner && !scales_shared_matrix(source, reader)) return store(source);
  for (const NodePtr& input : source.inputs) hoist(*input, reader);
}

// Stores what would make a formula too long, or would be computed again at too high a cost.
void Fusion::store_costly_values() {
  // Closures are large, so each is kept only while its node has readers to come.
  std::unordered_map<const Node*, Closure> closures;
  std::unordered_map<const Node*, int> readers;
  for (const NodePtr& node : order_) {
    for (const NodePtr& input : node->inputs) ++readers[input.get()];
  }
  const auto closure_of = [&](const Node& node) -> const Closure& {
    const auto [entry, is_new] = closures.try_emplace(&node);
    Closure& closure = entry->second;
    if (is_new || is_stored(beneath_views(node))) {
      const int reshapes = is_stored(node) ? 0 : closure.reshapes;
      closure = Closure::of_load(node, beneath_views(node));
      closure.reshapes = reshapes;
    }
    return closure;
  };
  const auto gather = [&](const Node& node) {
    std::vector<const Closure*> inputs;
    inputs.reserve(node.inputs.size());
    for (const NodePtr& input : node.inputs) inputs.push_back(&closure_of(*input));
    return Closure::of(node, inputs);
  };
  const auto has_less_work = [&](const NodePtr& a, const NodePtr& b) {
    return closure_of(*a).work < closure_of(*b).work;
  };

  std::unordered_map<const Node*, int> dearest_pieces;  // of concatenations
  const auto dearest_piece = [&](const Node& node) {
    int most = 0;
    for (const NodePtr& input : node.inputs) {
      const Node& source = beneath_views(*input);
      const bool is_inner = dearest_pieces.contains(&source) && !is_stored(source);
      most = std::max(most, is_inner ? dearest_pieces[&source] : closure_of(*input).work);
    }
    return most;
  };

  for (const NodePtr& node : order_) {
    poll_interrupt();
    const ir::Nodes& inputs = node->inputs;
    for (const NodePtr& input : inputs) {
      if (!is_view(*node) && home(*input) < home(*node)) hoist(*input, *node);
    }
    if (role_of(*node) == Role::free || is_view(*node) || can_store(*node)) {
      Closure closure = gather(*node);
      if (is_concatenation(*node)) {
        // As a map of its own it is cut into pieces, however long. A reader would compute them all.
        const int wasted = closure.work - dearest_piece(*node);
        const auto count = static_cast<double>(element_count(node->shape));
        if (is_inner_concatenation(*node)) {
          dearest_pieces[node.get()] = closure.work - wasted;
          if (closure.work > kLargestFormula) closure.forget_instructions(*node);
        } else if (closure.work > kLargestFormula ||
                   (repays_storing(*node, wasted) &&
                    count * seconds_to_compute(*node, wasted) > rates_.step_seconds)) {
          store(*node);
        }
      }
      while (!is_view(*node) && !is_concatenation(*node) && closure.work > kLargestFormula) {
        stored_.insert(
            &beneath_views(**std::max_element(inputs.begin(), inputs.end(), has_less_work)));
        closure = gather(*node);
      }
      if (closure.reshapes == kMostReshapes) stored_.insert(node.get());

      // A scalar that touches no memory is left for the kernel's compiler to hoist.
      // Storing a value saves nothing of the one load that its readers then make instead.
      const bool costs = closure.computes && (closure.loads || element_count(node->shape) > 1);
      const int work = costs ? closure.work - (closure.loads ? kLoadWork : 0) : 0;
      costs_[node.get()] = {work, closure.source_bytes, closure.loads};
      const auto repeats = repeats_.find(node.get());
      if (repeats != repeats_.end() && repays_keeping(*node, repeats->second)) store(*node);
      closures[node.get()] = std::move(closure);
    }
    for (const NodePtr& input : inputs) {
      if (--readers[input.get()] == 0) closures.erase(input.get());
    }
  }
}

void Fusion::store_reused_values(const ir::Nodes& results) {
  // For each node, the places that would each compute it, and how many elements they would.
  std::unordered_map<const Node*, std::map<Key, double>> uses;
  const auto start_use = [&](const Node& node, Key key) {
    uses[&node][key] = static_cast<double>(element_count(node.shape));
  };
  // Like reductions of values that are made from small arrays will share a pass, and their code.
  const auto pass_key = [&](const Node& heavy, std::size_t input) {
    const Node& operand = *heavy.inputs[input];
    const auto* reduce = heavy.as<ir::Reduce>();
    const auto cost = costs_.find(&operand);
    if (!reduce || cost == costs_.end() ||
        bytes_in(operand) < ir::kFarLarger * cost->second.source_bytes) {
      return mix(key_of(heavy), input);
    }
    Key key = home(heavy);
    for (const i64 size : operand.shape) key = mix(key, size);
    for (const int axis : reduce->axes) key = mix(key, axis);
    return key;
  };
  for (const NodePtr& result : results) start_use(*result, key_of(*result));

  for (auto next = order_.rbegin(); next != order_.rend(); ++next) {
    const Node& node = **next;
    if (is_heavy(node)) {
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        start_use(*node.inputs[i], pass_key(node, i));
      }
      continue;
    }
    std::map<Key, double>& own = uses[&node];
    if (can_store(node)) {
      double computed = 0;
      for (const auto& [key, count] : own) computed += count;
      const auto size = static_cast<double>(element_count(node.shape));
      if (computed > 1.5 * size) {
        // What one reader repeats along an axis costs it little, unless that is a slow gather.
        const bool is_slow =
            rates_.gathers_slowly && node.as<ir::Take>() && computed >= kFewestGathered;
        const double repeats = repeats_[&node] =
            std::max(1.0, (is_slow ? computed / size : static_cast<double>(own.size())) - 1);
        if (repays_keeping(node, repeats)) store(node);
      }
    }
    if (is_stored(node)) {
      own.clear();
      start_use(node, key_of(node));
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const double share = share_of(node, i);
      const bool is_index = node.as<ir::Take>() && i == 1;  // which is read where the node is
      for (const auto& [key, count] : own) {
        double& known = uses[node.inputs[i].get()][is_index ? key : seen_through(key, node)];
        known = std::max(known, count * share);
      }
    }
    uses.erase(&node);
  }
}

}  // namespace matfuse::plan
