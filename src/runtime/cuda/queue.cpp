#include "runtime/cuda/queue.hpp"

#include <bit>

#include "base/check.hpp"

namespace matfuse::runtime::cuda {
namespace {

// As in loop_test.cuh.
struct LoopTest {
  Condition condition;
  const bool* stop;
  i64* turns_taken;
  i64 limit;
  i64 is_first;
};

std::uint64_t value_of(const plan::Word& word, const plan::Bindings& bindings) {
  switch (word.kind) {
    case plan::Word::Kind::address:
      return reinterpret_cast<std::uintptr_t>(bindings.addresses[word.source]) + word.value;
    case plan::Word::Kind::scalar:
      return std::bit_cast<std::uint64_t>(bindings.scalars[word.source]);
    default: return word.value;
  }
}

Node append(Graph graph, const std::vector<Node>& after, const Edge* edge, void* parameters) {
  Node node = nullptr;
  check(driver().cuGraphAddNode_v2(&node, graph, after.data(), edge, after.size(), parameters),
        "building a graph");
  return node;
}

}  // namespace

void Queue::add(const Part& part) {
  if (part.turns > 0) return add_turns(part.steps.front(), part.first, part.turns);
  for (const Work& work : part.steps) {
    if (const auto* launch = std::get_if<plan::KernelLaunch>(&work.step->action)) {
      add_kernel(work, *launch);
    } else if (const auto* library_call = std::get_if<plan::LibraryCall>(&work.step->action)) {
      call_library(*library_call);
      follows_kernel_ = false;
    } else {
      add_loop(work);
    }
  }
}

void Queue::add_kernel(const Work& kernel, const plan::KernelLaunch& launch) {
  parameter_.resize(launch.parameter.size());
  for (size_t i = 0; i < parameter_.size(); ++i) {
    parameter_[i] = value_of(launch.parameter[i], call_.bindings);
  }
  this->launch(kernel, parameter_.data(), kernel.may_start_early && follows_kernel_);
  follows_kernel_ = !launch.shape.cooperative;
}

void Queue::add_loop(const Work& loop) {
  const plan::LoopControl& control = *loop.loop();
  if (control.count == 0 || loop.body.empty()) return;
  if (!loop.is_periodic()) return add_turns(loop, 0, control.count);

  if (control.is_conditional()) {
    call_.bindings.enter_step(control, 0);
    return repeat_on_device(loop, {loop.body}, control.count);
  }
  // A turn of a WHILE node costs several launches, so each is given a chunk of steps.
  const i64 chunk = loop.chunk_steps();
  const i64 chunks = loop.load.launches > kLargestGraph ? control.count / chunk : 0;
  if (chunks > 0) repeat_on_device(loop, Part::turns_of(loop, 0, chunk), chunks);
  add_turns(loop, chunks * chunk, control.count - chunks * chunk);
}

void Queue::add_turns(const Work& loop, i64 first, i64 turns) {
  for (i64 t = first; t < first + turns; ++t) {
    call_.bindings.enter_step(*loop.loop(), t);
    add({loop.body});
  }
}

void Queue::repeat_on_device(const Work& loop, const Part& body, i64 limit) {
  const plan::LoopControl& control = *loop.loop();
  LoopTest test = {
      .stop = control.is_conditional() ? call_.bindings.address<bool>(control.stop) : nullptr,
      .turns_taken = call_.counters + loop.counter,
      .limit = limit,
      .is_first = 1};
  check(driver().cuGraphConditionalHandleCreate(&test.condition, graph(), call_.gpu.context, 0, 0),
        "building a loop");
  launch(call_.workload.loop_test, &test, /*starts_early=*/false);

  WhileNodeParameters node = {
      .fields = {.condition = test.condition, .context = call_.gpu.context}};
  add_node(node);
  follows_kernel_ = false;

  GraphQueue body_queue(call_, node.fields.bodies[0]);
  Queue& inside = body_queue;
  inside.add(body);
  test.is_first = 0;
  inside.launch(call_.workload.loop_test, &test, /*starts_early=*/false);
}

void Queue::queue_library_call(const plan::LibraryCall& library_call, Stream stream) {
  call_.workload.cublas->use(stream, call_.library_workspace, [&](void* handle) {
    library_call.queue(call_.bindings, {stream, handle});
  });
}

void StreamQueue::launch(const Work& kernel, void* parameter, bool starts_early) {
  const LaunchConfig config = kernel.geometry.on(stream_, starts_early);
  check(driver().cuLaunchKernelEx(&config, kernel.kernel.function, &parameter, nullptr),
        "launching a kernel");
}

void StreamQueue::call_library(const plan::LibraryCall& library_call) {
  queue_library_call(library_call, stream_);
}

Graph StreamQueue::graph() {
  Graph graph = Capture::of(stream_).graph;
  invariant(graph != nullptr, "a loop on the device is outside any graph");
  return graph;
}

void StreamQueue::add_node(WhileNodeParameters& node) {
  const Capture capture = Capture::of(stream_);
  Node added = append(capture.graph, capture.last_nodes, nullptr, &node);
  check(driver().cuStreamUpdateCaptureDependencies_v2(stream_, &added, nullptr, 1, kReplace),
        "building a loop");
}

void GraphQueue::launch(const Work& kernel, void* parameter, bool starts_early) {
  KernelNodeParameters node = {
      .fields = {kernel.kernel.function, kernel.geometry.extents, &parameter}};
  last_nodes_ = {append(graph_, last_nodes_, starts_early ? &kEarlyStartEdge : nullptr, &node)};
  for (const LaunchAttribute& attribute : kernel.geometry.attributes) {
    if (attribute.id == LaunchAttribute::Id::early_start) continue;  // the edge tells that
    check(driver().cuGraphKernelNodeSetAttribute(last_nodes_[0], attribute.id, attribute.value),
          "building a graph");
  }
}

void GraphQueue::call_library(const plan::LibraryCall& library_call) {
  constexpr const char* kDoing = "capturing a call to cuBLAS";
  const Driver& api = driver();
  thread_local std::pair<const Gpu*, std::shared_ptr<void>> recorder;
  if (recorder.first != &call_.gpu) recorder = {&call_.gpu, call_.gpu.new_stream()};
  Stream stream = recorder.second.get();

  check(api.cuStreamBeginCaptureToGraph(stream, graph_, last_nodes_.data(), nullptr,
                                        last_nodes_.size(), CaptureMode::relaxed),
        kDoing);
  Graph same = nullptr;
  try {
    queue_library_call(library_call, stream);
    last_nodes_ = Capture::of(stream).last_nodes;
  } catch (...) {
    api.cuStreamEndCapture(stream, &same);
    throw;
  }
  check(api.cuStreamEndCapture(stream, &same), kDoing);
}

void GraphQueue::add_node(WhileNodeParameters& node) {
  last_nodes_ = {append(graph_, last_nodes_, nullptr, &node)};
}

}  // namespace matfuse::runtime::cuda
