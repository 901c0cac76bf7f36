#include "plan/inliner.hpp"

#include <algorithm>
#include <optional>

#include "base/check.hpp"
#include "base/hash.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using Kind = Instruction::Kind;

// How the formula's index reaches a node: at which of its elements, and where it is read at all.
struct Position {
  ir::IndexMap map;
  ir::Guards guards;
  std::unordered_map<const Node*, int> known;
};

struct Use {
  const Node* node;
  Position* at;
};

// Of parallel guards only the tightest is kept, so that they do not pile up in nested splices.
void narrow(ir::Guards& guards, ir::Affine guard) {
  const auto parallel = std::ranges::find(guards, guard.coefficients, &ir::Affine::coefficients);
  if (parallel == guards.end()) {
    guards.push_back(std::move(guard));
  } else {
    parallel->constant = std::min(parallel->constant, guard.constant);
  }
}

class Inliner {
 public:
  Inliner(const Shape& domain, Memory& memory) : builder_(domain), memory_(memory) {}

  Formula run(const std::vector<const Node*>& nodes) {
    Position& everywhere = position(ir::IndexMap::identity(nodes[0]->rank()), {});
    std::vector<int> results;
    results.reserve(nodes.size());
    for (const Node* node : nodes) results.push_back(value(*node, everywhere));
    return builder_.finish(results);
  }

 private:
  Position& position(ir::IndexMap map, ir::Guards guards) {
    std::uint64_t hash = 0;
    for (const auto* affines : {&map.axes, &guards}) {
      for (const ir::Affine& affine : *affines) hash = mix(hash, affine.constant);
    }
    for (auto [known, end] = positions_.equal_range(hash); known != end; ++known) {
      if (known->second.map == map && known->second.guards == guards) return known->second;
    }
    return positions_.emplace(hash, Position{std::move(map), std::move(guards)})->second;
  }

  // Only reshapes are followed by recursion: a formula may be too deep for a thread's stack.
  int value(const Node& root, Position& at) {
    for (std::vector<Use> path = {{&root, &at}}; !path.empty();) {
      const auto [node, here] = path.back();
      if (here->known.contains(node)) {
        path.pop_back();
        continue;
      }
      std::vector<int> operands;
      if (const std::optional<Use> missing = find_operands(*node, *here, operands)) {
        path.push_back(*missing);
      } else {
        here->known[node] = compute(*node, *here, std::move(operands));
      }
    }
    return at.known.at(&root);
  }

  // Fills in `operands` up to the first that has no instruction yet, and returns that one.
  std::optional<Use> find_operands(const Node& node, Position& at, std::vector<int>& operands) {
    if (memory_.find(node)) return std::nullopt;
    if (const auto* splice = node.as<ir::Splice>()) {
      operands.push_back(
          place({.kind = Kind::inside, .dtype = DType::boolean, .guards = splice->guards}, at));
    }
    for (const Use& use : uses_by(node, at)) {
      const auto found = use.at->known.find(use.node);
      if (found == use.at->known.end()) return use;
      operands.push_back(found->second);
    }
    return std::nullopt;
  }

  std::vector<Use> uses_by(const Node& node, Position& at) {
    const ir::Nodes& inputs = node.inputs;
    if (const auto* view = node.as<ir::View>()) {
      return {{inputs[0].get(), &position(compose(view->map, at.map), at.guards)}};
    }
    if (const auto* splice = node.as<ir::Splice>()) {
      ir::Guards first = at.guards;
      ir::Guards second = at.guards;
      for (const ir::Affine& guard : splice->guards) narrow(first, compose(guard, at.map));
      if (splice->guards.size() == 1) {
        narrow(second, opposite(compose(splice->guards[0], at.map)));
      }
      return {{inputs[0].get(), &position(at.map, std::move(first))},
              {inputs[1].get(), &position(at.map, std::move(second))}};
    }
    if (node.as<ir::Take>()) return {{inputs[1].get(), &at}};
    std::vector<Use> uses;
    if (node.is_pointwise()) {
      uses.reserve(inputs.size());
      for (const ir::NodePtr& input : inputs) uses.push_back({input.get(), &at});
    }
    return uses;
  }

  // Adds an instruction that is written in terms of the index of the node at `at`.
  int place(Instruction instruction, const Position& at) {
    instruction = reindex(std::move(instruction), at.map);
    if (instruction.reads_memory() || instruction.kind == Kind::check) {
      instruction.guards.insert(instruction.guards.end(), at.guards.begin(), at.guards.end());
    }
    return builder_.add(std::move(instruction));
  }

  int load(const Access& access, const Position& at) {
    return place({.kind = Kind::load, .dtype = access.dtype, .access = access}, at);
  }

  int compute(const Node& node, const Position& at, std::vector<int> operands) {
    if (const Access* access = memory_.find(node)) return load(*access, at);
    if (const auto* apply = node.as<ir::Apply>()) {
      return builder_.apply(apply->function, node.dtype, std::move(operands));
    }
    if (const auto* check = node.as<ir::Check>()) {
      return place({.kind = Kind::check,
                    .dtype = node.dtype,
                    .operands = std::move(operands),
                    .check = *check},
                   at);
    }
    if (node.as<ir::Splice>()) {
      return builder_.apply(ir::Function::where, node.dtype, std::move(operands));
    }
    if (node.as<ir::View>()) return operands[0];
    if (node.as<ir::Reshape>()) return reshaped(node, at);
    if (const auto* take = node.as<ir::Take>()) return taken(node, take->axis, at, operands[0]);
    return leaf(node, at);
  }

  int leaf(const Node& node, const Position& at) {
    if (const auto* constant = node.as<ir::Constant>()) {
      return builder_.add({.kind = Kind::constant, .dtype = node.dtype, .constant = *constant});
    }
    if (const auto* scalar = node.as<ir::ScalarInput>()) {
      return builder_.add({.kind = Kind::scalar, .dtype = node.dtype, .slot = scalar->slot});
    }
    if (const auto* index = node.as<ir::Index>()) {
      return place({.kind = Kind::index, .dtype = node.dtype, .index = index->value}, at);
    }
    const auto* parameter = node.as<ir::Parameter>();
    invariant(parameter != nullptr, "a value is read before it is computed");
    return builder_.argument(parameter->slot, node.dtype);
  }

  int reshaped(const Node& node, const Position& at) {
    const Node& source = *node.inputs[0];
    if (const auto formula = reshape(inline_nodes({&source}, memory_), node.shape)) {
      return FormulaBuilder::replay(
          *formula, [&](Instruction instruction) { return place(std::move(instruction), at); })[0];
    }
    return load(Access::dense(memory_.require(source, true).buffer, node.dtype, node.shape), at);
  }

  int taken(const Node& node, int axis, const Position& at, int indices) {
    const Node& source = *node.inputs[0];
    Access access = memory_.require(source, false);
    std::vector<i64>& strides = access.element.coefficients;
    const i64 stride = strides[axis];
    strides.insert(strides.erase(strides.begin() + axis), node.rank() - source.rank() + 1, 0);
    return place({.kind = Kind::gather,
                  .dtype = node.dtype,
                  .operands = {indices},
                  .access = std::move(access),
                  .stride = stride,
                  .extent = source.shape[axis]},
                 at);
  }

  FormulaBuilder builder_;
  Memory& memory_;
  std::unordered_multimap<std::uint64_t, Position> positions_;  // by a hash
};

}  // namespace

Formula inline_nodes(const std::vector<const ir::Node*>& nodes, Memory& memory) {
  return Inliner(nodes[0]->shape, memory).run(nodes);
}

}  // namespace matfuse::plan
