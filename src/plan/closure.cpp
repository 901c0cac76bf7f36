#include "plan/closure.hpp"

#include <algorithm>
#include <iterator>

#include "base/hash.hpp"
#include "ir/footprint.hpp"

namespace matfuse::plan {
namespace {

int own_work(const ir::Node& node) {
  if (const auto* apply = node.as<ir::Apply>()) return ir::row_of(apply->function).cost;
  if (node.as<ir::Take>()) return kLoadWork;
  return node.as<ir::Check>() || node.as<ir::Splice>() || node.as<ir::Index>() ? 2 : 0;
}

}  // namespace

Key key_of(const ir::Node& node) { return reinterpret_cast<std::uintptr_t>(&node); }

Key seen_through(Key key, const ir::Node& reader) {
  return reader.is_pointwise() ? key : mix(key, key_of(reader));
}

Closure Closure::of_load(const ir::Node& node, const ir::Node& source) {
  Closure closure;
  closure.source_bytes = bytes_in(source);
  closure.work = kLoadWork;
  closure.loads = true;
  closure.instructions_ = {{key_of(node), kLoadWork}};
  return closure;
}

Closure Closure::of(const ir::Node& node, const std::vector<const Closure*>& inputs) {
  Closure closure;
  closure.computes = node.is_pointwise() || node.as<ir::Take>();
  auto& all = closure.instructions_;
  if (const int work = own_work(node); work > 0) all = {{key_of(node), work}};
  const auto see_through = [&] {
    for (auto& [key, work] : all) key = seen_through(key, node);
    if (!node.is_pointwise()) std::sort(all.begin(), all.end());
  };
  for (const Closure* const& input : inputs) {
    // A Take moves its array, but reads its indices where it is itself read.
    if (node.as<ir::Take>() && &input == &inputs.back()) see_through();
    closure.computes |= input->computes && input->loads;
    closure.loads |= input->loads;
    closure.source_bytes = std::max(closure.source_bytes, input->source_bytes);
    closure.reshapes = std::max(closure.reshapes, input->reshapes);
    const auto before = std::exchange(all, {});
    all.reserve(before.size() + input->instructions_.size());
    std::set_union(before.begin(), before.end(), input->instructions_.begin(),
                   input->instructions_.end(), std::back_inserter(all));
  }
  if (!node.as<ir::Take>()) see_through();
  for (const auto& [key, work] : all) closure.work += work;
  if (node.as<ir::Reshape>()) ++closure.reshapes;
  return closure;
}

}  // namespace matfuse::plan
