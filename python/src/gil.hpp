// Leaving Python's lock and taking it back, in a way that heeds Ctrl-C and survives the exit.
#pragma once

#include <cxxabi.h>

#include <functional>
#include <optional>

#include "bindings.hpp"

namespace matfuse::python {

void heed_signals_and_exit();

// What a signal handler raises meanwhile ends the work, and is thrown here.
void without_gil(const std::function<void()>& work);

// A function to bind, which runs without the lock.
template <class Result, class... Arguments>
auto released(Result (*function)(Arguments...)) {
  return [function](Arguments... arguments) {
    std::optional<Result> result;
    without_gil([&] { result = function(arguments...); });
    return *std::move(result);
  };
}

[[noreturn]] void wait_for_exit();

// Once Python is exiting, it ends any other thread that asks for the lock by unwinding its stack.
// That would abort the process in C++ frames, so such a thread just waits.
// A forced unwinding has no object, so the handler's reference is null by design.
template <class Work>
[[gnu::no_sanitize("undefined")]] auto despite_exit(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
}

// `callable(arguments...)`, for handles.
template <class... Arguments>
nb::object call_python(nb::handle callable, const Arguments&... arguments) {
  PyObject* slots[] = {nullptr, arguments.ptr()...};
  PyObject* result = despite_exit([&] {
    return PyObject_Vectorcall(callable.ptr(), slots + 1,
                               sizeof...(arguments) | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr);
  });
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

template <class... Arguments>
nb::object call_method(nb::handle self, nb::handle name, const Arguments&... arguments) {
  PyObject* slots[] = {self.ptr(), arguments.ptr()...};
  PyObject* result = despite_exit(
      [&] { return PyObject_VectorcallMethod(name.ptr(), slots, std::size(slots), nullptr); });
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace matfuse::python
