#include <algorithm>

#include "plan/algebra/rules.hpp"
#include "plan/evaluation_order.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {

ir::Nodes apply_algebra(const ir::Nodes& results, bool reorder, std::vector<std::string>& notes) {
  const ir::Nodes nodes = ir::in_order(results);
  const auto is_product = [](const ir::NodePtr& node) { return node->as<ir::Product>(); };
  if (std::none_of(nodes.begin(), nodes.end(), is_product)) return results;

  // The rules are greedy, so they must not see the order in which the results were written.
  const std::vector<int> order = result_order(results);
  ir::Nodes graph;
  for (const int i : order) graph.push_back(results[i]);

  // Bands come first, because no later rule may let their zeros become terms. Diagonals become
  // scalings last, because a scaling would cut a chain in two.
  algebra::Notes choices;
  graph = algebra::spare_repeated_lines(algebra::mark_bands(graph), choices);
  graph = share_subexpressions(algebra::narrow_products(graph, choices));
  graph = algebra::mark_symmetry(graph);
  if (reorder) graph = algebra::uncover_symmetry(algebra::order_chains(graph, choices), choices);
  graph = algebra::defer_mending(algebra::settle_structure(graph, choices));

  for (const std::string& choice : choices) {
    if (std::find(notes.begin(), notes.end(), choice) == notes.end()) notes.push_back(choice);
  }
  ir::Nodes rewritten(graph.size());
  for (std::size_t i = 0; i < graph.size(); ++i) rewritten[order[i]] = graph[i];
  return rewritten;
}

}  // namespace matfuse::plan
