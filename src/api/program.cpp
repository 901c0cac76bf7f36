// Calling a program.
#include "matfuse/program.hpp"

#include <algorithm>
#include <map>

#include "api/backend.hpp"
#include "api/copy.hpp"
#include "api/program_state.hpp"
#include "base/check.hpp"
#include "base/fork.hpp"
#include "base/log.hpp"
#include "plan/explain.hpp"
#include "plan/native_types.hpp"

namespace matfuse {
namespace {

std::string describe(const ArraySpec& spec) {
  return fmt::format("{} {} on {}", shape_text(spec.shape), name_of(spec.dtype),
                     device_text(spec.device));
}

bool same_type(const ArraySpec& a, const ArraySpec& b) {
  return a.dtype == b.dtype && a.shape == b.shape && a.device == b.device;
}

// True unless each axis steps past all that the finer axes reach, as those of any slice do.
bool may_repeat_elements(const Array& array) {
  if (array.is_dense()) return false;
  const Shape& shape = array.shape();
  const auto step = [&](int axis) { return std::abs(array.strides()[axis]); };
  for (int axis = 0; axis < array.ndim(); ++axis) {
    i64 reach = 0;
    for (int other = 0; other < array.ndim(); ++other) {
      if (other != axis && step(other) <= step(axis)) reach += step(other) * (shape[other] - 1);
    }
    if (shape[axis] > 1 && step(axis) <= reach) return true;
  }
  return false;
}

// By output: whether an input or another output may share memory with it.
std::vector<bool> crowded_among(std::span<const Array> outputs, const api::Extents& extents,
                                std::span<const Array> inputs, std::span<const Array> captured) {
  std::vector<bool> is_crowded(outputs.size());
  for (const std::span<const Array> arrays : {inputs, captured, outputs}) {
    for (const Array& array : arrays) {
      extents.for_each_in(api::Extent::of(array), [&](int output) {
        if (&outputs[output] != &array) is_crowded[output] = true;
      });
    }
  }
  return is_crowded;
}

template <class State>
State& traced_state(const std::shared_ptr<State>& state) {
  if (!state) fail(ErrorKind::value, "the program is empty. Assign it one from Trace::finish.");
  return *state;
}

}  // namespace

bool api::fits(const ArraySpec& given, const ArraySpec& planned) {
  if (!same_type(given, planned)) return false;
  if (element_count(given.shape) == 0) return true;
  for (std::size_t axis = 0; axis < given.shape.size(); ++axis) {
    if (given.shape[axis] > 1 && given.strides[axis] != planned.strides[axis]) return false;
  }
  return given.alignment >= planned.alignment;
}

Plan Program::State::explain(const plan::Target& target) const {
  const auto explained = [&](const plan::TaskList& list) {
    return plan::explain(api::lower(list, options.precision, target));
  };
  const bool is_for_site = target.is_cpu() != site.is_cuda();
  Plan plan = is_for_site ? explained(tasks) : explained(source.tasks_for(!target.is_cpu()).first);
  plan.notes.insert(plan.notes.begin(), notes.begin(), notes.end());
  return plan;
}

const Program::State::Prepared& Program::State::prepared(Device device, bool for_capture) {
  Prepared& slot = prepared_[device.is_cuda() + for_capture];
  if (slot.is_ready) return slot;

  // Threads take turns only to compile. A forked child may use the CPU, so no lock is held for
  // that.
  std::unique_lock turn(compiling_, std::defer_lock);
  if (device.is_cuda()) turn.lock();
  if (slot.is_ready) return slot;
  if (logging(LogLevel::plans)) log_line(explain(api::target_of(device)).str());
  std::optional<std::pair<plan::TaskList, std::vector<int>>> other;
  if (device != site || for_capture) {
    api::Source promised = source;
    promised.updates = overwrites;
    other = promised.tasks_for(device.is_cuda(), for_capture);
  }
  auto made = api::prepare(other ? other->first : tasks, options.precision, device);

  const auto lock = lock_tables();
  if (!slot.is_ready) {
    slot.executable = std::move(made);
    slot.overwrites = other ? other->second : overwrites;
  }
  slot.is_ready = true;
  return slot;
}

void Program::State::check_call(std::span<const Array> inputs, std::span<const double> numbers,
                                std::span<const Array> outputs) const {
  if (inputs.size() != arguments.size() || numbers.size() != scalars) {
    fail(ErrorKind::value, "the program takes {} arrays and {} floats, but got {} and {}.",
         arguments.size(), scalars, inputs.size(), numbers.size());
  }
  if (outputs.size() != results.size()) {
    fail(ErrorKind::value, "out: the function gives {} results, but got {} arrays to hold them.",
         results.size(), outputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (api::fits(inputs[i].spec(), arguments[i])) continue;
    fail(ErrorKind::value,
         "array {} is {}, but the program was traced for {}, with fixed strides and alignment. "
         "Trace it again for this array.",
         i, describe(inputs[i].spec()), describe(arguments[i]));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!same_type(outputs[i].spec(), results[i])) {
      fail(outputs[i].dtype() == results[i].dtype ? ErrorKind::value : ErrorKind::type,
           "out: the result is {}, but the array for it is {}. Pass one that matches.",
           describe(results[i]), describe(outputs[i].spec()));
    }
    if (may_repeat_elements(outputs[i])) {
      fail(ErrorKind::value,
           "out: the {} array is a broadcast view or has overlapping strides, so its elements may "
           "share memory. Pass a copy.",
           shape_text(outputs[i].shape()));
    }
    if (overwrites[i] >= 0 && outputs[i].data() != inputs[overwrites[i]].data()) {
      fail(ErrorKind::value, "out: result {} overwrites array {}, so pass that array for it.", i,
           overwrites[i]);
    }
  }
  if (outputs.size() < 2) return;
  const api::Extents extents(outputs);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    extents.for_each_in(api::Extent::of(outputs[i]), [&](int other) {
      if (other >= i || !api::share_elements(outputs[other], outputs[i])) return;
      fail(ErrorKind::value,
           "out: the arrays for results {} and {} share memory, so one result would be lost. Pass "
           "separate arrays.",
           other, i);
    });
  }
}

void Program::State::run_on(Device device, std::span<const Array> inputs,
                            std::span<const double> numbers, std::span<const Array> outputs,
                            void* stream) {
  if (streaming && device != home) return run_in_chunks(inputs, numbers, outputs, stream);
  const Prepared& usual = prepared(device, false);
  const Prepared& ready = usual.executable->suits(stream) ? usual : prepared(device, true);
  const std::vector<int>& in_place = ready.overwrites;
  std::vector<void*> addresses;
  addresses.reserve(inputs.size() + captured.size() + outputs.size());

  const api::Extents extents(outputs);
  const bool works_in_place = std::ranges::any_of(in_place, [](int slot) { return slot >= 0; });
  const auto is_disturbed = [&](const Array& input, std::size_t slot) {
    bool found = false;
    if (!works_in_place) return found;
    extents.for_each_in(api::Extent::of(input), [&](int output) {
      found |= in_place[output] >= 0 && in_place[output] != static_cast<int>(slot);
    });
    return found;
  };
  std::map<std::size_t, Array> moved;
  for (const std::span<const Array> arrays : {inputs, std::span<const Array>(captured)}) {
    for (const Array& input : arrays) {
      const std::size_t slot = addresses.size();
      const bool usable = device == home &&
                          input.spec().alignment >= tasks.buffers[slot].alignment &&
                          !is_disturbed(input, slot);
      if (!usable) moved[slot] = api::relocate(input, device, stream);
      addresses.push_back(usable ? input.data() : moved[slot].data());
    }
  }

  // A result that cannot be written in place is made aside, and copied when all else is done.
  std::vector<std::pair<Array, const Array*>> aside;
  const std::vector<bool> is_crowded = crowded_among(outputs, extents, inputs, captured);
  for (const Array& output : outputs) {
    const auto number = &output - outputs.data();
    if (const int slot = in_place[number]; slot >= 0) {
      if (moved.contains(slot)) aside.emplace_back(moved[slot], &output);
      addresses.push_back(addresses[slot]);
      continue;
    }
    if (device == home && output.is_dense() && output.spec().alignment == 16 &&
        !is_crowded[number]) {
      addresses.push_back(output.data());
      continue;
    }
    aside.emplace_back(api::scratch_array(output.dtype(), output.shape(), device, stream), &output);
    addresses.push_back(aside.back().first.data());
  }

  const std::span<void* const> all(addresses);
  ready.executable->run(all.first(all.size() - outputs.size()), all.last(outputs.size()), numbers,
                        stream);
  for (const auto& [result, output] : aside) api::copy_array(result, *output, stream);
}

void Program::State::run_in_chunks(std::span<const Array> inputs, std::span<const double> numbers,
                                   std::span<const Array> outputs, void* stream) {
  std::vector<Array> sources(inputs.begin(), inputs.end());
  sources.insert(sources.end(), captured.begin(), captured.end());
  std::vector<Array> places;
  const auto is_crowded = crowded_among(outputs, api::Extents(outputs), inputs, captured);
  for (const Array& output : outputs) {
    const bool is_apart = !is_crowded[places.size()];
    places.push_back(is_apart ? output : Array::empty(output.dtype(), output.shape()));
  }
  const auto stored = [](std::vector<Array> arrays) {
    for (Array& array : arrays) array = plan::as_stored(array);
    return arrays;
  };
  streaming->run(stored(sources), numbers, stored(places), stream);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (places[i].data() != outputs[i].data()) api::copy_array(places[i], outputs[i], stream);
  }
}

const std::vector<ArraySpec>& Program::results() const { return traced_state(state_).results; }

const std::vector<int>& Program::overwrites() const { return traced_state(state_).overwrites; }

void Program::run(std::span<const Array> inputs, std::span<const double> scalars,
                  std::span<const Array> outputs, void* stream) const {
  State& state = traced_state(state_);
  state.check_call(inputs, scalars, outputs);
  const bool is_optional = state.options.device == Placement::automatic && state.site != state.home;
  if (!is_optional) return state.run_on(state.site, inputs, scalars, outputs, stream);

  if (!state.gpu_failed) {
    try {
      return state.run_on(state.site, inputs, scalars, outputs, stream);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::device && error.kind() != ErrorKind::memory) throw;
      if (logging(LogLevel::plans)) log_line(fmt::format("using the CPU: {}", error.what()));
      state.gpu_failed = true;
    }
  }
  state.run_on(state.home, inputs, scalars, outputs, stream);
}

std::vector<Array> Program::operator()(std::span<const Array> inputs,
                                       std::span<const double> scalars, void* stream) const {
  std::vector<Array> outputs;
  for (const ArraySpec& result : results()) {
    const int slot = overwrites()[outputs.size()];
    outputs.push_back(slot >= 0 && slot < std::ssize(inputs)
                          ? inputs[slot]
                          : Array::empty(result.dtype, result.shape, result.device));
  }
  run(inputs, scalars, outputs, stream);
  return outputs;
}

Plan Program::explain(std::string_view target) const {
  const State& state = traced_state(state_);
  if (target.empty()) return state.explain(api::target_of(state.site));
  return state.explain(target == "cpu" ? api::target_of(Device::cpu()) : plan::Target::gpu(target));
}

}  // namespace matfuse
