#include "runtime/cuda/queue.hpp"

#include <algorithm>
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
  const Intercom* intercom;
  i64 turn_mask;
};

// As in store_words.cuh.
struct StoreWords {
  std::uint64_t* to;
  i64 count;
  std::uint64_t words[4000];
};

// A loop on the device looks this often whether it must halt, which costs it a microsecond.
constexpr double kSecondsBetweenLooks = 2e-3;

std::uint64_t value_of(const plan::Word& word, const Work& kernel, const Call& call) {
  const plan::Bindings& bindings = call.bindings;
  switch (word.kind) {
    case plan::Word::Kind::latch: return reinterpret_cast<std::uintptr_t>(call.latch);
    case plan::Word::Kind::intercom: return reinterpret_cast<std::uintptr_t>(call.intercom);
    case plan::Word::Kind::check: return kernel.checks[word.source];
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
    } else if (std::holds_alternative<plan::LibraryCall>(work.step->action)) {
      call_library(work);
      follows_kernel_ = false;
    } else {
      add_loop(work);
    }
  }
}

void Queue::add_kernel(const Work& kernel, const plan::KernelLaunch& launch) {
  parameter_.resize(launch.parameter.size());
  for (size_t i = 0; i < parameter_.size(); ++i) {
    parameter_[i] = value_of(launch.parameter[i], kernel, call_);
  }
  if (parameter_.size() <= plan::KernelLaunch::kMostWords) {
    this->launch(kernel, parameter_.data(), kernel.may_start_early && follows_kernel_);
  } else {
    store_parameter();
    this->launch(kernel, static_cast<void*>(&call_.stored_words), /*starts_early=*/false);
  }
  follows_kernel_ = !launch.shape.cooperative;
}

void Queue::store_parameter() {
  const auto piece = std::make_unique<StoreWords>();
  for (i64 done = 0; done < std::ssize(parameter_); done += piece->count) {
    piece->to = call_.stored_words + done;
    piece->count = std::min<i64>(std::ssize(parameter_) - done, std::ssize(piece->words));
    std::copy_n(parameter_.begin() + done, piece->count, piece->words);
    launch(call_.workload.store_words, piece.get(), /*starts_early=*/false);
  }
}

void Queue::add_loop(const Work& loop) {
  const plan::LoopControl& control = *loop.loop();
  if (control.count == 0 || loop.body.empty()) return;
  if (control.is_conditional()) return add_conditional_loop(loop);

  // Inside a WHILE node the host cannot pace a long loop, so that needs WHILE nodes to halt it.
  const bool must_be_haltable =
      is_loop_body_ && call_.intercom && loop.load.most_seconds > kPartSeconds;
  const bool is_too_large = loop.is_periodic() && loop.load.launches > kLargestGraph;
  // A turn of a WHILE node costs several launches, so each is given a chunk of steps.
  const i64 chunk = loop.chunk_steps();
  const i64 chunks = must_be_haltable || is_too_large ? control.count / chunk : 0;
  const i64 nodes = loop.is_periodic() ? std::min<i64>(chunks, 1) : chunks;
  for (i64 node = 0; node < nodes; ++node) {
    repeat_on_device(loop, Part::turns_of(loop, node * chunk, chunk), chunks / nodes);
  }
  add_turns(loop, chunks * chunk, control.count - chunks * chunk);
}

void Queue::add_conditional_loop(const Work& loop) {
  const plan::LoopControl& control = *loop.loop();
  call_.bindings.enter_step(control, 0);
  const auto tests = std::ranges::find_if(loop.body, [](const Work& w) { return w.step->tests; });
  if (std::none_of(tests, loop.body.end(), [](const Work& w) { return w.load.can_fail; })) {
    return repeat_on_device(loop, {loop.body, loop.body_load}, control.count);
  }
  // Nothing may test the state that the last step leaves: an index in it may be out of range.
  repeat_on_device(loop, {loop.body, loop.body_load}, control.count - 1);
  repeat_on_device(loop, {{loop.body.begin(), tests}, loop.body_load}, 1);
}

void Queue::add_turns(const Work& loop, i64 first, i64 turns) {
  for (i64 t = first; t < first + turns; ++t) {
    call_.bindings.enter_step(*loop.loop(), t);
    add({loop.body});
  }
}

void Queue::repeat_on_device(const Work& loop, const Part& body, i64 limit) {
  const plan::LoopControl& control = *loop.loop();
  const double turns_between_looks = std::max(kSecondsBetweenLooks / body.load.most_seconds, 1.0);
  LoopTest test = {
      .stop = control.is_conditional() ? call_.bindings.address<bool>(control.stop) : nullptr,
      .turns_taken = call_.counters + loop.counter,
      .limit = limit,
      .is_first = 1,
      .intercom = loop.load.most_seconds > kSecondsBetweenLooks ? call_.intercom : nullptr,
      .turn_mask =
          static_cast<i64>(std::bit_floor(static_cast<std::uint64_t>(turns_between_looks))) - 1};
  check(driver().cuGraphConditionalHandleCreate(&test.condition, graph(), call_.gpu.context, 0, 0),
        "building a loop");
  launch(call_.workload.loop_test, &test, /*starts_early=*/false);

  WhileNodeParameters node = {
      .fields = {.condition = test.condition, .context = call_.gpu.context}};
  add_node(node);
  follows_kernel_ = false;

  GraphQueue body_queue(call_, node.fields.bodies[0]);
  Queue& inside = body_queue;
  inside.is_loop_body_ = true;
  inside.add(body);
  test.is_first = 0;
  inside.launch(call_.workload.loop_test, &test, /*starts_early=*/false);
}

void Queue::queue_library_call(const Work& work, Stream stream) {
  const BesideCapture beside_capture;  // a library loads each kernel at its first use
  work.library_call.queue(call_.bindings, stream, call_.library_workspace);
}

void StreamQueue::launch(const Work& kernel, void* parameter, bool starts_early) {
  const LaunchConfig config = kernel.geometry.on(stream_, starts_early);
  check(driver().cuLaunchKernelEx(&config, kernel.kernel.function, &parameter, nullptr),
        "launching a kernel");
}

void StreamQueue::call_library(const Work& work) { queue_library_call(work, stream_); }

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

void GraphQueue::call_library(const Work& work) {
  constexpr const char* kDoing = "capturing a library's call";
  const Driver& api = driver();
  thread_local std::pair<const Gpu*, std::shared_ptr<void>> recorder;
  if (recorder.first != &call_.gpu) recorder = {&call_.gpu, call_.gpu.new_stream()};
  Stream stream = recorder.second.get();

  check(api.cuStreamBeginCaptureToGraph(stream, graph_, last_nodes_.data(), nullptr,
                                        last_nodes_.size(), CaptureMode::relaxed),
        kDoing);
  Graph same = nullptr;
  try {
    queue_library_call(work, stream);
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
