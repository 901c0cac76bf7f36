// One walk backwards, over a whole graph or over the body of a loop, a scan or a sweep.
#pragma once

#include <map>

#include "gradient/activity.hpp"
#include "gradient/cotangent.hpp"

namespace matfuse::gradient {

// One for each of several values, and nothing for a value that has no part in the result.
using Cotangents = std::vector<std::optional<Cotangent>>;

// Checks a user's cotangent for a result, and a function's result for `grad`.
std::optional<Cotangent> seed(const Expr& result, const Expr& cotangent);
void require_loss(const Expr& loss);

// What the `seeds` of the results make of the variables.
Cotangents pull_back(const Exprs& results, const Cotangents& seeds, const Exprs& variables);

class Pass {
 public:
  // Where a walk stops: at a variable or, in a body, at a parameter or a value from outside.
  struct End {
    Expr node;
    Sum sum;

    Cotangent total() const { return sum.total(node.dtype(), node.shape()); }
    std::optional<int> slot_in(ir::Scope scope) const;
  };

  explicit Pass(const Activity& activity) : activity(activity) {}
  Pass(const Activity& activity, ir::Scope body, bool is_loop)
      : activity(activity), body_(body), is_loop_(is_loop) {}

  bool wants(const Expr& x) const { return activity.is_active(*x.node()) && x.size() > 0; }
  Sum& sum_for(const Expr& x) { return pending(x).sum; }  // which it must want
  void add(const Expr& x, const Cotangent& part);

  std::vector<End> run();

  const Activity& activity;

 private:
  struct Pending : End {
    Cotangents results;  // of a node that has several
  };

  Pending& pending(const Expr& x);
  bool ends_at(const Pending& at) const;
  void pull(const Pending& at);

  std::optional<ir::Scope> body_;
  bool is_loop_ = false;
  std::map<int, Pending> pending_;  // by position
};

inline Expr input_of(const Expr& x, std::size_t i) { return Expr(x.node()->inputs[i]); }

}  // namespace matfuse::gradient
