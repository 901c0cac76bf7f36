// Tracing and running by hand. `fuse` does both; language bindings use this layer.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matfuse/array.hpp"
#include "matfuse/expr.hpp"

namespace matfuse {

enum class Precision { automatic, plain };  // plain: ordinary IEEE multiply-adds in products
enum class Placement { automatic, cpu, cuda };

struct Options {
  Precision precision = Precision::automatic;
  bool reorder = true;  // false keeps products in the order written
  Placement device = Placement::automatic;
  void* stream = nullptr;  // a cudaStream_t; null is the legacy default stream
};

// What a call would do.
struct Plan {
  struct Step {
    std::string kind;    // "map", "matmul", "pack", "reduce", "scan", "stencil", "sweep", ...
    std::string detail;  // the sizes, and the method chosen
    double flops = 0;    // over all repeats
    double bytes = 0;    // over all repeats
    std::int64_t repeats = 1;
    std::vector<std::string> sources;  // the generated CUDA, if any
  };

  std::string target;
  std::vector<Step> steps;         // each once, even in a loop
  std::vector<std::string> notes;  // the planner's choices, with their costs
  double flops = 0;
  std::int64_t workspace_bytes = 0;

  std::string str() const;  // as a table
};

// A traced function, for one combination of argument types and layouts. Safe to share by threads.
class Program {
 public:
  // The results' types and shapes. They live where the inputs do.
  const std::vector<ArraySpec>& results() const;

  // Runs on arrays that match the traced specs. `outputs` may have any layout, and may overlap
  // `inputs`. Work on device arrays is only queued on `stream`, unless its data may cause an error.
  // Other work is complete on return.
  void run(std::span<const Array> inputs, std::span<const double> scalars,
           std::span<const Array> outputs, void* stream = nullptr) const;

  // The same, into new arrays, but for the results that overwrite an input.
  std::vector<Array> operator()(std::span<const Array> inputs, std::span<const double> scalars = {},
                                void* stream = nullptr) const;

  // For each result, the input whose memory the plan works in, or -1. That input must be its
  // output.
  const std::vector<int>& overwrites() const;

  // `target` is "cpu", "sm_80", "sm_90" or the like, and needs no GPU. Empty: where a call runs.
  Plan explain(std::string_view target = {}) const;

 private:
  friend class Trace;
  struct State;
  std::shared_ptr<State> state_;
};

// Hands out a program's arguments. Build its results from them, then call `finish`.
class Trace {
 public:
  explicit Trace(Device home = Device::cpu());  // where the results live if there are no inputs

  Expr input(const ArraySpec& spec);
  Expr scalar();  // a run-time float, which takes the float type of the operand that it meets

  // If result i is the new value of an input, `updates[i]` may give that input's number, or else
  // -1. The plan then works in that input's memory if it can: see Program::overwrites.
  Program finish(const Exprs& results, const Options& options = {},
                 std::vector<int> updates = {}) const;

 private:
  std::uint64_t id_;
  Device home_;
  std::vector<ArraySpec> inputs_;
  int scalars_ = 0;
};

}  // namespace matfuse
