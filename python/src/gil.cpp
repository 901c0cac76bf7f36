#include "gil.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include "matfuse/system.hpp"

namespace matfuse::python {
namespace {

std::atomic<int> working = 0;  // threads in `without_gil`
std::atomic<bool> is_exiting = false;

// A thread's time without the lock.
struct Absence {
  PyThreadState* state;
  std::exception_ptr raised;
};
thread_local Absence* absence = nullptr;

void take_gil(PyThreadState* state) {
  --working;
  despite_exit([&] { PyEval_RestoreThread(state); });
}

PyThreadState* leave_gil() {
  ++working;
  return PyEval_SaveThread();
}

bool should_stop() {
  Absence* const mine = absence;
  if (!mine || !Py_IsInitialized()) return is_exiting;
  take_gil(mine->state);
  if (PyErr_CheckSignals() != 0) mine->raised = std::make_exception_ptr(nb::python_error());
  leave_gil();
  return mine->raised != nullptr;
}

// Daemon threads must be out of OpenBLAS and CUDA before those are torn down.
void stop_other_threads() {
  constexpr int kMostMilliseconds = 10'000;
  is_exiting = true;
  for (int waited = 0; working > 0 && waited < kMostMilliseconds; ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void heed_signals_and_exit() {
  set_interrupt_check(should_stop);
  Py_AtExit(stop_other_threads);
  pthread_atfork(nullptr, nullptr, [] { working = 0; });
}

void wait_for_exit() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

void without_gil(const std::function<void()>& work) {
  Absence mine{leave_gil()};
  Absence* const outer = std::exchange(absence, &mine);
  try {
    work();
  } catch (...) {
    if (!mine.raised) mine.raised = std::current_exception();
  }
  absence = outer;
  take_gil(mine.state);
  if (mine.raised) std::rethrow_exception(mine.raised);
}

}  // namespace matfuse::python
