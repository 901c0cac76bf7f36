// What the back ends offer. They run a schedule without knowing any operation.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "matfuse/array.hpp"
#include "plan/schedule.hpp"

namespace matfuse::runtime {

// A schedule that is ready to run, from any number of threads at once.
class Executable {
 public:
  virtual ~Executable() = default;

  // Outputs are row-major, aligned to 16 bytes, and overlap nothing else.
  virtual void run(std::span<void* const> inputs, std::span<void* const> outputs,
                   std::span<const double> scalars, void* stream) = 0;

  // False if the stream is being captured, and the schedule calls a library that cannot be.
  virtual bool suits(void* /*stream*/) const { return true; }
};

namespace cpu {

plan::Target target();
std::unique_ptr<Executable> prepare(plan::Schedule schedule);

// Aligned to 256 bytes.
std::shared_ptr<void> allocate(i64 bytes);

void release_memory();  // that which was freed, but kept for reuse

std::string report();  // threads and libraries, for people

}  // namespace cpu

namespace cuda {

// Whether this process has a CUDA context already, and whether there seems to be a GPU. Neither
// starts CUDA.
bool is_started();
bool seems_present();

int device_count();  // 0 with no driver
plan::Target target(Device device);

// False for a green context's stream, where a cooperative launch that fills the device cannot run.
bool has_whole_device(Device device, void* stream);

// Compiles the kernels, in parallel. It gives nothing if the device or the driver cannot make one
// of the cooperative launches; a plan for a target that is not `cooperative` always works.
std::unique_ptr<Executable> prepare(plan::Schedule schedule, Device device);

// Memory that may be used on any stream, and memory that is taken and freed in a stream's order.
std::shared_ptr<void> allocate(i64 bytes, Device device);
std::shared_ptr<void> allocate_on_stream(i64 bytes, Device device, void* stream);

// Gives back what no plan or array owns any more. It never starts CUDA.
void release_memory();

// Copies between any two of host and device memory, in a stream's order. Host memory that is read
// may change once this returns; host memory that is written is ready after `synchronize`.
void copy(void* to, const void* from, i64 bytes, Device device, void* stream);
void synchronize(Device device, void* stream);

std::string report();  // devices, libraries and the cache, for people

}  // namespace cuda

}  // namespace matfuse::runtime
