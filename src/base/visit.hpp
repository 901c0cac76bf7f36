// For visits that name every alternative, so that the compiler lists the places that a new one
// needs.
#pragma once

#include <concepts>

namespace matfuse {

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace matfuse
