// A program lowered for one target: steps that a runtime can run without knowing what they do.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/graphs.hpp"
#include "plan/target.hpp"
#include "plan/task.hpp"

namespace matfuse::plan {

// The addresses and numbers of one call.
struct Bindings {
  std::vector<std::byte*> addresses;  // by BufferId
  std::span<const double> scalars;

  template <class T = std::byte>
  T* address(BufferId buffer) const {
    return reinterpret_cast<T*>(addresses[buffer]);
  }

  // The element at index 0, 0, ...
  template <class T = std::byte>
  T* origin(const Access& access) const {
    return reinterpret_cast<T*>(addresses[access.buffer] +
                                access.element.constant * size_of(access.dtype));
  }

  // Points a loop's aliases at their memory for step t.
  void enter_step(const LoopControl& loop, i64 t);
};

struct HostCall {
  std::function<void(const Bindings&)> run;
};

// Eight bytes of a kernel's one parameter.
struct Word {
  enum class Kind {
    literal,
    address,   // of the buffer `source`
    scalar,    // the call's float64 argument number `source`
    latch,     // the address of a word in device memory, which is 0 until a check fails
    intercom,  // the address of the call's device::Intercom, or null if nobody attends to one
    check,     // the number by which the call knows the launch's check number `source`
  };
  Kind kind = Kind::literal;
  int source = 0;
  i64 value = 0;  // the literal, or bytes to add to the address
};

struct LaunchShape {
  std::array<i64, 3> grid = {1, 1, 1};
  int threads = 256;
  int shared_bytes = 0;
  bool cooperative = false;  // all blocks must run at once
  int cluster = 1;           // neighbours in grid[0] that run at once and reach each other's memory
};

struct KernelLaunch {
  // The most that a launch can carry. A kernel takes the address of a longer parameter instead.
  static constexpr std::size_t kMostWords = 4095;

  std::string name;
  std::string source;
  std::vector<Word> parameter;
  LaunchShape shape;
  std::vector<Failure> checks;
};

// Work that a library such as cuBLAS queues on a stream.
struct LibraryCall {
  // What only the library, on a GPU, can tell.
  struct Ready {
    i64 workspace_bytes = 0;
    std::function<void(const Bindings&, void* stream, void* workspace)> queue;
  };

  std::function<Ready(Device)> prepare;
  ir::Graphs graphs = ir::Graphs::all;
};

struct Step;

struct Repeat {
  LoopControl control;
  std::vector<Step> body;
};

struct Step {
  std::string kind;    // as explain shows it
  std::string detail;  // the sizes, and the method chosen
  double flops = 0;    // for one run of the step
  double bytes = 0;
  double seconds = 0;  // a generous guess, if work done in sequence makes it longer than those say
  std::vector<BufferId> reads;  // a buffer that is updated is in both lists
  std::vector<BufferId> writes;
  std::variant<HostCall, KernelLaunch, LibraryCall, Repeat> action;
  bool tests = false;  // it ends a loop's body, and only serves the next step's condition
};

struct Schedule {
  Target target;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  i64 workspace_bytes = 0;
  i64 persistent_bytes = 0;
  std::vector<std::string> notes;

  // The addresses of every buffer but the aliases. Both areas must be aligned to 256 bytes.
  Bindings bind(std::span<void* const> inputs, std::span<void* const> outputs,
                std::span<const double> scalars, std::byte* workspace, std::byte* persistent) const;
};

}  // namespace matfuse::plan
