// The functions of matfuse/gradients.hpp, and the checks of their arguments.
#include "gradient/pass.hpp"
#include "matfuse/gradients.hpp"
#include "ops/labels.hpp"
#include "ops/types.hpp"

namespace matfuse {
namespace {

Exprs pulled(const Exprs& results, const Exprs& cotangents, const Exprs& variables) {
  if (cotangents.size() != results.size()) {
    fail(ErrorKind::value, "vjp: needs a cotangent for each result: got {} for {}.",
         cotangents.size(), results.size());
  }
  gradient::Cotangents seeds;
  for (std::size_t i = 0; i < results.size(); ++i) {
    seeds.push_back(gradient::seed(results[i], cotangents[i]));
  }
  const gradient::Cotangents found = gradient::pull_back(results, seeds, variables);
  Exprs values;
  for (std::size_t i = 0; i < found.size(); ++i) {
    values.push_back(found[i] ? found[i]->value
                              : zeros(variables[i].shape(), variables[i].dtype()));
  }
  return values;
}

}  // namespace

std::optional<gradient::Cotangent> gradient::seed(const Expr& result, const Expr& cotangent) {
  if (cotangent.shape() != result.shape()) {
    fail(ErrorKind::value,
         "vjp: a cotangent must have its result's shape: got {} for {}. Use broadcast_to.",
         shape_text(cotangent.shape()), shape_text(result.shape()));
  }
  if (!is_inexact(result.dtype())) return {};
  return Cotangent{astype(cotangent, result.dtype())};
}

void gradient::require_loss(const Expr& loss) {
  if (loss.ndim() == 0 && is_float(loss.dtype())) return;
  fail(ErrorKind::type,
       "grad: the function must give one float, with no axes: got {} of {}. Sum it, or use vjp.",
       shape_text(loss.shape()), name_of(loss.dtype()));
}

Expr detail::variable(const Expr& x) {
  if (is_inexact(x.dtype())) return ops::variable(x);
  fail(ErrorKind::type,
       "grad: only floats have derivatives, but an argument is {} of {}. Convert it with astype, "
       "or leave it out of argnums.",
       shape_text(x.shape()), name_of(x.dtype()));
}

Exprs detail::variable(const Exprs& arrays) {
  Exprs variables;
  for (const Expr& x : arrays) variables.push_back(variable(x));
  return variables;
}

Exprs detail::gradients(const Expr& loss, const Exprs& variables) {
  gradient::require_loss(loss);
  return pulled({loss}, {1.0}, variables);
}

void detail::append(Exprs& all, const Expr& x) { all.push_back(x); }

void detail::append(Exprs& all, const Exprs& more) {
  all.insert(all.end(), more.begin(), more.end());
}

Expr detail::next_like(const Expr&, const Expr*& next) { return *next++; }

Exprs detail::next_like(const Exprs& like, const Expr*& next) {
  next += like.size();
  return {next - like.size(), next};
}

Vjp vjp(const std::function<Exprs(const Exprs&)>& fn, const Exprs& arguments) {
  const Exprs variables = detail::variable(arguments), results = fn(variables);
  return {results, [=](const Exprs& cotangents) { return pulled(results, cotangents, variables); }};
}

}  // namespace matfuse
