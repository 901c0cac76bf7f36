#include "runtime/cuda/graph_cache.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace matfuse::runtime::cuda {
namespace {

constexpr size_t kVariants = 8;

// By their bits, since 0.0 is not -0.0.
bool same_numbers(std::span<const double> a, std::span<const double> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](double x, double y) {
    return std::bit_cast<std::uint64_t>(x) == std::bit_cast<std::uint64_t>(y);
  });
}

// Warm calls collect no garbage. Unlike memory, a graph can go without waiting for the device.
void destroy(std::shared_ptr<OpaqueGraphExec> exec) {
  const BesideCapture beside_capture;
  if (exec) Gpu::destroy_now(std::move(exec));
}

}  // namespace

GraphExec GraphCache::find_or_build(const Part& part, Call& call) {
  // This puts a loop's phase and slices among the addresses.
  if (part.turns > 0) call.bindings.enter_step(*part.steps.front().loop(), part.first);
  const plan::Bindings& bindings = call.bindings;

  auto& [recent, spare] = parts_[{part.steps.data(), part.turns}];
  const auto found = std::find_if(recent.begin(), recent.end(), [&](const Entry& entry) {
    return entry.addresses == bindings.addresses && same_numbers(entry.scalars, bindings.scalars);
  });
  if (found != recent.end()) {
    recent.splice(recent.begin(), recent, found);
  } else {
    recent.push_front({bindings.addresses, {bindings.scalars.begin(), bindings.scalars.end()}});
    if (recent.size() > kVariants) {
      if (recent.back().exec) destroy(std::exchange(spare, std::move(recent.back().exec)));
      recent.pop_back();
    }
    if (!part.load.needs_graph) return nullptr;
  }

  Exec& exec = recent.front().exec;
  if (!exec) exec = build(part, call, std::move(spare));
  return exec.get();
}

GraphCache::Exec GraphCache::build(const Part& part, Call& call, Exec spare) {
  const Driver& api = driver();
  const ContextScope scope(call.gpu);
  const BesideCapture beside_capture;
  Graph graph = nullptr;
  check(api.cuGraphCreate(&graph, 0), "building a graph");
  const std::unique_ptr<OpaqueGraph, Status (*)(Graph)> owner(graph, api.cuGraphDestroy);
  GraphQueue(call, graph).add(part);

  // The kernels of a loop hold its condition, which belongs to the graph that they were built in.
  UpdateResult result = {};
  if (spare && !part.load.needs_graph &&
      api.cuGraphExecUpdate_v2(spare.get(), graph, &result) == kSuccess) {
    return spare;
  }
  destroy(std::move(spare));
  GraphExec exec = nullptr;
  check(api.cuGraphInstantiateWithFlags(&exec, graph, 0), "instantiating a graph");
  return call.gpu.own(exec, api.cuGraphExecDestroy);
}

}  // namespace matfuse::runtime::cuda
