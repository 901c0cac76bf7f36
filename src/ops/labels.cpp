#include "ops/labels.hpp"

#include <algorithm>

#include "matfuse/gradients.hpp"
#include "ops/checks.hpp"

namespace matfuse {
namespace {

constexpr std::string_view kStop = "stop_gradient", kVariable = "variable", kProxy = "proxy";

Expr labelled(const Expr& x, std::string_view label, const std::optional<Expr>& beside = {}) {
  return ops::checked(x, true, ErrorKind::internal, std::string(label), beside);
}

}  // namespace

Expr stop_gradient(const Expr& x) { return labelled(x, kStop); }
Expr ops::variable(const Expr& x) { return labelled(x, kVariable); }
Expr ops::with_derivatives_of(const Expr& x, const Expr& proxy) {
  return labelled(x, kProxy, proxy);
}

bool ops::has_variables(const ir::Nodes& graph) {
  return std::ranges::any_of(ir::in_order(graph), [](const ir::NodePtr& node) {
    return node->as<ir::Check>() && node->as<ir::Check>()->message == kVariable;
  });
}

std::optional<int> ops::followed_input(const ir::Check& check) {
  if (check.message == kStop) return {};
  return check.message == kProxy ? 2 : 0;
}

}  // namespace matfuse
