#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "api/source.hpp"
#include "api/streaming.hpp"
#include "matfuse/program.hpp"
#include "plan/task.hpp"
#include "runtime/executable.hpp"

namespace matfuse {

namespace api {
// Whether an array can stand for one that a plan was made for.
bool fits(const ArraySpec& given, const ArraySpec& planned);
}  // namespace api

struct Program::State {
  Options options;
  std::vector<ArraySpec> arguments;
  std::vector<Array> captured;  // these follow the arguments as inputs
  std::size_t scalars = 0;
  std::vector<ArraySpec> results;
  std::vector<int> overwrites;  // by result

  Device home;  // where the inputs and results live
  Device site;  // where the work is done
  api::Source source;
  plan::TaskList tasks;  // for the site
  std::vector<std::string> notes;
  std::unique_ptr<api::Streaming> streaming;  // set if host arrays go to the GPU in chunks

  Plan explain(const plan::Target& target) const;

  void check_call(std::span<const Array> inputs, std::span<const double> numbers,
                  std::span<const Array> outputs) const;
  void run_on(Device device, std::span<const Array> inputs, std::span<const double> numbers,
              std::span<const Array> outputs, void* stream);

  std::atomic<bool> gpu_failed = false;  // one that was only chosen for being faster

 private:
  void run_in_chunks(std::span<const Array> inputs, std::span<const double> numbers,
                     std::span<const Array> outputs, void* stream);

  struct Prepared {
    std::unique_ptr<runtime::Executable> executable;
    std::vector<int> overwrites;  // those of the program's that this plan does in place
    std::atomic<bool> is_ready = false;
  };

  // Made at the first call that needs it.
  const Prepared& prepared(Device device, bool for_capture);

  Prepared prepared_[3];  // for the CPU, for the GPU, and for a capture that that one does not suit
  std::mutex compiling_;
};

}  // namespace matfuse
