// Derivatives, by reverse mode. They are Exprs like any other: `fuse(grad(f))` plans the function
// and its gradient as one program, and `grad` may be applied again.
#pragma once

#include <cstddef>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "matfuse/expr.hpp"

namespace matfuse {

// `x`, as a constant for every derivative.
Expr stop_gradient(const Expr& x);

struct Vjp {
  Exprs results;

  // From a cotangent for each result to one for each argument.
  std::function<Exprs(const Exprs& cotangents)> pull_back;
};

Vjp vjp(const std::function<Exprs(const Exprs&)>& fn, const Exprs& arguments);

namespace detail {

Expr variable(const Expr& x);
Exprs variable(const Exprs& arrays);
Exprs gradients(const Expr& loss, const Exprs& variables);

void append(Exprs& all, const Expr& x);
void append(Exprs& all, const Exprs& more);

Expr next_like(const Expr&, const Expr*& next);
Exprs next_like(const Exprs& like, const Expr*& next);

template <std::size_t Position, std::size_t... Chosen, class T>
auto argument(const T& given) {
  if constexpr (((Position == Chosen) || ...)) {
    return std::make_tuple(variable(given));
  } else {
    return std::tie(given);
  }
}

// Two tuples: what `fn` gives, and the gradients of the first of that.
template <std::size_t... Chosen, class Fn, class... Args>
auto differentiate(const Fn& fn, const Args&... args) {
  if constexpr (sizeof...(Chosen) == 0) {
    return differentiate<0>(fn, args...);
  } else {
    const auto given = [&]<std::size_t... Positions>(std::index_sequence<Positions...>) {
      return std::tuple_cat(argument<Positions, Chosen...>(args)...);
    }(std::index_sequence_for<Args...>());
    const auto results = [](const auto& result) {
      if constexpr (std::is_convertible_v<decltype(result), Expr>) {
        return std::tuple<Expr>(result);
      } else {
        return std::tuple_cat(result);
      }
    }(std::apply(fn, given));

    Exprs variables;
    (append(variables, std::get<Chosen>(given)), ...);
    const Exprs found = gradients(std::get<0>(results), variables);
    const Expr* next = found.data();
    using Gradients = std::tuple<std::decay_t<decltype(std::get<Chosen>(given))>...>;
    return std::pair(results, Gradients{next_like(std::get<Chosen>(given), next)...});
  }
}

}  // namespace detail

// `fn` gives one float, or a pair or tuple that starts with it. The new function gives one tuple:
// all of that, and then the gradient for each chosen argument, which is the first by default. An
// argument may be one array, a float, or Exprs.
template <std::size_t... Argnums, class Fn>
auto value_and_grad(Fn fn) {
  return [fn = std::move(fn)](const auto&... args) {
    const auto [results, gradients] = detail::differentiate<Argnums...>(fn, args...);
    return std::tuple_cat(results, gradients);
  };
}

// The gradients, and then what `fn` gives after its float. One value alone is not put in a tuple.
template <std::size_t... Argnums, class Fn>
auto grad(Fn fn) {
  return [fn = std::move(fn)](const auto&... args) {
    const auto [results, gradients] = detail::differentiate<Argnums...>(fn, args...);
    const auto rest = [](const auto&, const auto&... aux) { return std::make_tuple(aux...); };
    auto all = std::tuple_cat(gradients, std::apply(rest, results));
    if constexpr (std::tuple_size_v<decltype(all)> == 1) {
      return std::get<0>(all);
    } else {
      return all;
    }
  };
}

}  // namespace matfuse
