#include "plan/fusion.hpp"

#include <algorithm>
#include <map>

#include "base/check.hpp"
#include "base/hash.hpp"
#include "plan/closure.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

constexpr int kRoundTripWork = 24;     // repeating less than this beats a store and a load
constexpr int kLargestFormula = 1600;  // compile time and register use grow with a formula
constexpr int kMostReshapes = 64;      // the inliner builds a formula again at each, by recursion

bool is_view(const Node& node) { return node.as<ir::View>() || node.as<ir::Reshape>(); }

bool is_elementwise(const Node& node) {
  return node.is_pointwise() || node.as<ir::Splice>() || node.as<ir::Take>();
}

bool is_free(const Node& node) {
  return node.as<ir::Constant>() || node.as<ir::ScalarInput>() || node.as<ir::Index>();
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

bool is_heavy(const Node& node) {
  return node.as<ir::Product>() || node.as<ir::Reduce>() || node.as<ir::Scan>() ||
         node.as<ir::Sweep>() || node.as<ir::Update>() || node.as<ir::Loop>();
}

const Node& beneath_relabelling(const Node& node) {
  const Node* source = &node;
  while (is_relabelling(*source)) source = source->inputs[0].get();
  return *source;
}

Fusion::Fusion(const ir::Nodes& results) : order_(ir::in_order(results)) {
  for (const NodePtr& node : order_) {
    if (const auto* loop = node->as<ir::Loop>()) owners_[loop->scope] = node.get();
    if (const auto* scan = node->as<ir::Scan>()) owners_[scan->scope] = node.get();
    if (const auto* sweep = node->as<ir::Sweep>()) owners_[sweep->scope] = node.get();
  }
  store_results(results);
  store_epilogues();
  limit_sizes_and_hoist();
  store_reused_values(results);
}

ir::Scope Fusion::home(const Node& node) const {
  return !node.open.empty() && owners_.contains(node.open.back()) ? node.open.back() : kOutermost;
}

bool Fusion::can_store(const Node& node) const {
  return is_elementwise(node) && (home(node) == kOutermost || owner(home(node)).as<ir::Loop>());
}

const Node& Fusion::beneath_views(const Node& node) const {
  const Node* source = &node;
  while (is_view(*source) && !is_stored(*source)) source = source->inputs[0].get();
  return *source;
}

void Fusion::store(const Node& node) {
  if (can_store(node)) stored_.insert(&node);
}

// These go to memory in any case, so their other readers may as well find them there.
void Fusion::store_results(const ir::Nodes& results) {
  for (const NodePtr& result : results) store(beneath_relabelling(*result));
  for (const auto& [scope, node] : owners_) {
    const auto* loop = node->as<ir::Loop>();
    for (int i = 0; loop && i < loop->carried; ++i) {
      store(beneath_relabelling(*node->inputs[loop->carried + loop->sliced + i]));
    }
  }
}

// A heavy operation must store something. It costs nothing more to store the end of the chain of
// element-wise code that alone reads it, and then no reader repeats that code.
void Fusion::store_epilogues() {
  std::unordered_map<const Node*, const Node*> sole_reader;  // null if there are several
  for (const NodePtr& node : order_) {
    for (const NodePtr& input : node->inputs) {
      const auto [entry, is_new] = sole_reader.try_emplace(input.get(), node.get());
      if (!is_new && entry->second != node.get()) entry->second = nullptr;
    }
  }
  for (const NodePtr& heavy : order_) {
    if (!heavy->as<ir::Product>() && !heavy->as<ir::Reduce>()) continue;
    const Node* end = heavy.get();
    for (const Node* node = end; !is_stored(*node);) {
      const Node* reader = sole_reader[node];
      if (!reader || home(*reader) != home(*heavy)) break;
      if (reader->is_pointwise()) {
        end = reader;
      } else if (!is_relabelling(*reader)) {
        break;
      }
      node = reader;
    }
    // Where several element-wise readers follow, they may well join again and share one store.
    if (sole_reader[end] != nullptr) store(*end);
  }
}

void Fusion::limit_sizes_and_hoist() {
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
      closure = Closure::of_load(node);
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

  for (const NodePtr& node : order_) {
    poll_interrupt();
    const ir::Nodes& inputs = node->inputs;
    for (const NodePtr& input : inputs) {
      // What a loop or a rule reads from outside is computed once, unless it touches no memory.
      if (!is_view(*node) && home(*input) < home(*node) && closure_of(*input).loads) {
        store(beneath_views(*input));
      }
    }
    if (is_free(*node) || is_view(*node) || can_store(*node)) {
      Closure closure = gather(*node);
      while (!is_view(*node) && closure.work > kLargestFormula) {
        stored_.insert(
            &beneath_views(**std::max_element(inputs.begin(), inputs.end(), has_less_work)));
        closure = gather(*node);
      }
      if (closure.reshapes == kMostReshapes) stored_.insert(node.get());

      // A scalar that touches no memory is left for the kernel's compiler to hoist.
      // Storing a value saves nothing of the one load that its readers then make instead.
      const bool costs = closure.computes && (closure.loads || element_count(node->shape) > 1);
      work_[node.get()] = costs ? closure.work - (closure.loads ? kLoadWork : 0) : 0;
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
  for (const NodePtr& result : results) start_use(*result, key_of(*result));

  for (auto next = order_.rbegin(); next != order_.rend(); ++next) {
    const Node& node = **next;
    if (is_heavy(node)) {
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        start_use(*node.inputs[i], mix(key_of(node), i));
      }
      continue;
    }
    std::map<Key, double>& own = uses[&node];
    if (can_store(node)) {
      double computed = 0;
      for (const auto& [key, count] : own) computed += count;
      const double repeats = std::max(1.0, static_cast<double>(own.size()) - 1);
      if (computed > 1.5 * static_cast<double>(element_count(node.shape)) &&
          repeats * work_.at(&node) > kRoundTripWork) {
        store(node);
      }
    }
    if (is_stored(node)) {
      own.clear();
      start_use(node, key_of(node));
    }
    for (const NodePtr& input : node.inputs) {
      for (const auto& [key, count] : own) uses[input.get()][seen_through(key, node)] = count;
    }
    uses.erase(&node);
  }
}

}  // namespace matfuse::plan
