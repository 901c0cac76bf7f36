#pragma once

#include <string>
#include <string_view>

#include "base/shape.hpp"
#include "plan/rates.hpp"

namespace matfuse::plan {

// The facts about a device that a plan depends on. With these, planning needs no device.
struct Target {
  int architecture = 0;  // 90 for sm_90; 0 for the CPU
  int processors = 1;    // multiprocessors, or CPU threads
  int shared_bytes = 0;  // the most shared memory that one block can have
  i64 l2_bytes = 0;
  bool portable = false;     // use nothing that only Hopper has
  bool cooperative = false;  // a block on every multiprocessor can be made to run at once

  bool is_cpu() const { return architecture == 0; }
  bool is_hopper() const { return architecture == 90 && !portable; }
  Rates rates() const { return is_cpu() ? Rates::of_cpu(processors) : Rates::of_gpu(architecture); }
  std::string name() const;  // "cpu", "sm_90" or "sm_90 (portable)"

  static Target cpu(int threads) { return {.processors = threads}; }

  // A typical GPU of an architecture such as "sm_90". It heeds MATFUSE_PORTABLE.
  static Target gpu(std::string_view name);
};

}  // namespace matfuse::plan
