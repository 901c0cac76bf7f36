// From a traced graph to a program.
#include <algorithm>

#include "api/backend.hpp"
#include "api/placement.hpp"
#include "api/program_state.hpp"
#include "api/sketch.hpp"
#include "base/check.hpp"
#include "ops/labels.hpp"
#include "plan/native_types.hpp"
#include "plan/passes.hpp"
#include "routines/matrices.hpp"

namespace matfuse {
namespace {

// Arrays held by reference become further inputs.
ir::Nodes lift_captured(const ir::Nodes& results, ir::Scope trace, std::vector<ArraySpec>& inputs,
                        std::vector<Array>& captured) {
  return ir::rewrite(results, [&](const ir::NodePtr&, const ir::NodePtr& node) {
    const auto* held = node->as<ir::Captured>();
    if (!held) return node;
    captured.push_back(held->array);
    inputs.push_back(held->array.spec());
    return ir::make_node(ir::Input{trace, static_cast<int>(inputs.size()) - 1}, node->dtype,
                         node->shape);
  });
}

Device common_device(const std::vector<ArraySpec>& inputs, Device otherwise) {
  for (const ArraySpec& input : inputs) {
    if (input.device == inputs[0].device) continue;
    fail(ErrorKind::value,
         "all arrays must be on one device, but one of shape {} is on {} and one of shape {} is on "
         "{}. Move one of them.",
         shape_text(inputs[0].shape), device_text(inputs[0].device), shape_text(input.shape),
         device_text(input.device));
  }
  return inputs.empty() ? otherwise : inputs[0].device;
}

bool has_free_signs(const ir::Nodes& graph) {
  return std::ranges::any_of(ir::in_order(graph), [](const ir::NodePtr& node) {
    return node->as<ir::Call>() && routines::has_free_signs(*node->as<ir::Call>());
  });
}

double total_bytes(const std::vector<ArraySpec>& arrays) {
  double bytes = 0;
  for (const ArraySpec& array : arrays) {
    bytes += static_cast<double>(element_count(array.shape) * size_of(array.dtype));
  }
  return bytes;
}

}  // namespace

Trace::Trace(Device home) : id_(ir::new_scope()), home_(home) {}

Expr Trace::input(const ArraySpec& spec) {
  if (spec.shape.size() > kMaxRank) {
    fail(ErrorKind::value, "arrays can have up to {} dimensions, but got shape {}. Reshape it.",
         kMaxRank, shape_text(spec.shape));
  }
  if (spec.strides.size() != spec.shape.size()) {
    fail(ErrorKind::value, "an array of shape {} needs {} strides, but got {}.",
         shape_text(spec.shape), spec.shape.size(), spec.strides.size());
  }
  inputs_.push_back(spec);
  return Expr(
      ir::make_node(ir::Input{id_, static_cast<int>(inputs_.size()) - 1}, spec.dtype, spec.shape));
}

Expr Trace::scalar() {
  return Expr(ir::make_node(ir::ScalarInput{id_, scalars_++}, DType::float64, {}, {}, true));
}

Program Trace::finish(const Exprs& results, const Options& options,
                      std::vector<int> updates) const {
  ir::Nodes graph = plan::use_native_types(api::graph_of(results, id_));
  const auto state = std::make_shared<Program::State>();
  state->options = options;
  state->arguments = inputs_;
  state->scalars = scalars_;
  std::vector<ArraySpec> inputs = inputs_;
  for (ArraySpec& input : inputs) input = plan::as_stored(input);
  graph = plan::share_subexpressions(plan::prune_loops(graph));
  graph = plan::move_checks_out_of_rules(plan::drop_needless_checks(graph));
  graph = lift_captured(graph, id_, inputs, state->captured);
  state->home = common_device(inputs, home_);
  for (const Expr& result : results) {
    state->results.push_back(ArraySpec::dense(result.dtype(), result.shape(), state->home));
  }

  // An input that is not aligned to its own elements is copied before each call.
  for (ArraySpec& input : inputs) {
    if (input.alignment < size_of(input.dtype)) input.alignment = 16;
  }
  graph = plan::apply_algebra(graph, options.reorder, state->notes);
  graph = plan::share_subexpressions(plan::unroll_short_axes(graph));

  // Only an input that is laid out as a result would be can stand in for one.
  updates.resize(results.size(), -1);
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const bool is_input = updates[i] >= 0 && updates[i] < std::ssize(inputs_);
    if (!is_input || !api::fits(inputs_[updates[i]], state->results[i])) updates[i] = -1;
  }
  state->source = {graph, inputs, std::move(updates), options.reorder,
                   ops::has_variables(ops::nodes_of(results))};

  bool on_gpu = options.device == Placement::cuda ||
                (options.device == Placement::automatic && state->home.is_cuda());
  std::tie(state->tasks, state->overwrites) = state->source.tasks_for(on_gpu);
  if (options.device == Placement::automatic && !on_gpu && has_free_signs(graph)) {
    state->notes.emplace_back("device: the CPU, since a GPU's vectors may not have LAPACK's signs");
  } else if (options.device == Placement::automatic && !on_gpu) {
    api::Choice choice =
        api::choose_for_host_arrays(state->explain(api::target_of(Device::cpu())),
                                    total_bytes(inputs) + total_bytes(state->results));
    on_gpu = choice.gpu;
    state->notes.push_back(std::move(choice.reason));
    if (on_gpu) std::tie(state->tasks, state->overwrites) = state->source.tasks_for(on_gpu);
  }
  state->site = on_gpu ? Device::cuda(std::max(state->home.ordinal, 0)) : Device::cpu();
  if (on_gpu && !state->home.is_cuda()) {
    state->streaming = api::Streaming::plan(state->source, options.precision, state->site);
    if (state->streaming) state->notes.push_back(state->streaming->note());
  }

  Program program;
  program.state_ = state;
  return program;
}

Expr::operator Array() const { return Trace().finish({*this})({})[0]; }

}  // namespace matfuse
