// `fuse` turns a function of Exprs into a function of Arrays.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "matfuse/program.hpp"

namespace matfuse {

namespace detail {

// The programs that a function has used most recently.
class ProgramCache;
std::shared_ptr<ProgramCache> new_program_cache();

// One call: its arguments, and then the program for the graph that was made of them. Nothing that
// need not be is inline, since a caller's compiler would pay for it in each file.
class Call {
 public:
  explicit Call(const Options& options);
  Call(Call&&) noexcept;
  ~Call();

  // What the function sees in place of an argument.
  template <class T>
  auto stand_in(const T& argument) {
    if constexpr (std::is_same_v<T, Array> || std::is_same_v<T, ArraySpec>) {
      return add(argument);
    } else if constexpr (std::is_floating_point_v<T>) {
      return add(static_cast<double>(argument));
    } else {
      return argument;
    }
  }

  void find_program(ProgramCache& cache, const Exprs& results);

  std::vector<Array> run() const;
  void run(std::span<const Array> out) const;
  Plan explain(std::string_view target) const;

 private:
  Expr add(const Array& array);
  Expr add(const ArraySpec& spec);
  Expr add(double number);

  Options options_;
  std::uint64_t scope_;
  std::vector<ArraySpec> specs_;
  std::vector<Array> arrays_;
  std::vector<double> scalars_;
  Program program_;
};

template <class T>
using StandIn = decltype(std::declval<Call&>().stand_in(std::declval<const T&>()));

template <class Result>
Exprs as_list(const Result& result) {
  if constexpr (std::is_same_v<Result, Exprs>) {
    return result;
  } else if constexpr (std::is_convertible_v<Result, Expr>) {
    return {Expr(result)};
  } else {
    return std::apply([](const auto&... values) { return Exprs{Expr(values)...}; }, result);
  }
}

template <class Result>
auto shaped_like(std::vector<Array> arrays) {
  if constexpr (std::is_same_v<Result, Exprs>) {
    return arrays;
  } else if constexpr (std::is_convertible_v<Result, Expr>) {
    return std::move(arrays[0]);
  } else {
    std::array<Array, std::tuple_size_v<Result>> fixed;
    for (std::size_t i = 0; i < fixed.size(); ++i) fixed[i] = std::move(arrays[i]);
    return fixed;
  }
}

}  // namespace detail

// Runs its function on Exprs at each call, so all that it reads is current, and finds the plan by
// the graph that comes of that. To skip the run, keep a Program instead.
//
// Arrays and floats, whether arguments or captured, are run-time values. Other arguments reach the
// function as they are. Copies share their programs, and may be called from several threads.
template <class Fn>
class Fused {
 public:
  Fused(Fn fn, const Options& options)
      : fn_(std::make_shared<const Fn>(std::move(fn))), options_(options) {}

  // An Expr comes back as an Array, Exprs as a vector of them, and a tuple as a std::array. If any
  // argument is an Expr, nothing runs: the function becomes part of the caller's trace.
  template <class... Args>
  auto operator()(const Args&... args) const {
    if constexpr ((std::is_same_v<Args, Expr> || ...)) {
      return (*fn_)(inlined(args)...);
    } else {
      using Result = std::decay_t<std::invoke_result_t<const Fn&, detail::StandIn<Args>&...>>;
      return detail::shaped_like<Result>(traced(args...).run());
    }
  }

  // Writes the results to `out`, which may overlap the arguments.
  template <class... Args>
  void into(std::span<const Array> out, const Args&... args) const {
    traced(args...).run(out);
  }
  template <class... Args>
  void into(const Array& out, const Args&... args) const {
    into(std::span(&out, 1), args...);
  }

  // What a call would do. An ArraySpec may stand for an array.
  template <class... Args>
  Plan explain(const Args&... args) const {
    return explain_for({}, args...);
  }

  // The same for "cpu", "sm_80", "sm_90" or the like, which needs no GPU.
  template <class... Args>
  Plan explain_for(std::string_view target, const Args&... args) const {
    return traced(args...).explain(target);
  }

  // The same function with other options, as in `f.with({.stream = stream})(a, b)`.
  Fused with(const Options& options) const {
    Fused copy = *this;
    copy.options_ = options;
    return copy;
  }

 private:
  template <class T>
  static std::conditional_t<std::is_same_v<T, Array> || std::is_floating_point_v<T>, Expr, const T&>
  inlined(const T& argument) {
    return argument;
  }

  template <class... Args>
  detail::Call traced(const Args&... args) const {
    detail::Call call(options_);
    // Braces fix the order, which numbers the program's arguments.
    std::tuple<detail::StandIn<Args>...> stand_ins{call.stand_in(args)...};
    call.find_program(*cache_, detail::as_list(std::apply(*fn_, stand_ins)));
    return call;
  }

  std::shared_ptr<const Fn> fn_;
  std::shared_ptr<detail::ProgramCache> cache_ = detail::new_program_cache();
  Options options_;
};

template <class Fn>
Fused<Fn> fuse(Fn fn, const Options& options = {}) {
  return Fused<Fn>(std::move(fn), options);
}

}  // namespace matfuse
