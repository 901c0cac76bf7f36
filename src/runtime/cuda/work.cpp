#include "runtime/cuda/work.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "base/log.hpp"
#include "runtime/cuda/intercom.hpp"

namespace matfuse::runtime::cuda {
namespace {

using ir::Graphs;

constexpr double kLaunchSeconds = 2e-6;
constexpr double kTurnSeconds = 4e-6;  // of a WHILE node, with its test
constexpr double kFlopsPerSecond = 5e13;

const plan::KernelLaunch* launch_of(const Work& work) {
  return std::get_if<plan::KernelLaunch>(&work.step->action);
}

// One of the runtime's own kernels, in the .cuh file of that name. It is never destroyed.
const plan::Step* own_kernel(const std::string& name, int threads) {
  return new plan::Step{.kind = name,
                        .action = plan::KernelLaunch{
                            .name = "matfuse_" + name,
                            .source = fmt::format("#include \"runtime/cuda/{}.cuh\"\n", name),
                            .shape = {.threads = threads}}};
}

std::vector<Work> outline(const std::vector<plan::Step>& steps, const plan::Rates& rates,
                          Load& total, int& counters) {
  std::vector<Work> works;
  for (const plan::Step& step : steps) {
    Work& work = works.emplace_back(Work{.step = &step});
    invariant(!std::holds_alternative<plan::HostCall>(step.action), "a GPU plan has a host step");
    if (const auto* repeat = std::get_if<plan::Repeat>(&step.action)) {
      work.body = outline(repeat->body, rates, work.body_load, counters);
      work.counter = counters++;
      const bool is_conditional = repeat->control.is_conditional();
      invariant(!is_conditional || work.is_periodic(), "a conditional loop has slices");
      work.load = work.body_load.times(is_conditional ? 1 : repeat->control.count);
      if (is_conditional) {
        work.load += {.launches = 3, .needs_graph = !work.load.is_direct};
        work.load.most_seconds = (work.body_load.most_seconds + kTurnSeconds) *
                                 static_cast<double>(repeat->control.count);
      }
    } else {
      const plan::KernelLaunch* launch = launch_of(work);
      const auto* library_call = std::get_if<plan::LibraryCall>(&step.action);
      const double seconds =
          kLaunchSeconds +
          std::max({rates.seconds_to_move(step.bytes), step.flops / kFlopsPerSecond, step.seconds});
      work.load = {.launches = 1,
                   .seconds = seconds,
                   .most_seconds = seconds,
                   .calls_library = library_call != nullptr,
                   .can_fail = launch && !launch->checks.empty(),
                   .is_direct = library_call && library_call->graphs != Graphs::all};
    }
    total += work.load;
  }
  return works;
}

void find_kernels(std::vector<Work>& works, std::vector<Work*>& kernels) {
  for (Work& work : works) {
    if (launch_of(work)) kernels.push_back(&work);
    find_kernels(work.body, kernels);
  }
}

// In a graph that a caller captures, these loops become WHILE nodes.
bool may_be_node(const Work& work) {
  return work.loop() && (work.loop()->is_conditional() || work.load.needs_graph ||
                         work.load.launches > kLargestGraph);
}

void prepare_library_calls(std::vector<Work>& works, bool is_in_node, Workload& workload,
                           Gpu& gpu) {
  for (Work& work : works) {
    prepare_library_calls(work.body, is_in_node || may_be_node(work), workload, gpu);
    const auto* call = std::get_if<plan::LibraryCall>(&work.step->action);
    if (!call) continue;
    work.library_call = call->prepare(gpu.device);
    workload.library_bytes = std::max(workload.library_bytes, work.library_call.workspace_bytes);
    workload.can_be_captured &=
        call->graphs == Graphs::all || (call->graphs == Graphs::without_loops && !is_in_node);
  }
}

bool has_cooperative_launch(const Work& work) {
  const plan::KernelLaunch* launch = launch_of(work);
  return launch ? launch->shape.cooperative
                : std::ranges::any_of(work.body, has_cooperative_launch);
}

bool may_repeat_cooperative_launch(const Work& work) {
  return may_be_node(work) && has_cooperative_launch(work);
}

// NVIDIA's guide allows a cooperative launch in a conditional node from CUDA 12.6, without MPS.
bool can_repeat_cooperative_launch(const Gpu& gpu) {
  int device = 0, uses_mps = 1;
  return driver().version >= 12060 &&
         driver().cuDeviceGet(&device, gpu.device.ordinal) == kSuccess &&
         driver().cuDeviceGetAttribute(&uses_mps, DeviceAttribute::mps, device) == kSuccess &&
         !uses_mps;
}

// Blocks that start early go wherever the kernel before has left room. If they are too few to fill
// the GPU, they may crowd onto some multiprocessors and leave others idle, and that costs a kernel
// of any length more than the microsecond that it gains.
bool gains_from_early_start(const Work& work, i64 blocks, i64 resident, int processors) {
  constexpr double kBriefSeconds = kLaunchSeconds + 4e-6;
  return blocks == 1 || blocks >= resident || resident <= processors ||
         work.load.seconds <= kBriefSeconds;
}

void log_kernel(const Work& work, i64 blocks, i64 resident) {
  const plan::KernelLaunch& launch = *launch_of(work);
  int registers = 0, local_bytes = 0;
  driver().cuFuncGetAttribute(&registers, FunctionAttribute::registers, work.kernel.function);
  driver().cuFuncGetAttribute(&local_bytes, FunctionAttribute::local_bytes, work.kernel.function);
  log_line(fmt::format(
      "{}: {} blocks ({} fit at once) of {} threads, {} registers, {} shared and {} local bytes{}",
      launch.name, blocks, resident, launch.shape.threads, registers, launch.shape.shared_bytes,
      local_bytes, work.may_start_early ? ", starting early" : ""));
}

}  // namespace

Load& Load::operator+=(const Load& more) {
  launches += more.launches;
  seconds += more.seconds;
  most_seconds += more.most_seconds;
  can_fail |= more.can_fail;
  needs_graph |= more.needs_graph;
  calls_library |= more.calls_library;
  is_direct |= more.is_direct;
  return *this;
}

Load Load::times(double count) const {
  return {launches * count, seconds * count, most_seconds * count, needs_graph, calls_library,
          can_fail,         is_direct};
}

i64 Work::chunk_steps() const {
  constexpr double kChunkLaunches = 128, kChunkSeconds = 0.02;
  const double steps = std::min(kChunkLaunches / std::max(body_load.launches, 1.0),
                                kChunkSeconds / std::max(body_load.seconds, kLaunchSeconds));
  const i64 period = loop()->period();
  return period * std::max<i64>(static_cast<i64>(steps) / period, 1);
}

std::optional<Workload> Workload::prepare(const plan::Schedule& schedule, Gpu& gpu) {
  const BesideCapture beside_capture;
  Workload workload;
  workload.steps =
      outline(schedule.steps, schedule.target.rates(), workload.load, workload.counters);
  if (std::ranges::any_of(workload.steps, may_repeat_cooperative_launch) &&
      !can_repeat_cooperative_launch(gpu)) {
    return std::nullopt;
  }
  prepare_library_calls(workload.steps, false, workload, gpu);

  std::vector<Work*> works;
  find_kernels(workload.steps, works);
  const size_t planned = works.size();
  for (const Work* work : works) {
    const size_t words = launch_of(*work)->parameter.size();
    if (words <= plan::KernelLaunch::kMostWords) continue;
    workload.stored_words = std::max(workload.stored_words, static_cast<i64>(words));
  }
  static const plan::Step* const loop_test = own_kernel("loop_test", 1);
  static const plan::Step* const store_words = own_kernel("store_words", 256);
  workload.loop_test.step = loop_test;
  workload.store_words.step = store_words;
  if (workload.load.needs_graph || workload.load.launches > kLargestGraph) {
    works.push_back(&workload.loop_test);
  }
  if (workload.stored_words > 0) works.push_back(&workload.store_words);
  std::vector<const plan::KernelLaunch*> launches(works.size());
  std::transform(works.begin(), works.end(), launches.begin(),
                 [](const Work* work) { return launch_of(*work); });
  const std::vector<Kernel> kernels = load_kernels(gpu, launches);

  for (size_t i = 0; i < works.size(); ++i) {
    Work& work = *works[i];
    const plan::LaunchShape& shape = launches[i]->shape;
    work.kernel = kernels[i];
    work.geometry = Geometry(shape);
    for (const plan::Failure& failure : launches[i]->checks)
      work.checks.push_back(number_of(failure));
    const i64 blocks = shape.grid[0] * shape.grid[1] * shape.grid[2];
    const i64 resident = resident_blocks(gpu, work.kernel, shape);
    if (shape.cooperative && blocks > resident) return std::nullopt;
    work.may_start_early = schedule.target.is_hopper() && i < planned && !shape.cooperative &&
                           gains_from_early_start(work, blocks, resident, gpu.facts.processors);
    if (logging(LogLevel::kernels)) log_kernel(work, blocks, resident);
  }
  return workload;
}

}  // namespace matfuse::runtime::cuda
