#include <algorithm>
#include <iterator>
#include <map>

#include "base/check.hpp"
#include "plan/evaluation_order.hpp"
#include "plan/fusion.hpp"
#include "plan/halves.hpp"
#include "plan/inliner.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

// One of the values that a node gives. Scans, calls, loops and spilled products give more than one.
using Value = std::pair<const Node*, int>;

Value value_of(const Node& node) {
  const auto* result = node.as<ir::Result>();
  return result ? Value{node.inputs[0].get(), result->slot} : Value{&node, 0};
}

class TaskFormer final : Memory {
 public:
  TaskFormer(const ir::Nodes& results, std::span<const ArraySpec> inputs, const Rates& rates)
      : fusion_(results, rates), halves_(results), inputs_(inputs) {
    for (int slot = 0; slot < std::ssize(inputs); ++slot) {
      buffers_.push_back({Buffer::Kind::input, slot, 0, inputs[slot].alignment});
    }
    std::vector<BufferId> outputs;
    for (const NodePtr& result : results) {
      outputs.push_back(add_buffer(Buffer::Kind::output, *result));
      buffers_.back().slot = static_cast<int>(outputs.size()) - 1;
    }
    const std::vector<int> order = result_order(results);
    for (const int i : order) reserve(*results[i], outputs[i], Fusion::kOutermost);
    // Outer loops come later in the order, and may reserve the places of inner ones' results.
    for (auto node = fusion_.order().rbegin(); node != fusion_.order().rend(); ++node) {
      if (const auto* loop = (*node)->as<ir::Loop>()) open_loop(**node, *loop);
    }
    for (const NodePtr& node : fusion_.order()) visit(*node);
    for (const int i : order) {
      deliver(*results[i], outputs[i], blocks_[Fusion::kOutermost].body);
    }
  }

  TaskList finish() && {
    return {std::move(buffers_), std::move(blocks_[Fusion::kOutermost].body)};
  }

 private:
  // The tasks of one loop, or of the whole program.
  struct Block {
    std::vector<Task> body;
    std::vector<Task> test;
    std::unordered_set<const Node*> tested;  // what the loop's condition needs
    LoopControl control;
  };

  const Access* find(const Node& node) override {
    const auto found = places_.find(value_of(node));
    return found == places_.end() ? nullptr : &found->second;
  }

  Access require(const Node& node, bool row_major) override {
    if (const auto made = copies_.find(&node); made != copies_.end()) return made->second;
    // A view that repeats elements, as overlapping windows do, is read from its source.
    if (node.as<ir::View>() && element_count(node.shape) > element_count(node.inputs[0]->shape)) {
      require(*node.inputs[0], false);
    }
    const Formula formula = inline_nodes({&node}, *this);
    const std::optional<Access> place = formula.as_plain_load();
    if (place && !row_major) return *place;
    // In the shape of its source, the task shows which of the axes are independent items.
    if (node.as<ir::Reshape>()) {
      return Access::dense(require(*node.inputs[0], true).buffer, node.dtype, node.shape);
    }
    Access copy = Access::dense(add_buffer(Buffer::Kind::temporary, node), node.dtype, node.shape);
    tasks_for(node).push_back(Task::map(formula.into({copy})));
    // Other readers of an argument keep reading it where it is.
    if (!find(node)) places_[value_of(node)] = copy;
    return copies_[&node] = copy;
  }

  BufferId add_buffer(Buffer::Kind kind, const Node& like) {
    buffers_.push_back({.kind = kind, .bytes = element_count(like.shape) * size_of(like.dtype)});
    return static_cast<BufferId>(buffers_.size()) - 1;
  }

  std::vector<Task>& tasks_for(const Node& node) {
    Block& block = blocks_[fusion_.home(node)];
    return block.tested.contains(&node) ? block.test : block.body;
  }

  // Asks that a value which `scope` must leave in `buffer` be computed there in the first place.
  void reserve(const Node& node, BufferId buffer, ir::Scope scope) {
    const Node& source = beneath_relabelling(node);
    if (fusion_.home(source) == scope) reserved_.try_emplace(value_of(source), buffer);
  }

  // Where a task is to write a value.
  Access destination(const Value& value, const Node& like) {
    const auto reserved = reserved_.find(value);
    const BufferId buffer =
        reserved != reserved_.end() ? reserved->second : add_buffer(Buffer::Kind::temporary, like);
    return Access::dense(buffer, like.dtype, like.shape);
  }

  // Makes sure that a value ends up in `buffer`.
  void deliver(const Node& node, BufferId buffer, std::vector<Task>& tasks) {
    const Access* place = find(beneath_relabelling(node));
    if (place && place->buffer == buffer) return;
    const Formula formula = inline_nodes({&node}, *this);
    tasks.push_back(Task::map(formula.into({Access::dense(buffer, node.dtype, node.shape)})));
  }

  Formula inline_inputs(const Node& node, std::size_t first, std::size_t count) {
    std::vector<const Node*> inputs;
    for (std::size_t i = first; i < first + count; ++i) inputs.push_back(node.inputs[i].get());
    return inline_nodes(inputs, *this);
  }

  void visit(const Node& node) {
    poll_interrupt();
    if (const auto* input = node.as<ir::Input>()) {
      places_[{&node, 0}] = {input->slot, node.dtype, {0, inputs_[input->slot].strides}};
    } else if (const auto* parameter = node.as<ir::Parameter>()) {
      bind_parameter(node, *parameter);
    } else if (const auto* loop = node.as<ir::Loop>()) {
      close_loop(node, *loop);
    } else if (const auto* call = node.as<ir::Call>()) {
      add_call(node, *call);
    } else if (is_heavy(node)) {
      add_heavy_task(node);
    } else if (fusion_.is_stored(node)) {
      const Access place = destination({&node, 0}, node);
      const Formula formula = inline_nodes({&node}, *this);
      tasks_for(node).push_back(Task::map(formula.into({place})));
      places_[{&node, 0}] = place;
    }
  }

  void add_heavy_task(const Node& node) {
    Task task;
    std::vector<const Node*> values = {&node};
    if (const auto* product = node.as<ir::Product>()) {
      task = {*product, {inline_inputs(node, 0, 1), inline_inputs(node, 1, 1)}};
      task.half = halves_.of_product(node);
      for (std::size_t spill = 2; spill < node.inputs.size(); spill += 2) {
        task.operands.push_back(inline_inputs(node, spill, 2));
      }
      if (product->range == ir::Range::spilled) values.resize(3, &node);
    } else if (const auto* reduce = node.as<ir::Reduce>()) {
      task = {*reduce, {inline_inputs(node, 0, 1)}};
    } else if (const auto* sweep = node.as<ir::Sweep>()) {
      const std::size_t arrays = node.inputs.size() - 1;
      task = {*sweep, {inline_inputs(node, 0, arrays)}, inline_inputs(node, arrays, 1)};
    } else if (const auto* update = node.as<ir::Update>()) {
      task.op = *update;
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        task.operands.push_back(inline_inputs(node, i, 1));
      }
    } else {
      invariant(node.as<ir::Scan>() != nullptr, "a heavy operation has no kind of task");
      const ir::Scan& scan = *node.as<ir::Scan>();
      const std::size_t count = scan.count;
      task = {scan,
              {inline_inputs(node, 0, count), inline_inputs(node, count, count)},
              inline_inputs(node, 2 * count, count)};
      values.clear();
      for (std::size_t i = 0; i < count; ++i) values.push_back(node.inputs[i].get());
    }

    std::vector<Access> places;
    places.reserve(values.size());
    for (int slot = 0; slot < std::ssize(values); ++slot) {
      places.push_back(places_[{&node, slot}] = destination({&node, slot}, *values[slot]));
    }
    task.store = Formula::storing(values[0]->shape, std::move(places));
    if (element_count(task.store.domain) > 0) tasks_for(node).push_back(std::move(task));
  }

  void add_call(const Node& node, const ir::Call& call) {
    Task task{.op = call};
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      task.operands.push_back(inline_inputs(node, i, 1));
    }
    const Shape batch(node.shape.begin(), node.shape.begin() + call.batch);
    std::vector<Access> firsts;  // of each item's elements
    for (int slot = 0; slot < std::ssize(call.results); ++slot) {
      Node like{.dtype = call.results[slot].dtype, .shape = batch};
      std::ranges::copy(call.results[slot].shape, std::back_inserter(like.shape));
      firsts.push_back(places_[{&node, slot}] = destination({&node, slot}, like));
      firsts.back().element.coefficients.resize(call.batch);
    }
    task.store = Formula::storing(batch, std::move(firsts));
    if (element_count(batch) > 0) tasks_for(node).push_back(std::move(task));
  }

  void open_loop(const Node& node, const ir::Loop& loop) {
    Block& block = blocks_[loop.scope];
    block.control.count = loop.count;
    block.control.is_fallback = loop.is_fallback;
    for (int i = 0; i < loop.carried; ++i) {
      const Node& initial = *node.inputs[i];
      const BufferId result = (places_[{&node, i}] = destination({&node, i}, initial)).buffer;
      const BufferId spare = add_buffer(Buffer::Kind::temporary, initial);
      block.control.carried.push_back(
          loop.conditional
              ? LoopControl::Carried{result, spare, result, spare}
              : LoopControl::Carried{add_buffer(Buffer::Kind::alias, initial),
                                     add_buffer(Buffer::Kind::alias, initial), result, spare});
      reserve(*node.inputs[loop.carried + loop.sliced + i], block.control.carried[i].next,
              loop.scope);
    }
    if (loop.conditional) {
      block.control.stop = add_buffer(Buffer::Kind::temporary, *node.inputs.back());
      for (const NodePtr& needed : ir::in_order({node.inputs.back()})) {
        block.tested.insert(needed.get());
      }
    }
  }

  void bind_parameter(const Node& node, const ir::Parameter& parameter) {
    const Node& owner = fusion_.owner(parameter.scope);
    const auto* loop = owner.as<ir::Loop>();
    if (!loop) return;
    LoopControl& control = blocks_[loop->scope].control;
    if (parameter.slot < loop->carried) {
      places_[{&node, 0}] =
          Access::dense(control.carried[parameter.slot].current, node.dtype, node.shape);
      return;
    }
    const Access whole = require(*owner.inputs[parameter.slot], false);
    const std::vector<i64>& strides = whole.element.coefficients;
    const LoopControl::Slice slice{add_buffer(Buffer::Kind::alias, node), whole.buffer,
                                   whole.element.constant * size_of(node.dtype),
                                   strides[0] * size_of(node.dtype)};
    buffers_[slice.alias].alignment =
        alignment_of(buffers_[whole.buffer].alignment | slice.offset | slice.stride);
    control.slices.push_back(slice);
    places_[{&node, 0}] = {slice.alias, node.dtype, {0, {strides.begin() + 1, strides.end()}}};
  }

  void close_loop(const Node& node, const ir::Loop& loop) {
    Block& block = blocks_[loop.scope];
    Task task{.op = block.control};
    for (int i = 0; i < loop.carried; ++i) {
      task.operands.push_back(inline_inputs(node, i, 1));
      deliver(*node.inputs[loop.carried + loop.sliced + i], block.control.carried[i].next,
              block.body);
    }
    if (loop.conditional) {
      deliver(*node.inputs.back(), block.control.stop, block.test);
      for (int i = 0; i < loop.carried; ++i) {
        const Node& value = *node.inputs[i];
        const Access spare =
            Access::dense(block.control.carried[i].spare, value.dtype, value.shape);
        block.body.push_back(
            Task::map(Formula::loading(value.shape, spare).into({places_.at({&node, i})})));
      }
    }
    task.body = std::move(block.body);
    task.test = std::move(block.test);
    tasks_for(node).push_back(std::move(task));
  }

  Fusion fusion_;
  Halves halves_;
  std::span<const ArraySpec> inputs_;
  std::vector<Buffer> buffers_;
  std::map<ir::Scope, Block> blocks_;
  std::map<Value, Access> places_;
  std::map<const Node*, Access> copies_;  // row-major ones, made for those that needed them
  std::map<Value, BufferId> reserved_;
};

}  // namespace

TaskList form_tasks(const ir::Nodes& results, std::span<const ArraySpec> inputs,
                    const Rates& rates) {
  return TaskFormer(results, inputs, rates).finish();
}

}  // namespace matfuse::plan
