// Where a call's launches go: onto a stream, or into a graph.
#pragma once

#include <span>
#include <vector>

#include "runtime/cuda/intercom.hpp"
#include "runtime/cuda/work.hpp"

namespace matfuse::runtime::cuda {

// One run of a workload.
struct Call {
  Gpu& gpu;
  const Workload& workload;
  plan::Bindings bindings;
  i64* counters = nullptr;
  void* library_workspace = nullptr;
  Intercom* intercom = nullptr;
  void* latch = nullptr;
  std::uint64_t* stored_words = nullptr;
};

// Some steps; or, if `turns` is not 0, that many turns of one loop, from turn `first`.
struct Part {
  std::span<const Work> steps;
  Load load;
  i64 first = 0;
  i64 turns = 0;

  static Part turns_of(const Work& loop, i64 first, i64 turns) {
    return {{&loop, 1}, loop.body_load.times(turns), first, turns};
  }
};

class Queue {
 public:
  explicit Queue(Call& call) : call_(call) {}
  virtual ~Queue() = default;

  // A part that `needs_graph`, or is larger than kLargestGraph, can only go into a graph.
  void add(const Part& part);

 protected:
  virtual void launch(const Work& kernel, void* parameter, bool starts_early) = 0;
  virtual void call_library(const Work& work) = 0;
  virtual Graph graph() = 0;
  virtual void add_node(WhileNodeParameters& node) = 0;

  void queue_library_call(const Work& work, Stream stream);

  Call& call_;
  bool follows_kernel_ = false;  // one that the next may overlap

 private:
  void add_kernel(const Work& kernel, const plan::KernelLaunch& launch);
  void store_parameter();
  void add_loop(const Work& loop);
  void add_conditional_loop(const Work& loop);
  void add_turns(const Work& loop, i64 first, i64 turns);
  void repeat_on_device(const Work& loop, const Part& body, i64 limit);

  std::vector<std::uint64_t> parameter_;
  bool is_loop_body_ = false;  // of a WHILE node
};

// The stream may be one that the caller is capturing.
class StreamQueue final : public Queue {
 public:
  StreamQueue(Call& call, Stream stream) : Queue(call), stream_(stream) { follows_kernel_ = true; }

 private:
  void launch(const Work& kernel, void* parameter, bool starts_early) override;
  void call_library(const Work& work) override;
  Graph graph() override;
  void add_node(WhileNodeParameters& node) override;

  Stream stream_;
};

// Builds a chain of nodes. It captures only what a library does, because while any stream is being
// captured, another thread that synchronises the device gets an error.
class GraphQueue final : public Queue {
 public:
  GraphQueue(Call& call, Graph graph) : Queue(call), graph_(graph) {}

 private:
  void launch(const Work& kernel, void* parameter, bool starts_early) override;
  void call_library(const Work& work) override;
  Graph graph() override { return graph_; }
  void add_node(WhileNodeParameters& node) override;

  Graph graph_;
  std::vector<Node> last_nodes_;
};

}  // namespace matfuse::runtime::cuda
