// What XLA calls, on its own threads, to run a graph on its buffers. It never enters Python.
#include <algorithm>
#include <bit>
#include <deque>
#include <random>

#include "api/sketch.hpp"
#include "base/check.hpp"
#include "base/fork.hpp"
#include "bindings.hpp"
#include "xla_ffi.hpp"

namespace matfuse::python {
namespace {

constexpr int kMinorVersion = 3;  // whose layouts are declared; an older XLA refuses the handler

// A graph is planned at its first run, because only XLA knows the device.
struct Graph {
  api::Sketch sketch;
  std::vector<ArraySpec> inputs;
  Options options;
  std::vector<std::pair<std::vector<ArraySpec>, Program>> programs;
};

// XLA may keep an executable for as long as the process lasts, and may run one while it exits.
struct Registry {
  // Numbers differ between processes, so that an exported call never finds another's graph.
  i64 first = static_cast<i64>(std::random_device()()) << 30;
  std::deque<Graph> graphs;
};

Registry& registry() {
  static Registry& all = *new Registry;
  return all;
}

i64 enlist(const api::Sketch& sketch, const std::vector<ArraySpec>& inputs, Precision precision,
           bool reorder, Placement device) {
  const auto lock = lock_tables();
  registry().graphs.push_back({sketch, inputs, {precision, reorder, device}});
  return registry().first + std::ssize(registry().graphs) - 1;
}

void forget_programs() {
  std::vector<decltype(Graph::programs)> dropped;  // after the lock, since that may wait for a GPU
  const auto lock = lock_tables();
  for (Graph& graph : registry().graphs) dropped.push_back(std::exchange(graph.programs, {}));
}

Graph& graph_numbered(i64 number) {
  const auto lock = lock_tables();
  const i64 position = number - registry().first;
  if (position < 0 || position >= std::ssize(registry().graphs)) {
    fail(ErrorKind::value, "a fused function was traced in another process. Trace it in this one.");
  }
  return registry().graphs[position];
}

Program program_for(Graph& graph, const std::vector<Array>& inputs, int floats, Device device) {
  std::vector<ArraySpec> specs;
  specs.reserve(inputs.size());
  for (const Array& input : inputs) specs.push_back(input.spec());
  {
    const auto lock = lock_tables();
    for (const auto& [known, program] : graph.programs) {
      if (known == specs) return program;
    }
  }
  const Program made = graph.sketch.plan(specs, floats, device, graph.options);
  const auto lock = lock_tables();
  return graph.programs.emplace_back(std::move(specs), made).second;
}

std::vector<Array> arrays_in(const auto& buffers, const std::vector<ArraySpec>& specs,
                             Device device) {
  invariant(buffers.count == std::ssize(specs), "XLA passes other arrays than were traced");
  std::vector<Array> arrays;
  for (const ArraySpec& spec : specs) {
    const auto& buffer = *static_cast<const xla::Buffer*>(buffers.items[arrays.size()]);
    invariant(std::ranges::equal(std::span(buffer.sizes, buffer.rank), spec.shape),
              "XLA passes other shapes than were traced");
    arrays.push_back(Array::view(buffer.data, spec.dtype, spec.shape, {}, device));
  }
  return arrays;
}

// The one attribute has the graph's number, and then the bits of its floats.
void run(const xla::Frame& frame, Device device, void* stream) {
  const auto& attribute = *static_cast<const xla::Numbers*>(frame.attributes.items[0]);
  const std::span words(static_cast<const i64*>(attribute.data), attribute.count);
  std::vector<double> floats;
  for (const i64 bits : words.subspan(1)) floats.push_back(std::bit_cast<double>(bits));

  Graph& graph = graph_numbered(words[0]);
  const std::vector<Array> inputs = arrays_in(frame.arguments, graph.inputs, device);
  const Program program = program_for(graph, inputs, static_cast<int>(floats.size()), device);
  program.run(inputs, floats, arrays_in(frame.results, program.results(), device), stream);
}

template <bool kOnGpu>
void* handle(xla::Frame* frame) {
  if (frame->extension && frame->extension->type == xla::kMetadata) {
    const auto& asked = *reinterpret_cast<xla::MetadataExtension*>(frame->extension);
    auto& metadata = *static_cast<xla::Metadata*>(asked.metadata);
    metadata.version = {sizeof(xla::Version), nullptr, xla::kMajorVersion, kMinorVersion};
    metadata.traits = 0;
    return nullptr;
  }
  const auto& api = *static_cast<const xla::Api*>(frame->api);
  xla::StreamQuery stream{sizeof stream, nullptr, frame->context};
  xla::DeviceQuery device{sizeof device, nullptr, frame->context, Device::cpu().ordinal};
  if constexpr (kOnGpu) {
    if (void* error = api.get_stream(&stream)) return error;
    if (void* error = api.get_device(&device)) return error;
  }
  try {
    run(*frame, Device{device.ordinal}, stream.stream);
    return nullptr;
  } catch (const std::exception& error) {
    xla::NewError failure{sizeof failure, nullptr, error.what(), xla::kInvalidArgument};
    return api.make_error(&failure);
  }
}

}  // namespace

void bind_xla(nb::module_& module) {
  module.def("xla_enlist", &enlist);
  module.def("xla_forget_programs", &forget_programs);
  module.def("xla_handler", [](bool on_gpu) {
    return nb::capsule(reinterpret_cast<void*>(on_gpu ? handle<true> : handle<false>));
  });
}

}  // namespace matfuse::python
