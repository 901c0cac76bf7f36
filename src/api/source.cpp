#include "api/source.hpp"

#include "api/backend.hpp"
#include "plan/halves.hpp"
#include "plan/passes.hpp"
#include "plan/sorts.hpp"

namespace matfuse::api {

std::pair<plan::TaskList, std::vector<int>> Source::tasks_for(bool gpu, bool for_capture) const {
  plan::Rates rates = gpu ? plan::Rates::of_gpu() : plan::Rates::of_cpu(1);
  rates.keeps_pairs = !is_gradient;  // which must fit in memory wherever its function does
  ir::Nodes nodes = plan::write_out_calls(plan::hoist_products(graph), gpu, for_capture);
  if (gpu) nodes = plan::bound_sort_keys(nodes);
  plan::TaskList list = plan::form_tasks(nodes, inputs, rates);
  plan::order_tasks(list, updates);
  plan::fuse_stores(list);
  if (gpu) plan::pack_between_products(list);
  if (gpu) plan::remake_pairs_in_loops(list);
  plan::gather_reductions(list, reorder);
  plan::remake_pairs_for_readers(list, gpu, [&](const plan::TaskList& tasks) {
    const plan::Target typical = gpu ? plan::Target::gpu("sm_90") : plan::Target::cpu(1);
    return lower(tasks, Precision::automatic, typical).workspace_bytes;
  });
  std::vector<int> overwrites = plan::work_in_place(list, updates);
  return {std::move(list), std::move(overwrites)};
}

}  // namespace matfuse::api
