// The planner's passes, in the order in which they run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/node.hpp"
#include "plan/schedule.hpp"
#include "plan/task.hpp"

namespace matfuse::plan {

// Graph to graph. Dead code needs no pass: a graph is only what its results reach.
// Before all these, `use_native_types` in native_types.hpp removes halves and complex numbers.

// Loops lose the states and slices that no result needs. A state that is handed on unchanged is
// read from outside instead, and is never copied.
ir::Nodes prune_loops(const ir::Nodes& results);

// Makes equal nodes one node.
ir::Nodes share_subexpressions(const ir::Nodes& results);

// Drops each check whose condition is true for all that its operands can be, so that a call waits
// for a GPU only if it may really fail.
ir::Nodes drop_needless_checks(const ir::Nodes& results);

// Kernels apply the rule of a scan or a sweep to padding too, and in an order of their own. So its
// checks are made afterwards instead, on the arguments that a serial loop would have given it.
ir::Nodes move_checks_out_of_rules(const ir::Nodes& results);

// Marks symmetric and banded products, turns diagonal factors into scalings, narrows products and
// large reductions of which only a part is read and, if `reorder`, gives chains their cheapest
// order. Each choice adds a line to `notes`.
ir::Nodes apply_algebra(const ir::Nodes& results, bool reorder, std::vector<std::string>& notes);

// Writes out the short axes of reductions whose operands are far larger than the arrays that they
// are made from, as the coordinates of all pairs of points are.
ir::Nodes unroll_short_axes(const ir::Nodes& results);

// A product of a step's slice and a fixed matrix becomes a slice of one product before the loop,
// if that takes little enough memory.
ir::Nodes hoist_products(const ir::Nodes& results);

// Gives each call the form that suits this kind of device, which is the routine's definition if
// there is no library for it. A plan `for_capture` has no call that a graph could not hold.
ir::Nodes write_out_calls(const ir::Nodes& results, bool gpu, bool for_capture);

// Graph to tasks. It decides which values go to memory, and puts each outside the loops that it
// does not depend on. Input and output i get the buffers of those kinds with slot i.
TaskList form_tasks(const ir::Nodes& results, std::span<const ArraySpec> inputs,
                    const Rates& rates);

// Tasks to tasks. Brings together those that could share a pass, keeps few values in memory, and
// reads a buffer before it could be overwritten. `overwrites` is as for `work_in_place`.
void order_tasks(TaskList& list, const std::vector<int>& overwrites = {});

// Tasks to tasks. Moves a map into the store of the task whose result it alone reads, and makes
// nearby maps over one domain a single map.
void fuse_stores(TaskList& list);

// Tasks to tasks, for a GPU. A loop makes again, at each step, the very large values that it reads
// and that come from small arrays.
void remake_pairs_in_loops(TaskList& list);

// Tasks to tasks. Makes neighbours of the reductions that can share a pass, as a `Fold`. Without
// `reorder`, a term that needs an earlier total waits for it.
void gather_reductions(TaskList& list, bool reorder);

// Tasks to tasks. Each reader makes such very large values again, if the workspace would otherwise
// be enormous. It comes after the gathering, which would join the copies.
void remake_pairs_for_readers(TaskList& list, bool gpu,
                              const std::function<i64(const TaskList&)>& workspace);

// Tasks to tasks. An update works on its target's own buffer where nothing needs the old contents,
// and so does a loop of updates. Output i is meant for input overwrites[i], unless that is -1, and
// goes straight there where that is safe. Returns `overwrites`, with -1 where it is not.
std::vector<int> work_in_place(TaskList& list, std::vector<int> overwrites);

// Tasks become steps through `Lowering`. In a loop that it repeats, a state that becomes a copy of
// another, as in `before = u`, takes over the other's buffer instead.
Task rotate_states(Task loop);

// Last, temporaries whose lives do not meet share memory.
void place_buffers(Schedule& schedule);

}  // namespace matfuse::plan
