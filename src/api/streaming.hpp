// Runs a program for host arrays on a GPU, a chunk of rows at a time. The arrays need not fit on
// the GPU, and each chunk's copies overlap the work on the others.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "api/source.hpp"
#include "matfuse/program.hpp"
#include "plan/cut_rows.hpp"
#include "plan/task.hpp"
#include "runtime/executable.hpp"

namespace matfuse::api {

class Streaming {
 public:
  // Null if the rows depend on each other, or if the arrays would make only a chunk or two.
  static std::unique_ptr<Streaming> plan(const Source& source, Precision precision, Device device);

  std::string note() const;  // for explain

  // The outputs overlap nothing. They are complete on return.
  void run(std::span<const Array> inputs, std::span<const double> scalars,
           std::span<const Array> outputs, void* stream);

 private:
  // Where a chunk of an array lies in the staging memory, row-major.
  struct Place {
    int slot;  // among the program's inputs, or its outputs
    int axis;
    i64 offset;

    Array in(std::byte* memory, const Array& chunk) const;
  };

  Array chunk_of(const Array& array, int axis, i64 chunk) const;
  runtime::Executable& executable();

  Precision precision_ = Precision::automatic;
  Device device_;
  i64 rows_ = 0;
  i64 chunk_rows_ = 0;
  std::vector<Place> inputs_;  // those that are not cut take up no room
  std::vector<Place> outputs_;
  i64 input_bytes_ = 0;
  i64 output_bytes_ = 0;
  plan::TaskList tasks_;

  std::mutex mutex_;
  std::unique_ptr<runtime::Executable> executable_;
};

}  // namespace matfuse::api
