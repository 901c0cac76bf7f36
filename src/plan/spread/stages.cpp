#include "plan/spread/stages.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "base/visit.hpp"
#include "ir/bytes.hpp"
#include "ops/build.hpp"

namespace matfuse::plan::spread {
namespace {

using ir::NodePtr;

// What one pass is for.
struct Targets {
  std::vector<Piece> made;
  std::vector<Join> joins;
};

// A block's results, and each join's state, which is made of the pieces that follow those.
std::vector<Exprs> block_results(const Cutting& request, const Targets& targets) {
  const ir::Nodes pieces = cut(request)->results;
  auto next = pieces.begin() + std::ssize(targets.made);
  std::vector<Exprs> results = {Exprs(pieces.begin(), next)};
  for (const Join& join : targets.joins) {
    const auto first = std::exchange(next, next + std::ssize(join.operands()));
    results.push_back(join.state_of(Exprs(first, next), Expr(request.first_row)));
  }
  return results;
}

std::string bytes_of(const std::vector<Exprs>& groups, ir::Scope trace) {
  ir::Nodes nodes;
  for (const Exprs& group : groups)
    std::ranges::copy(ops::nodes_of(group), std::back_inserter(nodes));
  return ir::to_bytes(nodes, trace);
}

// Works back from the last round, since a pass finds what it needs of earlier ones as it is cut.
class Planner {
 public:
  Planner(const Places& places, ir::Scope trace, int floats)
      : places_(places),
        trace_(trace),
        first_row_(astype(ops::make(ir::ScalarInput{trace, floats}, {DType::float64}, {}),
                          DType::int64)) {}

  Stages plan() && {
    stages_.results = places_.results();
    for (const NodePtr& result : stages_.results) need(result);
    for (; !rounds_.empty(); rounds_.erase(rounds_.begin())) {
      auto& [number, round] = *rounds_.begin();
      for (const auto& [length, targets] : round.passes) add_pass(number, length, targets);
      for (const Move& move : round.moves) {
        need(move.node->inputs[0]);
        stages_.stages.emplace_back(move);
      }
    }
    std::ranges::reverse(stages_.stages);
    return std::move(stages_);
  }

 private:
  struct Round {
    std::map<i64, Targets> passes;  // by the length of the axis that they cut
    std::vector<Move> moves;
  };

  void need(const NodePtr& node) {
    if (!needed_.insert(node.get()).second) return;
    const Place& place = *places_.find(node);
    const int axis = place.spread.axis;
    std::visit(
        Overloaded{
            [&](Given) { stages_.inputs.emplace_back(node, node->as<ir::Input>()->slot); },
            [&](Computed) {
              rounds_[place.round].passes[axis == kWhole ? 0 : node->shape[axis]].made.push_back(
                  {node, axis});
            },
            [&](const Join& join) {
              rounds_[place.round - 1].passes[node->inputs[0]->shape[join.axis]].joins.push_back(
                  join);
            },
            [&](Slice slice) { rounds_[place.round].moves.push_back({node, slice}); },
            [&](Reshape) { rounds_[place.round].moves.push_back({node, {}}); }},
        place.origin);
  }

  bool is_given(const Piece& piece, int round, i64 length) const {
    const Place* place = places_.find(piece.node);
    if (!place || place->has_holes) return false;
    if (!std::holds_alternative<Computed>(place->origin)) return true;
    return place->round < round &&
           (place->is_kept || !places_.cut_alone(piece.node, piece.axis, length));
  }

  void add_pass(int round, i64 length, const Targets& targets) {
    Cutting request = {targets.made,
                       length,
                       length,
                       trace_,
                       [&](const Piece& piece) { return is_given(piece, round, length); },
                       first_row_.node()};
    Pass pass = {.length = length, .made = targets.made};
    for (const Join& join : targets.joins) {
      std::ranges::copy(join.operands(), std::back_inserter(request.wanted));
      pass.totals.push_back(join.node);
    }
    const std::optional<Cut> whole = cut(request);
    if (!whole) {  // only a value with holes can be neither cut nor given
      places_.refuse({.op = ir::Splice{}}, request.wanted[0].node);
    }
    pass.given = whole->given;
    for (const Piece& piece : pass.given) need(piece.node);

    request.is_given = [given = std::set(pass.given.begin(), pass.given.end())](
                           const Piece& piece) { return given.contains(piece); };
    pass.block = [request, targets](i64 rows) mutable {
      request.rows = rows;
      return bytes_of(block_results(request, targets), request.trace);
    };
    if (!targets.joins.empty()) add_tree(pass, targets.joins, block_results(request, targets));
    stages_.stages.emplace_back(std::move(pass));
  }

  void add_tree(Pass& pass, const std::vector<Join>& joins, const std::vector<Exprs>& block) const {
    int slot = 0;
    const auto new_states = [&] {
      std::vector<Exprs> states(block.begin() + 1, block.end());
      for (Exprs& state : states) {
        for (Expr& part : state)
          part = ops::make(ir::Input{trace_, slot++}, {part.dtype()}, part.shape());
      }
      return states;
    };
    const std::vector<Exprs> earlier = new_states(), later = new_states();
    std::vector<Exprs> joined, values;
    for (std::size_t i = 0; i < joins.size(); ++i) {
      joined.push_back(joins[i].joined(earlier[i], later[i]));
      values.push_back({joins[i].value_of(earlier[i])});
    }
    pass.join = bytes_of(joined, trace_);
    pass.finish = bytes_of(values, trace_);
  }

  const Places& places_;
  ir::Scope trace_;
  Expr first_row_;
  std::map<int, Round, std::greater<>> rounds_;
  std::unordered_set<const ir::Node*> needed_;
  Stages stages_;
};

}  // namespace

Stages plan_stages(const ir::Nodes& results, ir::Scope trace, std::span<const Spread> inputs,
                   int floats) {
  const Places places(results, trace, inputs);
  return Planner(places, trace, floats).plan();
}

}  // namespace matfuse::plan::spread
